"""The options that say how an input is read."""

import codecs
import re
from dataclasses import dataclass
from typing import Any

from sspc_spark.errors import UserError
from sspc_spark.options.declare import Options, option
from sspc_spark.options.values import names, one_of, switch, whole_number

MOST_ITEMS = 250_000
# The searches other than the concise one hold items densely: their default and their limit.
DENSE_ITEMS, MOST_DENSE_ITEMS = 5000, 20_000


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(str(item) for item in names([value] if isinstance(value, int | float) else value))


def _delimiter(value: Any) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(value, value)
    if not re.fullmatch(r"[\t -/:-@\\^|~\x01]", character) or character == '"':
        raise ValueError("give one character, such as ';', or 'tab'")
    return character


def _encoding(value: Any) -> str:
    try:
        "".encode(value)
    except LookupError:
        raise ValueError("give an encoding such as utf-8, cp1252 or utf-16") from None
    return codecs.lookup(value).name


@dataclass(frozen=True)
class ReadingOptions(Options):
    id: tuple[str, ...] | None = option(
        None, "the column or columns that name a row (default: its position)", _texts, metavar="COL"
    )
    label: str | None = option(None, "known classes, for scoring; never a feature", metavar="COL")
    columns: tuple[str, ...] | None = option(
        None, "the features (default: every column of numbers or categories)", _texts, metavar="A,B"
    )
    exclude: tuple[str, ...] | None = option(
        None, "columns that are no features", _texts, metavar="A,B"
    )
    categories: tuple[str, ...] | None = option(
        None, "columns whose numbers are codes for categories", _texts, metavar="A,B"
    )
    describe: tuple[str, ...] | None = option(
        None, "outcomes to report for each cluster; never features", _texts, metavar="A,B"
    )
    missing: tuple[str, ...] | None = option(
        None, "more values that mean 'no value', such as -9999,unknown", _texts, metavar="X,Y"
    )
    keep_far_values: bool = option(
        False, "take a repeated far-out value, such as -9999, as a real reading", switch
    )
    where: str | None = option(None, "read only rows that meet this Spark SQL test", metavar="SQL")
    pivot: tuple[str, ...] | None = option(
        None,
        "read a long table, such as customer,product or customer,product,quantity",
        _texts,
        metavar="ROW,ITEM[,AMOUNT]",
    )
    items: int | None = option(
        None,
        f"with --pivot: keep this many of the commonest items (default: {MOST_ITEMS:,}; "
        f"{DENSE_ITEMS:,} in searches other than the concise one)",
        whole_number(1),
    )
    format: str | None = option(
        None, "csv, parquet, xlsx, arff, or any format Spark reads (default: from the file)"
    )
    delimiter: str | None = option(None, "between fields (default: detected)", _delimiter)
    decimal: str | None = option(
        None, "the decimal mark (default: detected)", one_of("point", "comma")
    )
    header: str | None = option(
        None, "whether a row names the columns (default: detected)", one_of("yes", "no")
    )
    skip_rows: int | None = option(
        None,
        "lines above the header, or the table (default: detected)",
        whole_number(0),
        metavar="N",
    )
    encoding: str | None = option(None, "of a text file (default: detected)", _encoding)
    sheet: str | None = option(None, "the sheet of a workbook to read", metavar="NAME")

    def check(self) -> None:
        if (self.items or 0) > MOST_ITEMS:
            raise UserError(f"--items cannot be {self.items}: the limit is {MOST_ITEMS:,}")
        if self.label in (self.columns or ()):
            raise UserError(f"{self.label!r} is the --label, so it cannot be among --columns")
        if self.pivot and (len(self.pivot) not in (2, 3) or len(set(self.pivot)) < len(self.pivot)):
            raise UserError(
                "--pivot takes two or three different columns: the row, the item and "
                "perhaps an amount, as in --pivot customer,product,quantity"
            )
        if self.pivot and (self.categories or self.describe):
            raise UserError("--pivot reads only items, so it takes no --categories or --describe")
        if self.pivot and self.id not in (None, self.pivot[:1]):
            raise UserError(
                f"with --pivot the id is its first column, {self.pivot[0]!r}: drop --id"
            )
