"""The concise search as a `Search`: a model of the rows, and then the promise for each group."""

import time
from collections.abc import Iterator, Sequence
from itertools import groupby

from sspc_spark.compute.source import Source
from sspc_spark.model.clusters import Subspace
from sspc_spark.model.mixture.labeller import MixtureLabeller
from sspc_spark.model.mixture.model import MixtureModel
from sspc_spark.model.schema import Schema
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.concise.cost import predict_seconds
from sspc_spark.search.concise.promise import keep_promise
from sspc_spark.search.concise.search import fit_concise
from sspc_spark.search.interface import Problem, Result, Search, Trial


class ConciseSearch(Search):
    takes_categories = True
    shares_cells = True

    def run(self, problem: Problem, options: DensityOptions) -> Result:
        return _promised(problem, _mixture(problem, options), options)

    def run_without_cores(self, problem: Problem, options: DensityOptions) -> Result:
        if options.eps or options.tau:  # then the promise decides which groups are reported
            return self.run(problem, options)
        mixture = _mixture(problem, options)
        subspaces = [Subspace.without_density(group.columns) for group in mixture.groups]
        return Result(MixtureLabeller(problem.scaling, subspaces, problem.schema, mixture), [])

    def run_grid(self, problem: Problem, cells: Sequence[DensityOptions]) -> Iterator[Trial]:
        """Cells that differ only in eps and tau share their groups."""
        for _, alike in groupby(cells, key=lambda cell: cell.clusters):
            sharing, started = list(alike), time.perf_counter()
            mixture = _mixture(problem, sharing[0])
            shared = (time.perf_counter() - started) / len(sharing)
            for cell in sharing:
                started = time.perf_counter()
                result = _promised(problem, mixture, cell)
                yield Trial(cell, result, shared + time.perf_counter() - started)

    def forecast(
        self, scaled: Source, schema: Schema, options: DensityOptions, slots: int
    ) -> float:
        return predict_seconds(scaled.count, scaled.width, slots)


def _mixture(problem: Problem, options: DensityOptions) -> MixtureModel:
    min_size = options.min_size.of(problem.source.count) if options.min_size else None
    return fit_concise(
        problem.source,
        problem.schema,
        clusters=options.clusters,
        min_size=min_size,
        seed=options.seed,
    )


def _promised(problem: Problem, mixture: MixtureModel, options: DensityOptions) -> Result:
    source, schema, scaling, plan, _ = problem
    tau = options.tau.of(source.count) if options.tau else None
    mixture, outlines = keep_promise(
        plan,
        source,
        scaling,
        mixture,
        schema,
        eps=options.eps,
        tau=tau,
        metric=options.metric,
        seed=options.seed,
    )
    subspaces = [
        outline.query.subspace._replace(columns=group.columns)
        if outline
        else Subspace.without_density(group.columns)
        for group, outline in zip(mixture.groups, outlines, strict=True)
    ]
    labeller = MixtureLabeller(scaling, subspaces, schema, mixture)
    members = plan.members(outlines).members if any(outlines) else []
    return Result(labeller, members, notes=list(mixture.notes), saving=mixture.saving)
