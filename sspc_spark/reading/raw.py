"""An input as it was opened: every column, as text or in its stored type."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sspc_spark.engine.rows import LocalRows, Rows
from sspc_spark.errors import UserError
from sspc_spark.reading.names import find_names

POSITION = "position"  # int64: among the data rows, from 0; absent where rows have no order
MOST_COLUMNS = 25_000


def cell_field(column: int) -> str:
    return f"c{column}"


def with_positions(table: pa.Table) -> LocalRows:
    return LocalRows(table.append_column(POSITION, pa.array(np.arange(table.num_rows))))


class Shape(NamedTuple):
    """What the data rows of a text file or a sheet look like."""

    width: int
    filled: float  # a row is full with more cells than this
    numeric: np.ndarray  # for each of the first columns, whether it holds numbers
    has_digits: np.ndarray  # and whether most of its cells hold a digit


@dataclass(frozen=True)
class Raw:
    rows: Rows  # column i is the field `c{i}`
    headings: list[str]  # as in the input: perhaps empty, perhaps repeated
    untyped: frozenset[int] = frozenset()  # columns that are text only because the format is
    delimiter: str | None = None
    notes: list[str] = field(default_factory=list)
    shape: Shape | None = None  # with one, the rows are records that `data_rows` has yet to sift
    check_unchanged: Callable[[], None] = lambda: None  # refuses files that changed since

    @cached_property
    def names(self) -> list[str]:
        """The headings, with a name for each that is empty and a number after each repeat."""
        names, taken, repeats = [], set(self.headings), Counter[str]()
        for number, heading in enumerate(self.headings, 1):
            name = stem = heading or f"column{number}"
            while name in taken and (repeats[stem] or not heading):
                repeats[stem] = max(2, repeats[stem] + 1)
                name = f"{stem} ({repeats[stem]})"
            repeats[stem] = max(1, repeats[stem])
            taken.add(name)
            names.append(name)
        return names

    @property
    def ordered(self) -> bool:
        return POSITION in self.rows.schema.names

    def find(self, wanted: Sequence[str] | None, asked_by: str) -> list[int]:
        """The columns that an option names."""
        found = find_names(wanted or (), self.names, asked_by)
        repeats = Counter(self.headings)
        for name in (self.names[column] for column in found):
            if repeats[name] > 1:
                raise UserError(
                    f"{asked_by}: {repeats[name]} columns are named {name!r}; rename all but one"
                )
        return found


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise UserError(f"the input has {columns:,} columns; the limit is {MOST_COLUMNS:,}")
