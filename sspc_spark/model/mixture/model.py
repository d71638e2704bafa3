"""The whole model: independent views side by side, their groups ranked, and its outlier scale."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from sspc_spark.compute.threads import thread_map
from sspc_spark.model.mixture.view import Judgement, View, log_sum

Result = TypeVar("Result")

_CELLS_AT_ONCE = 200_000  # so that a batch's arrays stay in the processor's cache


class Group(NamedTuple):
    view: int
    number: int  # within its view
    columns: tuple[int, ...]  # ascending: the features that set it apart
    share: float  # of the rows, as the sample has it
    separation: float  # 1 across empty space, 0 for a mere cut


class Placement(NamedTuple):
    """Arrays of shape (rows,), but for the memberships. Clusters are ranks, and -1 is none."""

    cluster: np.ndarray
    nearest: np.ndarray
    probability: np.ndarray  # of `nearest`; NaN where that is -1
    outlier: np.ndarray  # NaN for a row with no value
    outlier_column: np.ndarray  # a feature's position; -1 for a row with no value
    member_row: np.ndarray  # an entry for each cluster that holds a row, by row and then by rank
    member_cluster: np.ndarray


@dataclass(frozen=True, eq=False)
class MixtureModel:
    """Methods take rows × all features in the input's units, with categories as codes.

    Items come as a CSR array of amounts, and are explained by one.
    """

    views: tuple[View, ...]  # a row's primary cluster is from the first view that gives it one
    groups: tuple[Group, ...]  # by rank
    ordinary: np.ndarray  # evenly spaced quantiles of held-out rows' log density, ascending
    labels_every_row: bool = False
    saving: float = 0.0  # nats a row by which the groups shorten the table's code
    suggested_clusters: int | None = None  # for one population: a number of parts to cut it into
    notes: tuple[str, ...] = ()  # what the search dropped or capped, for the summary

    def place(self, values: np.ndarray) -> Placement:
        starts, parts = zip(*self._in_batches(self._place, values), strict=True)
        parts = tuple(
            part._replace(member_row=part.member_row + start)
            for start, part in zip(starts, parts, strict=True)
        )
        return Placement(*map(np.concatenate, zip(*parts, strict=True)))

    def memberships(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's primary cluster, and rows × clusters: True for all that hold it."""

        def of(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self._decide(list(self._judged(batch)), batch.shape[0])[:2]

        primary, members = zip(*(part for _, part in self._in_batches(of, values)), strict=True)
        return np.concatenate(primary), np.concatenate(members)

    def clusters_and_density(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's primary cluster and `log_density`, for the cost of one."""

        def of(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            judged = [view.judge(batch) for view in self.views]
            primary = self._decide(list(enumerate(judged)), batch.shape[0])[0]
            return primary, np.sum([one.log_density for one in judged], axis=0)

        primary, density = zip(*(part for _, part in self._in_batches(of, values)), strict=True)
        return np.concatenate(primary), np.concatenate(density)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Rows × clusters. A view's clusters add up to 1, less the chance of being in none."""
        return self._stacked(
            lambda batch: self._decide(list(self._judged(batch)), batch.shape[0])[2], values
        )

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """Higher is more ordinary. It is of the transformed columns, so only its order counts."""
        return self.clusters_and_density(values)[1]

    def explain(self, values: np.ndarray) -> np.ndarray:
        """Rows × features: nats by which each cell speaks for the row's nearest cluster.

        That is the log of the cell's density in the cluster over its density in all rows.
        """
        nearest = self.place(values).nearest
        parts = values.astype(np.float64) if sparse.issparse(values) else np.zeros(values.shape)
        for at, view in enumerate(self.views):
            numbers = [group.number if group.view == at else -1 for group in self.groups]
            view.explain(values, np.array([*numbers, -1])[nearest], parts)
        return parts

    def _in_batches(
        self, work: Callable[[np.ndarray], Result], values: np.ndarray
    ) -> list[tuple[int, Result]]:
        width = values.size // max(1, values.shape[0])  # a sparse array's size is of stored cells
        step = max(256, _CELLS_AT_ONCE // max(16, width))
        starts = range(0, max(1, values.shape[0]), step)
        return thread_map(lambda start: (start, work(values[start : start + step])), starts)

    def _stacked(self, work: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
        return np.concatenate([part for _, part in self._in_batches(work, values)])

    def _judged(self, values: np.ndarray) -> Iterator[tuple[int, Judgement]]:
        for at in sorted({group.view for group in self.groups}):
            yield at, self.views[at].judge(values)

    def _decide(
        self, judged: list[tuple[int, Judgement]], rows: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Primary clusters, memberships, probabilities and nearest clusters."""
        primary, nearest = np.full(rows, -1), np.full(rows, -1)
        members = np.zeros((rows, len(self.groups)), bool)
        chances, likeliest = np.zeros(members.shape), np.full(rows, -np.inf)
        for at, judgement in reversed(judged):
            ranks = np.flatnonzero([group.view == at for group in self.groups])
            if not len(ranks):
                continue
            numbers = np.array([self.groups[rank].number for rank in ranks])
            joint = judgement.joint[:, 1 + numbers]
            # Groups that were dropped count with the rows in no group.
            rest = np.delete(judgement.joint, 1 + numbers, axis=1).max(axis=1)
            whole = log_sum(joint if self.labels_every_row else judgement.joint)
            chances[:, ranks] = np.exp(joint - whole[:, None])
            best = ranks[joint.argmax(axis=1)]
            joins = judgement.has_values & (self.labels_every_row | (joint.max(axis=1) > rest))
            if judgement.overlaps is not None:
                members[:, ranks] = judgement.overlaps[:, numbers] & joins[:, None]
            members[joins, best[joins]] = True
            primary = np.where(joins, best, primary)
            log_chance = np.where(judgement.has_values, joint.max(axis=1) - whole, -np.inf)
            nearest = np.where(log_chance > likeliest, best, nearest)
            likeliest = np.maximum(likeliest, log_chance)
        return primary, members, chances, np.where(primary >= 0, primary, nearest)

    def _place(self, values: np.ndarray) -> Placement:
        judged = [view.judge(values, blame=True) for view in self.views]
        rows = np.arange(values.shape[0])
        primary, members, chances, nearest = self._decide(list(enumerate(judged)), len(rows))
        has_values = np.any([one.has_values for one in judged], axis=0)
        if self.labels_every_row and self.groups:  # values that say nothing: the largest cluster
            unsure = has_values & (primary < 0)
            primary[unsure] = nearest[unsure] = 0
            members[unsure, 0] = True
        log_density = np.sum([one.log_density for one in judged], axis=0)
        outlier = np.interp(log_density, self.ordinary, np.linspace(1, 0, len(self.ordinary)))
        worst = np.argmax([np.where(one.has_values, one.surprise, -1) for one in judged], axis=0)
        return Placement(
            primary,
            nearest,
            np.c_[chances, np.full(len(rows), np.nan)][rows, nearest],
            np.where(has_values, outlier, np.nan),
            np.where(has_values, np.array([one.blamed for one in judged])[worst, rows], -1),
            *np.nonzero(members),
        )
