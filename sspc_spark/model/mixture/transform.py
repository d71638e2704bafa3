"""Putting number columns on one footing: skew eased, far tails drawn in, mean 0, spread about 1."""

from typing import NamedTuple

import numpy as np

LARGEST = 1e300  # differences of such values are still finite


class Transform(NamedTuple):
    """A monotone map for each column. Every field has shape (columns,)."""

    origin: np.ndarray  # the short tail's end
    span: np.ndarray  # from there to the long tail's end; negative for a left skew
    bend: np.ndarray  # of the shifted logarithm: near 0 for a straight line
    centre: np.ndarray
    scale: np.ndarray

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Rows × columns. NaN stays NaN, and all else ends within a few thousand of 0."""
        with np.errstate(over="ignore"):
            place = (np.clip(values, -LARGEST, LARGEST) - self.origin) / self.span
        np.clip(place, -1e100, 1e100, out=place)
        place = np.minimum(place, 0) + np.log1p(self.bend * np.maximum(place, 0)) / self.bend
        place *= self.bend / np.log1p(self.bend)
        far = np.abs(place - 0.5) > 1
        place[far] = 0.5 + np.sign(place[far]) * (1 + np.log(np.abs(place[far] - 0.5)))
        return (place - self.centre) / self.scale

    def of(self, columns: np.ndarray) -> "Transform":
        return Transform(*(field[columns] for field in self))
