"""The one score: how much shorter the table's description becomes, given its clusters.

Alone, each column is described by its own histogram. A cluster says that its members keep to
certain intervals, which saves nats on each of those cells; it costs the naming of its members
and of the intervals. Each cell counts once, for the cluster that saves most on it.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.source import ArraySource
from sspc_spark.model.clusters import Cluster
from sspc_spark.search.superseded.gaussian import (
    are_near_copies,
    beats_one_gaussian,
    correlation_saving,
    linear_saving,
)
from sspc_spark.search.superseded.ground import SHAPED_COLUMNS
from sspc_spark.search.superseded.sample import BINS, FEW_VALUES, Bins, Sample, take_sample
from sspc_spark.search.superseded.traits import Traits, traits_of

_LEAST_SHAPE = 0.1  # nats that the columns of a member tell of each other
_OWN_SHAPE = 0.5  # the share of those that counts for a cluster that stands apart
_TIGHT = 0.12  # share of the span; a cluster so narrow in all its columns needs no grid
_HANDICAP = 0.3  # without one, a blur of several groups is chosen first and shuts them out
_ODDS = 50  # against chance
_LEAST_CROWDING = 1.0
_LARGEST_SHAPE = 0.85  # share of the rows; more is the table's own shape, and no cluster in it
# A cluster must add this share of what it saves alone, or else so many nats for each member.
_NEW_SHARE = 0.5
_LEAST_NEW_SHARE = 0.2
_NEW_NATS = 1.5
_NEW_NATS_IF_CLEAR = 0.7


class Claim(NamedTuple):
    """A cluster as the score sees it."""

    columns: np.ndarray
    rows: np.ndarray  # of the sample
    savings: np.ndarray  # nats on a cell of each column, net of naming the member
    cost: float  # nats to name the columns and the intervals
    traits: Traits
    shaped: bool = False  # described on a grid, not by intervals
    clear: bool = False  # it has a sharp edge, or valleys show in most of its columns

    @property
    def is_plain(self) -> bool:
        """Whether there is no doubt where the cluster ends."""
        return self.shaped or self.clear or not self.traits.width[self.columns].any()

    @property
    def worth(self) -> float:
        return len(self.rows) * float(self.savings.sum()) - self.cost


def result_score(points: np.ndarray, clusters: Sequence[Cluster], seed: int = 0) -> float:
    """Nats saved for each row by any clusters of a scaled array. Higher is better.

    No clusters score 0, and so do clusters that explain nothing, such as one of all the rows.
    """
    sample = take_sample(ArraySource(points), len(points), seed)
    position = np.full(len(points), -1)
    position[sample.keys] = np.arange(sample.rows)
    sampled = ((cluster.columns, position[cluster.rows]) for cluster in clusters)
    claims = [claim_of(sample, columns, rows[rows >= 0]) for columns, rows in sampled]
    ledger, saved = Ledger(sample), 0.0
    for at, gain in _by_gain(ledger, claims):
        ledger.enter(claims[at])
        saved += gain
    return saved / sample.rows


def claim_of(
    sample: Sample,
    columns: Sequence[int],
    rows: np.ndarray,
    traits: Traits | None = None,
    *,
    apart: bool = False,
) -> Claim:
    """`apart` says that a gap surrounds the rows, so that a fainter shape will do."""
    chosen, width = np.array(columns, dtype=np.int64), len(sample.codes)
    cost = math.log(math.comb(width, len(chosen))) + len(chosen) * math.log(1 + len(rows))
    if traits is None:
        traits = traits_of(sample, rows)
    if not 0 < len(rows) < sample.rows:
        return Claim(chosen, rows, np.zeros(len(chosen)), cost, traits)
    savings, share = traits.saving[chosen], len(rows) / sample.rows
    gross = float(savings.sum())
    crowding = gross + math.log(share)
    net = _net_saving(share, crowding)
    may_curve = 1 < len(chosen) <= SHAPED_COLUMNS and share < _LARGEST_SHAPE
    if (
        may_curve
        and not (savings.all() and traits.width[chosen].max() < _TIGHT)
        and sample.is_measured(chosen)
    ):
        on_grid = partial(_crowding_on_grid, sample.codes, sample.bins, chosen, rows)
        # What remains around other clusters is crowded too, but has no shape of its own.
        if (own_shape := on_grid(rows)) > _LEAST_SHAPE:
            crowding = on_grid(np.arange(sample.rows)) - correlation_saving(sample, chosen)
            shaped = _net_saving(share, crowding)
            if apart:  # a ring fills its columns' histograms, and so is little crowded against them
                curved = own_shape - linear_saving(sample, chosen, rows)
                shaped = max(shaped, _OWN_SHAPE * curved)
            if shaped > _LEAST_SHAPE:
                evenly = np.full(len(chosen), shaped / len(chosen))
                return Claim(chosen, rows, evenly, cost, traits, shaped=True)
    return Claim(chosen, rows, savings * (net / gross if net else 0), cost, traits)


def is_explained_away(sample: Sample, claim: Claim) -> bool:
    """Whether chance, or one correlated cloud, would crowd the rows as much."""
    if claim.shaped or sample.bins.modes[claim.columns].any():
        return False
    if claim.worth < math.log(_ODDS * sample.rows):
        return True  # any row could have been its centre
    crowding = claim.traits.saving[claim.columns].sum() + math.log(len(claim.rows) / sample.rows)
    if crowding < _LEAST_CROWDING and sample.bins.used[claim.columns].max() <= FEW_VALUES:
        return True  # each combination of codes is a hill, so that alone says nothing
    return are_near_copies(sample, claim.columns) or not beats_one_gaussian(
        sample, claim.columns, claim.rows, np.arange(sample.rows)
    )


def _net_saving(share: float, crowding: float) -> float:
    """For each member, when a region holds exp(crowding) times the rows that chance puts there."""
    if crowding <= 0:
        return 0.0
    expected = share * math.exp(-crowding)
    if expected >= 1:
        return 0.0
    return crowding + (1 - share) / share * math.log((1 - share) / (1 - expected))


@kernel
def _crowding_on_grid(
    codes: np.ndarray, bins: Bins, columns: np.ndarray, rows: np.ndarray, among: np.ndarray
) -> float:
    """Mean log of how crowded a member's grid cell is, against the margins of the rows `among`."""
    best = 0.0
    for side in (4, 8, 16):
        mass, places = np.zeros((len(columns), side)), np.zeros((len(columns), BINS + 1), np.int64)
        for at, column in enumerate(columns):
            for code in range(bins.used[column]):
                places[at, code] = code * side // bins.used[column]
            for row in among:
                mass[at, places[at, codes[column, row]]] += 1 / len(among)
        cells, expected = np.zeros(side ** len(columns)), np.ones(side ** len(columns))
        for row in rows:
            cell, chance = 0, 1.0
            for at, column in enumerate(columns):
                place = places[at, codes[column, row]]
                cell, chance = cell * side + place, chance * mass[at, place]
            cells[cell] += 1
            expected[cell] = chance
        # Each member is predicted from the others, so that a fine grid earns nothing by itself.
        saved, doubt = 0.0, np.count_nonzero(cells == 1) + 1
        for cell in range(len(cells)):
            if cells[cell]:
                saved += cells[cell] * np.log((cells[cell] - 1) / expected[cell] + doubt)
        best = max(
            best, saved / len(rows) + np.log(len(rows) / len(among) / (len(rows) - 1 + doubt))
        )
    return best


