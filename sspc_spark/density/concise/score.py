"""The one score: how much shorter the table's description becomes, given its clusters.

Alone, each column is described by its own histogram. A cluster says that its members keep to
certain intervals, which saves nats on each of those cells; it costs the naming of its members
and of the intervals. Each cell counts once, for the cluster that saves most on it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.density.concise.sample import BINS, Bins, Sample
from sspc_spark.density.concise.traits import Traits, find_traits, trait_cost

_SHAPED_COLUMNS = 3  # up to this many, a cluster may be described cell by cell on a grid
_EVERYTHING = 0.97  # share of the rows
# A cluster must add this share of what it saves alone, or else this many nats for each member.
_NEW_SHARE = 0.5
_NEW_NATS = 0.7


class Claim(NamedTuple):
    """A cluster as the score sees it."""

    columns: np.ndarray
    rows: np.ndarray  # of the sample
    savings: np.ndarray  # nats on a cell of each column, net of naming the member
    cost: float

    @property
    def worth(self) -> float:
        return len(self.rows) * float(self.savings.sum()) - self.cost


def claim_of(
    sample: Sample, columns: Sequence[int], rows: np.ndarray, traits: Traits | None = None
) -> Claim:
    chosen = np.array(columns, dtype=np.int64)
    cost = len(chosen) * trait_cost(len(sample.codes))
    if not 0 < len(rows) < _EVERYTHING * sample.rows:
        return Claim(chosen, rows, np.zeros(len(chosen)), cost)
    if traits is None:
        traits = find_traits(sample.codes, sample.bins, rows)
    savings = traits.saving[chosen]
    gross = savings.sum()
    net = max(0.0, gross - np.log(sample.rows / len(rows)))
    if 1 < len(chosen) <= _SHAPED_COLUMNS:
        shaped = _saving_on_grid(sample.codes, sample.bins, chosen, rows)
        if shaped > net:
            return Claim(chosen, rows, np.full(len(chosen), shaped / len(chosen)), cost)
    return Claim(chosen, rows, savings * (net / gross if net else 0), cost)


@kernel
def _saving_on_grid(codes: np.ndarray, bins: Bins, columns: np.ndarray, rows: np.ndarray) -> float:
    """Nats for each member, when each is described by the grid cell that holds it."""
    best = 0.0
    for side in (4, 8, 16):
        mass, places = np.zeros((len(columns), side)), np.zeros((len(columns), BINS + 1), np.int64)
        for at, column in enumerate(columns):
            count, below = bins.count[column], bins.below[column]
            for code in range(count):
                places[at, code] = code * side // count
                mass[at, places[at, code]] += (below[code + 1] - below[code]) / below[count]
        cells, expected = np.zeros(side ** len(columns)), np.ones(side ** len(columns))
        for row in rows:
            cell, chance = 0, 1.0
            for at, column in enumerate(columns):
                place = places[at, codes[column, row]]
                cell, chance = cell * side + place, chance * mass[at, place]
            cells[cell] += 1
            expected[cell] = chance * codes.shape[1]
        saved = 0.0
        for cell in range(len(cells)):
            if cells[cell]:
                saved += cells[cell] * np.log(cells[cell] / expected[cell])
                saved -= 1 + 0.5 * np.log(cells[cell])
        best = max(best, saved / len(rows))
    return best


@kernel
def _added(saved: np.ndarray, columns: np.ndarray, rows: np.ndarray, savings: np.ndarray) -> float:
    added = 0.0
    for at, column in enumerate(columns):
        for row in rows:
            added += max(0.0, savings[at] - saved[column, row])
    return added


@kernel
def _enter(saved: np.ndarray, columns: np.ndarray, rows: np.ndarray, savings: np.ndarray) -> None:
    for at, column in enumerate(columns):
        for row in rows:
            saved[column, row] = max(saved[column, row], savings[at])


class Ledger:
    """The best saving so far on each cell of the sample."""

    def __init__(self, sample: Sample, claims: Sequence[Claim] = ()) -> None:
        self.saved = np.zeros(sample.codes.shape, np.float32)
        for claim in claims:
            self.enter(claim)

    def enter(self, claim: Claim) -> None:
        _enter(self.saved, claim.columns, claim.rows, claim.savings)

    def gain(self, claim: Claim) -> float:
        return _added(self.saved, claim.columns, claim.rows, claim.savings) - claim.cost

    def welcomes(self, claim: Claim) -> bool:
        """On a large sample any slight variant saves something, so a fair part must be new."""
        return self.gain(claim) > max(0, min(_NEW_SHARE * claim.worth, _NEW_NATS * len(claim.rows)))


def total_saving(sample: Sample, claims: Sequence[Claim]) -> float:
    """Nats for each row."""
    saved = Ledger(sample, claims).saved.sum(dtype=float)
    return (saved - sum(claim.cost for claim in claims)) / sample.rows


def choose(sample: Sample, claims: Sequence[Claim]) -> list[int]:
    """Positions of the claims that together save most, in the order of what each adds."""
    ledger, chosen = Ledger(sample), []
    bounds = {at: claim.worth for at, claim in enumerate(claims) if claim.worth > 0}
    while bounds:
        best = max(bounds, key=bounds.__getitem__)
        gain = ledger.gain(claims[best])
        del bounds[best]
        if gain < max(bounds.values(), default=0):  # gains only fall, so old ones are bounds
            if gain > 0:
                bounds[best] = gain
        elif ledger.welcomes(claims[best]):
            ledger.enter(claims[best])
            chosen.append(best)
    # An early choice may have been outdone since, part by part.
    for at in list(chosen):
        if not Ledger(sample, [claims[other] for other in chosen if other != at]).welcomes(
            claims[at]
        ):
            chosen.remove(at)
    return chosen
