"""From starts to candidate clusters, on the sample."""

from collections import Counter
from itertools import combinations
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.search.superseded.gaussian import are_near_copies, beats_one_gaussian
from sspc_spark.search.superseded.ground import SHAPED_COLUMNS
from sspc_spark.search.superseded.partition import parts_of
from sspc_spark.search.superseded.sample import Sample
from sspc_spark.search.superseded.score import Claim, choose, claim_of, is_explained_away
from sspc_spark.search.superseded.shapes import lasting_shapes
from sspc_spark.search.superseded.starts import Start, inner_start, levels_of, pair_starts
from sspc_spark.search.superseded.terrain import FAINT_VALLEY, Hill, Limits, Terrain
from sspc_spark.search.superseded.traits import Traits, columns_of, grow, inside, traits_of

ALIKE = 0.9  # F1 at which two sets of rows are the same group

_MOST_TERRAINS = 400  # they take nearly all the time
_MOST_TRACED = 8
_SURE_PAIR = 20  # nats
_MOST_ROUNDS = 8
_MOST_STEPS = 6
_HUNCHES = 2  # starts that are followed without evidence, of which small tables have little
_PARTED_COLUMNS = 64
_UNEXPLAINED = 5, 0.02  # nats, and nats for each row
_EVERYTHING = 0.9  # share of the rows
_TIGHT = 0.2  # of a column's span
_SURELY_ONE = 0.12  # a group's usual width, as a share of a column's span
_SAME = 0.97
_OUTGROWN = 1.5  # times the rows asked for
_OUTGROWN_CURVE = 1.2


class Candidate(NamedTuple):
    hill: Hill
    claim: Claim


def propose(sample: Sample, limits: Limits, budget: float, counts: Counter[str]) -> list[Candidate]:
    """Follow starts, round after round on the cells still unexplained, and keep the best found."""
    search = _Search(sample, limits, budget)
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
    return candidate.hill.alone or candidate.claim.is_plain


