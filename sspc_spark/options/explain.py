"""The options of the explain job."""

from dataclasses import dataclass

from sspc_spark.errors import UserError
from sspc_spark.options.declare import Options, option


@dataclass(frozen=True)
class ExplainOptions(Options):
    row: str | None = option(
        None, "the row's id as labels/ has it; join several --id columns with |", metavar="ID"
    )

    def check(self) -> None:
        if self.row is None:
            raise UserError("--row is needed: give the row's id, or without --id its position")
