"""Orthogonal matching pursuit beside the reference loop and cr-sparse, then whole fits.

python -m benchmarks.sparse_speed [--cr-sparse PYTHON]
"""

import argparse
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import ROOT, print_header, print_row, timed
from benchmarks.sparse_reference import loop_omp, union_of_subspaces, unit
from sspc_spark import SparseSubspaceClustering
from sspc_spark.compute.threads import ThreadSpread, thread_count, thread_limit
from sspc_spark.options.sparse import SparseOptions
from sspc_spark.search.sparse.represent import represent

NONZEROS = 6
# Rows, columns, noise, and the rows on which the loop is timed; its time is scaled to all.
CASES = [(15_000, 9, 0.0, 15_000), (100_000, 9, 0.0, 2_000), (5_000, 500, 0.01, 1_000)]
CR_SPARSE_ROWS = 15_000  # past this it takes minutes


def solve(points, **options):
    return represent(points, SparseOptions(**options), ThreadSpread())


def loop(points, rows):
    return [loop_omp(points, row, NONZEROS) for row in rows]


def largest_difference(coefficients, rows, solutions):
    largest = 0.0
    for row, (support, weights) in zip(rows, solutions, strict=True):
        difference = coefficients[row].toarray()
        difference[support] -= weights
        largest = max(largest, np.abs(difference).max())
    return largest


def cr_sparse_seconds(python, points):
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "points.npy"), points)
        command = [python, ROOT / "benchmarks" / "sparse_peer.py", path, str(NONZEROS)]
        return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def against_peers(cr_sparse):
    print_header(
        "rows × columns", "ours, s", "on one core", "loop, s", "speed-up", "difference", "cr-sparse"
    )
    for count, width, noise, sampled in CASES:
        points = unit(union_of_subspaces(count // 5, width=width, noise=noise)[0])
        ours = partial(solve, points, solver="omp", nonzeros=NONZEROS)
        seconds, coefficients = timed(ours, 3)
        with thread_limit(1):
            alone, _ = timed(ours, 2)
        rows, looped = np.random.default_rng(0).permutation(count)[:sampled], np.inf
        for threads in {1, thread_count()}:
            with threadpool_limits(threads):
                taken, solutions = timed(partial(loop, points, rows))
            looped = min(looped, taken * count / sampled)
        difference = f"{largest_difference(coefficients, rows, solutions):.0e}"
        peer = cr_sparse_seconds(cr_sparse, points) if cr_sparse and count <= CR_SPARSE_ROWS else ""
        shape = f"{count:,} × {width}"
        print_row(shape, seconds, alone, looped, f"{looped / seconds:.0f}×", difference, peer)


def whole_fits():
    print_header("rows × columns", "coefficients, s", "fit, 5 clusters given", "fit, estimated")
    for count, width in [(1_500, 9), (10_000, 9), (100_000, 9), (5_000, 500)]:
        points = unit(union_of_subspaces(count // 5, width=width, noise=0.01)[0])
        solving, _ = timed(partial(solve, points), 2)
        fits = [SparseSubspaceClustering(clusters=clusters).fit for clusters in (5, None)]
        print_row(f"{count:,} × {width}", solving, *(timed(partial(f, points))[0] for f in fits))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cr-sparse", metavar="PYTHON", help="an interpreter that has cr-sparse")
    against_peers(parser.parse_args().cr_sparse)
    print()
    whole_fits()
