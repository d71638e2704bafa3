"""The evidence that a group holds items at rates of its own.

A group's weight on an item is Poisson, with the baseline's mean times a *lift*. A lift is exactly
1 or is drawn from one of a few gamma distributions, in proportions fitted to the group (adaptive
shrinkage; Stephens, 2017). An item with few holders is then next to no evidence either way, so
rare items neither make a group nor erase one.
"""

import numpy as np
from scipy.special import betaln, gammaln

# Lifts about each power of 4 from 1/16 to 16. Neighbours overlap, so any lift has a home.
_LIFT_MEANS = 4.0 ** np.arange(-2, 3)[:, None]
_LIFT_SHAPES = np.array([[1.0], [4.0], [4.0], [4.0], [1.0]])
# Two groups' rates may differ by about half, by their own size, or by twice that.
_CONTRAST_SHAPES = np.array([[4.0], [1.0], [0.25]])
# EM raises a needed proportion quickly and lowers a needless one slowly, so they start small.
_FIRST_PROPORTION = 0.03
_EM_ROUNDS = 20
# An item is telling if a group holds it at one of the higher rates, against the others' rate,
# rather than at the plain one: from about 1.7-fold. Smaller excesses are what activity leaves.
_PLAIN_RATIO, _TELLING_RATIOS = 1.5, np.array([[2.0], [8.0]])
_STRONG_EVIDENCE = 3.0  # nats (Kass and Raftery, 1995)


def lifts(
    held: np.ndarray, expected: np.ndarray, prior: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior mean of each item's lift in one group, and the prior: fitted if not given."""
    shapes, rates = _LIFT_SHAPES, _LIFT_SHAPES / _LIFT_MEANS
    log_factors = expected - shapes * np.log1p(expected / rates)
    some = np.flatnonzero(held)
    levels, level = np.unique(held[some], return_inverse=True)
    rising = (gammaln(levels + shapes) - gammaln(shapes))[:, level]
    log_factors[:, some] += rising - held[some] * np.log(expected[some] + rates)
    posterior, prior, _ = _weighed(log_factors, prior)
    return 1 + (posterior * ((held + shapes) / (expected + rates) - 1)).sum(axis=0), prior


def saving(first: np.ndarray, second: np.ndarray, share: np.ndarray) -> float:
    """Nats saved by coding two groups' weights on items apart, given each item's total.

    `share` is the first group's expected part of each total. The two are compared with each other
    alone, so what else the table holds cannot hide their difference.
    """

    def log_likelihood(part: np.ndarray) -> np.ndarray:
        return first * np.log(part) + second * np.log1p(-part)

    smaller = np.minimum(share, 1 - share)
    a, b = _CONTRAST_SHAPES * (share / smaller), _CONTRAST_SHAPES * ((1 - share) / smaller)
    apart = betaln(first + a, second + b) - betaln(a, b)
    alike = log_likelihood(share)
    posterior, _, saved = _weighed(apart - alike)
    # A group with items of its own holds all the others less, in one common ratio.
    others = 1 - posterior.sum(axis=0)
    ratio = (others @ first + 1) / (others @ (share * (first + second)) + 1)
    ratio /= (others @ second + 1) / (others @ ((1 - share) * (first + second)) + 1)
    shifted = log_likelihood(ratio * share / (1 + (ratio - 1) * share))
    by_ratio = (shifted - alike).sum() - _STRONG_EVIDENCE  # less the cost of stating it
    return max(saved, by_ratio + _weighed(apart - shifted)[2])


def telling(held: np.ndarray, totals: np.ndarray, share: np.ndarray) -> tuple[np.ndarray, int]:
    """Items by how clearly a group holds over its `share` of their totals, and how many do."""

    def log_likelihood(ratio: np.ndarray | float) -> np.ndarray:
        return held * np.log(ratio) - totals * np.log1p((ratio - 1) * share)

    by_ratio = log_likelihood(_TELLING_RATIOS) - log_likelihood(_PLAIN_RATIO)
    log_factors = by_ratio.max(axis=0)
    order = np.argsort(-log_factors, kind="stable")
    if _weighed(by_ratio)[2] < _STRONG_EVIDENCE:
        return order, 0
    # Beyond chance among so many items; or, where all are faint, not far behind the clearest.
    least = min(np.log(len(held)) + _STRONG_EVIDENCE, log_factors.max() / 4)
    return order, int(np.sum(log_factors > least))


def _weighed(
    log_factors: np.ndarray, prior: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, float]:
    """Mix "no difference" with alternatives, given their log Bayes factors: alternatives × items.

    Returns the alternatives' posterior probabilities in that shape, the prior proportions with
    "no difference" first (fitted by EM if not given), and the mixture's log Bayes factor.
    """
    top = np.maximum(0, log_factors.max(axis=0))
    factors = np.exp(np.maximum(np.vstack([-top, log_factors - top]), -200))
    if prior is None:
        prior = np.r_[1, np.full(len(log_factors), _FIRST_PROPORTION)]
        for _ in range(_EM_ROUNDS):
            prior = prior * (factors @ (1 / (prior @ factors))) + 1e-9
            prior /= prior.sum()
    mixed = prior @ factors
    return prior[1:, None] * factors[1:] / mixed, prior, float(np.log(mixed).sum() + top.sum())
