"""From starts to candidate clusters, on the sample."""

from typing import NamedTuple

import numpy as np

from sspc_spark.density.concise.sample import BINS, Sample
from sspc_spark.density.concise.score import Claim, claim_of
from sspc_spark.density.concise.starts import Start, inner_start, levels_of, pair_starts
from sspc_spark.density.concise.terrain import Hill, Limits, find_hills
from sspc_spark.density.concise.traits import find_traits, grow

MOST_SURVEYS = 300  # calls of `find_hills`, which take nearly all the time
_MOST_ROUNDS = 12
_MOST_STEPS = 5
_HUNCHES = 2  # starts that are followed without evidence, of which small tables have little
_ALIKE = 0.9
TRACE = False


class Candidate(NamedTuple):
    hill: Hill
    claim: Claim


def propose(sample: Sample, limits: Limits) -> list[Candidate]:
    search = _Search(sample, limits)
    for turn in range(_MOST_ROUNDS):
        before = len(search.found)
        search.follow_pairs(_HUNCHES if turn == 0 else 0)
        if len(search.found) == before:
            search.follow_inner()
        if len(search.found) == before:
            break
    search.follow_the_rest()
    return search.found


class _Search:
    def __init__(self, sample: Sample, limits: Limits) -> None:
        self.sample, self.limits = sample, limits
        self.found: list[Candidate] = []
        self.explained = np.zeros(sample.codes.shape, bool)
        self.tried = np.zeros(sample.codes.shape, bool)
        self.surveyed: dict[tuple[int, ...], list[np.ndarray]] = {}
        self.surveys = 0
        self.opened = 0  # candidates that have been searched for inner ones

    def follow_pairs(self, hunches: int) -> None:
        for number, start in enumerate(pair_starts(levels_of(self.sample, self.explained))):
            if start.evidence <= 0 and number >= hunches:
                break
            one, other = start.columns
            if 2 * np.count_nonzero(
                self.tried[one, start.rows] & self.tried[other, start.rows]
            ) < len(start.rows):
                self.follow(start)

    def follow_inner(self) -> None:
        levels = levels_of(self.sample, self.explained)
        waiting, self.opened = self.found[self.opened :], len(self.found)
        for hill, _ in waiting:
            start = inner_start(levels, hill.columns, hill.rows)
            if start and self.explained[start.columns[0], start.rows].mean() < 0.5:
                self.follow(start)

    def follow_the_rest(self) -> None:
        """Rows that stand out only by a valley: those left over, and the modes of one column."""
        if self.found and len(rest := np.flatnonzero(~self.explained.any(axis=0))) > 1:
            self.follow(Start((), rest, 0))
        bins = self.sample.bins
        for column in np.flatnonzero(bins.modes.any(axis=1)).tolist():
            modes = np.append(bins.modes[column], -1)[self.sample.codes[column]]
            for mode in range(bins.modes[column].max() + 1):
                rows = np.flatnonzero(modes == mode)
                if len(rows) > 1 and not self.explained[column].any():
                    pass

    def follow(self, start: Start) -> None:
        sample = self.sample
        fresh = (
            ~self.explained[list(start.columns)].all(axis=0)
            if start.columns
            else ~self.explained.any(axis=0)
        )
        found, rows = grow(sample.values, sample.codes, sample.bins, start.rows, fresh)
        columns = tuple(found.tolist())
        if len(columns) < len(start.columns):
            columns, rows = start.columns, start.rows
        if TRACE:
            print(
                "start",
                start.columns,
                len(start.rows),
                round(start.evidence),
                "->",
                columns,
                len(rows),
            )
        self._mark(self.tried, start.columns, start.rows)
        self._mark(self.tried, columns, rows)
        if columns:
            self.climb(columns, rows, _MOST_STEPS)

    def climb(self, columns: tuple[int, ...], rows: np.ndarray, steps: int) -> None:
        """Alternate between the hill that some rows are on and the columns that it keeps to."""
        if not steps or self.surveys >= MOST_SURVEYS or not self._is_new(columns, rows):
            return
        self.surveys += 1
        sample = self.sample
        for hill in find_hills(sample, columns, rows, self.limits):
            traits = find_traits(sample.codes, sample.bins, hill.rows)
            own = tuple(traits.saving.nonzero()[0].tolist())
            claim = claim_of(sample, columns, hill.rows, traits)
            if TRACE:
                print(
                    "  " * (6 - steps),
                    columns,
                    len(rows),
                    "hill",
                    len(hill.rows),
                    len(hill.cores),
                    hill.eps,
                    round(hill.height),
                    f"m {hill.match:.2f} s {hill.saddle:.2f}",
                    "worth",
                    round(claim.worth),
                    own if own != columns else "=",
                    len(hill.beyond),
                )
            if claim.worth > 0 and len(hill.rows) < 1.5 * len(rows):
                self.found.append(Candidate(hill, claim))
                self._mark(self.explained, columns, hill.rows)
            self._mark(self.tried, columns, hill.rows)
            if len(hill.rows) >= 1.5 * len(rows) or len(hill.beyond):
                self.climb(own if len(own) > 1 else columns, hill.rows, steps - 1)
            elif own and own != columns:
                self.climb(own, hill.rows, steps - 1)
            if len(hill.beyond) > 1:
                self.climb(columns, hill.beyond, steps - 1)

    def _is_new(self, columns: tuple[int, ...], rows: np.ndarray) -> bool:
        earlier = self.surveyed.setdefault(columns, [])
        for marks in earlier:
            if np.count_nonzero(marks[rows]) >= _ALIKE * max(len(rows), np.count_nonzero(marks)):
                return False
        earlier.append(np.zeros(self.sample.rows, bool))
        earlier[-1][rows] = True
        return True

    @staticmethod
    def _mark(cells: np.ndarray, columns: tuple[int, ...], rows: np.ndarray) -> None:
        cells[np.array(columns, dtype=int)[:, None], rows] = True
