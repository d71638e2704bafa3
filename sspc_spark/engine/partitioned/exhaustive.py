"""The exhaustive search across executors: level by level, with many subspaces to a job.

The driver walks the lattice of subspaces and knows only each one's totals. The clusters, and the
test of their redundancy, stay in Spark.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sspc_spark.engine.partitioned.lattice import Columns, Lattice, Totals, parents
from sspc_spark.engine.partitioned.solution import Solution, broadcast_if_few, numbers
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.exhaustive.rules import makes_redundant, nothing_else_fits, redundancy_share
from sspc_spark.search.plan import Found

if TYPE_CHECKING:
    from sspc_spark.engine.partitioned.plan import PartitionedPlan

_SHORTEST_JUMP = 3  # columns; a shorter one would save less than its own job costs


def partitioned_exhaustive(plan: "PartitionedPlan", options: DensityOptions) -> Found:
    lattice = Lattice(plan, options)
    share = redundancy_share(options.redundancy)
    candidates = _walk(lattice, plan.source.width, share)
    plan.work["subspaces_visited"] += len(lattice.tallies)
    if not candidates:
        return plan.members([])
    solved = Solution.of_all(lattice.solutions)
    every = plan.pins.snapshot(solved.clusters())
    number_of = {query.subspace.columns: number for number, query in solved.queries.items()}
    wanted = {number_of[columns]: solved.queries[number_of[columns]] for columns in candidates}
    reported = Solution(wanted, solved.parts)
    clusters = every.join(reported.by_query(), "query")
    links = [
        (number_of[child], number_of[parent])
        for child, tally in lattice.tallies.items()
        for parent in parents(child)
        if tally and number_of.get(parent) in wanted
    ]
    seen = sum(tally.clusters for tally in lattice.tallies.values() if tally)
    if links and options.redundancy != "off":
        witnesses = broadcast_if_few(_witnesses(every, links), seen * max(map(len, number_of)))
        redundant = _redundant(solved.parts, every, witnesses, share)
        clusters = clusters.join(redundant, "component", "anti")
    found, kept = reported.ranked(clusters, plan.pins)
    plan.work["dropped_as_redundant"] += seen - kept
    return found


def _walk(lattice: Lattice, width: int, share: float) -> list[Columns]:
    """Every subspace that may hold a cluster to report. Their extensions are visited too."""
    level = lattice.visit((column,) for column in range(width))
    # For each subspace that was expanded, the columns with which it still has a cluster.
    live: dict[Columns, set[int]] = {(): {column for (column,) in level}}
    candidates: set[Columns] = set()
    while level:
        possible = {
            one: set.intersection(*(live[p] for p in parents(one))) - {*one} for one in level
        }
        jumps = _jumps(lattice, possible, share)
        candidates.update(jumps.values())
        expanded = [one for one in level if one not in jumps]
        candidates.update(expanded)
        found = set(lattice.visit(_with(one, [c]) for one in expanded for c in possible[one]))
        for one in expanded:
            live[one] = {column for column in possible[one] if _with(one, [column]) in found}
        level = [one for one in sorted(found) if all(parent in live for parent in parents(one))]
    return sorted(candidates)


def _jumps(
    lattice: Lattice, possible: dict[Columns, set[int]], share: float
) -> dict[Columns, Columns]:
    """Look ahead to all of a subspace's possible columns, and keep the jumps that are safe."""
    tops = {one: _with(one, more) for one, more in possible.items() if len(more) >= _SHORTEST_JUMP}
    found = set(lattice.visit(top for top in set(tops.values()) if not lattice.known_empty(top)))
    return {
        one: top
        for one, top in tops.items()
        if top in found
        and _hides_nothing(lattice.tally(one), lattice.tally(top), lattice.min_size, share)
    }


def _hides_nothing(bottom: Totals, top: Totals, min_size: int, share: float) -> bool:
    """Whether the top's clusters make redundant all those from the bottom up to it."""
    # A cluster on the way holds one of the top's, unless it is made of lost cores alone.
    lost = bottom.cores - top.cores
    # With equally many, each cluster at the bottom holds exactly one of the top's.
    around = top.fewest + lost if top.clusters == bottom.clusters else bottom.most
    return nothing_else_fits(top.cores, bottom.cores, min_size) and makes_redundant(
        top.fewest, around, share
    )


def _with(columns: Columns, more: Iterable[int]) -> Columns:
    return tuple(sorted([*columns, *more]))


def _witnesses(clusters: DataFrame, links: list[tuple[int, int]]) -> DataFrame:
    """Each cluster's first core and size, for each parent query. `links` are (child, parent)."""
    children, parent_queries = zip(*links, strict=True)
    lattice = numbers(clusters, query=children, parent=parent_queries)
    return clusters.join(lattice, "query").selectExpr(
        "parent as query", "first_core as key", "cores as inner_cores"
    )


def _redundant(
    parts: DataFrame, clusters: DataFrame, witnesses: DataFrame, share: float
) -> DataFrame:
    """The components that a cluster in one more column displaces."""
    cores = parts.select("query", "component", F.expr("explode(slice(keys, 1, int(cores))) as key"))
    # A cluster's cores lie in one cluster of each parent, so any one of them shows which.
    holders = cores.join(witnesses, ["query", "key"]).select("component", "inner_cores")
    sized = holders.join(clusters.select("component", "cores"), "component")
    rule: Any = makes_redundant  # plain arithmetic, so it takes Spark's columns too
    return sized.where(rule(F.col("inner_cores"), F.col("cores"), share)).select("component")
