"""From starts to candidate clusters, on the sample."""

from collections import Counter
from itertools import combinations
from typing import NamedTuple

import numpy as np

from sspc_spark.density.concise.gaussian import are_near_copies, beats_one_gaussian
from sspc_spark.density.concise.partition import parts_of
from sspc_spark.density.concise.sample import Sample
from sspc_spark.density.concise.score import (
    SHAPED_COLUMNS,
    Claim,
    choose,
    claim_of,
    is_only_correlation,
)
from sspc_spark.density.concise.starts import Start, inner_start, levels_of, pair_starts
from sspc_spark.density.concise.terrain import FAINT_VALLEY, Hill, Limits, Terrain
from sspc_spark.density.concise.traits import find_traits, grow

ALIKE = 0.9  # F1 at which two sets of rows are the same group

_MOST_TERRAINS = 400  # they take nearly all the time
_MOST_ROUNDS = 8
_MOST_STEPS = 6
_HUNCHES = 2  # starts that are followed without evidence, of which small tables have little
_PARTED_COLUMNS = 64
_UNEXPLAINED = 5, 0.02  # nats, and nats for each row
_EVERYTHING = 0.9
_OUTGROWN = 1.5
FULL = True
THIN = 0.5


class Candidate(NamedTuple):
    hill: Hill
    claim: Claim


def propose(sample: Sample, limits: Limits, counts: Counter[str]) -> list[Candidate]:
    search = _Search(sample, limits)
    for turn in range(_MOST_ROUNDS):
        search.follow_pairs(0 if turn else _HUNCHES)
        if not search.reconsider():
            search.follow_inner()
            if not search.reconsider():
                break
    search.follow_modes()
    search.reconsider()
    chosen = search.chosen
    unexplained = search.unexplained > _UNEXPLAINED[0] + _UNEXPLAINED[1] * sample.rows
    if search.dependent and (unexplained or not all(map(is_plain, chosen))):
        search.follow_parts()
        search.reconsider()
        chosen = search.chosen
    counts["groups_examined"] += search.terrains
    counts["dropped_as_not_worth_describing"] += len(search.found) - len(chosen)
    return chosen


def is_plain(candidate: Candidate) -> bool:
    """Whether there is no doubt where the cluster ends."""
    hill, claim = candidate
    first, last = claim.traits.first[claim.columns], claim.traits.last[claim.columns]
    return hill.alone or claim.shaped or claim.clear or bool((first == last).all())


