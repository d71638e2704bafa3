"""A whole search in rounds. Branches differ greatly, so what is left is dealt anew each round."""

import logging
import math
import time
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.threads import Spread
from sspc_spark.search.exhaustive.cost import MOST_RESULT_BYTES, Effort, Forecast, forecast, pooled
from sspc_spark.search.exhaustive.neighbourhoods import time_limit
from sspc_spark.search.exhaustive.parcels import Pending
from sspc_spark.search.exhaustive.space import Space
from sspc_spark.search.exhaustive.walk import Leg, get_ready, likely_work, roots, walk

log = logging.getLogger(__name__)

_FIRST_ROUND_SECONDS = 0.5
_FIRST_FORECAST_SECONDS = 1.0  # a search that ends sooner is not worth predicting
_LONGEST_ROUND_SECONDS = 20.0


class DoesNotFit(Exception):
    def __init__(self, cost: Forecast) -> None:
        super().__init__(cost)
        self.cost = cost


class Harvest(NamedTuple):
    pieces: list[np.ndarray]  # of records
    visited: int


class _Hand(NamedTuple):
    nodes: list[Pending]
    seconds: float
    longest: float  # breaks off even the visit of one large node
    most_bytes: float


def _play(space: Space, hand: _Hand) -> Leg:
    get_ready(space)
    with time_limit(hand.longest):
        return walk(space, hand.nodes, hand.seconds, hand.most_bytes)


def _probe(space: Space, item: tuple[list[Pending], Effort]) -> Forecast:
    return forecast(space, *item)


def _deal(nodes: list[Pending], slots: int) -> list[list[Pending]]:
    """Hands of about equal work. Each is played from its small end, which keeps the stack short."""
    hands: list[list[Pending]] = [[] for _ in range(min(slots, len(nodes)))]
    for turn, node in enumerate(sorted(nodes, key=likely_work, reverse=True)):
        lap, seat = divmod(turn, len(hands))
        hands[-1 - seat if lap % 2 else seat].append(node)
    return hands


def _remaining(space: Space, nodes: list[Pending], spread: Spread, effort: Effort) -> Forecast:
    hands = _deal(nodes, spread.slots)
    items = [(hand, effort._replace(seed=effort.seed + at)) for at, hand in enumerate(hands)]
    seconds, size, complete = pooled(spread(_probe, space, items))
    return Forecast(seconds * len(hands), size * len(hands), complete)


def search_in_rounds(space: Space, spread: Spread, budget: float, cells: int = -1) -> Harvest:
    """Raises DoesNotFit as soon as the time or the memory is spent, or is predicted to be."""
    nodes, slots = roots(space, cells), spread.slots
    pieces: list[np.ndarray] = []
    visited, spent, held, overhead = 0, 0.0, 0.0, math.inf
    seconds, next_forecast, expected = _FIRST_ROUND_SECONDS, _FIRST_FORECAST_SECONDS, ""
    while True:
        left, room = budget - spent, MOST_RESULT_BYTES - held
        hands = [
            _Hand(hand, min(seconds, left), left, min(room, MOST_RESULT_BYTES / 4) / slots)
            for hand in _deal(nodes, slots)
        ]
        started = time.monotonic()
        legs = spread(_play, space, hands)
        longest = max(leg.seconds for leg in legs)
        overhead = min(overhead, time.monotonic() - started - longest, 0.3)
        nodes = [node for leg in legs for node in leg.nodes]
        pieces += [piece for leg in legs for piece in leg.pieces]
        visited += sum(leg.visited for leg in legs)
        spent += longest
        held += sum(leg.result_bytes for leg in legs)
        if not nodes and held <= MOST_RESULT_BYTES:
            return Harvest(pieces, visited)

        left, room = (budget - spent) * slots, MOST_RESULT_BYTES - held
        if spent >= next_forecast or left <= 0 or room < 0:
            effort = Effort(max(0.3, spent / 20), max(3.0, spent / 4), max(left, 100.0), len(nodes))
            rest = _remaining(space, nodes, spread, effort) if nodes else Forecast(0, 0, True)
            if 1 < rest.load(left, room) < 10 and nodes:  # too close to refuse on a glance
                effort = Effort(effort.seconds * 6, effort.longest * 2, effort.budget)
                rest = _remaining(space, nodes, spread, effort)
            if rest.load(left, room) > 1 or left <= 0 or room < 0:
                total = rest.seconds + spent * slots, rest.result_bytes + held
                raise DoesNotFit(Forecast(*total, rest.complete))
            next_forecast = max(4 * spent, budget / 100 * (rest.load(left, room) < 0.05))
            expected = f" of about {spent + rest.seconds / slots:,.0f}" if rest.complete else ""
        log.info("Searching subspaces: %.0f%s s, %s clusters seen", spent, expected, f"{visited:,}")
        # Long rounds hide what starting one costs; short ones keep every slot busy.
        seconds = min(max(0.05, 10 * overhead, spent / 20), _LONGEST_ROUND_SECONDS)
        if len(nodes) < 2 * slots:
            seconds = overhead
