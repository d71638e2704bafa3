"""The options of sparse subspace clustering."""

from dataclasses import dataclass

from sspc_spark.errors import UserError
from sspc_spark.options.declare import Options, flag, option
from sspc_spark.options.values import number_between, one_of, whole_number

NONZEROS = {"omp": 10, "bp": 100, "elastic-net": 10}
MAX_NONZEROS = 500
MAX_CLUSTERS = 500

# What is fitted whole. Every executor holds these rows, at 12 bytes a value.
FIT_ROWS = 100_000
FIT_VALUES = 25_000_000
FEWEST_FIT_ROWS = 1_000


@dataclass(frozen=True)
class SparseOptions(Options):
    clusters: int | None = option(
        None, "how many clusters to find (default: estimated)", whole_number(1), metavar="K"
    )
    solver: str = option("elastic-net", "how each row is represented", one_of(*NONZEROS))
    nonzeros: int | None = option(
        None,
        f"the most rows that represent a row (default: {NONZEROS['omp']}; bp: {NONZEROS['bp']})",
        whole_number(1),
        metavar="N",
    )
    gamma: float = option(
        50.0, "elastic net: higher fits rows closer, lower is sparser", number_between(1.01, 1e6)
    )
    l1_ratio: float = option(
        0.9, "elastic net: the l1 share of the penalty; 1 is the lasso", number_between(0.01, 1)
    )
    fit_rows: int | None = option(
        None,
        "fit on a sample of this many rows and assign the others "
        f"(default: {FIT_ROWS:,}, or fewer in a table of over {FIT_VALUES // FIT_ROWS} columns)",
        whole_number(1),
        metavar="N",
    )
    seed: int = option(0, "fixes every sample", whole_number(0))

    def check(self) -> None:
        for name, most in (("clusters", MAX_CLUSTERS), ("nonzeros", MAX_NONZEROS)):
            if (value := getattr(self, name) or 0) > most:
                raise UserError(f"{flag(name)} cannot be {value}: the limit is {most}")

    @property
    def most_nonzeros(self) -> int:
        return self.nonzeros or NONZEROS[self.solver]

    def most_fitted(self, width: int) -> int:
        return self.fit_rows or max(FEWEST_FIT_ROWS, min(FIT_ROWS, FIT_VALUES // width))
