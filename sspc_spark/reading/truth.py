"""Truth files: JSON Lines, one cluster a line, as `{"columns": [names], "rows": [ids]}`."""

import json
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sspc_spark.engine.fields import ID
from sspc_spark.engine.rows import GetSpark, LocalRows
from sspc_spark.engine.storage import LocalFolder, folder_at
from sspc_spark.errors import UserError

MAX_TRUTH_BYTES = 500_000_000  # it is read at the driver; this is some 50 million ids

_SHAPE = 'one cluster a line, as {"columns": ["a", "b"], "rows": [0, 1, 2]}'


class TrueCluster(NamedTuple):
    columns: tuple[str, ...]
    rows: pa.Array  # ids, in the type of the table's


def read_truth(
    location: str, columns: Collection[str], id_type: pa.DataType, get_spark: GetSpark
) -> list[TrueCluster]:
    """Refuses a column that is not in `columns`. Whether the ids exist is the caller's to check."""
    file = folder_at(location, get_spark)
    if not file.exists() or file.is_folder():
        raise UserError(f"there is no truth file at {file}")
    if isinstance(file, LocalFolder) and file.path.stat().st_size > MAX_TRUTH_BYTES:
        raise UserError(f"{file} is over {MAX_TRUTH_BYTES // 10**6} MB, a truth file's limit")
    try:
        text = file.parent.read_text(file.name).removeprefix("\ufeff")
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8 text; a truth file has {_SHAPE}") from None
    except OSError as error:
        raise UserError(f"cannot read {file}: {error.strerror}") from None
    known, clusters = dict.fromkeys(columns), []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                clusters.append(_cluster(line, known, id_type))
            except UserError as error:
                raise UserError(f"line {number} of {file} {error}") from None
    if not clusters:
        raise UserError(f"{file} is empty; a truth file has {_SHAPE}")
    return clusters


def truth_rows(clusters: Sequence[TrueCluster]) -> LocalRows:
    """`id` and `cluster`, for each row of each true cluster."""
    numbers = np.repeat(np.arange(len(clusters), dtype=np.int32), [len(c.rows) for c in clusters])
    return LocalRows(
        pa.table({ID: pa.concat_arrays([c.rows for c in clusters]), "cluster": numbers})
    )


def unknown_ids(count: int, example: Any) -> UserError:
    others = f" and {count - 1:,} more" if count > 1 else ""
    return UserError(
        f"the truth file names rows that the table does not have: id {example!r}{others}. "
        "Without --id, a row's id is its position, counted from 0"
    )


def _cluster(line: str, known: dict[str, None], id_type: pa.DataType) -> TrueCluster:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        raise UserError(f"is not JSON; a truth file has {_SHAPE}") from None
    for part in ("columns", "rows"):
        if not isinstance(entry, dict) or not isinstance(entry.get(part), list) or not entry[part]:
            raise UserError(f'lists no "{part}"; a truth file has {_SHAPE}')
    for name in entry["columns"]:
        if not isinstance(name, str) or name not in known:
            some = ", ".join(map(repr, list(known)[:20])) + ", …" * (len(known) > 20)
            raise UserError(f"has the unknown column {name!r}; the table's are {some}")
    return TrueCluster(tuple(dict.fromkeys(entry["columns"])), _ids(entry["rows"], id_type))


def _ids(listed: list[Any], id_type: pa.DataType) -> pa.Array:
    try:
        if pa.types.is_struct(id_type):
            return _ids_of_parts(listed, id_type)
        kinds = set(map(type, listed))
        if type(None) in kinds or (bool in kinds and id_type != pa.bool_()):
            raise UserError("has null, true or false among its rows, which must be ids")
        return pa.array(list(map(str, listed)) if kinds == {str, int} else listed).cast(id_type)
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise UserError(
            f"has rows that are not ids of the table's type, {id_type}: {error}"
        ) from None


def _ids_of_parts(listed: list[Any], id_type: pa.StructType) -> pa.Array:
    """With several --id columns, an id is a list of its parts or an object with their names."""
    rows = [list(map(one.get, id_type.names)) if isinstance(one, dict) else one for one in listed]
    if not all(isinstance(row, list) and len(row) == id_type.num_fields for row in rows):
        raise UserError(f"has rows that are not lists of {' and '.join(id_type.names)}")
    parts = [_ids([row[at] for row in rows], field.type) for at, field in enumerate(id_type)]
    return pa.StructArray.from_arrays(parts, fields=list(id_type))
