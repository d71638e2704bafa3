"""A mixture of subspaces, fitted by expectation-maximisation from a graph's parts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sspc_spark.search.sparse.subspace import Subspace, fit_subspace, span_of

FEWEST_ROWS = 3  # any fewer lie on a subspace of their own whatever they are
_FAINT = 1e-3  # a row with a smaller share takes no part in a subspace's fit
_STILL = 0.01  # a subspace is left alone once its rows' shares and densities move less than this
_REMOVALS_TRIED = 3
_TRIAL_ROUNDS = 3


@dataclass(frozen=True)
class Mixture:
    rows: np.ndarray
    subspaces: list[Subspace]
    sizes: np.ndarray  # the rows that each subspace is expected to hold
    densities: np.ndarray  # subspaces × rows, as logarithms

    @cached_property
    def _expectation(self) -> tuple[np.ndarray, float]:
        joint = self.densities + np.log(self.sizes / self.sizes.sum())[:, None]
        peaks = joint.max(axis=0)
        odds = np.exp(np.maximum(joint - peaks, -50))
        totals = odds.sum(axis=0)
        return odds / totals, float((peaks + np.log(totals)).sum())

    @property
    def shares(self) -> np.ndarray:
        """subspaces × rows: the chance that the row came from the subspace."""
        return self._expectation[0]

    @property
    def labels(self) -> np.ndarray:
        return self.shares.argmax(axis=0)

    @property
    def score(self) -> float:
        """The log-likelihood, less what the parameters cost."""
        return self._expectation[1] - sum(subspace.cost for subspace in self.subspaces)

    @property
    def is_flat(self) -> bool:
        """Whether nearly all rows lie on true subspaces, as opposed to curved or fuzzy clouds."""
        span = span_of(self.rows)
        flat = [subspace.is_flat(span) for subspace in self.subspaces]
        return bool(self.sizes[flat].sum() >= 0.9 * self.sizes.sum())

    def only(self, kept: np.ndarray) -> "Mixture":
        subspaces = [self.subspaces[index] for index in np.flatnonzero(kept)]
        return Mixture(self.rows, subspaces, self.sizes[kept], self.densities[kept])


def log_densities(subspaces: list[Subspace], rows: np.ndarray) -> np.ndarray:
    return np.array([subspace.log_density(subspace.distances(rows)) for subspace in subspaces])


def mixture_of(rows: np.ndarray, subspaces: list[Subspace], sizes: np.ndarray) -> Mixture:
    return Mixture(rows, subspaces, sizes, log_densities(subspaces, rows))


def from_parts(rows: np.ndarray, labels: np.ndarray) -> Mixture:
    subspaces = []
    parts, sizes = np.unique(labels, return_counts=True)
    for part, size in zip(parts, sizes, strict=True):
        own, subspace = rows[labels == part], None
        for _ in range(3):
            subspace = fit_subspace(own, np.ones(size), subspace)
        assert subspace is not None
        subspaces.append(subspace)
    return mixture_of(rows, subspaces, sizes.astype(float))


def settle(mixture: Mixture, rounds: int, moved: np.ndarray | None = None) -> Mixture:
    """Refit the subspaces that have `moved` (at first, all), and let the rows choose again."""
    if moved is None:
        moved = np.ones(len(mixture.sizes), bool)
    for _ in range(rounds):
        sizes = mixture.shares.sum(axis=1)
        while sizes.min() < FEWEST_ROWS and len(sizes) > 1:
            kept = np.arange(len(sizes)) != sizes.argmin()
            mixture, moved = mixture.only(kept), moved[kept]
            sizes = mixture.shares.sum(axis=1)
        if not moved.any():
            break
        subspaces, densities = list(mixture.subspaces), mixture.densities.copy()
        gains = np.zeros(len(sizes))
        for index in np.flatnonzero(moved):
            shares = mixture.shares[index]
            own = np.flatnonzero(shares > _FAINT * shares.max())
            subspaces[index] = fit_subspace(mixture.rows[own], shares[own], subspaces[index])
            densities[index] = log_densities([subspaces[index]], mixture.rows)[0]
            gains[index] = shares @ (densities[index] - mixture.densities[index])
        refitted = Mixture(mixture.rows, subspaces, sizes, densities)
        moved = _have_moved(mixture.shares, refitted.shares) | (abs(gains) > _STILL * sizes)
        mixture = refitted
    return mixture


def _have_moved(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return np.abs(after - before).sum(axis=1) > _STILL * after.sum(axis=1)


def thinned(mixture: Mixture, fewest: int) -> Iterator[Mixture]:
    """The mixture, then ever smaller ones: each lacks the subspace that is missed least.

    The rows of a subspace that the graph cut in two fall back into its other half, and those of a
    part that straddles two subspaces return to each.
    """
    yield mixture
    while (count := len(mixture.sizes)) > fewest:
        trials = []
        for index in np.argsort(_losses(mixture), kind="stable")[:_REMOVALS_TRIED]:
            kept = np.arange(count) != index
            rest = mixture.only(kept)
            trials.append(
                settle(rest, _TRIAL_ROUNDS, _have_moved(mixture.shares[kept], rest.shares))
            )
        mixture = settle(max(trials, key=lambda trial: trial.score), _TRIAL_ROUNDS)
        yield mixture


def _losses(mixture: Mixture) -> np.ndarray:
    """About what the score would lose with each subspace, before the others adapt."""
    second, first = np.partition(mixture.densities, -2, axis=0)[-2:]
    lost = np.bincount(mixture.densities.argmax(axis=0), first - second, len(mixture.sizes))
    return lost - [subspace.cost for subspace in mixture.subspaces]
