"""Running cells on one sample. Each gives what a separate run on that sample's rows would."""

import time
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sspc_spark.compute.source import ArraySource
from sspc_spark.compute.threads import Spread, ThreadSpread
from sspc_spark.measures.score import score_clusters
from sspc_spark.model.scaling import fit_scaling
from sspc_spark.model.schema import Schema
from sspc_spark.options.density import DensityOptions
from sspc_spark.options.values import Amount
from sspc_spark.pipelines.sweep.samples import Draw, Pool, Sample
from sspc_spark.search.interface import Problem, Result, array_problem
from sspc_spark.search.registry import search_for
from sspc_spark.search.thinning import shrunk, shrunk_count

SAVING = "saving"  # the concise search's own score, which needs neither labels nor truth
_EVERYTHING = 0.99  # a cluster with this share of the rows says nothing about them

Outcome = dict[str, Any]  # a line of cells/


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
    schema: Schema
    options: DensityOptions
    measure: str
    cores_only: bool
    slots: int  # the cores that the time budget refers to


def scaled_sample(experiment: Experiment, draw: Draw) -> tuple[Sample, np.ndarray]:
    sample = experiment.pool.sample(draw)
    scaling = fit_scaling(ArraySource(sample.values), experiment.options.scale)
    return sample, scaling.apply(sample.values)


def sample_problem(experiment: Experiment, draw: Draw, spread: Spread) -> tuple[Sample, Problem]:
    sample = experiment.pool.sample(draw)
    return sample, array_problem(sample.values, experiment.schema, experiment.options, spread)


def run_pass(experiment: Experiment, job: Pass, spread: Spread | None = None) -> list[Outcome]:
    spread, options = spread or ThreadSpread(), experiment.options
    sample, problem = sample_problem(experiment, job.draw, spread)
    budget = options.time_budget * experiment.slots / spread.slots
    options = replace(shrunk(options, experiment.table_rows, job.draw.rows), time_budget=budget)
    outcomes = [blank_outcome(experiment, job.draw, cell) for cell in job.cells]
    sharing: dict[DensityOptions, list[Outcome]] = {}  # on a sample, two taus may become one
    for outcome in outcomes:
        cell = replace(options, eps=outcome["eps"], tau=outcome["sample_tau"])
        sharing.setdefault(cell, []).append(outcome)
    for cell, result, seconds in search_for(options).run_grid(problem, list(sharing)):
        judged: Outcome = {"skipped": "did not fit on this sample"}
        if result is not None:
            started = time.perf_counter()
            judged = _judged(experiment, sample, result)
            judged["seconds"] = (seconds + time.perf_counter() - started) / len(sharing[cell])
        for outcome in sharing[cell]:
            outcome |= judged
    return outcomes


def blank_outcome(experiment: Experiment, draw: Draw, cell: Cell) -> Outcome:
    return {
        "sample_rows": draw.rows,
        "trial": draw.trial,
        "eps": cell.eps,
        "tau": cell.tau.of(experiment.table_rows),
        "sample_tau": shrunk_count(cell.tau, experiment.table_rows, draw.rows),
    }


def _judged(experiment: Experiment, sample: Sample, result: Result) -> Outcome:
    clusters, points = result.members, result.labeller.scaling.apply(sample.values)
    primary = (
        result.label(sample.values).primary if getattr(result.labeller, "profiles", 0) else None
    )
    outcome: Outcome = {
        "clusters": len(clusters),
        "trivial": all(len(cluster.rows) >= _EVERYTHING * len(points) for cluster in clusters),
    }
    if sample.labels is not None or sample.truth is not None:
        names = experiment.schema.names
        named = [
            {"columns": [names[at] for at in one.columns], "rows": one.rows, "cores": one.cores}
            for one in clusters
        ]
        outcome |= score_clusters(
            named,
            rows=len(points),
            labels=sample.labels,
            truth=sample.truth,
            primary=primary,
            cores_only=experiment.cores_only,
        )
    if experiment.measure == SAVING:
        from sspc_spark.search.superseded.score import result_score

        if experiment.cores_only:
            clusters = [replace(cluster, rows=cluster.cores) for cluster in clusters]
        outcome[SAVING] = float(result_score(points, clusters, experiment.options.seed))
    return outcome