@kernel
def _add(
    saved: np.ndarray, columns: np.ndarray, rows: np.ndarray, savings: np.ndarray, enter: bool
) -> float:
    """What is saved by the rows that do better in this cluster than as they are."""
    added = 0.0
    for row in rows:
        gain = 0.0
        for at in range(len(columns)):
            gain += savings[at] - saved[row, columns[at]]
        added += max(0.0, gain)
        for at in range(len(columns) if enter and gain > 0 else 0):
            saved[row, columns[at]] = savings[at]
    return added


class Ledger:
    """The best saving so far on each cell of the sample."""

    def __init__(self, sample: Sample, claims: Sequence[Claim] = ()) -> None:
        self.saved = np.zeros(sample.codes.T.shape, np.float32)
        for claim in claims:
            self.enter(claim)

    def enter(self, claim: Claim) -> None:
        _add(self.saved, claim.columns, claim.rows, claim.savings, True)

    def room_for(self, claim: Claim) -> tuple[float, float]:
        """The share of its rows that are unclaimed in all its columns, and in its freest one."""
        free = self.saved[claim.rows[:, None], claim.columns] == 0
        return free.all(axis=1).sum() / len(free), free.sum(axis=0).max() / len(free)

    def gain(self, claim: Claim) -> float:
        return _add(self.saved, claim.columns, claim.rows, claim.savings, False) - claim.cost


