"""The four scalings, fitted and applied in one way for every plan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from sspc_spark.compute.source import Block, Source
from sspc_spark.compute.statistics import extent, mean_and_deviation, percentiles

Summary = TypeVar("Summary")

_LARGEST = 1e300


@dataclass(frozen=True, eq=False)
class Scaling:
    """`low` and `high` go to 0 and 100; under `normal` they are the mean and the deviation."""

    kind: str
    low: np.ndarray
    high: np.ndarray

    def apply(self, values: np.ndarray, columns: Sequence[int] | None = None) -> np.ndarray:
        """Scale rows × `columns` (default: all). NaN stays NaN, and all else stays finite."""
        if self.kind == "none":
            return values
        chosen = slice(None) if columns is None else list(columns)
        low, high = self.low[chosen], self.high[chosen]
        vast = np.maximum(np.abs(low), np.abs(high)) > _LARGEST
        if vast.any():  # a power of two changes no digit, and keeps the differences finite
            shrink = np.where(vast, 2.0**-32, 1.0)
            values, low, high = values * shrink, low * shrink, high * shrink
        unit = high if self.kind == "normal" else high - low
        constant = unit == 0
        with np.errstate(over="ignore"):
            scaled = values - low
            if self.kind == "normal":
                from scipy.special import ndtr

                scaled = 100 * ndtr(scaled / np.where(constant, 1, unit))
            else:
                scaled *= 100
                scaled /= np.where(constant, 1, unit)
                np.clip(scaled, -_LARGEST, _LARGEST, out=scaled)
        scaled[:, constant] *= 0
        return scaled

    def over(self, source: Source) -> Source:
        return source if self.kind == "none" else _ScaledSource(source, self)

    def as_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "low": self.low.tolist(), "high": self.high.tolist()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Scaling":
        return cls(stored["kind"], np.array(stored["low"], float), np.array(stored["high"], float))


def fit_scaling(source: Source, kind: str) -> Scaling:
    if kind == "none":
        return Scaling(kind, np.zeros(source.width), np.full(source.width, 100.0))
    if kind == "robust":
        least, low, high, most = percentiles(source, [0, 1, 99, 100])
        low, high = np.where(low == high, least, low), np.where(low == high, most, high)
    elif kind == "range":
        low, high, _ = extent(source)
    else:
        spread = extent(source)
        low, high = mean_and_deviation(source, spread)
        high[spread.low == spread.high] = 0
    return Scaling(kind, np.nan_to_num(low), np.nan_to_num(high))


@dataclass(frozen=True)
class _ScaledSource:
    source: Source
    scaling: Scaling

    @property
    def count(self) -> int:
        return self.source.count

    @property
    def width(self) -> int:
        return self.source.width

    def fold(
        self,
        summarise: Callable[[Block], Summary],
        merge: Callable[[Summary, Summary], Summary],
        columns: Sequence[int] | None = None,
    ) -> Summary:
        return self.source.fold(partial(_scaled, self.scaling, columns, summarise), merge, columns)


def _scaled(
    scaling: Scaling,
    columns: Sequence[int] | None,
    summarise: Callable[[Block], Summary],
    block: Block,
) -> Summary:
    return summarise(Block(block.keys, scaling.apply(block.values, columns)))
