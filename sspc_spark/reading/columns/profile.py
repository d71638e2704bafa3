"""One pass that learns all that is needed of every column, the same however rows are split."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sspc_spark.compute.sampling import lots
from sspc_spark.engine.ids import hash_ids
from sspc_spark.engine.relational import columns_at_once
from sspc_spark.errors import UserError
from sspc_spark.reading.columns.categories import Counts, count_values, merge_counts
from sspc_spark.reading.columns.numbers import blanked, missing_numbers, read_numbers
from sspc_spark.reading.ids import holds_integers, id_spans, is_blank, merge_spans
from sspc_spark.reading.raw import POSITION, Raw, cell_field

ENDS = 12  # how many of a column's lowest distinct values are kept, and of its highest


class Word(NamedTuple):
    position: int  # -1 where rows have no order
    text: str

    @property
    def place(self) -> str:
        return f" in data row {self.position + 1:,}" if self.position >= 0 else ""


class Profile(NamedTuple):
    numbers: int
    words: int
    first_word: Word | None
    whole: bool
    ends: np.ndarray  # ascending; all the distinct numbers, if there are fewer than 2 × ENDS
    repeats: np.ndarray  # how often each of them occurs
    spelling: dict[str, str]
    digest: int


class Survey(NamedTuple):
    rows: int
    profiles: dict[int, Profile]
    blanks: dict[int, Word]  # the first row without a value, for each id column that has one
    integers: frozenset[int]  # the id and label columns whose text is integers and no more
    digest: int
    spans: np.ndarray | None  # if there are any, they prove the ids distinct

    def fingerprint(self, features: Sequence[int]) -> str:
        sums = [self.rows, self.digest, *(self.profiles[column].digest for column in features)]
        return fingerprint_of(sums)


class Questions(NamedTuple):
    marks: Mapping[int, str]  # the columns to profile, each with its decimal mark
    missing: Sequence[str] = ()
    ids: Sequence[int] = ()
    naming: Sequence[int] = ()  # untyped columns that are wanted as integers if they can be


def fingerprint_of(sums: Sequence[int]) -> str:
    return hashlib.sha256(repr([total % 2**64 for total in sums]).encode()).hexdigest()[:32]


def survey(raw: Raw, asked: Questions) -> Survey:
    columns = list(asked.marks)
    step = columns_at_once(raw.rows)
    profiles: dict[int, Profile] = {}
    for start in range(0, len(columns) or 1, step):
        marks = {column: asked.marks[column] for column in columns[start : start + step]}
        fields = [cell_field(column) for column in sorted({*marks, *asked.ids, *asked.naming})]
        rows = raw.rows.select([*fields, POSITION] if raw.ordered else fields or [cell_field(0)])
        found = rows.fold(partial(_survey, asked._replace(marks=marks)), _merge_surveys)
        if found is None:
            raise UserError("the input has no data rows")
        profiles |= found.profiles
    assert found is not None
    return found._replace(profiles=profiles)


def count_columns(raw: Raw, columns: Sequence[int], missing: Sequence[str]) -> dict[int, Counts]:
    """A second pass, over the columns that could be categories."""
    if not columns:
        return {}
    rows = raw.rows.select(list(map(cell_field, columns)))
    counts = rows.fold(partial(_count, missing), lambda a, b: list(map(merge_counts, a, b)))
    return dict(zip(columns, counts or (), strict=True))


def _count(missing: Sequence[str], batch: pa.RecordBatch) -> list[Counts]:
    return [count_values(cells, missing) for cells in batch.columns]


def _survey(asked: Questions, batch: pa.RecordBatch) -> Survey:
    ordered = POSITION in batch.schema.names
    positions = batch[POSITION].to_numpy() if ordered else np.full(batch.num_rows, -1)
    parts = {column: batch[cell_field(column)] for column in asked.ids}
    hashes = (hash_ids(list(parts.values())) if parts else lots(positions, 0)) | np.uint64(1)
    blanks = {column: positions[is_blank(cells)] for column, cells in parts.items()}
    profiles = {
        column: _profile(batch[cell_field(column)], mark, asked.missing, positions, hashes)
        for column, mark in asked.marks.items()
    }
    return Survey(
        batch.num_rows,
        profiles,
        {column: Word(int(rows.min()), "") for column, rows in blanks.items() if len(rows)},
        frozenset(column for column in asked.naming if holds_integers(batch[cell_field(column)])),
        int(hashes.sum()),
        id_spans(list(parts.values())),
    )


def _profile(
    cells: pa.Array, mark: str, missing: Sequence[str], positions: np.ndarray, hashes: np.ndarray
) -> Profile:
    values, words, spelling = read_numbers(cells, mark, missing)
    first_word = None
    if len(words):
        earliest = words[positions[words] == positions[words].min()]
        first_word = Word(int(positions[earliest[0]]), pc.min(cells.take(earliest)).as_py())
    values = blanked(values, missing_numbers(missing)) + 0.0  # a copy, with 0.0 for -0.0
    absent = np.isnan(values)
    values[absent] = np.nan  # one pattern of bits
    bits = values.view(np.uint64)
    digest = int(np.dot(bits ^ (bits >> np.uint64(32)), hashes))
    if len(words):  # so that the fingerprint covers categories
        digest += int(np.dot(hash_ids([cells.take(words)]), hashes[words]))
    values.sort()
    values = values[: len(values) - np.count_nonzero(absent)]
    whole = all(np.array_equal(part, np.floor(part)) for part in (values[:64], values))
    ends = _ends(values)
    repeats = np.searchsorted(values, ends, "right") - np.searchsorted(values, ends)
    return Profile(len(values), len(words), first_word, whole, ends, repeats, spelling, digest)


def _ends(ascending: np.ndarray) -> np.ndarray:
    starts = np.flatnonzero(ascending[1:] != ascending[:-1]) + 1
    return _trimmed(np.concatenate([ascending[:1], ascending[_trimmed(starts)]]))


def _trimmed(values: np.ndarray) -> np.ndarray:
    return values if len(values) <= 2 * ENDS else np.concatenate([values[:ENDS], values[-ENDS:]])


def _merge_profiles(a: Profile, b: Profile) -> Profile:
    ends, codes = np.unique(np.concatenate([a.ends, b.ends]), return_inverse=True)
    repeats = np.bincount(codes, np.concatenate([a.repeats, b.repeats])).astype(np.int64)
    return Profile(
        a.numbers + b.numbers,
        a.words + b.words,
        min(filter(None, (a.first_word, b.first_word)), default=None),
        a.whole and b.whole,
        _trimmed(ends),
        _trimmed(repeats),
        b.spelling | a.spelling,
        a.digest + b.digest,
    )


def _merge_surveys(a: Survey, b: Survey) -> Survey:
    blanks = {c: min(s.blanks[c] for s in (a, b) if c in s.blanks) for c in a.blanks | b.blanks}
    return Survey(
        a.rows + b.rows,
        {column: _merge_profiles(own, b.profiles[column]) for column, own in a.profiles.items()},
        blanks,
        a.integers & b.integers,
        a.digest + b.digest,
        merge_spans(a.spans, b.spans),
    )