class _Search:
    def __init__(self, sample: Sample, limits: Limits) -> None:
        self.sample, self.limits = sample, limits
        self.found: list[Candidate] = []
        self.explained = np.zeros(sample.codes.shape, bool)  # cells of candidates
        self.tried = np.zeros(sample.codes.shape, bool)  # and of all else that was looked at
        self.visited: dict[tuple[int, ...], list[np.ndarray]] = {}
        self.terrains = 0
        self.considered = 0
        self.positions: list[int] = []  # of the chosen candidates
        self.dependent: dict[int, None] = {}  # columns, by the strength of their evidence
        self.unexplained = 0.0  # the strongest evidence at the last look

    def reconsider(self) -> bool:
        """Choose anew among the candidates, and say whether that changed anything."""
        if self.considered == len(self.found):
            return False
        before, self.considered = self.positions, len(self.found)
        self.positions = choose(self.sample, [claim for _, claim in self.found])
        self.explained[:] = False
        for hill, _ in self.chosen:
            _mark(self.explained, hill.columns, hill.rows)
        self.tried = self.explained.copy()
        return before != self.positions

    @property
    def chosen(self) -> list[Candidate]:
        return [self.found[at] for at in self.positions]

    def follow_pairs(self, hunches: int) -> None:
        self.unexplained = 0.0
        for number, start in enumerate(pair_starts(levels_of(self.sample, self.explained))):
            if start.evidence <= 0 and number >= hunches:
                break
            one, other = (self.tried[column][start.rows] for column in start.columns)
            is_new = 2 * np.count_nonzero(one | other) < len(start.rows)
            if is_new or start.evidence > self.unexplained:
                if self._are_copies(start):
                    continue
                self.unexplained = max(self.unexplained, start.evidence)
            self.dependent.update(dict.fromkeys(start.columns))
            if is_new:
                self._follow(start)

    def _are_copies(self, start: Start) -> bool:
        strong = start.evidence > self.sample.rows / 5
        return strong and are_near_copies(self.sample, np.array(start.columns))

    def follow_inner(self) -> None:
        levels = levels_of(self.sample, self.explained)
        for hill, _ in self.chosen:
            start = inner_start(levels, hill.columns, hill.rows)
            if start and self.tried[start.columns[0], start.rows].mean() < 0.5:
                self._follow(start)

    def follow_parts(self) -> None:
        columns = sorted(list(self.dependent)[:_PARTED_COLUMNS])
        for rows in parts_of(self.sample, np.array(columns)):
            if len(rows) > 4:
                own = find_traits(self.sample.codes, self.sample.bins, rows).saving.nonzero()[0]
                self._climb(tuple(own.tolist()), rows)
                if FULL or len(own) < 2:
                    self._climb(tuple(columns), rows)

    def follow_modes(self) -> None:
        """Clusters in one column, which no pair of columns points to."""
        bins = self.sample.bins
        for column in np.flatnonzero(bins.modes.any(axis=1) & ~self.explained.any(axis=1)).tolist():
            modes = np.append(bins.modes[column], -1)[self.sample.codes[column]]
            for mode in range(bins.modes[column].max() + 1):
                self._climb((column,), np.flatnonzero(modes == mode))

    def _follow(self, start: Start) -> None:
        sample = self.sample
        fresh = ~self.explained[list(start.columns)].all(axis=0)
        found, rows = grow(sample.values, sample.codes, sample.bins, start.rows, fresh)
        columns = tuple(found.tolist())
        if len(columns) < len(start.columns):
            columns, rows = start.columns, start.rows
        _mark(self.tried, start.columns, start.rows)
        _mark(self.tried, columns, rows)
        self._climb(columns, rows)

    def _climb(self, columns: tuple[int, ...], rows: np.ndarray, steps: int = _MOST_STEPS) -> None:
        """Alternate between the hill that some rows are on and the columns that it keeps to."""
        exhausted = not steps or self.terrains >= _MOST_TERRAINS
        if exhausted or not columns or len(rows) < 2 or not self._is_new(columns, rows):
            return
        self.terrains += 1
        terrain = Terrain(self.sample, columns, rows, self.limits)
        hills = terrain.hills()
        if not hills:
            return
        whole = hills[0]
        if len(hills) > 1 and len(columns) <= SHAPED_COLUMNS:
            del hills[0]  # two shapes together save as much as apart, and would hide both
        elif (
            len(columns) > SHAPED_COLUMNS
            and terrain.ground.share > THIN
            and not (whole.alone and whole.match > ALIKE)
        ):
            # A faint valley will do where the two sides also differ in shape.
            hills += [
                hill
                for hill in terrain.hills(FAINT_VALLEY)
                if all(self.sample.match(hill.rows, other.rows) < ALIKE for other in hills)
                and beats_one_gaussian(self.sample, np.array(columns), hill.rows, whole.rows)
            ]
        if len(columns) <= SHAPED_COLUMNS and not (whole.alone and whole.match > 0.97):
            if (
                len(hills) == 1
                and hills[0] is whole
                and claim_of(self.sample, columns, whole.rows).shaped
            ):
                hills = [terrain.shape() or whole]
        del terrain
        for hill in hills:
            self._consider(hill, len(rows), steps - 1)
            if len(hill.rows) < ALIKE * len(whole.rows) and len(hill.rows) < ALIKE * len(rows):
                self._climb(columns, np.setdiff1d(rows, hill.rows, assume_unique=True), steps - 1)

    def _consider(self, hill: Hill, asked: int, steps: int) -> None:
        sample, columns = self.sample, hill.columns
        if (
            len(hill.rows) > _EVERYTHING * sample.rows
            and not sample.bins.modes[list(columns)].any()
        ):
            return
        traits = find_traits(sample.codes, sample.bins, hill.rows)
        own = tuple(traits.saving.nonzero()[0].tolist())
        _mark(self.tried, columns, hill.rows)
        if (
            len(hill.rows) >= (_OUTGROWN if len(columns) > SHAPED_COLUMNS else 1.2) * asked
        ):  # it may go on beyond the terrain's edge
            self._climb(own if len(own) > 1 else columns, hill.rows, steps)
            return
        claim = claim_of(sample, columns, hill.rows, traits)
        if claim.worth > 0 and claim.savings.all() and not is_only_correlation(sample, claim):
            self.found.append(Candidate(hill, claim._replace(clear=self._is_clear(hill))))
            _mark(self.explained, columns, hill.rows)
        if own != columns:
            self._climb(own, hill.rows, steps)
        if len(columns) == SHAPED_COLUMNS and (claim.shaped or len(own) < 2):
            for fewer in combinations(columns, 2):
                if claim_of(sample, fewer, hill.rows, traits).worth > max(0, claim.worth):
                    self._climb(fewer, hill.rows, steps)

    def _is_clear(self, hill: Hill) -> bool:
        return (
            hill.match > ALIKE
            and self.sample.bins.modes[list(hill.columns)].any(axis=1).mean() > 0.5
        )

    def _is_new(self, columns: tuple[int, ...], rows: np.ndarray) -> bool:
        earlier = self.visited.setdefault(columns, [])
        if any(self.sample.match(rows, other) > (1 + ALIKE) / 2 for other in earlier):
            return False
        earlier.append(rows)
        return True


def _mark(cells: np.ndarray, columns: tuple[int, ...], rows: np.ndarray) -> None:
    cells[np.array(columns)[:, None], rows] = True
