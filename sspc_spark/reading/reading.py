"""From an input to a checked `Table`: with Arrow here if it is one modest file, else on Spark."""

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sspc_spark.engine.pinning import Pins
from sspc_spark.engine.rows import GetSpark
from sspc_spark.engine.storage import LocalFolder, folder_at, glob_escaped
from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.assembling import assemble
from sspc_spark.reading.columns.choosing import choose, choose_again, record_of
from sspc_spark.reading.inputs.footer import data_rows
from sspc_spark.reading.inputs.frames import open_frame
from sspc_spark.reading.inputs.local_files import open_local
from sspc_spark.reading.inputs.spark_files import open_files
from sspc_spark.reading.pivot import pivot, pivot_like
from sspc_spark.reading.raw import Raw
from sspc_spark.reading.table import Table
from sspc_spark.reading.where import filtered
from sspc_spark.redaction import without_credentials

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_CATALOG = "table:"
# What Spark says of some inputs, and the true cause.
_CAUSES = {
    "Brotli": "it is compressed with Brotli, which Spark lacks: save it with Snappy or zstd",
    "Relative path in absolute URI": "Spark takes no file with a colon in its name: rename it",
}


def read_table(
    input: str,
    options: ReadingOptions,
    get_spark: GetSpark,
    *,
    named: Sequence[str] = (),
    use_categories: bool = False,
    on_spark: bool = False,
) -> Table:
    """Read a path, a URI or `table:NAME`. Call the table's `release` when done with it.

    `named` columns are features even if constant. `on_spark` keeps a small file off the driver.
    Only with `use_categories` are text and booleans categories; else booleans are 0 and 1.
    """
    with _reading(input) as pins:
        raw = _open(input, options, get_spark, pins, on_spark)
        return _table(raw, options, pins, named, use_categories)


def table_from_frame(
    data: "DataFrame",
    options: ReadingOptions,
    *,
    named: Sequence[str] = (),
    use_categories: bool = False,
) -> Table:
    """Read a data frame as it is now. Without an id, its rows are numbered by their content."""
    with _reading("the data frame") as pins:
        return _table(
            open_frame(data, options, pins, lean=True), options, pins, named, use_categories
        )


def read_like(
    input: str,
    reading: Mapping[str, Any],
    options: ReadingOptions,
    get_spark: GetSpark,
    *,
    same_file: bool = False,
    keys: bool = True,
) -> Table:
    """Read the features of the table whose `reading` this is, by name and as they were read then.

    Its id, pivot and missing values hold unless `options` say otherwise. With `same_file`, so do
    its filter, label and all it was told of the file's format. Without `keys` the rows may lack
    KEY and the ids are not checked for repeats, which spares a caller that compares fingerprints
    a shuffle.
    """
    stored = ReadingOptions.taken_from(reading).as_json()
    defaults = ReadingOptions().as_json()
    given = {name: value for name, value in options.as_json().items() if value != defaults[name]}
    settings = (stored if same_file else {name: stored[name] for name in ("id", "pivot")}) | given
    missing = [*(stored["missing"] or ()), *(options.missing or ())]
    options = ReadingOptions.taken_from(
        settings
        | dict.fromkeys(("columns", "exclude", "categories", "describe"))
        | {"missing": missing or None}
    )
    as_format_1 = same_file and "levels" not in reading
    with _reading(input) as pins:
        # The features' names help to tell a header of numbers from data.
        expected = tuple(name for name in reading["features"] if name != options.label) or None
        raw = _open(input, replace(options, columns=expected), get_spark, pins, False, as_format_1)
        if options.pivot:
            return pivot_like(raw, options, pins, reading)
        if (
            options.id
            and "id" not in given
            and not same_file
            and not set(options.id) & {*raw.names}
        ):
            note = f"There is no column {options.id[0]!r}, so a row's id is its position."
            options, raw = replace(options, id=None), replace(raw, notes=[*raw.notes, note])
        return replace(
            assemble(raw, choose_again(raw, options, reading), pins, keys), reading=dict(reading)
        )


def _table(
    raw: Raw, options: ReadingOptions, pins: Pins, named: Sequence[str], use_categories: bool
) -> Table:
    roles = None if options.pivot else choose(raw, options, named, use_categories)
    table = (
        pivot(raw, options, pins, use_categories) if roles is None else assemble(raw, roles, pins)
    )
    record = options.as_json() | record_of(roles.features if roles else {}) | table.reading
    return replace(table, reading=record | {"features": table.features})


def _open(
    input: str,
    options: ReadingOptions,
    get_spark: GetSpark,
    pins: Pins,
    on_spark: bool,
    as_format_1: bool = False,
) -> Raw:
    if input.startswith(_CATALOG):
        return open_frame(get_spark().table(input.removeprefix(_CATALOG)), options, pins)
    place, raw = folder_at(input, get_spark), None
    location = input
    if isinstance(place, LocalFolder):
        location = _local_location(input, place.path)
        if place.path.is_file() and not on_spark:
            raw = open_local(place.path, options)
    raw = raw or open_files(location, options, get_spark(), pins)
    if raw.shape is not None:
        raw = data_rows(raw, raw.shape, options, as_format_1)
    return filtered(raw, options, get_spark) if options.where is not None and raw.ordered else raw


def _local_location(input: str, path: Path) -> str:
    """As Spark takes it. What is not there is refused without Spark."""
    if not input.strip():
        raise UserError("the input's name is empty")
    if path.is_file() or path.is_dir():
        if path.is_dir() and not any(path.iterdir()):
            raise UserError(f"{input} is an empty folder")
        return "file://" + glob_escaped(str(path))
    if path.exists() or input.startswith("/dev/"):
        raise UserError(f"{input} is a pipe or a device: save its rows to a file first")
    if "{" not in input and next(glob.iglob(str(path)), None) is None:  # noqa: PTH207
        raise UserError(f"no file matches {input}" if "*" in input else f"{input} does not exist")
    return f"file://{path}"


@contextmanager
def _reading(input: str) -> Iterator[Pins]:
    """Leaves nothing behind on failure, and words Spark's refusal of an input as the user's."""
    pins = Pins()
    try:
        yield pins
    except BaseException as error:
        pins.release()
        if isinstance(error, UserError):
            raise UserError(without_credentials(str(error))) from None
        if reason := _fault_of_input(error):
            raise UserError(without_credentials(f"{input} cannot be read: {reason}")) from None
        raise


def _fault_of_input(error: BaseException) -> str | None:
    if type(error).__module__.partition(".")[0] not in ("py4j", "pyspark"):
        return None
    text = str(error)
    if cause := next((cause for sign, cause in _CAUSES.items() if sign in text), None):
        return cause
    signs = r"\[(FAILED_READ_FILE|CANNOT_READ_FILE|CANNOT_MERGE|MALFORMED|CAST_INVALID|PARQUET_).*"
    signs += r"|(UnsupportedFileSystem|AccessDenied|ClassNotFound|UnknownHost)Exception.*"
    signs += r"|\S+ is not a Parquet file"
    found = re.search(signs, text)
    if not found and "AnalysisException" not in (kind.__name__ for kind in type(error).__mro__):
        return None
    return (found[0] if found else text.strip().partition("\n")[0]).partition(" SQLSTATE")[0]
