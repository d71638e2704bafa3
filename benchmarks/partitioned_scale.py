"""The partitioned plan on a standalone cluster: growth with rows, and with workers.

python -m benchmarks.partitioned_scale FOLDER 1000000x3 10000000x3 [--workers N] [--spot]
"""

import argparse
from pathlib import Path

from benchmarks.harness import print_header, print_row
from benchmarks.partitioned_runs import Blobs, Run, run_partitioned
from tests.standalone import standalone


def report(blobs: Blobs, workers: int, run: Run) -> None:
    counts = run.manifest["work"]
    print_row(
        f"{blobs.rows:,} × {blobs.width}{', one spot' * blobs.spot}",
        workers,
        f"{blobs.eps:g}",
        f"{run.seconds:.1f}",
        f"{run.manifest['timings']['searching']:.1f}",
        run.driver_mb,
        run.executor_mb,
        f"{run.shuffle_bytes / blobs.rows:.0f}",
        *(counts[f"partitioned_{name}"] for name in ("blocks", "edges", "rounds")),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sizes", nargs="+", metavar="ROWSxCOLUMNS")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--spot", action="store_true", help="80%% of the rows in one dense spot")
    given = parser.parse_args()
    folder = given.folder.resolve()
    print_header(
        *("input", "workers", "eps", "command s", "search s", "driver MB", "executor MB"),
        *("shuffled B/row", "blocks", "edges", "rounds"),
    )
    # Unpinned, one worker's JVM and Python would have a core each.
    with standalone(folder / "cluster", given.workers, pinned=True) as cluster:
        for size in given.sizes:
            blobs = Blobs(*map(int, size.split("x")), given.spot)
            run = run_partitioned(blobs.written(folder), blobs.options, cluster)
            report(blobs, given.workers, run)


if __name__ == "__main__":
    main()
