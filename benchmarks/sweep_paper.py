"""Lee and Shim's whole experiment: 3 sets × 3 sizes × 20 cells × 5 trials, through the command.

python -m benchmarks.sweep_paper [--jitter 0.01] [--output FOLDER] [SET ...]
"""

import argparse
import json
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.exhaustive_data import PAPER_SETS, paper_table
from benchmarks.harness import ROOT, SSPC, measure_command, print_header, print_row

# The paper's best F1 at each size, and its correlations of 10% and 50% with the full set.
PUBLISHED = {
    "pendigits": ("0.385 / 0.351 / 0.375", "0.59 / 0.80"),
    "wdbc": ("0.363 / 0.457 / 0.374", "0.49 / 0.64"),
    "biodeg": ("0.594 / 0.614 / 0.632", "0.70 / 0.996"),
}


def run_set(name: str, jitter: float, folder: Path) -> float:
    pq.write_table(paper_table(name, jitter), table := folder / f"{name}.parquet")
    config, output = ROOT / "conf" / f"paper-{name}.toml", folder / name
    command = [*SSPC, "sweep", table, "--config", config, "--output", output, "--overwrite"]
    seconds = measure_command(command).seconds
    sweep = json.loads((output / "sweep.json").read_text())
    cells = pq.read_table(output / "cells").to_pylist()
    best = [f"{cell['mean']:.3f}" for cell in sweep["cells"] if cell["rank"] == 0]
    pearson = [f"{r['pearson']:.2f}" for r in sweep["correlations"] if 10_000 in r["sample_rows"]]
    full = sum(one["seconds"] for one in cells if (one["sample_rows"], one["trial"]) == (10_000, 0))
    print_row(
        name,
        sum(cell["skipped"] is None for cell in cells),
        f"{seconds:.1f}",
        f"{full:.1f}",
        "{eps:g}, {tau_given}".format(**sweep["best"]),
        " / ".join(best),
        PUBLISHED[name][0],
        " / ".join(pearson),
        PUBLISHED[name][1],
    )
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=PAPER_SETS)
    parser.add_argument("--jitter", type=float, default=0, help="noise, in standard deviations")
    parser.add_argument("--output", type=Path, help="where to keep the sweeps and their reports")
    arguments = parser.parse_args()
    print_header(
        "set", "runs", "seconds", "of the full table's grid", "best cell", "best f1", "paper",
        "Pearson r", "paper",
    )  # fmt: skip
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.output or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        total = sum(run_set(name, arguments.jitter, folder) for name in arguments.sets)
    print(f"\nIn all: {total:.0f} s")


if __name__ == "__main__":
    main()
