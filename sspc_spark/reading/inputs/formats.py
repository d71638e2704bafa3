"""Telling an input's format from its name and first bytes."""

import re
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

import pyarrow as pa

from sspc_spark.errors import UserError

TEXT, PARQUET, WORKBOOK, DELTA = "csv", "parquet", "xlsx", "delta"

_ALIASES = {
    **dict.fromkeys(("tsv", "txt", "text", "arff"), TEXT),
    **dict.fromkeys(("xls", "xlsm", "xlsb", "ods", "excel"), WORKBOOK),
    **dict.fromkeys(("jsonl", "ndjson"), "json"),
}
_STARTS = {
    b"PAR1": PARQUET,
    b"PK\x03\x04": WORKBOOK,
    b"\xd0\xcf\x11\xe0": WORKBOOK,
    b"Obj\x01": "avro",
}
_CODECS = {b"\x1f\x8b": "gzip", rb"BZh[1-9]1AY": "bz2", b"\\(\xb5/\xfd": "zstd"}
SUFFIXES = {"gzip": ".gz", "bz2": ".bz2", "zstd": ".zst"}
# Where table formats record which of their Parquet files are current.
_LOGS = {"_delta_log": DELTA, ".hoodie": "hudi", "metadata/*.metadata.json": "iceberg"}


def declared_format(given: str | None) -> str | None:
    return given and _ALIASES.get(given.lower(), given.lower() if given.isalpha() else given)


def detected_format(name: str, start: bytes) -> str:
    for magic, kind in _STARTS.items():
        if start.startswith(magic):
            return kind
    for suffix in PurePosixPath(name.lower()).suffixes[:-3:-1]:
        kind = _ALIASES.get(suffix[1:], suffix[1:])
        if kind in (TEXT, PARQUET, "json", "orc"):
            return kind
    return TEXT


def codec_of(start: bytes) -> str | None:
    return next((codec for magic, codec in _CODECS.items() if re.match(magic, start)), None)


def unpacked(stream: pa.NativeFile, codec: str | None, most: int) -> bytes:
    """Up to `most` bytes of the content."""
    content = pa.CompressedInputStream(stream, codec) if codec else stream
    pieces = []
    while most > 0 and (piece := content.read(min(most, 2**24))):
        pieces.append(piece)
        most -= len(piece)
    return b"".join(pieces)


def logged_format(
    folders: Iterable[str], holds: Callable[[str, str], bool], declared: str | None
) -> str | None:
    """The table format that the input is kept in; `folders` are it and those above it.

    Such a table keeps deleted and replaced rows in its files, so they are never read directly.
    """
    for depth, folder in enumerate(folders):
        for log, kind in _LOGS.items():
            if holds(folder, log):
                if depth == 0 and declared in (None, kind):
                    return kind
                article = "an" if kind == "iceberg" else "a"
                raise UserError(
                    f"{folder} is {article} {kind.title()} table, whose files also hold rows that "
                    "were deleted or replaced. Give that folder itself, without --format, or its "
                    "table:NAME, and choose rows with --where"
                )
    return None
