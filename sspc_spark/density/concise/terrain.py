"""The eps and tau at which a group of rows is a cluster.

A cluster that is worth reporting is a hill of neighbour counts. It stands clear of the next hill
by a valley, and reaches at least halfway down to it: a piece of a ring or of a slope is none.
"""

from typing import NamedTuple

import numpy as np

from sspc_spark.density.concise.flood import Cut, Terms, best_cut
from sspc_spark.density.concise.ground import (
    centre_of,
    members_of,
    radii_for,
    rows_near,
    rungs_of,
    thinned,
)
from sspc_spark.density.concise.sample import Sample

# The square root of a count has a deviation of one half, whatever the count.
SURE_VALLEY = 2.5
FAINT_VALLEY = 0.5
ANY_CUT = np.inf


class Limits(NamedTuple):
    """What the user has fixed, in the table's rows."""

    fewest_cores: int
    chebyshev: bool
    eps: float | None = None
    tau: int | None = None


class Hill(NamedTuple):
    """A cluster of the sample."""

    columns: tuple[int, ...]
    eps: float
    height: float  # tau + 1, in the table's rows
    rows: np.ndarray
    match: float  # with the group that was asked for
    alone: bool  # it would stay the same at any lower height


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
        cuts, states = self._cuts(valley, recall)
        if not any(cut.match for cut in cuts):
            return []
        best = max(range(len(cuts)), key=lambda rung: cuts[rung].merit)
        splits = [
            rung
            for rung, cut in enumerate(cuts)
            if cut.rival >= 0 and states[best, cut.rival] and not states[rung, cut.rival]
        ]
        deepest = sorted(splits, key=lambda rung: cuts[rung].saddle / cuts[rung].top)[:1]
        return [self._hill(rung, cuts[rung], states[rung]) for rung in [best, *deepest]]

    def shape(self) -> Hill | None:
        """Of the hills roughly like the group, the one that stands highest above its valley.

        For a curved cluster the group is only a box around most of it, and a poor guide.
        """
        cuts, states = self._cuts(SURE_VALLEY, 0.95)
        best = max((cut.match for cut in cuts), default=0)
        alike = [rung for rung, cut in enumerate(cuts) if cut.match > 0.85 * best]
        if not alike:
            return None
        rung = max(alike, key=lambda rung: cuts[rung].top ** 0.5 - 1.5 * cuts[rung].saddle ** 0.5)
        return self._hill(rung, cuts[rung], states[rung])

    def _cuts(self, valley: float, recall: float) -> tuple[list[Cut], np.ndarray]:
        states = np.zeros((len(self.radii), len(self.rungs)), np.uint8)
        if not self.ground.wanted.any():
            return [], states
        height = 0
        if self.limits.tau is not None:
            valley, height = ANY_CUT, min(2**31, max(1, round((self.limits.tau + 1) / self.each)))
        terms = Terms(valley, height, self.limits.fewest_cores / self.each, recall)
        return [
            best_cut(self.rungs, rung, self.ground, self.centre, terms, state)
            for rung, state in enumerate(states)
        ], states

    def _hill(self, rung: int, cut: Cut, state: np.ndarray) -> Hill:
        eps = float(self.radii[rung])
        if len(state) == len(self.near):
            rows = self.near[state > 0]
        else:
            cores = np.ascontiguousarray(self.ground.points[:, state == 2])
            rows = members_of(self.points, self.near, cores, eps, self.limits.chebyshev)
        alone = cut.rival < 0 and cut.lowest == 2
        return Hill(self.columns, eps, cut.height * self.each, rows, cut.match, alone)
