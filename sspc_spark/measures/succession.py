"""Which of an earlier run's clusters each cluster continues, judged by the cells they share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

LEAST_OVERLAP = 0.5
# Of the smaller of two clusters, the share that must be in both tables for their overlap to count.
LEAST_EVIDENCE = 0.1


class Side(NamedTuple):
    """One run's clusters, by number."""

    columns: Sequence[frozenset[str]]
    sizes: np.ndarray


class Shared(NamedTuple):
    """Counts over the rows that both sides were asked about."""

    now: np.ndarray  # pairs of clusters with rows in common
    then: np.ndarray
    rows: np.ndarray
    now_sizes: np.ndarray  # by cluster
    then_sizes: np.ndarray


class Link(NamedTuple):
    now: int
    then: int
    overlap: float  # the F1 of the two clusters' cells


def candidates(now: Side, then: Side, shared: Shared) -> list[Link]:
    now_rows, then_rows = shared.now_sizes[shared.now], shared.then_sizes[shared.then]
    smaller = np.minimum(now.sizes[shared.now], then.sizes[shared.then])
    possible = np.maximum(now_rows, then_rows) >= LEAST_EVIDENCE * smaller
    # The F1 is at most 2s / (1 + s), where s is the share of the smaller cluster in the other.
    possible &= shared.rows * (2 - LEAST_OVERLAP) >= LEAST_OVERLAP * np.minimum(now_rows, then_rows)
    links = []
    counts = np.stack([shared.now, shared.then, shared.rows, now_rows, then_rows], axis=1)
    for one, other, rows, own_rows, other_rows in counts[possible].tolist():
        own, others = now.columns[one], then.columns[other]
        overlap = 2 * rows * len(own & others) / (own_rows * len(own) + other_rows * len(others))
        if overlap >= LEAST_OVERLAP:
            links.append(Link(one, other, overlap))
    return links


def one_to_one(links: Sequence[Link]) -> list[Link]:
    """Largest overlaps first; ties go to the better ranks."""
    chosen, taken_now, taken_then = [], set(), set()
    for link in sorted(links, key=lambda link: (-link.overlap, link.now, link.then)):
        if link.now not in taken_now and link.then not in taken_then:
            chosen.append(link)
            taken_now.add(link.now)
            taken_then.add(link.then)
    return sorted(chosen)
