"""The exhaustive search as a `Search`. Its kernels are loaded only where they run."""

from collections.abc import Iterator, Sequence

from sspc_spark.compute.sampling import draw_sample
from sspc_spark.compute.source import Source, gather
from sspc_spark.model.labelling import DensityLabeller
from sspc_spark.model.schema import Schema
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.array_plan import found_in_memory
from sspc_spark.search.interface import Problem, Result, Search, Trial
from sspc_spark.search.plan import Found
from sspc_spark.search.thinning import shrunk

PROBED_VALUES = 20_000_000  # a larger table is probed on a sample of this size


class ExhaustiveSearch(Search):
    shares_cells = True
    walks_lattice = True

    def run(self, problem: Problem, options: DensityOptions) -> Result:
        return _result(problem, problem.plan.every_subspace(options))

    def run_grid(self, problem: Problem, cells: Sequence[DensityOptions]) -> Iterator[Trial]:
        from sspc_spark.search.exhaustive.grid import search_grid

        points = gather(problem.plan.source).values
        by_setting = {(c.eps, c.tau.of(len(points))): c for c in cells if c.eps and c.tau}
        answers = search_grid(points, cells[0], list(by_setting), problem.plan.spread)
        for setting, clusters, seconds in answers:
            result = None if clusters is None else _result(problem, found_in_memory(clusters))
            yield Trial(by_setting[setting], result, seconds)

    def forecast(
        self, scaled: Source, schema: Schema, options: DensityOptions, slots: int
    ) -> float:
        from sspc_spark.search.exhaustive.cost import predict_seconds

        points = draw_sample(scaled, PROBED_VALUES // scaled.width, options.seed).values
        thinned = shrunk(options, scaled.count, len(points))
        return predict_seconds(points, thinned, slots) * scaled.count / len(points)


def _result(problem: Problem, found: Found) -> Result:
    return Result(DensityLabeller(problem.scaling, found.subspaces), found.members)
