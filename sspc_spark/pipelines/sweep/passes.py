"""Running cells on one sample. Each gives what a separate run on that sample's rows would."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sspc_spark.compute.source import ArraySource
from sspc_spark.compute.threads import Spread, ThreadSpread
from sspc_spark.measures.score import score_clusters
from sspc_spark.model.clusters import Cluster
from sspc_spark.model.primary import primary_labels, profiles_of
from sspc_spark.model.scaling import fit_scaling
from sspc_spark.options.density import DensityOptions
from sspc_spark.options.values import Amount, amount
from sspc_spark.pipelines.sweep.samples import Draw, Pool, Sample
from sspc_spark.search.registry import find_clusters
from sspc_spark.search.thinning import shrunk, shrunk_count

SAVING = "saving"  # the concise search's own score, which needs neither labels nor truth
_EVERYTHING = 0.99  # a cluster with this share of the rows says nothing about them

Outcome = dict[str, Any]  # a line of cells/
Setting = tuple[float, int]  # eps, and tau on the sample
_Answer = tuple[Setting, list[Cluster] | None, float]  # None if it did not fit; seconds


class Cell(NamedTuple):
    eps: float
    tau: Amount  # of the full table


class Pass(NamedTuple):
    draw: Draw
    cells: tuple[Cell, ...]


@dataclass(frozen=True, eq=False)
class Experiment:
    """What every pass shares."""

    pool: Pool
    table_rows: int
    features: list[str]
    options: DensityOptions
    measure: str
    cores_only: bool
    slots: int  # the cores that the time budget refers to


def scaled_sample(experiment: Experiment, draw: Draw) -> tuple[Sample, np.ndarray]:
    sample = experiment.pool.sample(draw)
    scaling = fit_scaling(ArraySource(sample.values), experiment.options.scale)
    return sample, scaling.apply(sample.values)


def run_pass(experiment: Experiment, job: Pass, spread: Spread | None = None) -> list[Outcome]:
    sample, points = scaled_sample(experiment, job.draw)
    spread, options = spread or ThreadSpread(), experiment.options
    budget = options.time_budget * experiment.slots / spread.slots
    options = replace(shrunk(options, experiment.table_rows, len(points)), time_budget=budget)
    outcomes = [blank_outcome(experiment, job.draw, cell) for cell in job.cells]
    sharing: dict[Setting, list[Outcome]] = {}  # on a sample, two taus may become one
    for outcome in outcomes:
        sharing.setdefault((outcome["eps"], outcome["sample_tau"]), []).append(outcome)
    for setting, clusters, seconds in _search(
        points, experiment.features, options, list(sharing), spread
    ):
        result: Outcome = {"skipped": "did not fit on this sample"}
        if clusters is not None:
            started = time.perf_counter()
            result = _judged(experiment, sample, points, clusters)
            result["seconds"] = (seconds + time.perf_counter() - started) / len(sharing[setting])
        for outcome in sharing[setting]:
            outcome |= result
    return outcomes


def blank_outcome(experiment: Experiment, draw: Draw, cell: Cell) -> Outcome:
    return {
        "sample_rows": draw.rows,
        "trial": draw.trial,
        "eps": cell.eps,
        "tau": cell.tau.of(experiment.table_rows),
        "sample_tau": shrunk_count(cell.tau, experiment.table_rows, draw.rows),
    }


def _search(
    points: np.ndarray,
    features: list[str],
    options: DensityOptions,
    settings: list[Setting],
    spread: Spread,
) -> Iterator[_Answer]:
    """Each search is imported when it is used: loading kernels takes time in every task."""
    if options.kind == "exhaustive":
        from sspc_spark.search.exhaustive.grid import search_grid

        yield from search_grid(points, options, settings, spread)
    elif options.kind == "concise":
        from sspc_spark.search.array_plan import ArrayPlan
        from sspc_spark.search.concise.search import concise_cells

        started, plan = time.perf_counter(), ArrayPlan(ArraySource(points), options.metric, spread)
        chosen = concise_cells(plan, options, settings)
        seconds = (time.perf_counter() - started) / len(settings)
        for setting, choices in zip(settings, chosen, strict=True):
            yield setting, plan.clusters(choices), seconds
    else:
        for eps, tau in settings:
            started, one = time.perf_counter(), replace(options, eps=eps, tau=amount(tau))
            found = find_clusters(ArraySource(points), features, one, spread, Counter())
            yield (eps, tau), found, time.perf_counter() - started


def _judged(
    experiment: Experiment, sample: Sample, points: np.ndarray, clusters: list[Cluster]
) -> Outcome:
    outcome: Outcome = {
        "clusters": len(clusters),
        "trivial": all(len(cluster.rows) >= _EVERYTHING * len(points) for cluster in clusters),
    }
    if sample.labels is not None or sample.truth is not None:
        names = experiment.features
        named = [
            {"columns": [names[at] for at in one.columns], "rows": one.rows, "cores": one.cores}
            for one in clusters
        ]
        outcome |= score_clusters(
            named,
            rows=len(points),
            labels=sample.labels,
            truth=sample.truth,
            primary=primary_labels(clusters, points) if profiles_of(clusters) else None,
            cores_only=experiment.cores_only,
        )
    if experiment.measure == SAVING:
        from sspc_spark.search.concise.score import result_score

        if experiment.cores_only:
            clusters = [replace(cluster, rows=cluster.cores) for cluster in clusters]
        outcome[SAVING] = float(result_score(points, clusters, experiment.options.seed))
    return outcome
