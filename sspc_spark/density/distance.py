"""The deciding distance test, and bounds on it for boxes.

Two rows are neighbours when `widen`, folded from 0.0 over their differences in column order,
is at most `eps * eps`. Rounding is monotone, so the same fold over the gaps or spans between two
boxes bounds that value exactly for every pair of rows in them, with no margin.
"""

import numpy as np

from sspc_spark.compute.jit import kernel


def is_chebyshev(metric: str) -> bool:
    return {"euclidean": False, "chebyshev": True}[metric]


@kernel
def widen(total: float, difference: float, chebyshev: bool) -> float:
    """A squared distance with one more column. Never compile a caller with `fastmath`."""
    square = difference * difference
    return max(total, square) if chebyshev else total + square


@kernel
def are_neighbours(one: np.ndarray, other: np.ndarray, eps: float, chebyshev: bool) -> bool:
    total = 0.0
    for column in range(len(one)):
        total = widen(total, one[column] - other[column], chebyshev)
    return total <= eps * eps
