"""`sspc score`."""

import json
from typing import TYPE_CHECKING, Any

from sspc_spark.options.reading import ReadingOptions
from sspc_spark.options.score import ScoreOptions

if TYPE_CHECKING:
    from sspc_spark.pipelines.context import Context

SUMMARY = "Score a run against a label column or a file of true clusters, as one JSON object."
ARGUMENTS = {"run": "the folder that sspc cluster or sspc sparse wrote"}
OPTIONS = (ScoreOptions, ReadingOptions)


def run(values: dict[str, Any], context: "Context") -> str:
    from sspc_spark.pipelines.score import ScoreJob, run_score

    job = ScoreJob(
        values["run"], ScoreOptions.taken_from(values), ReadingOptions.taken_from(values)
    )
    return json.dumps(run_score(context, job), allow_nan=False)
