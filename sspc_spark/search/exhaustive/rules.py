"""When a cluster is redundant. Plain Python, which kernels can call too."""

from numba.extending import register_jitable

KEEP_ALL = 2.0  # a share that no cluster reaches


def redundancy_share(redundancy: float | str) -> float:
    return KEEP_ALL if redundancy == "off" else float(redundancy)


@register_jitable
def makes_redundant(inner_cores: int, cores: int, share: float) -> bool:
    """Whether a cluster with more columns, whose cores lie inside another's, displaces it."""
    # A quotient rounds as the share did: 3 / 30 >= 0.1, whereas 3 < 0.1 * 30.
    return inner_cores / cores >= share


@register_jitable
def nothing_else_fits(anchored_cores: int, cores: int, min_size: int) -> bool:
    """Whether the cores that a look-ahead loses are too few to be a cluster of their own."""
    return cores - anchored_cores < min_size
