"""One subspace against the `dbscan` package: python -m benchmarks.one_subspace"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import tracemalloc
from functools import partial
from itertools import product

import numpy as np

from benchmarks.harness import geometric_mean, measure_command, print_header, print_row, timed
from sspc_spark.neighbours.dbscan import dbscan
from tests.reference import brute_neighbours

# (rows, columns, tau, a factor on eps). A wide eps fills the peer's grid cells, its best case.
CASES = [
    (rows, width, tau, 1)
    for width, rows in product([2, 4, 8, 16], [50_000, 200_000, 1_000_000])
    for tau in (20, rows // 50)
] + [(1_000_000, 2, 20, 10), (1_000_000, 2, 20, 100), (1_000_000, 3, 20, 10)]

FIRST_CALL = """
import time, numpy
from sspc_spark.neighbours.dbscan import dbscan
start = time.perf_counter()
dbscan(numpy.random.default_rng(0).random((500, 2)), 0.1, 5, "euclidean", 1)
print(time.perf_counter() - start)
"""


def blobs(rows, width):
    """Ten Gaussian blobs and 20% uniform noise, shuffled."""
    rng = np.random.default_rng(0)
    points = rng.uniform(10, 90, (10, width))[rng.integers(0, 10, rows)]
    points += rng.normal(0, 2, (rows, width))
    points[: rows // 5] = rng.uniform(0, 100, (rows // 5, width))
    return rng.permutation(points)


def eps_for(points, tau):
    """The radius at which about 60% of the rows are cores."""
    lengths = np.einsum("ij,ij->i", points, points)
    reach = [np.partition(lengths - 2 * (points @ p), tau)[tau] + p @ p for p in points[:60]]
    return float(np.quantile(reach, 0.6) ** 0.5)


def best_time(work):
    seconds, result = timed(work)
    return (min(seconds, timed(work, 2)[0]) if seconds < 0.7 else seconds), result


def run_peer(pipe, points, eps, tau):
    from dbscan import DBSCAN

    DBSCAN(points[:100], eps, 5)
    pipe.send("started")
    pipe.send(best_time(partial(DBSCAN, points, eps, tau + 1)))


def peer_within(cap, points, eps, tau):
    """The peer's time and result, or `cap` and None. It runs apart, so it can be stopped."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=run_peer, args=(theirs, points, eps, tau))
    process.start()
    theirs.close()
    try:
        ours.recv()
        return ours.recv() if ours.poll(cap) else (cap, None)
    finally:
        process.kill()
        process.join()


def peer_mistakes(points, eps, tau, found, labels, is_core):
    """On how many rows' being a core the two differ. Brute force settles up to 20 of them."""
    ours, clustered = np.zeros((2, len(points)), bool)
    for rows, cores in found:
        ours[cores], clustered[rows] = True, True
    disputed = np.flatnonzero(ours != is_core)
    for row in disputed[:20]:
        assert ours[row] == (brute_neighbours(points[[row]], points, eps).sum() > tau)
    if not len(disputed):
        assert all(np.ptp(labels[cores]) == 0 for _, cores in found)
        assert len({labels[cores[0]] for _, cores in found}) == len(found)
        assert (clustered == (labels >= 0)).all()
    return len(disputed)


def against_peer(least_cap):
    print_header("columns", "rows", "tau", "eps", "sspc s", "peer s", "ratio", "peer's wrong cores")
    ratios, finished = [], []
    for rows, width, tau, factor in CASES:
        points = blobs(rows, width)
        eps = factor * eps_for(points, tau)
        seconds, found = best_time(partial(dbscan, points, eps, tau, "euclidean", 1))
        peer_seconds, result = peer_within(max(least_cap, 3.5 * seconds), points, eps, tau)
        ratios.append(peer_seconds / seconds)
        wrong = ""
        if result:
            wrong = f"{peer_mistakes(points, eps, tau, found, *result):,}"
            finished.append(ratios[-1])
        over = "" if result else "> "
        shown = f"{over}{peer_seconds:.3f}", f"{over}{ratios[-1]:.1f}"
        print_row(width, f"{rows:,}", f"{tau:,}", eps, seconds, *shown, wrong)
    print(f"\ngeometric mean: at least {geometric_mean(ratios):.1f}; least {min(ratios):.1f}")
    print(f"of the {len(finished)} that the peer finished: {geometric_mean(finished):.1f}\n")


def alone():
    print_header("input", "tau", "seconds", "peak MB", "input MB")
    rng = np.random.default_rng(0)
    cases = [("one blob", rng.normal(size=(100_000, width)), 20_000) for width in (4, 10)]
    cases += [("ten blobs", blobs(1_000_000, 2), tau) for tau in (20, 20_000, 200_000)]
    for name, points, tau in cases:
        work = partial(dbscan, points, eps_for(points, tau), tau, "euclidean", 1)
        seconds = best_time(work)[0]
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        shape = f"{name}, {len(points):,} × {points.shape[1]}"
        print_row(shape, f"{tau:,}", seconds, round(peak), round(points.nbytes / 2**20))
    tiny = partial(dbscan, blobs(300, 4), 5, 4, "euclidean", 1)
    print(f"\n300 × 4: {timed(tiny, 200)[0] * 1e6:.0f} µs")


def first_calls():
    with tempfile.TemporaryDirectory() as cache:
        for state in "compiling", "from the cache":
            env = {**os.environ, "NUMBA_CACHE_DIR": cache}
            seconds = float(measure_command([sys.executable, "-c", FIRST_CALL], env).stdout)
            print(f"first call, {state}: {seconds:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap", type=float, default=4, help="the least seconds the peer is given")
    least_cap = parser.parse_args().cap
    dbscan(blobs(500, 2), 5, 4, "euclidean", 1)
    against_peer(least_cap)
    alone()
    first_calls()
