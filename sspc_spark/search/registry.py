"""Running the search that the options ask for, on a table that fits in memory."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sspc_spark.compute.source import Source, gather
from sspc_spark.compute.threads import Spread
from sspc_spark.errors import UserError
from sspc_spark.model.clusters import Cluster, Subspace, ranked
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.plan import Query


def named_queries(options: DensityOptions, features: Sequence[Any], rows: int) -> list[Query]:
    """One query for each distinct `--subspace`, whose columns are names or positions."""
    assert options.eps is not None and options.tau is not None
    positions = dict(enumerate(range(len(features)))) | {f: at for at, f in enumerate(features)}
    for name in (name for subspace in options.subspaces for name in subspace):
        if name not in positions:
            known = ", ".join(map(str, features[:40])) + (", …" if len(features) > 40 else "")
            raise UserError(f"--subspace names {name!r}, which is not among the features: {known}")
    distinct = {tuple(sorted({positions[name] for name in each})) for each in options.subspaces}
    tau, min_size = options.tau.of(rows), options.fewest_cores(rows)
    return [Query(Subspace(columns, options.eps, tau), min_size) for columns in sorted(distinct)]


def find_clusters(
    scaled: Source,
    features: Sequence[Any],
    options: DensityOptions,
    spread: Spread,
    counts: Counter[str],
) -> list[Cluster]:
    """The ranked clusters. `counts` is told what each filter dropped."""
    # Each search is imported when it is used: loading kernels is much of a small run's time.
    if options.kind == "exhaustive":
        from sspc_spark.search.exhaustive.search import exhaustive_search

        return exhaustive_search(gather(scaled).values, options, spread, counts=counts)
    from sspc_spark.search.array_plan import ArrayPlan

    plan = ArrayPlan(scaled, options.metric, spread)
    if options.kind == "concise":
        from sspc_spark.search.concise.search import concise_search

        return plan.clusters(concise_search(plan, options, counts=counts))
    return ranked(plan.every_cluster(named_queries(options, features, scaled.count), counts))
