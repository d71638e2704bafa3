"""How well a cluster describes a row, from a few numbers that are stored with the run.

A profile has five lines, each with a number for each of the cluster's columns, in scaled units:
the centre and the spread of the rows that the cluster was found for, the centre and the spread of
all rows, and the first rows' share of the table (the same in every column).
"""

import numpy as np

_TAILS = 6  # degrees of freedom of Student's t: one odd value should not disown a row
_LEAST_SPREAD = 0.03  # of a column's span
_FARTHEST = 1e100


def profile_of(places: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`places` is columns × rows, with each column's usual values running from 0 to 1."""
    profile = np.full((5, len(places)), len(rows) / places.shape[1])
    for at, values in (0, places[:, rows]), (2, places):
        profile[at] = centre = values.sum(axis=1) / values.shape[1]
        squares = np.einsum("ij,ij->i", values, values) / values.shape[1]
        profile[at + 1] = np.sqrt(squares - centre**2 + _LEAST_SPREAD**2)
    return profile


def in_units(profile: np.ndarray, least: np.ndarray, span: np.ndarray) -> np.ndarray:
    """The profile for columns whose usual values run from `least` over `span`."""
    centre, spread, usual, usual_spread, share = profile
    return np.stack(
        [least + span * centre, span * spread, least + span * usual, span * usual_spread, share]
    )


def _log_density(points: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        strays = np.minimum(np.abs(points - centre) / spread, _FARTHEST)
    return -(_TAILS + 1) / 2 * np.log1p(strays**2 / _TAILS).sum(axis=1) - np.log(spread).sum()


def describes(profile: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For rows × the cluster's columns, the log odds of the cluster against the whole table."""
    centre, spread, usual, usual_spread, share = np.asarray(profile, dtype=float)
    within = _log_density(points, centre, spread) + np.log(share[0])
    return within - _log_density(points, usual, usual_spread)
