"""The options of the score job."""

from dataclasses import dataclass

from sspc_spark.errors import UserError
from sspc_spark.options.declare import Options, option
from sspc_spark.options.values import switch


@dataclass(frozen=True)
class ScoreOptions(Options):
    data: str | None = option(
        None, "the table that the run was made from, with the --label column", metavar="INPUT"
    )
    truth: str | None = option(
        None, 'true clusters, one a line: {"columns": [names], "rows": [ids]}', metavar="FILE"
    )
    cores_only: bool = option(False, "leave out the clusters' border rows", switch)

    def check(self) -> None:
        if self.data is None and self.truth is None:
            raise UserError("say what to score against: --data INPUT --label COL, or --truth FILE")
