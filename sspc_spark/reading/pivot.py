"""--pivot: from a row for each purchase to a row for each customer, kept as a list of items."""

import operator
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from sspc_spark.compute.sampling import lots
from sspc_spark.engine.fields import ID
from sspc_spark.engine.ids import hash_ids, id_text
from sspc_spark.engine.pinning import Pins
from sspc_spark.engine.relational import cached, empty_batch
from sspc_spark.engine.rows import Rows
from sspc_spark.errors import UserError
from sspc_spark.options.reading import DENSE_ITEMS, MOST_DENSE_ITEMS, MOST_ITEMS, ReadingOptions
from sspc_spark.reading.assembling import Naming, original
from sspc_spark.reading.columns.choosing import (
    checked_numbers,
    naming_columns,
    questions,
    refuse_other_types,
)
from sspc_spark.reading.columns.marks import likely_marks
from sspc_spark.reading.columns.numbers import blanked, missing_numbers, read_numbers
from sspc_spark.reading.columns.profile import fingerprint_of, survey
from sspc_spark.reading.ids import is_blank, keyed
from sspc_spark.reading.items import OWN, as_lists, holding_own, is_network
from sspc_spark.reading.names import find_names, listed, quoted
from sspc_spark.reading.raw import Raw, cell_field
from sspc_spark.reading.table import AMOUNTS, ITEMS, LABEL, ItemLayout, Table

_ITEM, _AMOUNT = "item", "amount"
_LINES, _UNDONE, _RIVAL = "lines", "undone", "rival"
_COUNTS = pa.schema({_ITEM: pa.string(), "rows": pa.int64()})
_NAMED_ITEMS = 20  # of those left out


