"""Running cells on one sample. Each gives what a separate run on that sample's rows would."""

import time
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sspc_spark.compute.threads import Spread, ThreadSpread
from sspc_spark.measures.saving import saving
from sspc_spark.measures.score import score_clusters
from sspc_spark.model.description.labelled import LabelledArray
from sspc_spark.model.schema import Schema
from sspc_spark.options.density import DensityOptions
from sspc_spark.options.values import Amount
from sspc_spark.pipelines.sweep.samples import Draw, Pool, Sample
from sspc_spark.search.interface import Problem, Result, array_problem
from sspc_spark.search.registry import search_for
from sspc_spark.search.stability import stabilities
from sspc_spark.search.thinning import shrunk, shrunk_count

# Measures that need neither labels nor truth.
SAVING = "saving"  # nats a row by which the clusters shorten the table's description
STABLE_SAVING = "stable_saving"  # less the share by which the clusters fail to recur
AXES = ("asked_clusters", "eps", "tau")  # the fields of an outcome that name its cell
_EVERYTHING = 0.99  # a cluster with this share of the rows says nothing about them

Outcome = dict[str, Any]  # a line of cells/


class Cell(NamedTuple):
    """None leaves a setting to the concise search."""

    eps: float | None
    tau: Amount | None  # of the full table
    clusters: int | None = None

    def applied(self, options: DensityOptions) -> DensityOptions:
        return replace(options, eps=self.eps, tau=self.tau, clusters=self.clusters)

    def named(self, rows: int) -> Outcome:
        """By AXES."""
        return {
            "asked_clusters": self.clusters,
            "eps": self.eps,
            "tau": self.tau and self.tau.of(rows),
        }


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


def scaled_sample(experiment: Experiment, draw: Draw) -> np.ndarray:
    sample, problem = sample_problem(experiment, draw, ThreadSpread())
    return problem.scaling.apply(sample.values)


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
        cell = replace(
            options,
            eps=outcome["eps"],
            tau=outcome["sample_tau"],
            clusters=outcome["asked_clusters"],
        )
        sharing.setdefault(cell, []).append(outcome)
    for cell, result, seconds in search_for(options, experiment.schema).run_grid(
        problem, list(sharing)
    ):
        judged: Outcome = {"skipped": "did not fit on this sample"}
        if result is not None:
            started = time.perf_counter()
            judged = _judged(experiment, sample, cell, result)
            judged["seconds"] = (seconds + time.perf_counter() - started) / len(sharing[cell])
        for outcome in sharing[cell]:
            outcome |= judged
    return outcomes


def blank_outcome(experiment: Experiment, draw: Draw, cell: Cell) -> Outcome:
    return {
        "sample_rows": draw.rows,
        "trial": draw.trial,
        **cell.named(experiment.table_rows),
        "sample_tau": cell.tau and shrunk_count(cell.tau, experiment.table_rows, draw.rows),
    }


def _judged(
    experiment: Experiment, sample: Sample, cell: DensityOptions, result: Result
) -> Outcome:
    rows, clusters, primary = sample.values.shape[0], result.members, None
    if not result.labeller.cores_reach:  # or else the cores say all, which is far quicker
        labels = result.label(sample.values)
        clusters, primary = result.clusters(labels), labels.primary
    outcome: Outcome = {
        "clusters": len(clusters),
        "trivial": all(len(cluster.rows) >= _EVERYTHING * rows for cluster in clusters),
    }
    if sample.labels is not None or sample.truth is not None:
        names = experiment.schema.names
        named = [
            {"columns": [names[at] for at in one.columns], "rows": one.rows, "cores": one.cores}
            for one in clusters
        ]
        outcome |= score_clusters(
            named,
            rows=rows,
            labels=sample.labels,
            truth=sample.truth,
            primary=primary,
            cores_only=experiment.cores_only,
        )
    if experiment.measure in (SAVING, STABLE_SAVING):
        if experiment.cores_only:
            clusters = [replace(cluster, rows=cluster.cores) for cluster in clusters]
        # The model's own figure is for all its groups, which a given density may thin out.
        if result.saving is not None and not (cell.eps or cell.tau):
            outcome[SAVING] = float(result.saving)
        else:
            outcome[SAVING] = saving(result.labeller.scaling.apply(sample.values), clusters)
    if experiment.measure == STABLE_SAVING:
        labelled = LabelledArray(
            sample.values,
            result.label(sample.values).primary,
            dense=not result.labeller.reads_items,
        )
        each = stabilities(labelled, experiment.schema, cell, 2, ThreadSpread())
        outcome["stability"] = float(np.mean([one or 0 for one in each] or [0]))
        outcome[STABLE_SAVING] = outcome[SAVING] - (1 - outcome["stability"]) * abs(outcome[SAVING])
    return outcome
