"""Tables for the benchmarks of the exhaustive search and the sweep."""

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import SHARED_DATA
from sspc_spark.compute.source import ArraySource
from sspc_spark.compute.threads import ThreadSpread
from sspc_spark.model.scaling import fit_scaling
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.exhaustive.search import exhaustive_search

PAPER_SETS = ("pendigits", "wdbc", "biodeg")


def public_table(name: str) -> pa.Table:
    return pyarrow.csv.read_csv(next(SHARED_DATA.glob(f"*/{name}.csv")))


def paper_table(name: str, jitter: float = 0) -> pa.Table:
    """10,000 rows drawn with replacement. `jitter` is noise, in each column's deviations."""
    table, random = public_table(name), np.random.default_rng(0)
    table = table.take(random.integers(table.num_rows, size=10_000))
    values = features(table)
    values += jitter * values.std(axis=0) * random.normal(size=values.shape)
    names = [name for name in table.column_names if name != "label"]
    return pa.table([*values.T, table["label"]], [*names, "label"])


def features(table: pa.Table, scale: str = "none") -> np.ndarray:
    columns = [table[name].to_numpy() for name in table.column_names if name != "label"]
    values = np.column_stack(columns).astype(float)
    return fit_scaling(ArraySource(values), scale).apply(values)


def planted(rows: int, width: int = 12) -> np.ndarray:
    """Uniform noise with five groups, each an eighth of the rows and tight in 3 to 6 columns."""
    random = np.random.default_rng(0)
    values, size = random.uniform(0, 100, (rows, width)), rows // 8
    for group in range(5):
        columns = random.choice(width, random.integers(3, 7), replace=False)
        centre = random.uniform(10, 90, len(columns))
        values[group * size : (group + 1) * size, columns] = random.normal(
            centre, 1, (size, len(columns))
        )
    return random.permutation(values)


def search(points: np.ndarray, **settings) -> list:
    options = DensityOptions(search="exhaustive", **settings)
    return exhaustive_search(points, options, ThreadSpread())


def load_kernels() -> None:
    search(planted(40_000, 6), eps=2, tau="1%")