@dataclass(frozen=True)
class _Reader:
    naming: Naming
    item: int
    amount: int | None
    mark: str

    def fields(self) -> list[str]:
        own = [cell_field(column) for column in (self.item, self.amount) if column is not None]
        return list(dict.fromkeys([*self.naming.fields(), *own]))

    def __call__(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The lines that name both a row and an item."""
        arrays, items = self.naming.arrays(batch), batch[cell_field(self.item)]
        amounts = np.ones(batch.num_rows)
        if self.amount is not None:
            missing = self.naming.missing
            given = read_numbers(batch[cell_field(self.amount)], self.mark, missing).values
            amounts = np.nan_to_num(blanked(given, missing_numbers(missing)), nan=1)
        lines = pa.record_batch(arrays | {_ITEM: id_text(items), _AMOUNT: amounts})
        unnamed = is_blank(arrays[ID]) | is_blank(items)
        return lines.filter(~unnamed) if unnamed.any() else lines


class _Totals(NamedTuple):
    rows: int
    lines: int
    undone: int  # pairs of row and item whose amounts come to nothing
    rivals: list[str]  # the first id that has two labels, if any does


class _Ranking(NamedTuple):
    commonest: pa.Table  # of _COUNTS
    items: int
    pairs: int


def pivot(raw: Raw, options: ReadingOptions, pins: Pins, weighed: bool) -> Table:
    """A row holds an item if its amounts of it sum to more than 0.

    Only a `weighed` table, which is the concise search's, keeps the amounts and may be a network.
    """
    if not weighed and (options.items or 0) > MOST_DENSE_ITEMS:
        raise UserError(
            f"--items cannot be {options.items}: this search's limit is {MOST_DENSE_ITEMS:,}"
        )
    most = options.items or (MOST_ITEMS if weighed else DENSE_ITEMS)
    return _pivoted(raw, replace(options, items=most), pins, weighed)


def pivot_like(raw: Raw, options: ReadingOptions, pins: Pins, reading: Mapping[str, Any]) -> Table:
    """With the items of the table whose `reading` this is, and held in the same way."""
    weighed, network = reading.get("weighed", False), reading.get("network", False)
    table = _pivoted(raw, options, pins, weighed, reading["features"], network)
    return replace(table, reading=dict(reading))


def _pivoted(
    raw: Raw,
    options: ReadingOptions,
    pins: Pins,
    weighed: bool,
    items: Sequence[str] | None = None,
    network: bool | None = None,
) -> Table:
    reader, lines = _reader(raw, options)
    has_amounts = weighed and reader.amount is not None
    needed = raw.rows.select(reader.fields())
    long_schema = reader(empty_batch(needed.schema)).schema
    schema = _baskets(has_amounts, long_schema.empty_table()).schema
    baskets = needed.map(reader, long_schema).regroup(ID, partial(_baskets, has_amounts), schema)
    baskets = cached(baskets, pins)
    totals = baskets.fold(_totals, _merge_totals)
    if totals is None:
        raise UserError("--pivot: no row names both a row and an item")
    for rival in totals.rivals:
        raise UserError(f"--label {options.label}: {quoted(rival)} has more than one label")

    used = {*reader.naming.ids.values(), reader.item, reader.amount, reader.naming.label}
    skipped = {name: "not in --pivot" for at, name in enumerate(raw.names) if at not in used}
    row, item = next(iter(reader.naming.ids)), raw.names[reader.item]
    notes = [*raw.notes, *_notes(row, item, lines, totals, has_amounts)]
    if items is None:
        # An item that every row has still tells rows apart by its amounts.
        items = _chosen(baskets, options, None if has_amounts else totals.rows, skipped, notes)
    baskets = baskets.select([n for n in (ID, LABEL, ITEMS, AMOUNTS) if n in schema.names])
    code = partial(_coded, pa.array(items, pa.string()))
    rows = cached(baskets.map(code, code(empty_batch(baskets.schema)).schema), pins)
    digest, pairs, named = rows.fold(_digest, _add_digests) or (0, 0, 0)
    layout = ItemLayout(len(items), pairs, has_amounts)
    if network is None:
        network = weighed and named > 0 and is_network(rows, layout)
    if network:
        rows = rows.map(partial(holding_own, layout), rows.schema)
        layout = replace(layout, is_network=True)
        notes.append(f"Each {item} is taken as the {row} of that name, who counts as having it.")
    names = zlib.crc32(repr(list(items)).encode())
    return Table(
        rows=keyed(rows.select([name for name in rows.schema.names if name != OWN]), pins, ()),
        count=totals.rows,
        features=list(items),
        layout=layout,
        skipped=skipped,
        notes=notes,
        fingerprint=fingerprint_of([totals.rows, names, digest]),
        reading={"weighed": weighed, "network": bool(network)},
        original=original(raw, reader.naming),
        pins=pins,
    )


def _reader(raw: Raw, options: ReadingOptions) -> tuple[_Reader, int]:
    """How to read the lines, and their number."""
    _, item, *amounts = raw.find(options.pivot, "--pivot")
    refuse_other_types(raw, amounts)
    asked = questions(raw, options, likely_marks(raw, amounts, options.decimal))
    asked = asked._replace(ids=())  # the lines' own ids are not wanted
    known = dict.fromkeys(amounts, options.decimal) if options.decimal else {}
    marks, found = checked_numbers(raw, asked, survey(raw, asked), amounts, known)
    (row,), label = naming_columns(raw, options)
    naming = Naming({raw.names[row]: row}, label, found.integers, asked.missing)
    amount = amounts[0] if amounts else None
    return _Reader(naming, item, amount, marks[amounts[0]] if amounts else "point"), found.rows


def _baskets(has_amounts: bool, lines: pa.Table) -> pa.Table:
    """A row for each id, from all the lines of those ids."""
    ids, items = (lines[name].combine_chunks().dictionary_encode() for name in (ID, _ITEM))
    count, width = len(ids.dictionary), len(items.dictionary)
    row = ids.indices.to_numpy().astype(np.int64)
    pairs, pair = np.unique(row * width + items.indices.to_numpy(), return_inverse=True)
    amounts = lines[_AMOUNT].to_numpy()
    # Above what rounding leaves of 0.1 + 0.2 - 0.3, whichever order they are summed in.
    sums = np.bincount(pair, amounts).astype(np.float64)  # integers, were there no line
    is_held = sums > 1e-9 * np.bincount(pair, np.abs(amounts))
    holder, item = np.divmod(pairs, max(1, width))
    offsets = np.concatenate([[0], np.cumsum(np.bincount(holder[is_held], minlength=count))])
    baskets = {
        ID: ids.dictionary,
        ITEMS: pa.ListArray.from_arrays(offsets, items.dictionary.take(item[is_held])),
        _LINES: np.bincount(row, minlength=count),
        _UNDONE: np.bincount(holder[~is_held], minlength=count),
        _RIVAL: np.zeros(count, bool),
    }
    if has_amounts:
        baskets[AMOUNTS] = pa.ListArray.from_arrays(offsets, sums[is_held])
    if LABEL in lines.column_names:
        labels = pa.table({"row": row, LABEL: lines[LABEL]}).group_by("row")
        spans = labels.aggregate([(LABEL, "min"), (LABEL, "max")]).sort_by("row")
        baskets[LABEL] = spans[f"{LABEL}_min"]
        baskets[_RIVAL] = pc.not_equal(baskets[LABEL], spans[f"{LABEL}_max"]).fill_null(False)
    return pa.table(baskets)


def _totals(baskets: pa.RecordBatch) -> _Totals:
    rivals = sorted(id_text(baskets[ID].filter(baskets[_RIVAL])).to_pylist())[:1]
    lines, undone = (pc.sum(baskets[name]).as_py() for name in (_LINES, _UNDONE))
    return _Totals(baskets.num_rows, lines, undone, rivals)


def _merge_totals(a: _Totals, b: _Totals) -> _Totals:
    rivals = sorted(a.rivals + b.rivals)[:1]
    return _Totals(a.rows + b.rows, a.lines + b.lines, a.undone + b.undone, rivals)


def _notes(row: str, item: str, lines: int, totals: _Totals, has_amounts: bool) -> list[str]:
    notes = [
        f"Each {item} is a column, and counts more where a {row} has more of it than is usual."
        if has_amounts
        else f"Each {item} is a column: 1 where a {row} has it, in any amount, and 0 where not."
    ]
    if totals.lines < lines:
        notes.append(
            f"Lines left out because they name no {row} or no {item}: {lines - totals.lines:,}."
        )
    if totals.undone:
        notes.append(f"Pairs whose amounts sum to 0 or less, which counts as 0: {totals.undone:,}.")
    return notes


def _chosen(
    baskets: Rows,
    options: ReadingOptions,
    rows: int | None,
    skipped: dict[str, str],
    notes: list[str],
) -> list[str]:
    """The items to keep, by name, less those that as many as `rows` have.

    Adds what it leaves out to `skipped` and `notes`.
    """
    assert options.items is not None
    counts = baskets.select([ITEMS]).map(_count_items, _COUNTS).regroup(_ITEM, _sum_counts, _COUNTS)
    named = [*(options.columns or ()), *(options.exclude or ())]
    most = options.items + len(named) + _NAMED_ITEMS
    ranking = counts.fold(partial(_ranking, most, named), partial(_merge_rankings, most, named))
    if ranking is None:
        raise UserError("--pivot: no amount is above 0")
    holders = dict(zip(*ranking.commonest.to_pydict().values(), strict=True))
    names = list(holders)
    excluded = find_names(options.exclude or (), names, "--exclude", "item")
    why = {names[at]: "in --exclude" for at in excluded}
    if options.columns:
        wanted = [names[at] for at in find_names(options.columns, names, "--columns", "item")]
    else:
        why |= {name: "constant (every row has it)" for name in names if holders[name] == rows}
        wanted = names
    wanted = [name for name in wanted if name not in why]
    items = wanted if options.columns else wanted[: options.items]
    skipped |= why
    if not items:
        raise UserError("--pivot: no item is left that tells rows apart")
    if (rare := ranking.items - len(items) - len(why)) and not options.columns:
        pairs = ranking.pairs - sum(holders[name] for name in (*items, *why))
        commonest = wanted[len(items) :][:5]
        notes.append(
            f"The {len(items):,} commonest of {ranking.items:,} items were kept (see --items). The "
            f"{rare:,} left out, such as {listed(commonest)}, make {pairs / ranking.pairs:.1%} of "
            f"all pairs; none is in more than {holders[commonest[0]]:,} rows."
        )
    return sorted(items)


def _count_items(baskets: pa.RecordBatch) -> pa.RecordBatch:
    return pa.record_batch(baskets[ITEMS].flatten().value_counts().flatten(), _COUNTS)


def _sum_counts(counts: pa.Table) -> pa.Table:
    summed = counts.group_by(_ITEM, use_threads=False).aggregate([("rows", "sum")])
    return pa.table([summed[_ITEM], summed["rows_sum"]], _COUNTS)


def _commonest(counts: pa.Table, most: int, named: Sequence[str]) -> pa.Table:
    """The `most` commonest, and those that options name however rare they are."""
    counts = counts.sort_by([("rows", "descending"), (_ITEM, "ascending")])
    is_named = pc.is_in(counts[_ITEM], pa.array(named, pa.string())).to_numpy()
    return counts.filter(is_named | (np.arange(counts.num_rows) < most))


def _ranking(most: int, named: Sequence[str], counts: pa.RecordBatch) -> _Ranking:
    commonest = _commonest(pa.table(counts), most, named)
    return _Ranking(commonest, counts.num_rows, pc.sum(counts["rows"]).as_py())


def _merge_rankings(most: int, named: Sequence[str], a: _Ranking, b: _Ranking) -> _Ranking:
    commonest = _commonest(pa.concat_tables([a.commonest, b.commonest]), most, named)
    return _Ranking(commonest, a.items + b.items, a.pairs + b.pairs)


def _coded(items: pa.Array, baskets: pa.RecordBatch) -> pa.RecordBatch:
    """With the kept items' ascending positions in place of the names, and the row's own."""
    lines = int(pc.sum(baskets[ITEMS].value_lengths(), min_count=0).as_py())
    names = pa.concat_arrays([baskets[ITEMS].flatten(), id_text(baskets[ID])])
    codes, own = np.split(pc.index_in(names, items).fill_null(-1).to_numpy(), [lines])
    row = np.repeat(np.arange(baskets.num_rows), baskets[ITEMS].value_lengths().to_numpy())
    has_amounts = AMOUNTS in baskets.schema.names
    amounts = baskets[AMOUNTS].flatten().to_numpy() if has_amounts else np.ones(lines)
    kept, shape = codes >= 0, (baskets.num_rows, len(items))
    lists = as_lists(sparse.csr_array((amounts[kept], (row[kept], codes[kept])), shape))
    fields = {name: lists.get(name, baskets[name]) for name in baskets.schema.names}
    return pa.record_batch(fields | {OWN: own})


def _digest(rows: pa.RecordBatch) -> tuple[int, ...]:
    """A sum over ids, items and amounts; the number of pairs; and the rows that name an item."""
    hashes = hash_ids([rows[ID]]) | np.uint64(1)
    holders = np.repeat(hashes, rows[ITEMS].value_lengths().to_numpy())
    cells = rows[ITEMS].flatten().to_numpy().astype(np.int64)
    if AMOUNTS in rows.schema.names:
        cells += rows[AMOUNTS].flatten().to_numpy().view(np.int32).astype(np.int64) << 32
    digest = int(hashes.sum()) + int(np.dot(holders, lots(cells, 0)))
    return digest, len(cells), int(np.sum(rows[OWN].to_numpy() >= 0))


def _add_digests(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(operator.add, a, b))
