"""Orthogonal matching pursuit (You, Robinson and Vidal, 2016), a block of rows in step."""

from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.search.sparse.algebra import dot, extend, solve
from sspc_spark.search.sparse.dictionary import Dictionary
from sspc_spark.search.sparse.search import most_correlated

# A row is finished when no atom's product with its residual is larger.
NEGLIGIBLE = np.finfo(np.float64).eps ** 0.5


class Codes(NamedTuple):
    """Row i is about the sum of weights[i] times the atoms that atoms[i] names."""

    atoms: np.ndarray  # padded with -1
    weights: np.ndarray  # padded with 0


def matching_pursuit(
    dictionary: Dictionary, rows: np.ndarray, own: np.ndarray, nonzeros: int
) -> Codes:
    """Represent unit `rows` by at most `nonzeros` atoms each. Row i may not use atom own[i]."""
    steps = min(nonzeros, *dictionary.atoms.shape)
    codes = Codes(np.full((len(rows), steps), -1), np.zeros((len(rows), steps)))
    factors = np.empty((len(rows), steps, steps))
    floors = np.full(len(rows), NEGLIGIBLE)
    unfinished, residuals = np.arange(len(rows)), rows
    for step in range(steps):
        best = most_correlated(dictionary, residuals, own[unfinished, None], floors, 1)
        codes.atoms[unfinished, step] = best[:, 0]
        unfinished, residuals = _refit(dictionary.atoms, rows, unfinished, step, codes, factors)
        if not len(unfinished):
            break
    return codes


@kernel
def _refit(
    atoms: np.ndarray,
    rows: np.ndarray,
    unfinished: np.ndarray,
    step: int,
    codes: Codes,
    factors: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Least squares with each row's newest atom. Returns the rows that took it, and residuals."""
    residuals = np.empty((len(unfinished), rows.shape[1]))
    kept = 0
    for row in unfinished:
        support, weights, factor = codes.atoms[row], codes.weights[row], factors[row]
        newest = support[step]
        if newest < 0:
            continue
        for place in range(step):
            factor[step, place] = dot(atoms, newest, atoms, support[place])
        if not extend(factor, step, dot(atoms, newest, atoms, newest)):
            support[step] = -1
            continue
        for place in range(step + 1):
            weights[place] = dot(rows, row, atoms, support[place])
        solve(factor, step + 1, weights)
        for column in range(rows.shape[1]):
            residuals[kept, column] = rows[row, column]
        for place in range(step + 1):
            weight, atom = weights[place], support[place]
            for column in range(rows.shape[1]):
                residuals[kept, column] -= weight * atoms[atom, column]
        unfinished[kept] = row
        kept += 1
    return unfinished[:kept], residuals[:kept]
