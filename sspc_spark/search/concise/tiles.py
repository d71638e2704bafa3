"""Covering a few columns with Gaussians: EM from many pieces, merged in pairs while BIC gains."""

from typing import NamedTuple

import numpy as np

from sspc_spark.compute.threads import check_time
from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.graph import linked, louvain
from sspc_spark.search.concise.grouping import indicators

_STEPS_A_ROUND = 8
_FIRST_NOISE = 0.005  # the uniform background's share when EM starts


class Tiles(NamedTuple):
    weights: np.ndarray  # tiles × rows: posterior chances; the rest is a uniform background's
    log_density: np.ndarray  # (rows,)


def tile_price(rows: int, width: int) -> float:
    """Nats that a tile must save."""
    return c.TILE_PENALTY * (width + 1) * (width + 2) / 4 * np.log(rows)


def tile(points: np.ndarray, neighbours: np.ndarray, rng: np.random.Generator) -> Tiles:
    """`points` is rows × columns, complete. EM starts from the neighbour graph's communities."""
    rows, width = points.shape
    terms = np.c_[np.ones(rows), points, (points[:, :, None] * points[:, None]).reshape(rows, -1)]
    uniform, background = 1 / np.maximum(np.ptp(points, axis=0), 1e-9).prod(), _FIRST_NOISE
    price = tile_price(rows, width)
    weights = indicators(louvain(linked(neighbours[:, :8]), rng, c.TILE_RESOLUTION))
    for turn in range(40):
        check_time()
        for _ in range(_STEPS_A_ROUND):
            sums = weights @ terms
            enough = sums[:, 0] >= min(width + 1, sums[:, 0].max())
            weights = _densities(terms, sums[enough], width)
            density = weights.sum(axis=0) + background * uniform
            weights /= density
            background = np.clip(background * uniform * (1 / density).mean(), 1e-4, c.MOST_NOISE)
        sums = weights @ terms
        overlap = weights @ weights.T / np.minimum.outer(sums[:, 0], sums[:, 0])
        one, other = np.nonzero(np.triu(overlap > 0.003, 1))
        as_one = _densities(terms, sums[one] + sums[other], width) / density
        as_one += np.maximum(1 - weights[one] - weights[other], 1e-12)
        gain = np.log(as_one).sum(axis=1) + price
        touched, kept = np.zeros(len(weights), bool), np.ones(len(weights), bool)
        for at in np.argsort(-gain, kind="stable")[: np.count_nonzero(gain > 0)]:
            if not (touched[one[at]] or touched[other[at]]):
                weights[one[at]] += weights[other[at]]
                kept[other[at]] = False
            touched[[one[at], other[at]]] = True
        weights = weights[kept]
        if kept.all() and turn > 1:
            break
    return Tiles(weights, np.log(density))


def _densities(terms: np.ndarray, sums: np.ndarray, width: int) -> np.ndarray:
    """Tiles × rows: weight × density. A log density is linear in the rows' quadratic terms."""
    size = sums[:, 0]
    mean = sums[:, 1 : width + 1] / size[:, None]
    covariance = sums[:, width + 1 :].reshape(-1, width, width) / size[:, None, None]
    covariance -= mean[:, :, None] * mean[:, None]
    ridge = 0.1 * np.abs(np.trace(covariance, axis1=1, axis2=2)) / (width * size) + 1e-10
    covariance += ridge[:, None, None] * np.eye(width)
    precision = np.linalg.inv(covariance)
    linear = np.einsum("kij,kj->ki", precision, mean)
    fixed = (linear * mean).sum(axis=1) + np.linalg.slogdet(2 * np.pi * covariance)[1]
    quadratic = -0.5 * precision.reshape(len(size), width**2)
    logs = np.c_[np.log(size / len(terms)) - 0.5 * fixed, linear, quadratic] @ terms.T
    return np.exp(np.maximum(logs, -60, out=logs), out=logs)
