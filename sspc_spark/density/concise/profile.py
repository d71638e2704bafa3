"""How well a cluster describes a row, from a few numbers that are stored with the run."""

import numpy as np

_TAILS = 6  # degrees of freedom: one odd value should not disown a row


def profile_of(members: np.ndarray, everyone: np.ndarray, least_spread: float) -> np.ndarray:
    """Centre and spread of the members and of all rows (columns × rows), and the members' share."""
    share = np.full(len(members), members.shape[1] / everyone.shape[1])
    ordered = np.sort(everyone, axis=1)
    present = np.count_nonzero(ordered == ordered, axis=1)
    lines = np.arange(len(ordered))
    span = ordered[lines, present - 1 - present // 100] - ordered[lines, present // 100]
    spread = np.hypot(members.std(axis=1), least_spread)
    return np.stack([members.mean(axis=1), spread, np.maximum(span, spread), share])


def describes(profile: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Log odds, for rows × the cluster's columns, of the cluster against an even spread."""
    centre, spread, span, share = np.asarray(profile)
    with np.errstate(over="ignore"):
        strays = np.log1p(((points - centre) / spread) ** 2 / _TAILS).sum(axis=1)
    return np.log(span / (2.6 * spread)).sum() + np.log(share[0]) - (_TAILS + 1) / 2 * strays
