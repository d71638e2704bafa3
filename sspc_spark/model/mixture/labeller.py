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

    @property
    def suggested_clusters(self) -> int | None:
        return self.mixture.suggested_clusters

    def label(self, values: np.ndarray, reached: Memberships) -> Labels:
        primary, members = self.mixture.memberships(values)
        if self.mixture.labels_every_row and (primary < 0).any():
            return self.judge(values, reached)[0]  # which also reads the columns of no group
        row, cluster = np.nonzero(members)
        return self._with_cores(primary, row, cluster, reached)

    def judge(self, values: np.ndarray, reached: Memberships) -> tuple[Labels, Confidence]:
        placed = self.mixture.place(values)
        labels = self._with_cores(placed.cluster, placed.member_row, placed.member_cluster, reached)
        nearest, probability = placed.nearest, placed.probability
        if len(strays := np.flatnonzero(labels.primary != placed.cluster)):
            nearest[strays] = labels.primary[strays]
            chances = self.mixture.probabilities(values[strays])
            probability[strays] = chances[np.arange(len(strays)), nearest[strays]]
        return labels, Confidence(nearest, probability, placed.outlier, placed.outlier_column)

    def _with_cores(
        self, primary: np.ndarray, row: np.ndarray, cluster: np.ndarray, reached: Memberships
    ) -> Labels:
        """A core that the mixture puts in no cluster goes to the first that it is a core of."""
        if not reached.core.any():
            is_core = np.zeros(len(row), bool)
            return Labels(primary, Memberships(row, cluster, cluster.astype(np.int32), is_core))
        members, cores = np.zeros((2, len(primary), len(self.subspaces)), bool)
        members[row, cluster] = cores[reached.row[reached.core], reached.cluster[reached.core]] = (
            True
        )
        row, cluster = np.nonzero(members | cores)
        strays = np.flatnonzero((primary < 0) & cores.any(axis=1))
        primary = primary.copy()
        primary[strays] = cores[strays].argmax(axis=1)
        return Labels(
            primary, Memberships(row, cluster, cluster.astype(np.int32), cores[row, cluster])
        )

    def explain(self, values: np.ndarray) -> np.ndarray:
        return self.mixture.explain(values)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        return self.mixture.log_density(values)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return self.mixture.probabilities(values)
