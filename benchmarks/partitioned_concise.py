"""The concise search under the partitioned plan, with a 1 GB driver, at a size and at a tenth.

python -m benchmarks.partitioned_concise FOLDER [--rows N ...]
"""

import argparse
from pathlib import Path

from benchmarks.concise_command import stored_clusters
from benchmarks.generators import planted
from benchmarks.harness import print_header, print_row
from benchmarks.partitioned_runs import run_partitioned, write_values
from sspc_spark.measures.score import score_clusters


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    print_header("rows", "command s", "stages s", "peak MB", "clusters", "E4SC")
    for rows in given.rows:
        values, truth = planted(rows)
        source = given.folder.resolve() / f"planted-{rows}.parquet"
        if not source.exists():
            write_values(values, source)
        del values
        run = run_partitioned(source, [], None)
        found = stored_clusters(run.folder)
        stages = ", ".join(f"{name} {took:.0f}" for name, took in run.manifest["timings"].items())
        e4sc = score_clusters(found, rows=rows, truth=truth)["e4sc"]
        print_row(f"{rows:,}", f"{run.seconds:.1f}", stages, run.driver_mb, len(found), e4sc)


if __name__ == "__main__":
    main()
