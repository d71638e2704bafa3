"""The options of the density searches."""

from dataclasses import dataclass
from typing import Any

from sspc_spark.errors import UserError
from sspc_spark.options.declare import Options, option
from sspc_spark.options.values import (
    Amount,
    amount,
    names,
    number_between,
    one_of,
    radius,
    seconds,
    whole_number,
)


def _redundancy(value: Any) -> float | str:
    return "off" if value == "off" or value is False else number_between(0, 1)(value)


@dataclass(frozen=True)
class DensityOptions(Options):
    eps: float | None = option(None, "the neighbourhood's radius, in scaled units", radius)
    tau: Amount | None = option(None, "neighbours that make a row a core: 20, or 2%", amount)
    min_size: Amount | None = option(
        None,
        "the fewest rows in a cluster; for the other searches cores (default: 1% if exhaustive)",
        amount,
    )
    clusters: int | None = option(
        None, "concise: find this many clusters, and label every row", whole_number(1), metavar="K"
    )
    scale: str = option(
        "robust", "how columns are scaled", one_of("robust", "range", "normal", "none")
    )
    metric: str = option("euclidean", "the distance", one_of("euclidean", "chebyshev"))
    search: str = option("concise", "which clusters are reported", one_of("concise", "exhaustive"))
    redundancy: float | str = option(
        0.1,
        "exhaustive: drop a cluster when this share of its cores is a cluster in more columns; "
        "'off' keeps all",
        _redundancy,
    )
    subspaces: tuple[tuple[Any, ...], ...] = option(
        (), "cluster just these columns (repeatable)", names, metavar="A,B", repeatable=True
    )
    time_budget: float = option("30m", "refuse work predicted to take longer", seconds)
    seed: int = option(0, "fixes every sample", whole_number(0))

    def check(self) -> None:
        if self.clusters and self.kind != "concise":
            raise UserError(
                "--clusters is for the concise search; the others go by --eps and --tau"
            )

    @property
    def kind(self) -> str:
        """concise, exhaustive, or subspace, which overrides `search`."""
        return "subspace" if self.subspaces else self.search

    def require_density(self) -> None:
        """Only the concise search chooses eps and tau."""
        if self.kind != "concise" and None in (self.eps, self.tau):
            asked = "--subspace" if self.subspaces else "--search exhaustive"
            raise UserError(f"{asked} needs both --eps and --tau, for example --eps 5 --tau 1%")

    def fewest_cores(self, rows: int) -> int:
        return (self.min_size or amount(1 if self.subspaces else "1%")).of(rows)
