"""The sweep job: predict, lay a grid, draw samples, run every cell, and choose the best."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sspc_spark import __version__
from sspc_spark.engine.fields import ID
from sspc_spark.engine.interface import Engine
from sspc_spark.engine.rows import LocalRows
from sspc_spark.engine.storage import Folder
from sspc_spark.measures.names import DENSITY_MEASURES
from sspc_spark.options.sweep import SweepOptions
from sspc_spark.pipelines.cluster import ClusterJob, cluster_table, read_input
from sspc_spark.pipelines.context import Context
from sspc_spark.pipelines.searching import scaling_of
from sspc_spark.pipelines.sweep import verdict
from sspc_spark.pipelines.sweep.grid import Grid, lay_grid, sweeps_clusters
from sspc_spark.pipelines.sweep.passes import SAVING, STABLE_SAVING, Cell, Experiment, Outcome
from sspc_spark.pipelines.sweep.progress import Progress
from sspc_spark.pipelines.sweep.running import run_cells
from sspc_spark.pipelines.sweep.samples import draw_pool, sample_sizes
from sspc_spark.reading.table import Table
from sspc_spark.reading.truth import read_truth
from sspc_spark.redaction import storable
from sspc_spark.report.findings import Findings
from sspc_spark.report.sweep_page import sweep_page
from sspc_spark.runs.manifest import FORMAT, write_json
from sspc_spark.runs.ownership import mark
from sspc_spark.search.registry import takes_amounts

log = logging.getLogger(__name__)

MANIFEST = "sweep.json"
CELLS = pa.schema(
    {
        "sample_rows": pa.int64(),
        "trial": pa.int32(),
        "asked_clusters": pa.int64(),
        "eps": pa.float64(),
        "tau": pa.int64(),
        "sample_tau": pa.int64(),
        "clusters": pa.int64(),
        "seconds": pa.float64(),
        **dict.fromkeys([*DENSITY_MEASURES, SAVING, "stability", STABLE_SAVING], pa.float64()),
        "trivial": pa.bool_(),
        "predicted_seconds": pa.float64(),
        "skipped": pa.string(),
    }
)


class _Setup(NamedTuple):
    job: ClusterJob
    options: SweepOptions
    table: Table
    experiment: Experiment
    pooled_ids: pa.ChunkedArray
    spread: Engine


def run_sweep(
    context: Context, job: ClusterJob, options: SweepOptions
) -> tuple[dict[str, Any], Findings | None]:
    """What sweep.json holds, and with --apply the findings of the run on all rows."""
    output, overwrite, budget = context.output(), context.common.overwrite, job.density.time_budget
    with (
        context.writing(job.input, options.truth, resumes=True) as folder,
        _set_up(context, job, options) as setup,
    ):
        progress = Progress(output, _identity(setup), overwrite)
        grid = progress.grid(budget) or _lay_grid(context, setup)
        progress.begin(grid, budget)
        with context.stage("Sweeping"):
            outcomes = run_cells(setup.experiment, grid, options.trials, progress, setup.spread)
        setup.spread.close()
        sweep = _described(setup, grid) | _judged(context, setup, grid, outcomes)
        applied = _apply(context, setup, sweep["best"], folder) if options.apply else None
        folder.write_rows("cells", LocalRows(pa.Table.from_pylist(outcomes, CELLS)))
        folder.write_rows("samples", _sample_ids(setup))
        sweep |= {"seconds": round(context.seconds, 3), "timings": context.timings}
        folder.write_text("report.html", sweep_page(sweep))
        write_json(folder, MANIFEST, sweep)
    for warning in sweep["warnings"]:
        log.warning(warning)
    return sweep, applied


def preview_sweep(context: Context, job: ClusterJob, options: SweepOptions) -> dict[str, Any]:
    """The part of sweep.json that is known before any cell is run."""
    with _set_up(context, job, options) as setup:
        return _described(setup, _lay_grid(context, setup))


@contextmanager
def _set_up(context: Context, job: ClusterJob, options: SweepOptions) -> Iterator[_Setup]:
    if options.clusters:
        replace(job.density, clusters=options.clusters[0])  # refused unless the search is concise
    has_labels = job.reading.label is not None
    measure = verdict.chosen_measure(options, has_labels, sweeps_clusters(job.density, options))
    with read_input(context, job) as table:
        sizes, truth = sample_sizes(options.sample, table.count), None
        if options.truth is not None:
            columns, id_type = [*table.features, *table.skipped], table.rows.schema.field(ID).type
            truth = read_truth(options.truth, columns, id_type, context.spark)
        with context.stage("Sampling"):
            pool, ids = draw_pool(
                table,
                sizes,
                options.trials,
                job.density.seed,
                truth,
                takes_amounts(job.density, table.schema),
            )
        light = isinstance(table.rows, LocalRows) and job.options.plan != "partitioned"
        plan = job.options.plan
        plan = "local" if plan == "auto" and not context.expects_spark else plan
        with closing(context.engine(plan, light)) as spread:
            experiment = Experiment(
                pool,
                table.count,
                table.schema,
                job.density,
                measure,
                options.cores_only,
                spread.slots,
            )
            yield _Setup(job, options, table, experiment, ids, spread)


def _lay_grid(context: Context, setup: _Setup) -> Grid:
    with context.stage("Predicting the cost"):
        scaled = scaling_of(setup.table, setup.job.density.scale).over(setup.table)
        return lay_grid(setup.experiment, setup.options, scaled, setup.spread)


def _identity(setup: _Setup) -> dict[str, Any]:
    table, experiment = setup.table, setup.experiment
    settings = experiment.options.as_json() | setup.options.as_json()
    for harmless in "apply", "time_budget", "truth":
        del settings[harmless]
    data = [table.fingerprint, table.count, table.features, experiment.pool.answer_key()]
    return settings | {"measure": experiment.measure, "software": __version__, "data": data}


def _described(setup: _Setup, grid: Grid) -> dict[str, Any]:
    job, table = setup.job, setup.table
    settings = (job.density, setup.options, job.options, job.reading)
    return {
        "format": FORMAT,
        "version": __version__,
        "input": storable(job.input),
        "fingerprint": table.fingerprint,
        "rows": table.count,
        "features": table.features,
        "skipped": table.skipped,
        "missing": table.missing,
        "notes": table.notes,
        "search": job.density.kind,
        "settings": {name: value for group in settings for name, value in group.as_json().items()}
        | {"truth": setup.options.truth and storable(setup.options.truth)},
        "measure": setup.experiment.measure,
        "sample_rows": sorted({draw.rows for draw in setup.experiment.pool.members}),
        "trials": setup.options.trials,
        "slots": setup.experiment.slots,
        "grid": {
            "asked_clusters": list(grid.clusters),
            "eps": list(grid.radii),
            "tau": [tau and tau.of(table.count) for tau in grid.taus],
            "tau_given": [tau and str(tau) for tau in grid.taus],
        },
        "predictions": [
            cell.named(table.count) | cost._asdict() for cell, cost in grid.costs.items()
        ],
    }


def _judged(context: Context, setup: _Setup, grid: Grid, outcomes: list[Outcome]) -> dict[str, Any]:
    job, rows = setup.job, setup.table.count
    summaries = verdict.summarised(outcomes, setup.experiment.measure)
    best = verdict.best_of(summaries)
    tau = next(tau for tau in grid.taus if (tau and tau.of(rows)) == best["tau"])
    density = Cell(best["eps"], tau, best["asked_clusters"]).applied(job.density)
    rest = job.options, job.reading
    cluster = context.command(["cluster", job.input], density, *rest)
    return {
        "command": context.command(["sweep", job.input], job.density, setup.options, *rest),
        "best": best
        | {
            "tau_given": tau and str(tau),
            "command": cluster.rpartition(" --output ")[0] + " --output RUN",
        },
        "correlations": verdict.correlations(summaries),
        "warnings": verdict.warnings(summaries, rows),
        "cells": summaries,
    }


def _apply(context: Context, setup: _Setup, best: dict[str, Any], folder: Folder) -> Findings:
    density = Cell(best["eps"], best["tau_given"], best["asked_clusters"]).applied(
        setup.job.density
    )
    run = folder.child("run")
    findings = cluster_table(context, replace(setup.job, density=density), setup.table, run)
    mark(run)
    return findings


def _sample_ids(setup: _Setup) -> LocalRows:
    members = setup.experiment.pool.members
    sizes, trials = np.repeat(list(members), [draw.rows for draw in members], axis=0).T
    ids = setup.pooled_ids.take(np.concatenate(list(members.values())))
    return LocalRows(pa.table({"sample_rows": sizes, "trial": trials.astype(np.int32), ID: ids}))
