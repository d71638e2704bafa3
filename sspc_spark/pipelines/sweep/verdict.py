"""From the cells' outcomes to the best cell, and how far to trust it."""

import math
import statistics
from itertools import chain, combinations
from typing import Any

from sspc_spark.errors import BudgetError, UserError
from sspc_spark.measures.names import DENSITY_MEASURES, LABEL_MEASURES, TRUTH_MEASURES
from sspc_spark.options.sweep import SweepOptions
from sspc_spark.pipelines.sweep.passes import AXES, SAVING, STABLE_SAVING, Outcome

Summary = dict[str, Any]  # of one cell at one sample size, over the trials

TRUSTED_TAU = 5  # on a sample; chance alone reaches a lower one

_FEWEST_ROWS = 200
_LEAST_CORRELATION = 0.7
_MOST_VARIATION = 0.15  # deviation over mean


def chosen_measure(options: SweepOptions, has_labels: bool, sweeps_clusters: bool) -> str:
    measure, has_truth = options.measure, options.truth is not None
    if measure is None:
        free = STABLE_SAVING if sweeps_clusters else SAVING
        return "matched_f1" if has_labels else "e4sc" if has_truth else free
    if measure in (
        SAVING,
        STABLE_SAVING,
        *LABEL_MEASURES * has_labels,
        *TRUTH_MEASURES * has_truth,
    ):
        return measure
    if measure not in DENSITY_MEASURES:
        known = ", ".join([*DENSITY_MEASURES, SAVING, STABLE_SAVING])
        raise UserError(f"--measure cannot be {measure!r}: choose from {known}")
    needed = "--label COL" if measure in LABEL_MEASURES else "--truth FILE"
    raise UserError(f"--measure {measure} needs {needed}")


def cell_of(line: Outcome) -> tuple[Any, ...]:
    return tuple(line[axis] for axis in AXES)


def summarised(outcomes: list[Outcome], measure: str) -> list[Summary]:
    """Each cell at each size, with its rank there (0 is the best); None for a skipped one."""
    trials: dict[tuple[Any, ...], list[Outcome]] = {}
    for outcome in outcomes:
        trials.setdefault((outcome["sample_rows"], *cell_of(outcome)), []).append(outcome)
    summaries = [_summary(some, measure) for some in trials.values()]
    for size in {summary["sample_rows"] for summary in summaries}:
        ran = [one for one in summaries if one["sample_rows"] == size and not one["skipped"]]
        for rank, summary in enumerate(sorted(ran, key=_standing)):
            summary["rank"] = rank
        _count_wins(ran, [trials[size, *cell_of(one)] for one in ran], measure)
    return summaries


def _count_wins(summaries: list[Summary], outcomes: list[list[Outcome]], measure: str) -> None:
    """In how many trials of one size each cell was the best, or tied for that."""

    def standing(one: Outcome) -> tuple[bool, float]:
        return not one["trivial"], -math.inf if one.get(measure) is None else one[measure]

    best: dict[int, tuple[bool, float]] = {}
    for one in chain.from_iterable(outcomes):
        best[one["trial"]] = max(standing(one), best.get(one["trial"], standing(one)))
    for summary, own in zip(summaries, outcomes, strict=True):
        summary["wins"] = sum(standing(one) == best[one["trial"]] for one in own)


def _summary(trials: list[Outcome], measure: str) -> Summary:
    kept = "sample_rows", *AXES, "sample_tau"
    summary = {name: trials[0][name] for name in kept}
    summary |= dict.fromkeys(["mean", "deviation", "clusters", "trivial", "rank", "wins"])
    summary["skipped"] = next((one["skipped"] for one in trials if "skipped" in one), None)
    if not summary["skipped"]:
        values = [one[measure] for one in trials if one.get(measure) is not None]
        summary["mean"] = statistics.mean(values) if values else None
        summary["deviation"] = statistics.stdev(values) if len(values) > 1 else None
        summary["clusters"] = statistics.fmean(one["clusters"] for one in trials)
        summary["trivial"] = 2 * sum(one["trivial"] for one in trials) > len(trials)
    return summary


def _standing(summary: Summary) -> tuple[Any, ...]:
    """A cell that finds nothing, or only everything, comes last whatever that scores."""
    mean = -math.inf if summary["mean"] is None else summary["mean"]
    asked, eps, tau = (value or 0 for value in cell_of(summary))
    return summary["trivial"], -mean, asked, eps, -tau


def best_of(summaries: list[Summary]) -> Summary:
    largest = max(summary["sample_rows"] for summary in summaries)
    for summary in summaries:
        if summary["sample_rows"] == largest and summary["rank"] == 0:
            return summary
    raise BudgetError(
        f"No cell of the grid fitted on the samples of {largest:,} rows. Give a smaller --eps, "
        "a larger --tau, a longer --time-budget, or --search concise."
    )


def correlations(summaries: list[Summary]) -> list[dict[str, Any]]:
    """Pearson's r of the cells' means, for each two sizes; None where either is constant."""
    means: dict[int, dict[tuple[Any, ...], float]] = {}
    for one in summaries:
        known = {} if one["mean"] is None else {cell_of(one): one["mean"]}
        means.setdefault(one["sample_rows"], {}).update(known)
    found = []
    for sizes in combinations(sorted(means), 2):
        cells = [cell for cell in means[sizes[0]] if cell in means[sizes[1]]]
        sides = [[means[size][cell] for cell in cells] for size in sizes]
        varied = all(len(set(side)) > 1 for side in sides)
        pearson = max(-1.0, min(1.0, statistics.correlation(*sides))) if varied else None
        found.append({"sample_rows": list(sizes), "pearson": pearson, "cells": len(cells)})
    return found


def warnings(summaries: list[Summary], table_rows: int) -> list[str]:
    best = best_of(summaries)
    if best["trivial"]:
        return [
            "Every cell found no cluster, or only clusters of everything, so the choice means "
            "nothing. Try other values of --eps and --tau, or --clusters."
        ]
    found = []
    if best["sample_rows"] < table_rows and (doubt := _doubt(summaries, best)):
        found.append(f"The sample may be too small to trust: {doubt}. Try a larger --sample.")
    for axis in AXES:
        # Below two clusters there is nothing to try.
        values = {summary[axis] for summary in summaries} - {None}
        is_end = axis == "asked_clusters" and best[axis] == 2
        if len(values) > 1 and best[axis] in (min(values), max(values)) and not is_end:
            name = "number of clusters" if axis == "asked_clusters" else axis
            end = "smallest" if best[axis] == min(values) else "largest"
            found.append(
                f"The best cell is on the edge of the grid, at its {end} {name}; "
                "a better one may lie beyond."
            )
    return found


def _doubt(summaries: list[Summary], best: Summary) -> str | None:
    if best["sample_rows"] < _FEWEST_ROWS:
        return f"it has only {best['sample_rows']} rows"
    if best["tau"] and best["sample_tau"] < min(TRUSTED_TAU, best["tau"]):
        return f"on it the best tau shrinks to {best['sample_tau']}, which chance alone can reach"
    if best["deviation"] and best["deviation"] > _MOST_VARIATION * abs(best["mean"]):
        return (
            f"the best cell's {best['mean']:.3f} varies by {best['deviation']:.3f} between trials"
        )
    for pair in correlations(summaries)[-1:]:
        if pair["pearson"] is not None and pair["pearson"] < _LEAST_CORRELATION:
            return f"the two largest sizes rate the cells differently (r = {pair['pearson']:.2f})"
    return None
