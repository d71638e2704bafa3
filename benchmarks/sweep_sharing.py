"""A 20-cell grid beside its cells run one by one: the search alone, without Spark or scoring.

python -m benchmarks.sweep_sharing
"""

from functools import partial
from itertools import product

import numpy as np

from benchmarks.exhaustive_data import features, paper_table, public_table, search
from benchmarks.harness import print_header, print_row, timed
from sspc_spark.compute.threads import ThreadSpread
from sspc_spark.options.density import DensityOptions
from sspc_spark.options.values import amount
from sspc_spark.search.exhaustive.grid import search_grid

GRIDS = [
    ("pendigits", paper_table, (8, 10, 12, 14, 16), ("15%", "20%", "25%", "30%")),
    ("wdbc", paper_table, (10, 12, 14, 16, 20), ("32%", "36%", "40%", "44%")),
    ("biodeg", paper_table, (8, 10, 12, 14, 16), ("55%", "60%", "65%", "70%")),
    ("wdbc", public_table, (10, 12, 14, 16, 18), ("8%", "12%", "16%", "20%")),
]


def whole_grid(points: np.ndarray, settings: list[tuple[float, int]]) -> dict:
    answers = search_grid(points, DensityOptions(), settings, ThreadSpread())
    return {answer.setting: answer.clusters for answer in answers}


def assert_same(ours: list, theirs: list) -> None:
    for one, other in zip(ours, theirs, strict=True):
        assert one.subspace == other.subspace
        assert np.array_equal(one.rows, other.rows) and np.array_equal(one.cores, other.cores)


def main() -> None:
    search(np.eye(3), eps=2, tau=1)
    print_header("set", "rows", "eps", "tau", "costliest s", "all 20 s", "grid s", "ratio")
    for name, read, radii, taus in GRIDS:
        points = features(read(name), "normal")
        settings = list(product(radii, (amount(tau).of(len(points)) for tau in taus)))
        together, found = timed(partial(whole_grid, points, settings))
        alone = []
        for eps, tau in settings:
            seconds, clusters = timed(partial(search, points, eps=eps, tau=tau))
            assert_same(found[eps, tau], clusters)
            alone.append(seconds)
        spans = (f"{axis[0]} to {axis[-1]}" for axis in (radii, taus))
        ratio = f"{together / max(alone):.1f}×"
        print_row(name, len(points), *spans, max(alone), sum(alone), together, ratio)


if __name__ == "__main__":
    main()
