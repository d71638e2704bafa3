"""Partitioning a sample of rows by their items: cut too finely, refine, and merge back."""

import warnings

import numpy as np
from scipy import sparse
from scipy.special import betaln
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from sspc_spark.compute.items import with_values
from sspc_spark.compute.threads import thread_map
from sspc_spark.model.items.counts import ItemCounts, activity_bands, baseline
from sspc_spark.model.items.evidence import lifts, saving

_PIECES = 16  # of the first cut: many weak groups show together where no two halves do
_PIECE_ROWS = 4  # the fewest that a piece has on average
_ROUNDS = 8  # each can triple the number of groups
_STEPS = 8  # of one refinement, which has usually settled by then
_RESTLESS = 0.005  # the share of rows that may go on changing sides without changing any group
_NEIGHBOURS = 3  # the most alike groups, with which a merger is weighed


def renumbered(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]


def has_settled(before: np.ndarray, after: np.ndarray) -> bool:
    return bool(np.mean(before != after) < _RESTLESS)


def _counts(weights: sparse.csr_array, labels: np.ndarray) -> ItemCounts:
    return ItemCounts.of(weights, labels, labels.max() + 1)


def _evened(weights: sparse.csr_array) -> sparse.csr_array:
    """With each row's say in a group's profile bounded, as by Kish's design effect.

    That shapes the groups, but would overstate light users' evidence if it were used to keep them.
    """
    sizes = np.diff(weights.indptr)
    shrunk = weights.data / np.repeat(1 + sizes / sizes.mean(), sizes)
    return with_values(weights, shrunk * (shrunk.sum() / np.square(shrunk).sum()))


