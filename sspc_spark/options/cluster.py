"""The options of the cluster job, beyond those of the search itself."""

from dataclasses import dataclass
from typing import Any

from sspc_spark.options.declare import Options, option
from sspc_spark.options.values import one_of, switch, whole_number

USUAL_REPEATS, MOST_REPEATS = 4, 1000


def _repeats(value: Any) -> int:
    if (count := whole_number(0)(value)) > MOST_REPEATS:
        raise ValueError(f"give at most {MOST_REPEATS}")
    return count


@dataclass(frozen=True)
class StoringOptions(Options):
    """For any job that stores a run."""

    previous: str | None = option(
        None, "an earlier run, whose keys go to the clusters that continue its own", metavar="RUN"
    )
    csv: bool = option(False, "also write the input with each row's cluster, as CSV", switch)


@dataclass(frozen=True)
class ClusterOptions(StoringOptions):
    plan: str = option(
        "auto",
        "local needs no Spark; broadcast copies the table to each executor; partitioned spreads "
        "its rows",
        one_of("auto", "local", "broadcast", "partitioned"),
    )
    stability: int | None = option(
        None,
        "repeat the search on this many halves of the rows, to see which clusters recur "
        f"(default: {USUAL_REPEATS} in the command's concise search, else 0)",
        _repeats,
        metavar="N",
    )
    dry_run: bool = option(False, "show what would be read and what it would cost", switch)
