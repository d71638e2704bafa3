"""From the graph to clusters: split it, see whether subspaces explain the rows better, and count.

The graph is cut into several numbers of parts. Each cut starts a mixture of subspaces, which is
thinned to the number wanted. The best mixture replaces the graph's own cut if its subspaces are
real ones, or if the graph hardly objects; curved data, such as handwriting, keeps the cut.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sspc_spark.compute.sampling import lots
from sspc_spark.compute.threads import thread_map
from sspc_spark.search.sparse.graph import count_communities, eigenvectors, leakage, polish, split
from sspc_spark.search.sparse.mixture import FEWEST_ROWS, from_parts, mixture_of, settle, thinned
from sspc_spark.search.sparse.model import NeighbourModel, SparseModel, SubspaceModel

MAX_ESTIMATE = 192
_PARTS = 24  # the finest cut, unless more clusters than half of this are sought
_ROWS_A_PART = 10
_SEARCH_ROWS = 4_000
_FINAL_ROWS = 20_000
_ROUNDS = 20
_TOLERATED_LEAKAGE = 1.1  # times that of the graph's own cut
_DECISIVE_GAP = 16.0
_ENTROPY_COST = 0.5
_LINE_SHARE = 0.02


@dataclass(frozen=True)
class Problem:
    atoms: np.ndarray
    copies: np.ndarray  # the number of rows that each atom stands for
    graph: sparse.csr_array
    seed: int

    @property
    def repeated(self) -> np.ndarray:
        """Which atoms stand for so many rows that each might be a cluster: a line."""
        return self.copies >= max(FEWEST_ROWS, _LINE_SHARE * self.copies.sum())

    @property
    def lines(self) -> np.ndarray:
        return np.flatnonzero(self.repeated & (self.copies >= 5 * np.median(self.copies)))

    def sample(self, size: int) -> np.ndarray:
        """Positions of atoms, followed by each line often enough to hold a subspace."""
        drawn = np.sort(np.argsort(lots(np.arange(len(self.atoms)), self.seed))[:size])
        return np.concatenate([drawn, np.repeat(self.lines, FEWEST_ROWS)])

    def finest(self, parts: int) -> int:
        return max(1, min(parts, len(self.atoms) // _ROWS_A_PART))


@dataclass(frozen=True)
class _Candidate:
    model: SubspaceModel
    score: float

    @property
    def count(self) -> int:
        return len(self.model.sizes)

    @property
    def worth(self) -> float:
        """The score, less a charge for dividing rows: two halves fit a subspace a bit better."""
        sizes = self.model.sizes
        return self.score + _ENTROPY_COST * float(sizes @ np.log(sizes / sizes.sum()))


def partition(problem: Problem, clusters: int | None) -> SparseModel:
    """A model of `clusters` clusters, none of them empty; None asks for an estimate."""
    atoms = len(problem.atoms)
    if clusters == atoms or (clusters is None and problem.repeated.all()):
        return NeighbourModel(problem.atoms, np.arange(atoms))
    if clusters == 1 or atoms == 1:
        return NeighbourModel(problem.atoms, np.zeros(atoms, np.int64))
    return _with_count(problem, clusters) if clusters else _with_estimate(problem)


def _with_count(problem: Problem, count: int) -> SparseModel:
    finest = max(count, problem.finest(max(_PARTS, count + min(count + 4, 40))))
    vectors = eigenvectors(problem.graph, finest, problem.seed)
    starts = {min(finest, parts) for parts in (count, count + 2, 2 * count, finest)}
    candidates = [one for one in _candidates(problem, vectors, starts, count) if one.count == count]
    if candidates:
        best = max(candidates, key=lambda candidate: candidate.score)
        if model := _if_trusted(problem, best, vectors):
            return model
    return NeighbourModel(problem.atoms, _cut(problem, vectors, count))


def _with_estimate(problem: Problem) -> SparseModel:
    parts = _PARTS
    while True:
        finest = max(problem.finest(parts), min(3, len(problem.atoms)))
        vectors = eigenvectors(problem.graph, finest, problem.seed)
        communities = count_communities(problem.graph, split(vectors, finest))
        candidates = _candidates(problem, vectors, {communities, max(1, finest // 3), finest}, 1)
        best = max(candidates, key=lambda candidate: candidate.worth)
        model = _if_trusted(problem, best, vectors)
        count = best.count if model else communities
        # An estimate near the number of parts may only reflect that number.
        if count < 0.75 * parts or parts >= MAX_ESTIMATE:
            return model or NeighbourModel(problem.atoms, _cut(problem, vectors, count))
        parts *= 2


def _cut(problem: Problem, vectors: np.ndarray, count: int) -> np.ndarray:
    return polish(problem.graph, split(vectors, min(count, vectors.shape[1])))


def _candidates(
    problem: Problem, vectors: np.ndarray, starts: set[int], fewest: int
) -> list[_Candidate]:
    """Mixtures down to `fewest` subspaces, from cuts into each of these numbers of parts."""
    sample, lines = problem.sample(max(_SEARCH_ROWS, 50 * max(starts))), problem.lines
    rows = problem.atoms[sample]

    def descend(parts: int) -> list[_Candidate]:
        labels = split(vectors, parts)
        labels[lines] = parts + np.arange(len(lines))
        path = thinned(settle(from_parts(rows, labels[sample]), _ROUNDS // 2), fewest)
        return [_Candidate(SubspaceModel(one.subspaces, one.sizes), one.score) for one in path]

    return [one for path in thread_map(descend, sorted(starts, reverse=True)) for one in path]


def _if_trusted(problem: Problem, best: _Candidate, vectors: np.ndarray) -> SubspaceModel | None:
    """The candidate, refitted on more rows, unless the graph's own cut is more to be trusted."""
    rows = problem.atoms[problem.sample(max(_FINAL_ROWS, 50 * best.count))]
    mixture = settle(mixture_of(rows, best.model.subspaces, best.model.sizes), _ROUNDS)
    model = SubspaceModel(mixture.subspaces, mixture.sizes)
    labels = model.assign(problem.atoms)
    if len(np.unique(labels)) < best.count:
        return None
    if best.count == 1:  # the graph cannot object to that, so the rows must leave no doubt
        return model if mixture.subspaces[0].gap >= _DECISIVE_GAP else None
    if mixture.is_flat:
        return model
    own = leakage(problem.graph, _cut(problem, vectors, best.count))
    return model if leakage(problem.graph, labels) <= _TOLERATED_LEAKAGE * own else None
