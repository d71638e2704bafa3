"""The score job: judge a stored run against a label column or a truth file."""

from functools import partial

from sspc_spark.measures.classes import class_measures
from sspc_spark.measures.counts import count_classes
from sspc_spark.measures.names import Scores
from sspc_spark.pipelines.tally import membership_blocks
from sspc_spark.tables.rows import Rows
from sspc_spark.tables.table import ID, LABEL


def label_scores(members: Rows, labelled: Rows) -> Scores:
    """The label measures of `members` as stored. `labelled` has every row's `id` and `label`."""
    with membership_blocks(members, labelled.select([ID, LABEL])) as blocks:
        counts = blocks.tally(partial(count_classes, len(blocks.census.classes)))
        return class_measures(counts, blocks.tally)
