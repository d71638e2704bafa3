"""Reading a sheet of an Excel or OpenDocument workbook."""

import io
import re
import zipfile
from collections.abc import Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.inputs.header import find_header
from sspc_spark.reading.inputs.records import marked
from sspc_spark.reading.names import find_names, listed
from sspc_spark.reading.raw import Raw, with_positions

MOST_WORKBOOK_BYTES = 200 * 2**20
MOST_UNPACKED_BYTES = 2**30  # about 25 million cells
_RIVAL_SHARE = 0.25  # a sheet with this share of the largest one's cells could be the one meant


def check_workbook_size(size: int, limit: int = MOST_WORKBOOK_BYTES) -> None:
    if size > limit:
        raise UserError(
            f"the workbook holds {size / 2**20:,.0f} MB; the limit is {limit / 2**20:,.0f} MB. "
            "Save the sheet as CSV, which may be of any size"
        )


def read_workbook(data: bytes, options: ReadingOptions) -> Raw:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if data.startswith(b"PK"):
            members = zipfile.ZipFile(io.BytesIO(data)).infolist()
            check_workbook_size(sum(member.file_size for member in members), MOST_UNPACKED_BYTES)
        sheet, notes = _chosen_sheet(
            CalamineWorkbook.from_filelike(io.BytesIO(data)), options.sheet
        )
        unused = sheet.start[0] if sheet.start else 0  # rows above the first cell
        rows = sheet.to_python()[max(0, (options.skip_rows or 0) - unused) :]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(
            f"the input is no workbook that can be opened ({error}). If it is an archive, unpack "
            "it; if it has a password, save it without"
        ) from None
    header = find_header(([_text(cell) or "" for cell in row] for row in rows), options, None)
    filled = (at for at, row in enumerate(rows) if any(map(_text, row)))
    above = list(islice(filled, len(header.skipped) + (header.written is not None)))
    columns = list(zip(*rows[above[-1] + 1 if above else 0 :], strict=True))
    cells = list(map(_texts, columns or [()] * len(header.headings)))
    records, untyped = with_positions(marked(cells, header.headings)), frozenset(range(len(cells)))
    return Raw(records, header.headings, untyped, None, notes + header.notes, header.shape)


def _chosen_sheet(workbook: Any, wanted: str | None) -> tuple[Any, list[str]]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    if wanted is not None:
        (position,) = find_names([wanted], workbook.sheet_names, "--sheet", "sheet")
        return workbook.get_sheet_by_index(position, load_merged_cells=False), []
    sheets = [
        workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    sizes = {sheet.name: sheet.height * sheet.width for sheet in sheets}
    if not any(sizes.values()):
        raise UserError("the input is empty")
    tables = [sheet for sheet in sheets if sizes[sheet.name] >= _RIVAL_SHARE * max(sizes.values())]
    if len(tables) > 1:
        names = listed([sheet.name for sheet in tables])
        raise UserError(f"several sheets hold tables ({names}): choose one with --sheet")
    others = [name for name, size in sizes.items() if size and name != tables[0].name]
    note = f"The sheet {tables[0].name!r} was read, and not {listed(others)} (see --sheet)."
    return tables[0], [note] if others else []


def _texts(cells: Sequence[Any]) -> pa.Array:
    return pa.array([_text(cell) for cell in cells], pa.string())


def _text(cell: Any) -> str | None:
    if not isinstance(cell, float):
        return str(cell).strip() or None
    text = repr(cell).removesuffix(".0")
    # A stored 1.234 is beyond doubt, and with a fourth decimal it also reads so.
    return text + "0" if text[-4:-3] == "." and re.fullmatch(r"-?[1-9]\d{0,2}\.\d+", text) else text
