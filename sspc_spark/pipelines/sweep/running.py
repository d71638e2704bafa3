"""Running the cells that are still to do across the cluster, in batches that are each stored."""

import logging
import time
from itertools import groupby
from typing import Any

from sspc_spark.compute.threads import Spread
from sspc_spark.pipelines.sweep.grid import Grid
from sspc_spark.pipelines.sweep.passes import (
    AXES,
    Experiment,
    Outcome,
    Pass,
    blank_outcome,
    run_pass,
)
from sspc_spark.pipelines.sweep.progress import Progress
from sspc_spark.search.registry import search_for

log = logging.getLogger(__name__)

_BATCH_SECONDS = 5.0  # about what an interruption loses
_HEAVY_SECONDS = 10.0  # of one core; a pass that takes longer is itself spread over the cluster


def _name(outcome: Outcome) -> tuple[Any, ...]:
    return outcome["sample_rows"], outcome["trial"], *(outcome[axis] for axis in AXES)


def run_cells(
    experiment: Experiment, grid: Grid, trials: int, progress: Progress, spread: Spread
) -> list[Outcome]:
    """An outcome for every sample size, trial and cell, in that order."""
    done = {_name(outcome) for outcome in progress.outcomes}
    passes: list[Pass] = []
    for draw in experiment.pool.members:
        cells = [
            cell
            for cell, cost in grid.costs.items()
            if not cost.skipped and _name(blank_outcome(experiment, draw, cell)) not in done
        ]
        shares = search_for(experiment.options).shares_cells
        alike = groupby(cells, key=lambda cell: cell.clusters if shares else cell)
        together = [list(some) for _, some in alike]
        passes += [Pass(draw, tuple(some)) for some in together if some]
    total = len(done) + sum(len(one.cells) for one in passes)
    if done:
        log.warning("Resuming: %d of %d cells were already done", len(done), total)

    for _, same_size in groupby(passes, key=lambda one: one.draw.rows):
        waiting, waves = list(same_size), 1
        while waiting:
            log.info("Sweeping: %d of %d cells done", len(progress.outcomes), total)
            if _is_heavy(experiment, grid, waiting[0]):
                progress.add(run_pass(experiment, waiting.pop(0), spread))
                continue
            batch, waiting = waiting[: waves * spread.slots], waiting[waves * spread.slots :]
            started = time.monotonic()
            progress.add([one for some in spread(run_pass, experiment, batch) for one in some])
            pace = _BATCH_SECONDS / max(time.monotonic() - started, 1e-3)
            waves = max(1, int(waves * min(pace, 8)))
    return _complete(experiment, grid, trials, progress.outcomes)


def _is_heavy(experiment: Experiment, grid: Grid, job: Pass) -> bool:
    seconds = max(grid.costs[cell].seconds for cell in job.cells) * experiment.slots
    share = job.draw.rows / experiment.table_rows
    return search_for(experiment.options).walks_lattice and seconds * share > _HEAVY_SECONDS


def _complete(
    experiment: Experiment, grid: Grid, trials: int, outcomes: list[Outcome]
) -> list[Outcome]:
    by_name, lines = {_name(outcome): outcome for outcome in outcomes}, []
    for draw in experiment.pool.members:
        for trial in range(trials) if draw.rows == experiment.table_rows else [draw.trial]:
            for cell, cost in grid.costs.items():
                blank = blank_outcome(experiment, draw, cell)
                line = blank | {"skipped": cost.skipped} if cost.skipped else by_name[_name(blank)]
                lines.append(line | {"trial": trial, "predicted_seconds": cost.seconds})
    return lines
