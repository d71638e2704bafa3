"""The partitioned plan on a standalone cluster: growth with rows, and with workers.

python -m benchmarks.partitioned_scale FOLDER {rows,workers} [--rows N] [--width D]
"""

import argparse
from pathlib import Path

from benchmarks.harness import print_header, print_row
from benchmarks.partitioned_runs import Blobs, Run, run_partitioned
from tests.standalone import standalone


def report(blobs: Blobs, workers: int, run: Run) -> None:
    counts = run.manifest["counts"]
    print_row(
        f"{blobs.rows:,} × {blobs.width}",
        workers,
        f"{blobs.eps:g}",
        f"{run.seconds:.1f}",
        f"{run.manifest['timings']['searching']:.1f}",
        run.driver_mb,
        run.executor_mb,
        f"{run.shuffle_bytes / blobs.rows:.0f}",
        f"{counts['partitioned_visits'] / blobs.rows:.3f}",
        *(counts[f"partitioned_{name}"] for name in ("blocks", "edges", "rounds")),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("vary", choices=["rows", "workers"])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--width", type=int, default=3)
    given = parser.parse_args()
    folder = given.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    full = Blobs(given.rows, given.width)
    tenth = full._replace(rows=full.rows // 10)
    print_header(
        *("input", "workers", "eps", "command s", "search s", "driver MB", "executor MB"),
        *("shuffled B/row", "visits/row", "blocks", "edges", "rounds"),
    )
    clusters = {2: [tenth, full]} if given.vary == "rows" else {1: [full], 2: [full]}
    for workers, inputs in clusters.items():
        # Unpinned, one worker's JVM and Python would have a core each.
        with standalone(folder / "cluster", workers, pinned=given.vary == "workers") as cluster:
            for blobs in inputs:
                report(
                    blobs, workers, run_partitioned(blobs.written(folder), blobs.options, cluster)
                )


if __name__ == "__main__":
    main()
