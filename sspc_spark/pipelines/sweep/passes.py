"""Running cells on one sample. Each gives what a separate run on that sample's rows would."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sspc_spark.compute.source import ArraySource
from sspc_spark.compute.threads import Spread, ThreadSpread
from sspc_spark.density.clusters import Cluster
from sspc_spark.density.primary import primary_labels, profiles_of
from sspc_spark.density.scaling import fit_scaling
from sspc_spark.density.search import find_clusters
from sspc_spark.density.thinning import shrunk, shrunk_count
from sspc_spark.measures.score import score_clusters
from sspc_spark.options.density import DensityOptions
from sspc_spark.options.values import Amount
from sspc_spark.pipelines.sweep.samples import Draw, Pool, Sample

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
    features: list[str]
    options: DensityOptions
    measure: str
    cores_only: bool
    slots: int  # the cores that the time budget refers to

    def options_at(self, cell: Cell, sample_rows: int) -> DensityOptions:
        options = replace(self.options, eps=cell.eps, tau=cell.tau)
        return shrunk(options, self.table_rows, sample_rows)


class _Result(NamedTuple):
    cell: Cell
    clusters: list[Cluster] | None  # None where the search did not fit
    seconds: float


def scaled_sample(experiment: Experiment, draw: Draw) -> tuple[Sample, np.ndarray]:
    sample = experiment.pool.sample(draw)
    scaling = fit_scaling(ArraySource(sample.values), experiment.options.scale)
    return sample, scaling.apply(sample.values)


def run_pass(experiment: Experiment, job: Pass, spread: Spread | None = None) -> list[Outcome]:
    sample, points = scaled_sample(experiment, job.draw)
    search = _together if experiment.options.kind == "exhaustive" else _one_by_one
    outcomes = []
    for cell, clusters, seconds in search(experiment, points, job.cells, spread or ThreadSpread()):
        outcome = blank_outcome(experiment, job.draw, cell)
        if clusters is None:
            outcome["skipped"] = "did not fit on this sample"
        else:
            started = time.perf_counter()
            outcome |= _judged(experiment, sample, points, clusters)
            outcome["seconds"] = seconds + time.perf_counter() - started
        outcomes.append(outcome)
    return outcomes


def blank_outcome(experiment: Experiment, draw: Draw, cell: Cell) -> Outcome:
    return {
        "sample_rows": draw.rows,
        "trial": draw.trial,
        "eps": cell.eps,
        "tau": cell.tau.of(experiment.table_rows),
        "sample_tau": shrunk_count(cell.tau, experiment.table_rows, draw.rows),
    }


def _one_by_one(
    experiment: Experiment, points: np.ndarray, cells: Sequence[Cell], spread: Spread
) -> Iterator[_Result]:
    for cell in cells:
        started, options = time.perf_counter(), experiment.options_at(cell, len(points))
        found = find_clusters(ArraySource(points), experiment.features, options, spread, Counter())
        yield _Result(cell, found, time.perf_counter() - started)


def _together(
    experiment: Experiment, points: np.ndarray, cells: Sequence[Cell], spread: Spread
) -> Iterator[_Result]:
    from sspc_spark.density.exhaustive.grid import search_grid

    options = experiment.options_at(cells[0], len(points))
    options = replace(options, time_budget=options.time_budget * experiment.slots / spread.slots)
    sharing: dict[tuple[float, int], list[Cell]] = {}  # on a sample, two taus may become one
    for cell in cells:
        tau = shrunk_count(cell.tau, experiment.table_rows, len(points))
        sharing.setdefault((cell.eps, tau), []).append(cell)
    for setting, clusters, seconds in search_grid(points, options, list(sharing), spread):
        for cell in sharing[setting]:
            yield _Result(cell, clusters, seconds / len(sharing[setting]))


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
        outcome[SAVING] = _saving(experiment, points, clusters)
    return outcome


def _saving(experiment: Experiment, points: np.ndarray, clusters: list[Cluster]) -> float:
    from sspc_spark.density.concise.sample import take_sample
    from sspc_spark.density.concise.score import claim_of, total_saving

    sample = take_sample(ArraySource(points), max(1, len(points) // 100), experiment.options.seed)
    place = np.full(len(points), -1)
    place[sample.keys] = np.arange(sample.rows)
    seen = [place[one.cores if experiment.cores_only else one.rows] for one in clusters]
    claims = [
        claim_of(sample, one.columns, rows[rows >= 0])
        for one, rows in zip(clusters, seen, strict=True)
    ]
    return float(total_saving(sample, claims))
