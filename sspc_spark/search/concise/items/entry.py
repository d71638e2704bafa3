"""The concise search of a table of items, as a `Search`."""

import numpy as np

from sspc_spark.compute.source import Source
from sspc_spark.errors import UserError
from sspc_spark.model.clusters import Subspace
from sspc_spark.model.mixture.labeller import MixtureLabeller
from sspc_spark.model.scaling import Scaling
from sspc_spark.model.schema import Schema
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.concise.items.search import fit_items
from sspc_spark.search.interface import Problem, Result, Search

# Of one core, for rows of 50 items: the search of a full sample, and the passes over all rows.
_SAMPLED_ROWS, _SEARCH_SECONDS, _SECONDS_A_ROW = 20_000, 20.0, 3e-5


class ItemSearch(Search):
    """Its groups are no DBSCAN clusters, so they have no eps, tau or cores."""

    def check(self, schema: Schema, options: DensityOptions) -> None:
        if options.eps is not None or options.tau is not None:
            raise UserError(
                "groups of items have no --eps or --tau: leave both out, or add "
                "--search exhaustive or --subspace for DBSCAN's clusters"
            )

    def run(self, problem: Problem, options: DensityOptions) -> Result:
        self.check(problem.schema, options)
        assert problem.items is not None
        min_size = options.min_size.of(problem.items.count) if options.min_size else None
        mixture = fit_items(
            problem.items, clusters=options.clusters, min_size=min_size, seed=options.seed
        )
        subspaces = [Subspace.without_density(group.columns) for group in mixture.groups]
        unscaled = Scaling("none", np.zeros(0), np.zeros(0))
        labeller = MixtureLabeller(unscaled, subspaces, problem.schema, mixture)
        return Result(labeller, [], notes=list(mixture.notes), saving=mixture.saving)

    def forecast(
        self, scaled: Source, schema: Schema, options: DensityOptions, slots: int
    ) -> float:
        rows = scaled.count
        return _SEARCH_SECONDS * min(1, rows / _SAMPLED_ROWS) + _SECONDS_A_ROW * rows / slots
