"""An axis for a number column: without its far-out values, and compressed where it is skewed."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sspc_spark.report.wording import number

_OUTER = 0.005  # the share of a group's rows that may lie off each end
_SKEWED = 0.2  # the middle half takes up less of a linear axis than this
_MOST_TICKS = 7
_LARGEST = 1e300


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    knee: float | None  # linear within this of zero, and logarithmic beyond; None if linear

    def place(self, values: Any) -> np.ndarray:
        values = np.clip(values, -_LARGEST, _LARGEST)
        with np.errstate(over="ignore"):
            return values if self.knee is None else np.arcsinh(values / self.knee)

    def layout(self) -> dict[str, Any]:
        """Plotly's settings."""
        if self.knee is None:
            return {}
        top = max(abs(self.low), abs(self.high))
        powers = range(math.floor(math.log10(self.knee)), math.ceil(math.log10(top)) + 1)
        for steps in (1, 3), (1,):
            sizes = [size for p in powers for s in steps if (size := s * 10.0**p) >= self.knee]
            ticks = sorted({0.0, *sizes, *(-size for size in sizes)})
            ticks = [tick for tick in ticks if self.low <= tick <= self.high]
            if len(ticks) <= _MOST_TICKS:
                break
        ticks = ticks[:: 1 + len(ticks) // (_MOST_TICKS + 1)]
        return {"tickvals": self.place(ticks), "ticktext": [number(tick) for tick in ticks]}


def axis_for(*groups: np.ndarray) -> Axis:
    """Shows nearly all of each group's values. The first group decides the scale."""
    present = [np.clip(values[values == values], -_LARGEST, _LARGEST) for values in groups]
    present = [values for values in present if len(values)] or [np.zeros(1)]
    ends = np.array([_quantiles(values, _OUTER, 1 - _OUTER) for values in present])
    low, high = float(ends.min()), float(ends.max())
    sizes = np.abs(present[0][present[0] != 0])
    lower, upper = _quantiles(present[0], 0.25, 0.75)
    if not len(sizes) or upper - lower >= _SKEWED * (high - low):
        return Axis(low, high, None)
    top = max(abs(low), abs(high))
    knee = max(float(_quantiles(sizes, 0.1)[0]), top * 1e-6, 1 / _LARGEST)
    return Axis(low, high, knee if top > 10 * knee else None)


def _quantiles(values: np.ndarray, *shares: float) -> np.ndarray:
    return np.sort(values)[np.round(np.multiply(shares, len(values) - 1)).astype(int)]
