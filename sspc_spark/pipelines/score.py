"""The score job: judge a stored run against a label column or a truth file."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from sspc_spark.engine.fields import ID
from sspc_spark.engine.rows import LocalRows, Rows
from sspc_spark.engine.storage import Folder
from sspc_spark.errors import UserError
from sspc_spark.measures.cells import cell_measures, cell_overlaps
from sspc_spark.measures.classes import class_measures, row_overlaps
from sspc_spark.measures.counts import count_cells, count_classes, numbered_columns
from sspc_spark.measures.names import DENSITY_MEASURES, SPARSE_MEASURES, Scores
from sspc_spark.measures.pairs import Overlaps, best_clusters
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.options.score import ScoreOptions
from sspc_spark.pipelines.context import Context
from sspc_spark.pipelines.labelled import labelled_rows
from sspc_spark.pipelines.representation import representation_measures, scored_rows
from sspc_spark.pipelines.tally import Blocks, membership_blocks
from sspc_spark.reading.table import LABEL
from sspc_spark.reading.truth import TrueCluster, read_truth, truth_rows
from sspc_spark.runs.manifest import write_json
from sspc_spark.runs.opening import Run, open_run

log = logging.getLogger(__name__)

SCORES = "scores.json"


@dataclass(frozen=True)
class ScoreJob:
    run: str
    options: ScoreOptions
    reading: ReadingOptions  # those left at their defaults are the run's


@dataclass
class _Verdict:
    scores: Scores
    tables: dict[str, Rows] = field(default_factory=dict)  # what --output stores, by name


def label_scores(members: Rows, labelled: Rows) -> Scores:
    """The label measures of `members` as stored. `labelled` has every row's `id` and `label`."""
    with membership_blocks(members, labelled.select([ID, LABEL])) as blocks:
        return _against_labels(blocks).scores


def run_score(context: Context, job: ScoreJob) -> Scores:
    """Every measure by name, None where it is undefined; stored too if there is an --output."""
    run = open_run(job.run, context.spark)
    output = _checked_output(context, run)
    with ExitStack() as stack:
        inputs = job.options.data, job.options.truth
        folder = output and stack.enter_context(context.writing(*inputs))
        verdicts = _judge(context, run, job, stack)
        scores: Scores = dict.fromkeys([*DENSITY_MEASURES, *SPARSE_MEASURES])
        for verdict in verdicts:
            scores |= verdict.scores
        scores["seconds"] = run.manifest.seconds
        if folder is not None:
            with context.stage("Storing"):
                for verdict in verdicts:
                    for name, rows in verdict.tables.items():
                        folder.write_rows(name, rows)
                write_json(folder, SCORES, scores)
    return scores


def _checked_output(context: Context, run: Run) -> Folder | None:
    if context.common.output is None:
        return None
    output = context.output()
    if f"{run.folder.uri}/".startswith(f"{output.uri}/"):
        raise UserError(f"--output {output} would replace the run that is scored; choose another")
    return output


def _judge(context: Context, run: Run, job: ScoreJob, stack: ExitStack) -> list[_Verdict]:
    """`stack` holds what Spark keeps for the verdicts' tables."""
    options, truth = job.options, []
    if options.truth is not None:
        truth = _truth(context, run, options.truth)
    if options.data is not None:
        everyone = stack.enter_context(labelled_rows(context, run, options.data, job.reading))
    else:
        if job.reading.label:
            log.warning("--label is not used without --data")
        everyone = run.rows("labels").select([ID])
    true_rows = truth_rows(truth) if truth else None
    size = run.manifest.rows + run.manifest.counts["memberships"]
    size += sum(len(cluster.rows) for cluster in truth)
    with context.stage("Scoring"):
        blocks = stack.enter_context(
            membership_blocks(
                run.rows("members"), everyone, true_rows, cores_only=options.cores_only, size=size
            )
        )
        verdicts = [_against_truth(blocks, run, truth)] if truth else []
        if options.data is not None:
            verdicts.append(_against_labels(blocks))
            if run.manifest.search == "sparse":
                by_row = scored_rows(run.rows("coefficients"), everyone, blocks.census.classes)
                by_row = stack.enter_context(by_row.kept())
                verdicts.append(_Verdict(representation_measures(by_row), {"rows": by_row}))
    return verdicts


def _truth(context: Context, run: Run, location: str) -> list[TrueCluster]:
    columns = [*run.manifest.features, *run.manifest.skipped]
    id_type = run.rows("labels").schema.field(ID).type
    return read_truth(location, columns, id_type, context.spark)


def _against_labels(blocks: Blocks) -> _Verdict:
    names = blocks.census.classes
    if not len(names):
        raise UserError("the label column is empty in every row")
    counts = blocks.tally(partial(count_classes, len(names)))
    classes = _best_clusters_table(names, row_overlaps(counts.members, counts.sizes))
    return _Verdict(class_measures(counts, blocks.tally), {"classes": classes})


def _against_truth(blocks: Blocks, run: Run, truth: list[TrueCluster]) -> _Verdict:
    found = run.rows("clusters").select(["cluster", "columns"]).collect().sort_by("cluster")
    found_columns = found["columns"][: blocks.census.clusters].to_pylist()
    columns = numbered_columns(found_columns, [cluster.columns for cluster in truth])
    counts = blocks.tally(partial(count_cells, columns))
    best = _best_clusters_table(np.arange(len(truth)), cell_overlaps(counts, columns))
    return _Verdict(cell_measures(counts, columns), {"true_clusters": best})


def _best_clusters_table(names: Any, overlaps: Overlaps) -> LocalRows:
    best = best_clusters(overlaps)._asdict()
    best["cluster"] = best["cluster"].astype(np.int64)
    best["precision"] = pa.array(best["precision"], mask=best["cluster"] < 0)
    return LocalRows(pa.table({"class": names, **best}))