def _by_gain(
    ledger: Ledger, claims: Sequence[Claim], handicap: float = 0
) -> Iterator[tuple[int, float]]:
    """Again and again, the claim that would add most to the ledger as it then stands.

    Gains are compared after dividing by the number of members to the power `handicap`.
    """
    weights = [max(1, len(claim.rows)) ** -handicap for claim in claims]
    bounds = [(-claim.worth * weights[at], at) for at, claim in enumerate(claims)]
    heapq.heapify(bounds)
    while bounds and bounds[0][0] < 0:
        at = heapq.heappop(bounds)[1]
        gain = ledger.gain(claims[at])
        if bounds and -gain * weights[at] > bounds[0][0]:  # gains only fall: old ones are bounds
            heapq.heappush(bounds, (-gain * weights[at], at))
        elif gain > 0:
            yield at, gain


def _adds_enough(ledger: Ledger, claim: Claim, gain: float) -> bool:
    """On a large sample any slight variant saves something, so a fair part must be new."""
    if gain > _NEW_SHARE * claim.worth:
        return True
    if claim.clear:
        new_rows, new_cells = ledger.room_for(claim)
        if new_rows > _LEAST_NEW_SHARE:
            return gain > 0
        if new_cells > _LEAST_NEW_SHARE:
            return gain > _NEW_NATS_IF_CLEAR * len(claim.rows)
    return gain > max(_NEW_NATS * len(claim.rows), _LEAST_NEW_SHARE * claim.worth)


def _is_piece_of(claim: Claim, shape: Claim) -> bool:
    if (claim.clear and not claim.shaped) or len(claim.rows) > 0.7 * len(shape.rows):
        return False
    further = len(claim.columns) - len(shape.columns)
    if further > 2 or (further > 0 and claim.worth > shape.worth):
        return False
    shared = np.isin(shape.columns, claim.columns).sum()
    nested = shared == min(len(shape.columns), len(claim.columns))
    return nested and np.isin(claim.rows, shape.rows, kind="table").mean() > 0.8


def _retells(claim: Claim, earlier: Sequence[Claim], memberships: np.ndarray) -> bool:
    """Where groups blur, many subspaces tell of the same rows. Only refining one is news."""
    if claim.is_plain:
        return False
    return np.median(memberships[claim.rows]) >= 2 or any(
        np.isin(other.columns, claim.columns).mean() < 0.5
        and np.isin(claim.rows, other.rows, kind="table").mean() > 0.3
        for other in earlier
    )


def choose(sample: Sample, claims: Sequence[Claim]) -> list[int]:
    """Positions of the few claims that together save most."""
    ledger, memberships = Ledger(sample), np.zeros(sample.rows, int)
    chosen: list[int] = []
    shapes = [claim for claim in claims if claim.shaped]
    for at, gain in _by_gain(ledger, claims, _HANDICAP):
        if any(_is_piece_of(claims[at], shape) for shape in shapes):
            continue
        claim, earlier = claims[at], [claims[other] for other in chosen]
        if _adds_enough(ledger, claim, gain) and not _retells(claim, earlier, memberships):
            ledger.enter(claim)
            chosen.append(at)
            memberships[claim.rows] += 1
    # An early choice may have been outdone since, part by part.
    for at in [at for at in chosen if memberships[claims[at].rows].mean() > 1.25]:
        others = Ledger(sample, [claims[other] for other in chosen if other != at])
        if not _adds_enough(others, claims[at], others.gain(claims[at])):
            chosen.remove(at)
    return chosen


def rank(sample: Sample, claims: Sequence[Claim]) -> list[int]:
    """Positions of all the claims, each adding more to those before it than any later one."""
    ledger, order = Ledger(sample), []
    for at, _ in _by_gain(ledger, claims):
        ledger.enter(claims[at])
        order.append(at)
    return order + [at for at in range(len(claims)) if at not in order]
