"""--csv: the input with its cluster beside each row, safe to open in a spreadsheet."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sspc_spark.engine.fields import ID, KEY
from sspc_spark.engine.ids import id_text
from sspc_spark.engine.relational import empty_batch, left_joined, write_lines
from sspc_spark.engine.rows import Rows
from sspc_spark.engine.storage import Folder
from sspc_spark.reading.raw import POSITION, cell_field
from sspc_spark.reading.table import Original, Table

NAME = "clustered"
MOST_CELLS_IN_ONE_FILE = 20_000_000  # of an input that is on Spark; more make a folder of parts

_LINES = pa.schema({"line": pa.string()})
_FORMULA = r"^[\s\x{a0}]*[=+\-@＝＋－＠]|^[\t\r]"
_HARMLESS = r"^[+\-][$€£]?[\d.,' \x{a0}]*([eE][+\-]?\d+)? ?[%$€£]?$"  # a signed number, or a dash


def write_csv(table: Table, labels: Rows, folder: Folder) -> str:
    """Write the input's rows, each with what `labels` holds for its id. Gives the name written."""
    assert table.original is not None, "a table that was read keeps its input"
    raw = table.original.raw
    added = [name for name in labels.schema.names if name not in (ID, KEY)]
    # The input's own separator goes with its decimal mark, and so suits the user's spreadsheet.
    delimiter = raw.delimiter if raw.delimiter in (";", "\t") else ","
    headings = raw.headings if any(raw.headings) else raw.names
    names = [*headings, *(_unused(name, headings) for name in added)]
    header = "\ufeff" + delimiter.join(_safe(pa.array(names, pa.string())).to_pylist())
    render = partial(_lines, [*map(cell_field, range(len(headings))), *added], delimiter)

    in_parts = raw.rows.count() * len(names) > MOST_CELLS_IN_ONE_FILE
    with table.unchanged():
        lines = _joined(table.original, labels.select([ID, *added])).map(render, _LINES)
        return write_lines(lines, header, folder, NAME, in_parts)


def _unused(name: str, taken: Sequence[str]) -> str:
    while name.casefold() in map(str.casefold, taken):
        name = f"sspc_{name}"
    return name


def _joined(original: Original, labels: Rows) -> Rows:
    """In the input's order."""
    rows = original.raw.rows
    schema = rows.schema.append(pa.field(ID, original.ids(empty_batch(rows.schema)).type))
    rows = rows.map(partial(_with_ids, original.ids), schema)
    return left_joined(rows, labels, ID, POSITION if original.raw.ordered else ID, id_text)


def _with_ids(ids: Callable[[pa.RecordBatch], pa.Array], batch: pa.RecordBatch) -> pa.RecordBatch:
    return batch.append_column(ID, ids(batch))


def _lines(fields: Sequence[str], delimiter: str, batch: pa.RecordBatch) -> pa.RecordBatch:
    cells = (_safe(_as_text(batch[field])) for field in fields)
    return pa.record_batch([pc.binary_join_element_wise(*cells, delimiter)], _LINES)


def _as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(np.isfinite(cells.to_numpy(False)), cells, pa.scalar(None, cells.type))
    if pa.types.is_nested(cells.type) or isinstance(cells.type, pa.BaseExtensionType):
        return pa.array([(cell and str(cell)) or None for cell in cells.to_pylist()], pa.string())
    return id_text(cells)


def _safe(cells: pa.Array) -> pa.Array:
    """As fields that a spreadsheet shows and does not run, whichever separator it expects."""
    cells = cells.fill_null("")
    could_run = pc.and_not(*(pc.match_substring_regex(cells, p) for p in (_FORMULA, _HARMLESS)))
    cells = pc.if_else(could_run, pc.binary_join_element_wise("'", cells, ""), cells)
    in_quotes = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, r'[",;\t\r\n]'), in_quotes, cells)
