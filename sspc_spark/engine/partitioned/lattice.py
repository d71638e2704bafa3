"""Clustering many subspaces for the exhaustive search, within its time budget."""

import math
import time
from collections.abc import Iterable
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import numpy as np
from pyspark.sql import functions as F

from sspc_spark.engine.partitioned.layout import Box, reach
from sspc_spark.engine.partitioned.solution import Solution, corners
from sspc_spark.errors import BudgetError
from sspc_spark.model.clusters import Subspace
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.plan import Query

if TYPE_CHECKING:
    from sspc_spark.engine.partitioned.plan import PartitionedPlan

Columns = tuple[int, ...]

MOST_SUBSPACES = 250_000  # the driver keeps a few numbers for each
_SUBSPACES_A_JOB = 4096
_CELLS_A_JOB_AND_SLOT = 100_000_000
_FASTEST_ROW_SECONDS = 2e-8  # no subspace is clustered faster than this, for each of its rows


class Totals(NamedTuple):
    """A subspace's clusters, in a size that does not depend on how many there are."""

    clusters: int
    cores: int
    fewest: int  # cores in its smallest cluster
    most: int
    box: Box  # around all their cores


def parents(columns: Columns) -> list[Columns]:
    return list(combinations(columns, len(columns) - 1))


class Lattice:
    def __init__(self, plan: "PartitionedPlan", options: DensityOptions) -> None:
        assert options.eps is not None and options.tau is not None
        self.tallies: dict[Columns, Totals | None] = {}  # None where there is no cluster
        self.solutions: list[Solution] = []
        self.min_size = options.fewest_cores(plan.source.count)
        self._plan = plan
        self._options = options
        self._eps, self._tau = options.eps, options.tau.of(plan.source.count)
        self._started = time.monotonic()

    def tally(self, columns: Columns) -> Totals:
        tally = self.tallies[columns]
        assert tally is not None
        return tally

    def known_empty(self, columns: Columns) -> bool:
        """Whether two of these columns are known to have no cluster together."""
        return any(self.tallies.get(pair, True) is None for pair in combinations(columns, 2))

    def visit(self, subspaces: Iterable[Columns]) -> list[Columns]:
        """Cluster those that are new, and return all that have a cluster."""
        asked: set[Columns] = set()
        for columns in subspaces:
            asked.add(columns)
            if len(asked) > MOST_SUBSPACES:
                self._refuse(len(asked), None)
        new = sorted(asked - self.tallies.keys())
        rows, slots = self._plan.source.count, self._plan.spread.slots
        seconds_each = rows * _FASTEST_ROW_SECONDS / slots
        cells_each = rows * max(map(len, new), default=1)
        step = max(1, min(_SUBSPACES_A_JOB, _CELLS_A_JOB_AND_SLOT * slots // cells_each))
        for start in range(0, len(new), step):
            self._check(len(new) - start, seconds_each)
            began = time.monotonic()
            self._cluster(new[start : start + step])
            seconds_each = (time.monotonic() - began) / step
        found = sorted(columns for columns in asked if self.tallies[columns])
        if found and self._options.redundancy == "off":  # then each subset must be visited too
            subsets = 2 ** max(map(len, found)) - 1
            self._check(subsets - len(self.tallies), rows * _FASTEST_ROW_SECONDS / slots)
        return found

    def _cluster(self, subspaces: list[Columns]) -> None:
        solution = self._plan.solve([self._query(columns) for columns in subspaces])
        totals = F.count("cores"), F.sum("cores"), F.min("cores"), F.max("cores"), *corners()
        tallies = solution.clusters(*corners()).groupBy("query").agg(*totals).collect()
        self.tallies |= dict.fromkeys(subspaces)
        for number, clusters, cores, fewest, most, low, high in tallies:
            columns = solution.queries[number].subspace.columns
            self.tallies[columns] = Totals(
                clusters, cores, fewest, most, Box(*np.array([low, high]))
            )
        if tallies:
            self.solutions.append(solution)

    def _query(self, columns: Columns) -> Query:
        """Cores are cores in fewer columns too, so rows far from those can be left out."""
        low, high = np.full(len(columns), -np.inf), np.full(len(columns), np.inf)
        for fewer in {*parents(columns), *combinations(columns, 1)}:
            if tally := self.tallies.get(fewer):
                places = np.searchsorted(columns, fewer)
                low[places] = np.maximum(low[places], tally.box.low - reach(self._eps))
                high[places] = np.minimum(high[places], tally.box.high + reach(self._eps))
        window = tuple(low.tolist()), tuple(high.tolist())
        return Query(Subspace(columns, self._eps, self._tau), self.min_size, window)

    def _check(self, still_to_visit: int, seconds_each: float) -> None:
        subspaces = len(self.tallies) + still_to_visit
        if subspaces > MOST_SUBSPACES:
            self._refuse(subspaces, None)
        seconds = time.monotonic() - self._started + still_to_visit * seconds_each
        if still_to_visit > 0 and seconds > self._options.time_budget:
            self._refuse(subspaces, seconds)

    def _refuse(self, subspaces: int, seconds: float | None) -> NoReturn:
        remedies = ["--search concise", "--subspace", "fewer --columns", "a larger --tau"]
        if self._options.redundancy == "off":
            remedies.insert(0, "--redundancy 0.1")
        if seconds is None:
            cause = f"and the partitioned plan visits at most {MOST_SUBSPACES:,}"
        else:
            cause = f"which is more than the time budget of {self._options.time_budget:g}s allows"
            remedies.append(f"a --time-budget over {math.ceil(seconds / 60)}m")
        raise BudgetError(
            f"The exhaustive search needs at least {subspaces:,} subspaces, {cause}. "
            f"Use {', '.join(remedies[:-1])} or {remedies[-1]}."
        )
