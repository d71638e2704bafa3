"""Large nodes, compressed while they wait: a few dozen would not fit in one of Spark's tasks."""

import zlib
from typing import NamedTuple

import numpy as np

from sspc_spark.search.exhaustive.space import Space
from sspc_spark.search.exhaustive.views import Node

PACKED_ROWS = 50_000
NOTHING = np.empty(0, np.int32)


class Parcel(NamedTuple):
    bare: Node  # without rows and marks
    size: int
    content: bytes


Pending = Node | Parcel


def packed(node: Node) -> Pending:
    if len(node.rows) < PACKED_ROWS:
        return node
    order = np.argsort(node.rows)
    lines = np.array([np.diff(node.rows[order], prepend=0), node.marks[order]], np.int32)
    return Parcel(
        node._replace(rows=NOTHING, marks=NOTHING), len(order), zlib.compress(lines.data, 1)
    )


def unpacked(space: Space, pending: Pending) -> Node:
    if isinstance(pending, Node):
        return pending
    gaps, marks = np.frombuffer(zlib.decompress(pending.content), np.int32).reshape(2, -1)
    rows = np.cumsum(gaps, dtype=np.int32)
    order = np.argsort(space.points[rows, pending.bare.columns[0]])
    return pending.bare._replace(rows=rows[order], marks=marks[order])
