"""The options of the cluster job, beyond those of the search itself."""

from dataclasses import dataclass

from sspc_spark.options.declare import Options, option
from sspc_spark.options.values import one_of, switch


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
    dry_run: bool = option(False, "show what would be read and what it would cost", switch)
