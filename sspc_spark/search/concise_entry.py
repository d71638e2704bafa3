"""The concise search as a `Search`."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from sspc_spark.compute.source import Source
from sspc_spark.model.labelling import DensityLabeller
from sspc_spark.model.schema import Schema
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.concise.cost import predict_seconds
from sspc_spark.search.interface import Problem, Result, Search, Trial
from sspc_spark.search.plan import Choice
from sspc_spark.search.superseded.search import concise_cells, concise_search


class ConciseSearch(Search):
    shares_cells = True

    def run(self, problem: Problem, options: DensityOptions) -> Result:
        counts: Counter[str] = Counter()
        return _result(problem, concise_search(problem.plan, options, counts), counts)

    def run_grid(self, problem: Problem, cells: Sequence[DensityOptions]) -> Iterator[Trial]:
        started, rows = time.perf_counter(), problem.source.count
        settings = [(cell.eps, cell.tau.of(rows) if cell.tau else None) for cell in cells]
        chosen = concise_cells(problem.plan, cells[0], settings)
        seconds = (time.perf_counter() - started) / len(cells)
        for cell, choices in zip(cells, chosen, strict=True):
            yield Trial(cell, _result(problem, choices, Counter()), seconds)

    def forecast(
        self, scaled: Source, schema: Schema, options: DensityOptions, slots: int
    ) -> float:
        return predict_seconds(scaled.count, scaled.width, slots)


def _result(problem: Problem, choices: list[Choice], counts: Counter[str]) -> Result:
    subspaces, members = problem.plan.members([choice.outline for choice in choices])
    profiles = [choice.profile for choice in choices if choice.profile is not None]
    return Result(DensityLabeller(problem.scaling, subspaces, profiles or None), members, counts)
