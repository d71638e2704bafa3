"""What a search will cost, from timed random descents of its lattice.

This is Knuth's estimator with a population: each generation keeps a few of the nodes reached,
weighted by the inverse of their chance of being kept, so the weighted sums are unbiased.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.threads import thread_limit
from sspc_spark.options.density import DensityOptions
from sspc_spark.options.values import amount
from sspc_spark.search.exhaustive.neighbourhoods import OutOfTime, out_of_time, time_limit
from sspc_spark.search.exhaustive.parcels import Pending
from sspc_spark.search.exhaustive.records import bytes_as_clusters
from sspc_spark.search.exhaustive.space import Distinct, Space, collapse, space_of
from sspc_spark.search.exhaustive.walk import STRIDE, get_ready, likely_work, roots, step
from sspc_spark.search.thinning import shrunk, shrunk_count

MOST_RESULT_BYTES = 2 * 2**30
LARGE_ROWS = 20_000  # with more distinct rows, even one descent can take many seconds
_THINNED_ROWS = 4_000
_FEWEST_THINNED_TAU = 5  # below this, chance alone makes cores
_PROBE_WORK = STRIDE // 200  # enough that the cost of a call from Python hardly counts
_UNPACKED_BYTES_A_SECOND = 500e6  # records become clusters on one core
_SURE_MARGIN = 3  # times over a limit, where a sample settles the matter
_HOPELESS = 30  # times over a limit, where probing stops


class Forecast(NamedTuple):
    seconds: float  # on one core
    result_bytes: float
    complete: bool  # otherwise both are lower bounds

    def wall_seconds(self, slots: int) -> float:
        return self.seconds / slots + self.result_bytes / _UNPACKED_BYTES_A_SECOND

    def load(self, seconds: float, result_bytes: float = MOST_RESULT_BYTES) -> float:
        """The larger of the shares that it takes of this time and this memory."""
        return max(self.seconds / max(seconds, 1e-9), self.result_bytes / max(result_bytes, 1))


class Effort(NamedTuple):
    seconds: float  # how long to go on probing
    longest: float  # when to break off even the first descent
    budget: float = math.inf  # core-seconds; a forecast far above them need not be exact
    seed: int = 0
    thorough: float = 0.0  # how long to go on if the search is costly enough to deserve it


def _survivors(
    nodes: list[Pending], weights: np.ndarray, population: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A systematic sample that favours costly nodes, and its new weights."""
    if len(nodes) <= population:
        return np.arange(len(nodes)), weights
    guesses = np.array([likely_work(node) for node in nodes])
    order = np.argsort(guesses, kind="stable")
    stakes = (weights * guesses)[order]
    chances = np.minimum(1, population * stakes / stakes.sum())
    marks = np.floor(np.cumsum(np.r_[random.random(), chances]))
    kept = np.diff(marks) > 0
    return order[kept], weights[order[kept]] / chances[kept]


def _descent(
    space: Space, nodes: list[Pending], population: int, budget: float, random: np.random.Generator
) -> Forecast:
    weights, seconds, size = np.ones(len(nodes)), 0.0, 0.0
    while nodes:
        kept, weights = _survivors(nodes, weights, population, random)
        below: list[Sequence[Pending]] = []
        for position, weight in zip(kept, weights, strict=True):
            started = time.thread_time()
            try:
                done = step(space, nodes[position], _PROBE_WORK)
            except OutOfTime:
                return Forecast(seconds + weight * (time.thread_time() - started), size, False)
            seconds += weight * (time.thread_time() - started)
            size += weight * bytes_as_clusters(done.records)
            below.append(done.nodes)
        if Forecast(seconds, size, False).load(budget) > _HOPELESS and budget < math.inf:
            return Forecast(seconds, size, False)
        nodes = [node for some in below for node in some]
        weights = np.repeat(weights, [len(some) for some in below])
    return Forecast(seconds, size, True)


