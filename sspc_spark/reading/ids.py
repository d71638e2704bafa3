"""Rows' ids: whether they are distinct, and the keys that order them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sspc_spark.engine.fields import ID, KEY
from sspc_spark.engine.ids import id_text
from sspc_spark.engine.pinning import Pins
from sspc_spark.engine.relational import first_repeat, with_key
from sspc_spark.engine.rows import Rows
from sspc_spark.errors import UserError
from sspc_spark.reading.names import quoted

_SPANS_OF_A_BATCH, _MOST_SPANS = 8, 2000


def is_blank(cells: pa.Array) -> np.ndarray:
    blank = cells.is_null(nan_is_null=True)
    if pa.types.is_string(cells.type):
        blank = pc.equal(cells, "").fill_null(True)
    return blank.to_numpy(zero_copy_only=False)


def holds_integers(cells: pa.Array) -> bool:
    """Whether text would come back unchanged from an integer: 7 would, and 007 would not."""
    return pc.all(pc.match_substring_regex(cells, r"^(0|-?[1-9]\d{0,17})$"), min_count=0).as_py()


def id_spans(parts: Sequence[pa.Array]) -> np.ndarray | None:
    """A few spans (lowest, highest) around integer ids that are distinct; None for other ids.

    Where no two batches' spans meet, as in files written in order, no shuffle need seek repeats.
    """
    if len(parts) != 1 or not pa.types.is_integer(parts[0].type) or parts[0].null_count:
        return None
    ids = np.sort(parts[0].to_numpy().astype(np.int64))
    return _apart(ids, ids, _SPANS_OF_A_BATCH)


def merge_spans(a: np.ndarray | None, b: np.ndarray | None) -> np.ndarray | None:
    if a is None or b is None:
        return None
    both = np.concatenate([a, b])
    lows, highs = both[np.argsort(both[:, 0])].T
    return _apart(lows, highs, _MOST_SPANS)


def _apart(lows: np.ndarray, highs: np.ndarray, most: int) -> np.ndarray | None:
    """Ascending spans, joined across all but their widest gaps; None if any two meet."""
    if (lows[1:] <= highs[:-1]).any():
        return None
    gaps = (lows[1:] - highs[:-1]).view(np.uint64)
    cuts = np.flatnonzero(gaps > 1)
    if len(cuts) >= most:
        cuts = np.sort(cuts[np.argpartition(gaps[cuts], 1 - most)[1 - most :]])
    return np.c_[lows[np.r_[0, cuts + 1]], highs[np.r_[cuts, -1]]]


def keyed(rows: Rows, pins: Pins, names: Sequence[str]) -> Rows:
    """`rows` with KEY added, and in its order if they are here.

    `names` are the id's columns. Without any, the ids are known to be distinct.
    """
    rows = with_key(rows, ID, KEY, pins)
    if names and len(repeat := first_repeat(rows, ID)):
        raise UserError(
            f"--id {','.join(names)}: the id {quoted(id_text(repeat)[0].as_py())} is repeated. "
            "Name columns that tell rows apart (--id a,b), or leave --id out to use positions"
        )
    return rows
