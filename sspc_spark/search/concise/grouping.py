"""What each way of finding groups hands on."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Grouping:
    """Pieces of the sample, each to become one component, and the groups that they form."""

    weights: np.ndarray  # pieces × rows: from 0 to 1; what a row lacks of 1 is background
    group: np.ndarray  # (pieces,): from 0, or -1 for none

    @property
    def count(self) -> int:
        return int(self.group.max(initial=-1)) + 1

    def group_weights(self) -> np.ndarray:
        return (self.group == np.arange(self.count)[:, None]) @ self.weights

    def ungrouped(self) -> "Grouping":
        return Grouping(self.weights, np.full(len(self.group), -1))


def indicators(labels: np.ndarray) -> np.ndarray:
    """Labels × rows."""
    return (labels == np.arange(labels.max() + 1)[:, None]).astype(float)


def renumbered(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]
