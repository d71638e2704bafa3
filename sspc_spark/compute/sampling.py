"""Samples without replacement that depend on the seed and the rows' keys alone."""

import math
from collections.abc import Sequence

import numpy as np

from sspc_spark.compute.source import Block, Source, gather


def _mix(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's step, which is one to one."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def lots(keys: np.ndarray, seed: int) -> np.ndarray:
    """A distinct random uint64 for each key. A sample is the rows with the lowest lots."""
    salt = _mix(np.array([seed % 2**64], dtype=np.uint64))
    return _mix(_mix(np.asarray(keys, dtype=np.int64).view(np.uint64)) ^ salt)


def draw_sample(
    source: Source, size: int, seed: int, columns: Sequence[int] | None = None
) -> Block:
    """`size` rows (all, if there are no more), in key order. One seed's samples are nested."""
    # Each block sends only the lots that could be among the lowest; the margin is 10 sigma.
    share = (size + 10 * math.sqrt(size) + 50) / source.count
    if share >= 1:
        candidates = gather(source, columns)
    else:
        cut = np.uint64(share * 2**64)
        candidates = gather(source, columns, lambda block: lots(block.keys, seed) < cut)
    chosen = np.sort(np.argsort(lots(candidates.keys, seed))[:size])
    return Block(candidates.keys[chosen], candidates.values[chosen])
