"""When eps and tau are both given, only the choice of columns can still fit a cluster to a group.

A search that adds and drops one column at a time judges each subspace by DBSCAN itself. A group
that no one cluster resembles is reported as a few pieces.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.source import Block
from sspc_spark.compute.threads import thread_map
from sspc_spark.neighbours.dbscan import dbscan
from sspc_spark.search.superseded.given import RECOGNISABLE, contrasts
from sspc_spark.search.superseded.sample import Sample
from sspc_spark.search.superseded.settle import Finding
from sspc_spark.search.superseded.terrain import Limits

JUDGED_ROWS = 10_000

_LEAST_TAU = 10  # on part of a table; below it, gaps between clusters are chance
_GOOD = 0.85  # F1 with the group
_VERY_GOOD = 0.93
_WORTH_A_PIECE = 0.02
_WORTH_A_STEP = 0.003
_MOST_PIECES = 5
_MOST_COLUMNS = 24
_LEAST_CONTRAST = 1.1  # to add a column; one that has nothing to do with the group has 1
_FEW_COLUMNS = {1: 24, 2: 24, 3: 13}  # all subsets of this size, of so many best columns
_RESTARTS = 4
_MOST_TRIES = 1_200  # subspaces for one group
_MOST_WORK = 2_000_000  # and the rows in them

Columns = tuple[int, ...]


class _Piece(NamedTuple):
    match: float  # of the group with this piece and the earlier ones together
    columns: Columns
    rows: np.ndarray


def can_judge(tau: int, share: float) -> bool:
    """Whether this share of the table's rows shows its clusters at `tau`."""
    return share == 1 or round(tau * share) >= _LEAST_TAU


class Reshaper:
    """The clusters of any subspace at one eps and tau, as rows of the sample."""

    def __init__(self, sample: Sample, judged: Block, share: float, limits: Limits) -> None:
        """`judged` is that share of the table, and includes the sample."""
        assert limits.eps is not None and limits.tau is not None
        self.sample, self.values, self.limits = sample, judged.values, limits
        self.eps, self.tau = limits.eps, round(limits.tau * share)
        self.fewest_cores = round(limits.fewest_cores * share)
        self.position = np.full(len(judged.keys), -1)
        self.position[np.searchsorted(judged.keys, sample.keys)] = np.arange(sample.rows)
        self.known: dict[Columns, list[np.ndarray]] = {}

    def reshaped(self, finding: Finding, refit: Finding | None) -> list[Finding]:
        """The clusters that cover the finding's rows best; `refit` if none resembles them."""
        pieces = _Search(self, finding).pieces(refit)
        if not pieces or pieces[-1].match < RECOGNISABLE:
            return [refit] if refit else []
        hill = finding.hill._replace(eps=self.eps, match=1.0, alone=False)
        return [
            Finding(hill._replace(columns=columns, rows=rows), np.intersect1d(rows, finding.rows))
            for _, columns, rows in pieces
        ]

    def learn(self, subspaces: Iterable[Columns]) -> None:
        new = [columns for columns in subspaces if columns not in self.known]
        self.known.update(zip(new, thread_map(self._clusters, new), strict=True))

    def _clusters(self, columns: Columns) -> list[np.ndarray]:
        points = self.values.take(columns, axis=1)
        complete = ~np.isnan(points).any(axis=1)
        found = dbscan(points[complete], self.eps, self.tau, self.limits.metric, self.fewest_cores)
        position = self.position[complete]
        sampled = (position[rows] for rows, _ in found)
        return [np.sort(rows[rows >= 0]) for rows in sampled]


class _Search:
    """For one group."""

    def __init__(self, reshaper: Reshaper, finding: Finding) -> None:
        self.reshaper, sample = reshaper, reshaper.sample
        self.wanted, self.covered = np.zeros((2, sample.rows), bool)
        self.wanted[finding.rows] = True
        self.finding = finding
        self.tried: set[Columns] = set()
        self.most_tries = min(_MOST_TRIES, _MOST_WORK // sample.rows)

    def pieces(self, refit: Finding | None) -> list[_Piece]:
        first = self._best([refit.hill.columns] if refit else [])
        if first.match >= _VERY_GOOD:
            return [first]
        sample, own = self.reshaper.sample, self.finding.hill.columns
        contrast = contrasts(sample, np.arange(len(sample.values)), self.finding.rows)
        order = np.argsort(-contrast, kind="stable").tolist()
        pool = [c for c in order if c in own or contrast[c] > _LEAST_CONTRAST][:_MOST_COLUMNS]
        sizes = np.unique(np.geomspace(1, len(own), _MOST_COLUMNS).round().astype(int))
        best_own = [column for column in order if column in own]
        ladder = [best_own[:size] for size in sizes]
        few = [c for size, best in _FEW_COLUMNS.items() for c in combinations(pool[:best], size)]
        pieces: list[_Piece] = []
        reached = 0.0
        while len(pieces) < _MOST_PIECES and reached < _GOOD:
            piece = self._climbed(self._best([first.columns, *ladder]), pool)
            for start in self._judged(few)[:_RESTARTS] if piece.match < _GOOD else []:
                piece = max(piece, self._climbed(start, pool), key=lambda one: one.match)
            if piece.match < reached + _WORTH_A_PIECE:
                break
            pieces.append(piece)
            self.covered[piece.rows], reached = True, piece.match
        return pieces

    def _climbed(self, piece: _Piece, pool: list[int]) -> _Piece:
        while piece.match < _VERY_GOOD:
            step = self._best([set(piece.columns) ^ {column} for column in pool])
            if step.match < piece.match + _WORTH_A_STEP:
                break
            piece = step
        return piece

    def _best(self, subspaces: Sequence[Iterable[int]]) -> _Piece:
        return next(iter(self._judged(subspaces)), _Piece(0, (), np.empty(0, int)))

    def _judged(self, subspaces: Sequence[Iterable[int]]) -> list[_Piece]:
        """Their clusters, best first."""
        allowed = []
        for columns in (tuple(sorted(each)) for each in subspaces):
            if columns and (columns in self.tried or len(self.tried) < self.most_tries):
                self.tried.add(columns)
                allowed.append(columns)
        self.reshaper.learn(allowed)
        hits, size = (self.wanted & self.covered).sum(), self.wanted.sum() + self.covered.sum()
        pieces = []
        for columns in allowed:
            for rows in self.reshaper.known[columns]:
                if own := np.count_nonzero(self.wanted[rows]):
                    new = self.wanted[rows[~self.covered[rows]]]
                    # A piece of the group is a better start than the crowd that holds all of it.
                    purity = min(1, own / (RECOGNISABLE * len(rows)))
                    match = 2 * (hits + np.count_nonzero(new)) / (size + len(new))
                    pieces.append(_Piece(purity * match, columns, rows))
        return sorted(pieces, key=lambda piece: -piece.match)
