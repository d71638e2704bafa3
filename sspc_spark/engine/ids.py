"""Ids of any type as text and as hashes, which are the same on every machine."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sspc_spark.compute.sampling import lots


def id_text(ids: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Distinct ids of any one type as distinct strings. The parts of a struct are joined by |."""
    if isinstance(ids, pa.ChunkedArray):
        ids = ids.combine_chunks()
    if pa.types.is_struct(ids.type):
        return _joined(ids.flatten())
    if pa.types.is_binary(ids.type):
        return pa.array([(one and one.hex()) or None for one in ids.to_pylist()], pa.string())
    if pa.types.is_timestamp(ids.type):  # as UTC, whatever zone Spark's session has
        return pc.replace_substring_regex(ids.cast(pa.timestamp("us")).cast("string"), r"\.0+$", "")
    return ids.cast(pa.string())


def _joined(parts: Sequence[pa.Array]) -> pa.Array:
    escaped = (pc.replace_substring(id_text(part), "\\", "\\\\") for part in parts)
    escaped = (pc.replace_substring(part, "|", "\\|") for part in escaped)
    return pc.binary_join_element_wise(*escaped, "|")


def hash_ids(parts: Sequence[pa.Array]) -> np.ndarray:
    """A uint64 for each row, from its id's text."""
    text = (_joined(parts) if len(parts) > 1 else id_text(parts[0])).fill_null("")
    _, offsets, characters = text.buffers()
    ends = np.frombuffer(offsets, np.int32)[text.offset : text.offset + len(text) + 1]
    letters = np.frombuffer(characters or b"", np.uint8)[ends[0] : ends[-1]]
    ends = ends - ends[0]
    lengths = np.diff(ends)
    places = np.arange(len(letters), dtype=np.int32) - np.repeat(ends[:-1], lengths)
    running = np.zeros(len(letters) + 1, np.uint64)
    np.cumsum(lots(np.arange(lengths.max()), 1)[places] * letters, out=running[1:])
    return lots(np.diff(running[ends]).view(np.int64), 0)
