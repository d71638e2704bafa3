"""The concise search's model as a `Labeller`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sspc_spark.model.clusters import Subspace
from sspc_spark.model.labelling import Confidence, Labeller, Labels
from sspc_spark.model.mixture.model import MixtureModel
from sspc_spark.model.primary import Memberships
from sspc_spark.model.schema import Kind, Schema


@dataclass(frozen=True, eq=False)
class MixtureLabeller(Labeller):
    """A cluster's members are the rows that the mixture gives it, and its cores.

    `subspaces` has one entry for each cluster, by rank, so a membership's subspace is its cluster.
    """

    kind = "mixture"
    cores_reach = False
    explains = True
    schema: Schema
    mixture: MixtureModel

    @cached_property
    def used(self) -> list[int]:
        """All features: a row may be an outlier in any."""
        return list(range(len(self.schema.columns)))

    @property
    def reads_items(self) -> bool:
        return self.schema.of_items

    @cached_property
    def core_subspaces(self) -> list[Subspace]:
        categories = set(self.schema.positions(Kind.CATEGORY))
        return [
            one._replace(columns=tuple(c for c in one.columns if one.eps and c not in categories))
            for one in self.subspaces
        ]

    @property
    def separations(self) -> list[float]:
        return [float(group.separation) for group in self.mixture.groups]

    def label(self, values: np.ndarray, reached: Memberships) -> Labels:
        placed, clusters = self.mixture.place(values), max(1, len(self.subspaces))
        cores = (reached.row * clusters + reached.cluster)[reached.core]
        pairs = np.union1d(placed.member_row * clusters + placed.member_cluster, cores)
        row, cluster = np.divmod(pairs, clusters)
        is_core = np.zeros(len(pairs), bool)
        is_core[pairs.searchsorted(cores)] = True
        primary, nearest, probability = placed.cluster, placed.nearest, placed.probability
        # A core that the mixture puts in no cluster goes to the first that it is a core of.
        strays, first = np.unique(row[primary[row] < 0], return_index=True)
        if len(strays):
            primary[strays] = nearest[strays] = cluster[primary[row] < 0][first]
            chances = self.mixture.probabilities(values[strays])
            probability[strays] = chances[np.arange(len(strays)), primary[strays]]
        confidence = Confidence(nearest, probability, placed.outlier, placed.outlier_column)
        memberships = Memberships(row, cluster, cluster.astype(np.int32), is_core)
        return Labels(primary, memberships, confidence)

    def explain(self, values: np.ndarray) -> np.ndarray:
        return self.mixture.explain(values)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        return self.mixture.log_density(values)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return self.mixture.probabilities(values)