class _Search:
    def __init__(self, sample: Sample, limits: Limits, budget: float) -> None:
        self.sample, self.limits, self.budget = sample, limits, budget
        self.found: list[Candidate] = []
        self.explained = np.zeros(sample.codes.shape, bool)  # cells of candidates
        self.tried = np.zeros(sample.codes.shape, bool)  # and of all else that was looked at
        self.in_blobs = np.zeros(sample.codes.shape, bool)  # of clear ones that are not curved
        self.visited: dict[tuple[int, ...], list[np.ndarray]] = {}
        self.traced: set[tuple[int, ...]] = set()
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
        levels, postponed, sure = levels_of(self.sample, self.explained), [], []
        for number, start in enumerate(pair_starts(levels, self.budget)):
            if start.evidence <= 0 and number >= hunches:
                break
            is_new = not _mostly_marked(self.tried, start)
            if is_new or start.evidence > self.unexplained:
                if self._are_copies(start):
                    continue
                self.unexplained = max(self.unexplained, start.evidence)
            self.dependent.update(dict.fromkeys(start.columns))
            if start.evidence > _SURE_PAIR:
                sure.append(start)
            if is_new and not self._follow(start, _SURELY_ONE):
                postponed.append(start)
        # A broad group is slow to climb, and often only tight ones that are explained by now.
        for start in postponed:
            if not _mostly_marked(self.tried, start):
                self._follow(start)
        for start in sure:
            if not _mostly_marked(self.in_blobs, start):
                self._trace(start.columns)

    def _are_copies(self, start: Start) -> bool:
        everywhere = start.evidence > self.sample.rows and 3 * len(start.rows) > self.sample.rows
        return everywhere and are_near_copies(self.sample, np.array(start.columns))

    def follow_inner(self) -> None:
        """Clusters nested in the chosen ones, which keep to further columns."""
        levels = levels_of(self.sample, self.explained)
        for hill, _ in self.chosen:
            start = inner_start(levels, hill.columns, hill.rows)
            if start and self.tried[start.columns[0], start.rows].mean() < 0.5:
                self._follow(start)

    def follow_parts(self) -> None:
        columns = sorted(list(self.dependent)[:_PARTED_COLUMNS])
        for rows in parts_of(self.sample, np.array(columns)):
            if len(rows) > 4:
                self._climb(columns_of(traits_of(self.sample, rows)), rows)
                self._climb(tuple(columns), rows)

    def follow_modes(self) -> None:
        """Clusters in one column, which no pair of columns points to."""
        bins = self.sample.bins
        for column in np.flatnonzero(bins.modes.any(axis=1) & ~self.explained.any(axis=1)).tolist():
            modes = np.append(bins.modes[column], -1)[self.sample.codes[column]]
            for mode in range(bins.modes[column].max() + 1):
                self._climb((column,), np.flatnonzero(modes == mode))

    def _follow(self, start: Start, widest: float = 1) -> bool:
        """Climb the group that the start grows to, and say so, unless it is too broad."""
        sample = self.sample
        fresh = np.logical_not(self.explained[list(start.columns)].all(axis=0))
        columns, rows, width = grow(sample, start.rows, fresh)
        if width > widest:
            return False
        if len(columns) < len(start.columns):
            columns, rows = start.columns, start.rows
        _mark(self.tried, start.columns, start.rows)
        _mark(self.tried, columns, rows)
        self._climb(columns, rows)
        return True

    def _trace(self, pair: tuple[int, ...]) -> None:
        """Add a pair's curved clusters, in place of those that climbing has found there."""
        sample = self.sample
        if pair in self.traced or len(self.traced) >= _MOST_TRACED:
            return
        self.traced.add(pair)
        for hill in lasting_shapes(sample, pair, self.limits) if sample.is_measured(pair) else []:
            claim = claim_of(sample, pair, hill.rows, apart=True)
            # Rows that also keep to other columns are blobs seen from one side.
            if claim.shaped and claim.worth > 0 and set(columns_of(claim.traits)) <= set(pair):
                self.found = [
                    Candidate(hill, claim)
                    if old.hill.columns == pair and sample.match(old.hill.rows, hill.rows) > ALIKE
                    else old
                    for old in self.found
                ] + [Candidate(hill, claim)]
                _mark(self.explained, pair, hill.rows)
                _mark(self.tried, pair, hill.rows)

    def _climb(self, columns: tuple[int, ...], rows: np.ndarray, steps: int = _MOST_STEPS) -> None:
        """Alternate between the hill that some rows are on and the columns that it keeps to."""
        exhausted = not steps or self.terrains >= _MOST_TERRAINS
        if exhausted or not columns or len(rows) < 2 or not self._is_new(columns, rows):
            return
        self.terrains += 1
        hills = self._hills(columns, rows)
        for hill in hills:
            self._consider(hill, len(rows), steps - 1)
            if hill.is_part and len(hill.rows) < ALIKE * len(rows):
                self._climb(columns, np.setdiff1d(rows, hill.rows, assume_unique=True), steps - 1)

    def _hills(self, columns: tuple[int, ...], rows: np.ndarray) -> list[Hill]:
        sample = self.sample
        terrain = Terrain(sample, columns, rows, self.limits)
        hills = terrain.hills()
        if not hills:
            return []
        whole = hills[0]
        if len(columns) <= SHAPED_COLUMNS:
            # The part, if there is one: two shapes together save as much as apart.
            hills = [self._completed(hills[-1])]
        elif terrain.ground.share > 0.5 and not (whole.alone and whole.match > ALIKE):
            # Few rows make no valley sure. A faint one will do if its sides also differ in form.
            hills += [
                hill
                for hill in terrain.hills(FAINT_VALLEY)
                if all(sample.match(hill.rows, other.rows) < ALIKE for other in hills)
                and beats_one_gaussian(sample, np.array(columns), hill.rows, whole.rows)
            ]
        return [hill._replace(is_part=len(hill.rows) < ALIKE * len(whole.rows)) for hill in hills]

    def _completed(self, hill: Hill) -> Hill:
        """Follow a curved cluster to its ends."""
        for _ in range(0 if hill.sharp and hill.match > _SAME else _MOST_STEPS):
            if not claim_of(self.sample, hill.columns, hill.rows).shaped:
                break
            hill = Terrain(self.sample, hill.columns, hill.rows, self.limits).shape() or hill
            if hill.match > _SAME:
                break
        return hill

    def _consider(self, hill: Hill, asked: int, steps: int) -> None:
        """Keep a hill that is worth describing, and climb on in the columns that suit it."""
        sample, columns = self.sample, hill.columns
        if (
            len(hill.rows) > _EVERYTHING * sample.rows
            and not sample.bins.modes[list(columns)].any()
        ):
            return
        traits = traits_of(sample, hill.rows)
        own = columns_of(traits)
        _mark(self.tried, columns, hill.rows)
        if (
            len(hill.rows)
            >= (_OUTGROWN if len(columns) > SHAPED_COLUMNS else _OUTGROWN_CURVE) * asked
        ):  # it may go on beyond the terrain's edge
            self._climb(own if len(own) > 1 else columns, hill.rows, steps)
            return
        claim = claim_of(sample, columns, hill.rows, traits)
        if claim.worth > 0 and claim.savings.all() and not is_explained_away(sample, claim):
            claim = claim._replace(clear=self._is_clear(hill, traits))
            self.found.append(Candidate(hill, claim))
            if claim.clear and not claim.shaped:
                _mark(self.in_blobs, columns, hill.rows)
            _mark(self.explained, columns, hill.rows)
            self._loosen(hill, traits, steps)
        if own != columns and not (claim.shaped and len(own) < 2):
            self._climb(own, hill.rows, steps)
        if len(columns) == SHAPED_COLUMNS and (claim.shaped or len(own) < 2):
            for fewer in combinations(columns, 2):
                if claim_of(sample, fewer, hill.rows, traits).worth > max(0, claim.worth):
                    self._climb(fewer, hill.rows, steps)

    def _loosen(self, hill: Hill, traits: Traits, steps: int) -> None:
        """A column of codes cuts any cluster into slices, so look for the cluster that was cut."""
        columns = np.array(hill.columns)
        coded = traits.width[columns] == 0
        if len(columns) > SHAPED_COLUMNS and coded.any():
            missed = ~inside(self.sample, traits, columns)
            beside = missed & (missed.sum(axis=0) == 1)
            at = (beside.sum(axis=1) * coded).argmax()
            if coded[at] and beside[at].sum() > len(hill.rows) / 2:
                rows = np.union1d(hill.rows, beside[at].nonzero()[0])
                self._climb(columns_of(traits_of(self.sample, rows)), rows, steps)

    def _is_clear(self, hill: Hill, traits: Traits) -> bool:
        columns = list(hill.columns)
        tight = (traits.width[columns] > 0) & (traits.width[columns] < _TIGHT)
        spike = (traits.width[columns] < _TIGHT / 2) & (traits.first[columns] > 0)
        telltale = tight & (hill.sharp | spike | self.sample.bins.modes[columns].any(axis=1))
        return bool(hill.match > ALIKE and telltale.mean() > 0.5)

    def _is_new(self, columns: tuple[int, ...], rows: np.ndarray) -> bool:
        earlier = self.visited.setdefault(columns, [])
        if any(self.sample.match(rows, other) > (1 + ALIKE) / 2 for other in earlier):
            return False
        earlier.append(rows)
        return True


def _mostly_marked(cells: np.ndarray, start: Start) -> bool:
    one, other = start.columns
    return 2 * _marked(cells[one], cells[other], start.rows) >= len(start.rows)


@kernel
def _marked(one: np.ndarray, other: np.ndarray, rows: np.ndarray) -> int:
    count = 0
    for row in rows:
        count += one[row] | other[row]
    return count


def _mark(cells: np.ndarray, columns: tuple[int, ...], rows: np.ndarray) -> None:
    _set_cells(cells, np.array(columns, np.int64), rows)


@kernel
def _set_cells(cells: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> None:
    for column in columns:
        for row in rows:
            cells[column, row] = True
