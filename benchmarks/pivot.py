"""Taste groups among 200,000 customers × 2,000 products: quality, time and memory.

python -m benchmarks.pivot [--customers N] [--groups N] [--loyalty P] [--seeds N...]
"""

import argparse
import json
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

import psutil

from benchmarks.harness import SSPC, measure_command, print_header, print_row
from examples import purchases


@contextmanager
def largest_process() -> Iterator[list[float]]:
    """Gives a list that ends up holding the most megabytes that any one descendant had."""
    peak, done = [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    peak[0] = max(peak[0], process.memory_info().rss / 2**20)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def measure(folder: Path) -> list:
    run = folder / "run"
    cluster = ["cluster", folder / "purchases.csv", "--pivot", "customer,product,quantity"]
    with largest_process() as largest:
        whole = measure_command([*SSPC, *cluster, "--output", run])
    scored = measure_command([*SSPC, "score", run, "--truth", folder / "truth.jsonl"])
    manifest = json.loads((run / "run.json").read_text())
    found, e4sc = manifest["counts"]["clusters"], json.loads(scored.stdout)["e4sc"]
    return [found, e4sc, whole.seconds, manifest["timings"]["reading"], largest[0], whole.peak_mb]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--customers", type=int, default=200_000)
    parser.add_argument("--products", type=int, default=2000)
    parser.add_argument("--groups", type=int, nargs="+", default=[12])
    parser.add_argument("--loyalty", type=float, nargs="+", default=[0.85])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    given = parser.parse_args()
    dense = given.customers * given.products * 8 / 2**20
    print(f"{given.customers:,} × {given.products:,}: dense, it would take {dense:,.0f} MB\n")
    print_header(
        *("groups", "loyalty", "seed", "found", "E4SC", "seconds", "reading"),
        *("largest process, MB", "all processes, MB"),
    )
    for case in product(given.groups, given.loyalty, given.seeds):
        with tempfile.TemporaryDirectory() as folder:
            purchases.write(Path(folder), given.customers, given.products, *case)
            print_row(*map(str, case), *measure(Path(folder)))


if __name__ == "__main__":
    main()
