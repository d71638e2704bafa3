"""A sparse fit as a `Labeller`: its clusters hold all columns and do not overlap."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sspc_spark.model.clusters import Subspace
from sspc_spark.model.labelling import Labeller, Labels
from sspc_spark.model.primary import Memberships
from sspc_spark.model.scaling import Scaling
from sspc_spark.search.sparse.model import SparseModel


@dataclass(frozen=True, eq=False)
class SparseLabeller(Labeller):
    kind = "sparse"
    has_cores = False
    model: SparseModel

    @classmethod
    def of(cls, model: SparseModel, width: int) -> Self:
        unscaled = Scaling("none", np.zeros(0), np.zeros(0))
        return cls(unscaled, [Subspace.without_density(range(width))], model)

    def label(self, values: np.ndarray, reached: Memberships) -> Labels:
        primary = self.model.assign(values)
        row = np.flatnonzero(primary >= 0)
        entries = primary[row], np.zeros(len(row), np.int32), np.ones(len(row), bool)
        return Labels(primary, Memberships(row, *entries))
