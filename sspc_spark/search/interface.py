"""What a search is given, and what it gives back, under any plan."""

import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from sspc_spark.compute.items import ItemSource, MatrixSource
from sspc_spark.compute.source import ArraySource, Source
from sspc_spark.compute.threads import Spread
from sspc_spark.model.clusters import Cluster
from sspc_spark.model.labelling import Labeller, Labels, label_array
from sspc_spark.model.primary import clusters_from_memberships, memberships_of
from sspc_spark.model.scaling import Scaling, fit_scaling
from sspc_spark.model.schema import Schema
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.array_plan import ArrayPlan
from sspc_spark.search.plan import Plan


class Problem(NamedTuple):
    source: Source  # in the input's units
    schema: Schema
    scaling: Scaling
    plan: Plan  # over the same rows, scaled
    items: ItemSource | None = None  # the same rows, if the columns are items


def array_problem(
    values: np.ndarray, schema: Schema, options: DensityOptions, spread: Spread
) -> Problem:
    """For the concise search, items come as a CSR array of amounts."""
    source = ArraySource(values)
    items = MatrixSource(values, schema.is_network) if sparse.issparse(values) else None
    scaling = fit_scaling(source, "none" if items else options.scale)
    plan = ArrayPlan(scaling.over(source), options.metric, spread)
    return Problem(source, schema, scaling, plan, items)


@dataclass(frozen=True)
class Result:
    labeller: Labeller
    members: Any  # `Found.members`: the rows that the clusters' cores reach
    counts: Counter[str] = field(default_factory=Counter)  # the same under every plan
    notes: list[str] = field(default_factory=list)  # sentences for the summary
    saving: float | None = None  # nats a row, by the search's own model of the rows

    def label(self, values: np.ndarray) -> Labels:
        """For the array that was searched."""
        reached = memberships_of(self.members, self.labeller.core_subspaces)
        return label_array(self.labeller, values, lambda at, rows: reached.slice(at, rows.shape[0]))

    def clusters(self, labels: Labels) -> list[Cluster]:
        """With the rows that `label` gave them."""
        if self.labeller.cores_reach:
            return self.members
        return clusters_from_memberships(labels.memberships, self.labeller.subspaces)


class Trial(NamedTuple):
    """One cell of a grid."""

    options: DensityOptions
    result: Result | None  # None if it did not fit the budget
    seconds: float


class Search(ABC):
    takes_categories: ClassVar[bool] = False
    # Whether one pass serves many cells of a grid, so that they are best run together.
    shares_cells: ClassVar[bool] = False
    # Whether it holds every column densely, and its cost can explode with its settings.
    walks_lattice: ClassVar[bool] = False

    def check(self, schema: Schema, options: DensityOptions) -> None:  # noqa: B027
        """Refuse options that do not suit the table, before any work."""

    @abstractmethod
    def run(self, problem: Problem, options: DensityOptions) -> Result: ...

    def run_without_cores(self, problem: Problem, options: DensityOptions) -> Result:
        """`run`, less any work that only finds cores: for repeats that measure stability."""
        return self.run(problem, options)

    def run_grid(self, problem: Problem, cells: Sequence[DensityOptions]) -> Iterator[Trial]:
        """What `run` gives for each of `cells`, in any order, on a table in memory."""
        for options in cells:
            started = time.perf_counter()
            result = self.run(problem, options)
            yield Trial(options, result, time.perf_counter() - started)

    @abstractmethod
    def forecast(
        self, scaled: Source, schema: Schema, options: DensityOptions, slots: int
    ) -> float:
        """About how many seconds `run` takes on `slots` cores, Spark's own costs apart."""