class Partitioner:
    """Labels are 0, 1, ... with no gap. Every row holds an item, and every item has two holders."""

    def __init__(self, weights: sparse.csr_array, is_network: bool, seed: int) -> None:
        """A network's link weighs the same from both its ends, so its rows are not evened."""
        self.weights, self.seed = weights, seed
        self.whole = np.zeros(weights.shape[0], np.int64)
        self.shares = baseline(_counts(weights, self.whole))
        self.evened = weights if is_network else _evened(weights)
        self.evened_shares = baseline(_counts(self.evened, self.whole))

    def grown(self, most: int) -> np.ndarray:
        """As many groups as pay for themselves, up to `most`."""
        labels = self.whole
        for attempt in range(_ROUNDS):
            groups = labels.max() + 1
            finer = self.cut(labels, max(3 - attempt % 2, _PIECES // groups))
            if attempt:  # rows with no taste resemble nobody, so no cut brings them together
                gains = self.scores(labels) - np.log(np.bincount(labels))
                finer = renumbered(np.where(gains.max(axis=1) < 0, -1, finer))
            for steps in (_STEPS // 2, _STEPS):
                finer = self.merged(self.refined(finer, steps), most)
            if finer.max() < groups:
                break
            labels = finer
        return labels

    def forced(self, labels: np.ndarray, groups: int) -> np.ndarray:
        """Exactly so many groups, or as many as there are different rows to fill."""
        while labels.max() + 1 < groups:
            finer = self.cut(labels, 2)
            if finer.max() == labels.max():
                break
            labels = finer
        labels = self.merged(labels, groups, groups)
        refined = self.refined(labels)
        return refined if refined.max() == labels.max() else labels

    def cut(self, labels: np.ndarray, pieces: int) -> np.ndarray:
        """Each group in so many pieces, or as many as its rows allow."""
        finer = labels * pieces
        for group in range(labels.max() + 1):
            rows = np.flatnonzero(labels == group)
            wanted = min(pieces, len(rows), max(2, len(rows) // _PIECE_ROWS))
            finer[rows] += spectral_pieces(self.weights[rows], wanted, self.seed)
        return renumbered(finer)

    def scores(self, labels: np.ndarray) -> np.ndarray:
        """Rows × groups: the log of the joint probability, up to a constant for each row.

        A row is left out of its own group's counts, or its rare items would hold it there.
        """
        weights, shares = self.evened, self.evened_shares
        counts, bands = _counts(weights, labels), activity_bands(weights)
        totals = weights.sum(axis=1)

        def score(group: int) -> np.ndarray:
            held, expected = counts.held_by(group), counts.activity[group] @ shares
            fitted, prior = lifts(held, expected)
            gains = weights @ np.log(fitted)
            rows = np.flatnonzero(labels == group)
            lines = weights[rows].tocoo()
            row, item = rows[lines.row], lines.col
            others = np.maximum(0, expected[item] - totals[row] * shares[bands[row], item])
            without = lifts(np.maximum(0, held[item] - lines.data), others, prior)[0]
            gains[rows] = np.bincount(lines.row, lines.data * np.log(without), len(rows))
            return gains - totals * np.log(shares @ fitted)[bands] + np.log(len(rows))

        return np.transpose(thread_map(score, range(len(counts.rows))))

    def refined(self, labels: np.ndarray, steps: int = _STEPS) -> np.ndarray:
        """Classification EM. A group may lose all its rows."""
        for _ in range(steps):
            moved = self.scores(labels).argmax(axis=1)
            settled, labels = has_settled(labels, moved), renumbered(moved)
            if settled:
                break
        return labels

    def merged(
        self, labels: np.ndarray, most: int, fewest: int = 1, label_cost: int = 1
    ) -> np.ndarray:
        """Merge the pair that saves least by being apart, until every pair saves something.

        `label_cost` is how many times a row's label is paid for.
        """
        pairs = _Pairs(_counts(self.weights, labels), self.shares, label_cost)
        while len(pairs.groups) > fewest:
            pair = min(pairs.savings, key=pairs.savings.__getitem__)
            if pairs.savings[pair] > 0 and len(pairs.groups) <= most:
                break
            pairs.merge(*pair)
        return renumbered(pairs.into[labels])


def spectral_pieces(weights: sparse.csr_array, pieces: int, seed: int) -> np.ndarray:
    """Regularised spectral clustering (Qin and Rohe, 2013), which activity does not sway."""
    weights = weights[:, np.unique(weights.indices)]
    pieces = min(pieces, weights.shape[1])
    if pieces < 2:
        return np.zeros(weights.shape[0], np.int64)
    rows, items = weights.sum(axis=1), weights.sum(axis=0)
    # Items are damped by the popularity of a typical line's item, which rare items hardly move.
    scaled = weights * (rows + rows.mean())[:, None] ** -0.5
    scaled = scaled * (items + items @ items / items.sum()) ** -0.5
    vectors, values, _ = randomized_svd(scaled.tocsr(), pieces, n_iter=7, random_state=seed)
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):  # equal rows
        return KMeans(pieces, n_init=1, random_state=seed).fit_predict(normalize(vectors * values))


class _Pairs:
    """What each group saves by being apart from those most like it, in nats."""

    def __init__(self, counts: ItemCounts, shares: np.ndarray, label_cost: int) -> None:
        self.label_cost = label_cost
        self.held = [counts.held[[group]] for group in range(len(counts.rows))]
        self.activity, self.sizes, self.shares = counts.activity.copy(), counts.sizes, shares
        self.rows = self.sizes.sum()
        # Inner products of the groups' excess over the baseline. They add up as groups merge.
        totals = counts.held.sum(axis=0)
        scale = 1 / (totals + totals.mean())
        cross = counts.held @ (shares * scale).T @ self.activity.T
        self.products = (counts.held * scale @ counts.held.T).toarray() - cross - cross.T
        self.products += self.activity @ (shares * scale @ shares.T) @ self.activity.T
        self.into = np.arange(len(self.sizes))
        self.groups = self.into.tolist()
        self.savings: dict[tuple[int, int], float] = {}
        self._weigh(self.groups)

    def merge(self, kept: int, gone: int) -> None:
        self.held[kept] = self.held[kept] + self.held[gone]
        for sums in (self.activity, self.sizes, self.products, self.products.T):
            sums[kept] += sums[gone]
        self.into[self.into == gone] = kept
        self.groups.remove(gone)
        self.savings = {p: s for p, s in self.savings.items() if kept not in p and gone not in p}
        self._weigh([kept])

    def _weigh(self, groups: list[int]) -> None:
        lengths = np.sqrt(np.maximum(self.products.diagonal(), 1e-12))
        pairs = set()
        for group in groups:
            others = np.setdiff1d(self.groups, group)
            order = np.argsort(-self.products[group, others] / lengths[others], kind="stable")
            pairs |= {(min(group, o), max(group, o)) for o in others[order[:_NEIGHBOURS]].tolist()}
        new = sorted(pairs)
        self.savings.update(zip(new, thread_map(self._saving, new), strict=True))

    def _saving(self, pair: tuple[int, int]) -> float:
        first, second = (self.held[group].toarray()[0] for group in pair)
        items = np.flatnonzero(first + second)
        expected = self.activity[list(pair)] @ self.shares[:, items]
        # Keeping them apart costs each row's side, and the size of the cut.
        cost = np.log(self.rows) - self.label_cost * betaln(*self.sizes[list(pair)])
        return saving(first[items], second[items], expected[0] / expected.sum(axis=0)) - cost
