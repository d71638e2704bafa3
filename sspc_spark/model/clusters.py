"""What the searches ask for and what they find."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Subspace(NamedTuple):
    """Columns, and the density at which clusters are sought in them."""

    columns: tuple[int, ...]  # ascending
    eps: float
    tau: int

    @classmethod
    def without_density(cls, columns: Iterable[int]) -> "Subspace":
        """For a cluster that is not one of DBSCAN's, and so has null for eps and tau."""
        return cls._make([tuple(columns), None, None])


@dataclass(frozen=True, eq=False)
class Cluster:
    """A cluster, with its rows as ascending positions. `rows` includes `cores`."""

    columns: tuple[Any, ...]  # positions; an estimator given a data frame shows names
    eps: float
    tau: int
    rows: np.ndarray
    cores: np.ndarray

    @property
    def subspace(self) -> Subspace:
        return Subspace(self.columns, self.eps, self.tau)


def ranked(clusters: list[Cluster]) -> list[Cluster]:
    """By cores × columns, then column positions, then first core."""
    return sorted(clusters, key=lambda c: (-len(c.cores) * len(c.columns), c.columns, c.cores[0]))
