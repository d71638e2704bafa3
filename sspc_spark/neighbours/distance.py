"""The deciding distance test.

Two rows are neighbours when `widen`, folded from 0.0 over their differences in column order,
is at most `eps * eps`. Rounding is monotone, so the same fold over the gaps or spans between a
row and a box bounds that value exactly for every row in the box, with no margin.
"""

from typing import Any, NamedTuple

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.vectors import larger


def is_chebyshev(metric: str) -> bool:
    return {"euclidean": False, "chebyshev": True}[metric]


class Radius(NamedTuple):
    eps: float
    chebyshev: bool

    @classmethod
    def of(cls, eps: float, metric: str) -> "Radius":
        return cls(float(eps), is_chebyshev(metric))


@kernel(forceinline=True, fastmath=False)  # said outright, or it is inherited from a caller
def widen(total: Any, difference: Any, chebyshev: bool) -> Any:
    """A squared distance, or lanes of them, with one more column."""
    square = difference * difference
    return larger(total, square) if chebyshev else total + square
