"""From a view's components to the groups that are reported, each with its telling items."""

from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sspc_spark.model.items.counts import ItemCounts, baseline
from sspc_spark.model.items.evidence import telling
from sspc_spark.model.items.view import ItemView
from sspc_spark.model.mixture.model import Group

MOST_COLUMNS = 100  # of a group: the clearest are kept
_FEWEST_COLUMNS = 3  # of a group that only --clusters made
# Components that share this much of their telling items are the lighter and the heavier users of
# one group. A subgroup that adds half as many items again stays apart.
_SAME_ITEMS = 0.7


def grouped(
    view: ItemView,
    counts: ItemCounts,
    sample: sparse.csr_array,
    clusters: int | None,
    min_size: int | None,
) -> tuple[ItemView, list[Group], list[str]]:
    """The view with its groups, those groups from the largest down, and notes for the summary.

    Rows that only lack what others hold are in no group.
    """
    shares, into = baseline(counts), np.arange(len(counts.rows))
    if clusters is None:
        into = _alike(_telling_items(counts, shares, 0))
    counts = counts.pooled(into)
    columns = _telling_items(counts, shares, _FEWEST_COLUMNS if clusters else 0)
    joint = view._replace(group=into).judge(sample).joint[:, 1:]
    labels, sizes = joint.argmax(axis=1), counts.sizes
    found = [k for k in np.argsort(-sizes, kind="stable") if columns[k] and k in labels]
    kept = found if clusters else [k for k in found if sizes[k] >= (min_size or 0)]

    ranks = np.full(len(sizes), -1)
    ranks[kept] = np.arange(len(kept))
    margins = _margins(joint) / np.sqrt(view.weighing.weights(sample).sum(axis=1))
    groups = [
        Group(
            view=0,
            number=rank,
            columns=tuple(sorted(columns[k][:MOST_COLUMNS])),
            share=float(np.mean(labels == k)),
            separation=_separation(margins[labels == k]),
        )
        for rank, k in enumerate(kept)
    ]
    notes = []
    if small := len(found) - len(kept):
        notes.append(f"Groups left out for having fewer rows than --min-size: {small}.")
    if len(kept) < (clusters or 0):
        notes.append(f"The rows' items tell only {len(kept)} groups apart, not {clusters}.")
    return view._replace(group=ranks[into]), groups, notes


def _telling_items(counts: ItemCounts, shares: np.ndarray, fewest: int) -> list[list[int]]:
    """For each group, clearest first.

    An item must stand out both among the group's lines and among its rows, so that neither the
    lightest users nor the heaviest are set apart by that alone.
    """
    totals, sizes = counts.held.sum(axis=0), counts.sizes
    expected = counts.activity.sum(axis=0) @ shares

    def of(group: int) -> list[int]:
        share = np.maximum(counts.activity[group] @ shares / expected, sizes[group] / sizes.sum())
        items, clear = telling(counts.held_by(group), totals, share)
        return items[: max(clear, fewest)].tolist()

    return [of(group) for group in range(len(sizes))]


def _alike(items: list[list[int]]) -> np.ndarray:
    """One number for components that are linked by having the same telling items."""
    sets, links = [set(own) for own in items], np.zeros((len(items), len(items)), bool)
    for (a, first), (b, second) in combinations(enumerate(sets), 2):
        links[a, b] = len(first & second) > _SAME_ITEMS * len(first | second)
    return connected_components(links, directed=False)[1]


def _margins(joint: np.ndarray) -> np.ndarray:
    """Nats by which each row's best group beats its next; 0 where there is no other."""
    return np.ptp(np.sort(joint, axis=1)[:, -2:], axis=1)


def _separation(margins: np.ndarray) -> float:
    """1 if no member is near the group's border, and 0 if as many are as at a mere cut.

    Cutting a bell curve in two leaves a quarter of a side within half its median distance.
    `margins` are in units of a row's noise, and a member beyond one such unit is not near.
    """
    return max(0.0, 1 - 4 * float(np.mean(margins <= min(1, np.median(margins) / 2))))
