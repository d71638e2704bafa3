"""The eps and tau at which a group of rows is a cluster.

A cluster that is worth reporting is a hill of neighbour counts. It stands clear of the next hill
by a valley, and reaches at least halfway down to it: a piece of a ring or of a slope is none.
"""

from typing import NamedTuple

import numpy as np

from sspc_spark.search.superseded.flood import NO_CUT, Cut, Terms, best_cut
from sspc_spark.search.superseded.ground import (
    SHAPED_COLUMNS,
    centre_of,
    members_of,
    radii_for,
    rows_near,
    rungs_of,
    thinned,
)
from sspc_spark.search.superseded.sample import Sample

# The square root of a count has a deviation of one half, whatever the count.
SURE_VALLEY = 2.75
FAINT_VALLEY = 0.5
ANY_CUT = np.inf
_SHALLOWEST = 0.12  # however sure, a dip must also take this share of the root
_SHALLOWEST_IN_A_CURVE = 0.5  # along which chance has many tries
_LOWEST_CURVE = 20


class Limits(NamedTuple):
    """What the user has fixed, in the table's rows."""

    fewest_cores: int
    chebyshev: bool
    eps: float | None = None
    tau: int | None = None

    @property
    def metric(self) -> str:
        return "chebyshev" if self.chebyshev else "euclidean"


class Hill(NamedTuple):
    """A cluster of the sample."""

    columns: tuple[int, ...]
    eps: float
    height: float  # tau + 1, in the table's rows
    rows: np.ndarray
    match: float  # with the group that was asked for
    alone: bool  # it would stay the same at any lower height
    sharp: bool  # or at least from some height to twice that
    touches: bool  # another hill, across a valley
    is_part: bool = False  # of a larger hill, from which a valley parts it


class Terrain:
    """The surroundings of a group in one subspace."""

    def __init__(
        self, sample: Sample, columns: tuple[int, ...], rows: np.ndarray, limits: Limits
    ) -> None:
        self.sample, self.columns, self.limits = sample, columns, limits
        self.points = sample.values[list(columns)]
        if limits.eps is None:
            self.radii = radii_for(self.points, rows, limits.chebyshev)
        else:
            self.radii = np.array([limits.eps])
        reach = 2 * self.radii[0] if len(self.radii) else 0.0
        self.near = rows_near(self.points, rows, reach, limits.chebyshev)
        self.ground = thinned(self.points, self.near, rows)
        self.rungs = rungs_of(self.ground.points, self.radii, limits.chebyshev)
        self.centre = centre_of(self.rungs, self.ground.wanted)
        self.each = sample.weight / self.ground.share  # the table's rows for each row here

    def hills(self, valley: float = SURE_VALLEY, recall: float = 0.5) -> list[Hill]:
        """The hill most like the group, then a smaller one if that spans a valley; or none."""
        cuts, states = self._cuts(valley, _SHALLOWEST, recall)
        if not any(cut.match for cut in cuts):
            return []
        best = max(range(len(cuts)), key=lambda rung: cuts[rung].merit)
        deepest = self._splits(cuts, states, best)[:1]
        return [self._hill(rung, cuts[rung], states[rung]) for rung in [best, *deepest]]

    def shape(self) -> Hill | None:
        """Of the hills roughly like the group, the one that stands highest above its valley.

        For a curved cluster the group is only a box around most of it, and a poor guide.
        """
        cuts, states = self._cuts(SURE_VALLEY, _SHALLOWEST_IN_A_CURVE, 0.95)
        lowest = min(_LOWEST_CURVE, self.ground.wanted.sum() / 2)
        whole = [
            rung
            for rung, cut in enumerate(cuts)
            if cut.top >= lowest and not self._splits(cuts, states, rung)
        ]
        best = max((cuts[rung].match for rung in whole), default=0)
        alike = [rung for rung in whole if cuts[rung].match > 0.7 * best]
        if not alike:
            return None
        rung = max(alike, key=lambda rung: cuts[rung].top ** 0.5 - 1.5 * cuts[rung].saddle ** 0.5)
        return self._hill(rung, cuts[rung], states[rung])

    def _splits(self, cuts: list[Cut], states: np.ndarray, whole: int) -> list[int]:
        """The rungs at which a deep valley parts the cluster of rung `whole`, deepest first."""
        depths = {
            rung: cut.saddle / cut.top
            for rung, cut in enumerate(cuts)
            if cut.rival >= 0 and states[whole, cut.rival] and not states[rung, cut.rival]
        }
        shallowest = (1 - _SHALLOWEST_IN_A_CURVE) ** 2 if len(self.columns) <= SHAPED_COLUMNS else 1
        return sorted(
            (rung for rung in depths if depths[rung] < shallowest), key=depths.__getitem__
        )

    def _cuts(self, valley: float, depth: float, recall: float) -> tuple[list[Cut], np.ndarray]:
        states = np.zeros((len(self.radii), len(self.rungs)), np.uint8)
        if not self.ground.wanted.any():
            return [], states
        height = 0
        if self.limits.tau is not None:
            valley, height = ANY_CUT, min(2**31, max(1, round((self.limits.tau + 1) / self.each)))
        terms = Terms(valley, depth, height, self.limits.fewest_cores / self.each, recall)
        cuts = [NO_CUT] * len(states)
        for rung in range(len(cuts)):
            # When the widest eps finds just the group, one narrow one is enough to show a split.
            if rung in (0, len(cuts) - 2) or not (cuts[0].match > 0.99 and cuts[0].lowest == 2):
                cuts[rung] = best_cut(
                    self.rungs, rung, self.ground, self.centre, terms, states[rung]
                )
        return cuts, states

    def _hill(self, rung: int, cut: Cut, state: np.ndarray) -> Hill:
        eps = float(self.radii[rung])
        if len(state) == len(self.near):
            rows = self.near[state > 0]
        else:
            cores = np.ascontiguousarray(self.ground.points[:, state == 2])
            rows = members_of(self.points, self.near, cores, eps, self.limits.chebyshev)
        alone = cut.rival < 0 and cut.lowest == 2
        return Hill(
            self.columns,
            eps,
            cut.height * self.each,
            rows,
            cut.match,
            alone,
            cut.highest >= 2 * cut.lowest,
            cut.rival >= 0,
        )
