"""From a row's values, and the clusters whose cores reach it, to its labels. One way for all."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from sspc_spark.compute.items import BLOCK_ROWS
from sspc_spark.compute.source import block_rows
from sspc_spark.compute.threads import thread_map
from sspc_spark.errors import UserError
from sspc_spark.model.clusters import Subspace
from sspc_spark.model.cores import used_columns
from sspc_spark.model.primary import Memberships, primary_clusters
from sspc_spark.model.scaling import Scaling


class Confidence(NamedTuple):
    """How sure a model of the rows is of each one."""

    nearest: np.ndarray  # the likeliest cluster, also for a row that is in none; -1 without any
    probability: np.ndarray  # of `nearest`
    outlier: np.ndarray  # the share of ordinary rows that are less unusual
    outlier_column: np.ndarray  # the feature most to blame, by position; -1 for none


class Labels(NamedTuple):
    primary: np.ndarray  # each row's cluster, -1 for none
    memberships: Memberships  # by row, then by cluster


@dataclass(frozen=True, eq=False)
class Labeller(ABC):
    """The part of a model that works on arrays of rows × `used`, in the input's units."""

    kind: ClassVar[str]  # its name in model.json
    has_cores: ClassVar[bool] = True
    explains: ClassVar[bool] = False  # whether it has a model of the rows, for what follows `judge`
    # Whether a row within eps of a core joins its cluster, or only one that equals a core.
    cores_reach: ClassVar[bool] = True

    scaling: Scaling
    subspaces: list[Subspace]  # the distinct ones of the clusters

    @cached_property
    def used(self) -> list[int]:
        """The features that it reads."""
        return used_columns(self.subspaces)

    @property
    def reads_items(self) -> bool:
        """Whether it takes a CSR array of all the items' amounts in place of a dense one."""
        return False

    @property
    def core_subspaces(self) -> list[Subspace]:
        """For each of `subspaces`, the one in which its clusters' cores were found."""
        return self.subspaces

    @property
    def separations(self) -> list[float]:
        """By rank: 1 where empty space sets a cluster apart, 0 for a mere cut. Empty if unknown."""
        return []

    @property
    def suggested_clusters(self) -> int | None:
        """Where the rows form one population: a good number of segments to cut it into."""
        return None

    @abstractmethod
    def label(self, values: np.ndarray, reached: Memberships) -> Labels:
        """`reached` are the memberships that the clusters' cores give these rows."""

    def judge(self, values: np.ndarray, reached: Memberships) -> tuple[Labels, Confidence | None]:
        """`label`, and at some more cost how sure that is."""
        return self.label(values, reached), None

    def explain(self, values: np.ndarray) -> np.ndarray:
        """Rows × `used`: each column's part in the row's label."""
        raise self._no_model_of_rows()

    def log_density(self, values: np.ndarray) -> np.ndarray:
        raise self._no_model_of_rows()

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Rows × clusters."""
        raise self._no_model_of_rows()

    def _no_model_of_rows(self) -> UserError:
        return UserError(
            "only the concise search gives probabilities and reasons, and only since format 2: "
            "cluster again with it"
        )


@dataclass(frozen=True, eq=False)
class DensityLabeller(Labeller):
    """A row is in the clusters whose cores reach it, and in no other."""

    kind = "density"
    profiles: list[np.ndarray] | None = None  # by cluster; in concise runs of format 1

    def label(self, values: np.ndarray, reached: Memberships) -> Labels:
        def points(rows: np.ndarray, subspace: int) -> np.ndarray:
            columns = self.subspaces[subspace].columns
            places = np.searchsorted(self.used, columns)
            return self.scaling.apply(values[np.ix_(rows, places)], columns)

        return Labels(primary_clusters(len(values), reached, self.profiles, points), reached)


def by_blocks(
    work: Callable[[int, np.ndarray], object], values: np.ndarray, used: list[int]
) -> list:
    """`work(first row, rows × used)` on each block of an array of all features, on threads."""
    step = BLOCK_ROWS if sparse.issparse(values) else block_rows(len(used))

    def from_row(start: int) -> object:
        block = values[start : start + step]
        return work(start, block if len(used) == values.shape[1] else block.take(used, axis=1))

    return thread_map(from_row, range(0, values.shape[0], step))


def label_array(
    labeller: Labeller, values: np.ndarray, reached: Callable[[int, np.ndarray], Memberships]
) -> Labels:
    """For an array of all features. `reached(first row, block)` counts rows within the block."""

    def label(start: int, block: np.ndarray) -> Labels:
        labels = labeller.label(block, reached(start, block))
        shifted = labels.memberships._replace(row=labels.memberships.row + start)
        return labels._replace(memberships=shifted)

    blocks = by_blocks(label, values, labeller.used)
    if len(blocks) == 1:
        return blocks[0]
    primary, memberships = zip(*blocks, strict=True)
    joined = Memberships(*map(np.concatenate, zip(*memberships, strict=True)))
    return Labels(np.concatenate(primary), joined)
