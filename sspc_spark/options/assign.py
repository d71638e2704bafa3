"""The options of the assign job."""

from dataclasses import dataclass

from sspc_spark.options.declare import Options, option
from sspc_spark.options.values import switch


@dataclass(frozen=True)
class AssignOptions(Options):
    csv: bool = option(False, "also write the input with each row's cluster and status", switch)