def pooled(forecasts: Sequence[Forecast], weights: Sequence[float] | None = None) -> Forecast:
    seconds, size, _ = np.average(np.array(forecasts), axis=0, weights=weights)
    return Forecast(float(seconds), float(size), all(one.complete for one in forecasts))


def forecast(space: Space, nodes: list[Pending], effort: Effort) -> Forecast:
    """The cost of searching below these nodes, from descents with ever larger populations."""
    get_ready(space)
    random, started = np.random.default_rng(effort.seed), time.thread_time()
    populations = [2 if len(space.points) > LARGE_ROWS else 4]
    with thread_limit(1), time_limit(effort.longest):
        descents = [_descent(space, nodes, populations[0], effort.budget, random)]
        while True:
            estimate, spent = pooled(descents, populations), time.thread_time() - started
            hopeless = estimate.load(effort.budget) > _HOPELESS
            allowed = max(
                effort.seconds, min(effort.thorough * (not hopeless), estimate.seconds / 5)
            )
            if spent > min(allowed / 2, estimate.seconds) or out_of_time():
                break
            affordable = (allowed / max(spent, 1e-6) - 1) * sum(populations)
            population = int(min(affordable, 8 * populations[-1]))
            latest = _descent(space, nodes, population, effort.budget, random)
            if latest.complete or latest.seconds > estimate.seconds:
                descents.append(latest)
                populations.append(population)
    return pooled(descents, populations)


def thinned_forecast(distinct: Distinct, options: DensityOptions, effort: Effort) -> Forecast:
    """For a large table, a quick forecast from a sample. It errs on the low side."""
    assert options.tau is not None
    rows = len(distinct.originals)
    random = np.random.default_rng(options.seed)
    picked = random.choice(rows, min(rows, _THINNED_ROWS), replace=False)
    sample = collapse(distinct.points[np.searchsorted(distinct.starts, picked, "right") - 1])
    share = len(picked) / rows
    tau = max(_FEWEST_THINNED_TAU, shrunk_count(options.tau, rows, len(picked)))
    space = space_of(sample, replace(shrunk(options, rows, len(picked)), tau=amount(tau)))
    slower = len(distinct.points) / len(sample.points)
    small = forecast(space, roots(space), effort._replace(budget=effort.budget / slower))
    return Forecast(small.seconds * slower, small.result_bytes / share, small.complete)


def least_forecast(distinct: Distinct, options: DensityOptions, effort: Effort) -> Forecast:
    """What a sample makes sure of, for a large table. Nothing, unless that is far over a limit."""
    assert options.tau is not None
    rows, forecasts = len(distinct.originals), []
    # A sample's noise can turn a group into one that only just reaches tau, which is far costlier.
    # It will not do so at both of these.
    for tau in options.tau, amount(2 * options.tau.of(rows)):
        if len(distinct.points) > LARGE_ROWS:
            forecasts.append(thinned_forecast(distinct, replace(options, tau=tau), effort))
        if not forecasts or forecasts[-1].load(effort.budget) < _SURE_MARGIN:
            return Forecast(0.0, 0.0, False)
    return forecasts[-1]._replace(complete=False)


def whole_forecast(distinct: Distinct, options: DensityOptions, effort: Effort) -> Forecast:
    if (least := least_forecast(distinct, options, effort._replace(thorough=0))).seconds:
        return least
    space = space_of(distinct, options)
    probed = forecast(space, roots(space), effort)
    if probed.complete or len(distinct.points) <= LARGE_ROWS:
        return probed
    thinned = thinned_forecast(distinct, options, effort._replace(thorough=0))
    return Forecast(max(probed[0], thinned[0]), max(probed[1], thinned[1]), False)


def predict_seconds(points: np.ndarray, options: DensityOptions, slots: int) -> float:
    """The wall time of the exhaustive search on this many cores, Spark's own costs apart.

    A time far above the options' budget is only a lower bound.
    """
    effort = Effort(0.5, 30.0, options.time_budget * slots, options.seed, thorough=3.0)
    return whole_forecast(collapse(points), options, effort).wall_seconds(slots)
