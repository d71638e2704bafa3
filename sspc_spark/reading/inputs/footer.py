"""What lies below a table or between its rows: totals, legends, remarks and repeated headers."""

import operator
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from sspc_spark.engine.relational import between
from sspc_spark.engine.rows import Rows
from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.columns.marks import likely_marks
from sspc_spark.reading.columns.numbers import blanked, missing_numbers, read_numbers
from sspc_spark.reading.inputs.records import ODDITY, TEXT, Oddity
from sspc_spark.reading.inputs.shape import BASKETS, Fit, Row, as_text, fit_of, not_data
from sspc_spark.reading.names import quoted
from sspc_spark.reading.raw import POSITION, Raw, Shape, cell_field

_TAIL_ROWS, _TAIL_CELLS = 200, 200_000  # that a legend may take
_TOTAL = re.compile(
    r"(?i)(grand |sub)?(total[se]?|totaal|sum(me|ma)?|gesamt(summe)?|итого|合计|mean|average)\b.*"
)
_ROUNDING = 0.005  # the share by which a total may differ from the sum


def data_rows(raw: Raw, shape: Shape, options: ReadingOptions, as_format_1: bool = False) -> Raw:
    """The table's own rows among records that carry their ODDITY, and a note on all others.

    An empty record of a text file stays, so that positions agree with other readers', unless a
    column names the rows. Runs of format 1 dropped those, and any last row that was named Total.
    """
    rows, notes = raw.rows, list(raw.notes)
    odd = between(rows, ODDITY, 1).select([POSITION, ODDITY]).collect().sort_by(POSITION)
    places, kinds = (cells.to_numpy() for cells in odd.columns)
    end = count = rows.count()
    empty = places[kinds == Oddity.EMPTY]
    end -= int((empty == np.arange(count - len(empty), count)).sum())

    start = max(0, end - max(20, min(_TAIL_ROWS, _TAIL_CELLS // shape.width)))
    tail = between(rows, POSITION, start, end).collect().sort_by(POSITION)
    columns = (tail[cell_field(column)].fill_null("").to_pylist() for column in range(shape.width))
    cells = [list(row) for row in zip(*columns, strict=True)]
    lines = [line or as_text(row) for line, row in zip(tail[TEXT].to_pylist(), cells, strict=True)]
    if cells:
        fit = fit_of(cells, shape, options.missing or ())
        kept = _before_legend(cells, tail[ODDITY].to_numpy(), fit)
        kept = _before_totals(raw, cells[:kept], start, shape, options, as_format_1)
        end = start + kept
    if end < count:
        notes.append(not_data(lines[end - start :], count - end, "below the table"))
    places, kinds = places[places < end], kinds[places < end]
    _refuse_ragged(raw, places[kinds == Oddity.RAGGED], end, len(raw.headings))

    keeps_empty = raw.delimiter is not None and not (options.id or options.pivot or as_format_1)
    dropped = places[kinds == Oddity.HEADER] if keeps_empty else places
    if repeats := np.count_nonzero(kinds == Oddity.HEADER):
        notes.append(f"Repeats of the header, which were left out: {repeats:,}.")
    if blanks := len(kinds) - repeats:
        fate = "read as rows of missing values" if keeps_empty else "left out"
        notes.append(f"Empty rows and remarks among the data, which were {fate}: {blanks:,}.")
    rows = between(rows, POSITION, 0, end) if end < count else rows
    rows = rows.select([name for name in rows.schema.names if name not in (ODDITY, TEXT)])
    if len(dropped):
        rows = rows.map(partial(_without, dropped), rows.schema)
    return replace(raw, rows=rows, notes=notes)


def _before_legend(rows: list[Row], oddities: np.ndarray, fit: Fit) -> int:
    """How many of a table's last rows come before the first annotation that no data follows."""
    is_data = (fit.is_data | (fit.numbers > 0) & (fit.words == 0)) & (oddities == 0)
    last = len(rows) - int(is_data[::-1].argmax()) if is_data.any() else 1
    longest = max(len(row[0].split()) for row in rows[:last])
    for at in range(last, len(rows)):
        first = rows[at][0]
        is_text = any(map(str.isalpha, first)) and fit.cells.is_word[at, 0]
        is_phrase = is_text and (len(first.split()) > max(1, longest) or first.endswith(":"))
        is_foreign = fit.words[at] >= max(1, fit.numbers[at]) or (is_text and not fit.numbers[at])
        is_title = is_foreign and oddities[at - 1] == Oddity.EMPTY
        is_prose = oddities[at] == Oddity.RAGGED and (is_phrase or fit.words[at] >= fit.numbers[at])
        is_remark = oddities[at] == Oddity.REMARK or (is_phrase and not any(rows[at][1:]))
        is_legend = fit.is_annotation[at] and not (fit.is_full[at] and fit.has_name[at])
        if is_legend or is_title or is_prose or is_remark:
            return at
    return len(rows)


def _before_totals(
    raw: Raw, rows: list[Row], start: int, shape: Shape, options: ReadingOptions, by_name: bool
) -> int:
    """How many of the rows from `start` on come before their totals, or means, and empty rows."""
    end = len(rows)
    while end > 1 and not any(rows[end - 1]):
        end -= 1
    first = end
    while first > 1 and _TOTAL.fullmatch(next(filter(None, rows[first - 1]), "total")):
        first -= 1
    if first < end and not by_name:
        marks = likely_marks(raw, np.flatnonzero(shape.numeric).tolist(), options.decimal)
        above = between(raw.rows, POSITION, 0, start + first)
        total = next(row for row in rows[first:] if any(row))
        return first if marks and _sums_up(total, above, marks, options.missing or ()) else end
    return first


def _sums_up(row: Row, above: Rows, marks: dict[int, str], missing: Sequence[str]) -> bool:
    """Whether `row` holds some column's sum, or the mean of every column that it fills."""
    found = above.select(list(map(cell_field, marks))).fold(
        partial(_sums, marks, missing), operator.add
    )
    assert found is not None
    sums, counts = found
    own = _sums(marks, missing, pa.record_batch({cell_field(c): [row[c]] for c in marks}))
    values, given = own[0], (own[1] > 0) & (counts > 1) & (sums != 0)
    is_sum = np.isclose(values, sums, _ROUNDING, 0.5 * ((values % 1 == 0) & (values > 1)))
    is_mean = np.isclose(values, sums / np.maximum(1, counts), _ROUNDING, _ROUNDING)
    return bool(given.any() and (is_sum[given].any() or is_mean[given].all()))


def _sums(marks: dict[int, str], missing: Sequence[str], batch: pa.RecordBatch) -> np.ndarray:
    """2 × columns: the sum of each column's numbers, and their count."""
    columns = (
        read_numbers(batch[cell_field(c)], mark, missing).values for c, mark in marks.items()
    )
    values = blanked(np.array(list(columns)), missing_numbers(missing))
    return np.array([np.nansum(values, axis=1), (~np.isnan(values)).sum(1)])


def _refuse_ragged(raw: Raw, places: np.ndarray, rows: int, width: int) -> None:
    for place in places[:1].tolist():
        line = between(raw.rows, POSITION, place, place + 1).select([TEXT]).collect()[0][0].as_py()
        more = f", nor do {len(places) - 1:,} more" if len(places) > 1 else ""
        hint = f". {BASKETS}" if 10 * len(places) > rows + 10 else ""
        raise UserError(
            f"data row {place + 1:,}, {quoted(line)}, does not have the {width} fields of the "
            f"others{more}. Correct that, or give --delimiter if it is not {raw.delimiter!r}, or "
            f"--skip-rows if the table starts lower{hint}"
        )


def _without(dropped: np.ndarray, batch: pa.RecordBatch) -> pa.RecordBatch:
    """Without the rows at these ascending positions, and with the gaps closed."""
    positions = batch[POSITION].to_numpy()
    before, through = (np.searchsorted(dropped, positions, side) for side in ("left", "right"))
    at = batch.schema.get_field_index(POSITION)
    return batch.set_column(at, POSITION, pa.array(positions - before)).filter(before == through)
