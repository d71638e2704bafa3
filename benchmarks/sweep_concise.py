"""The concise search, tuned on a tenth of the paper's tables with a grid of the sweep's choosing.

python -m benchmarks.sweep_concise [--scale normal] [SET ...]
"""

import argparse
import json
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.exhaustive_data import paper_table
from benchmarks.harness import SSPC, measure_command, print_header, print_row

TARGETS = {"pendigits": 0.77, "wdbc": 0.85, "biodeg": 0.70}


def sweep(table: Path, name: str, *options) -> dict:
    output = table.with_name(f"{table.stem}-{name}")
    scoring = ["--label", "label", "--measure", "f1"]
    measure_command([*SSPC, "sweep", table, *scoring, "--output", output, *options])
    return json.loads((output / "sweep.json").read_text())


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(TARGETS))
    parser.add_argument("--scale", default="robust")
    arguments = parser.parse_args()
    scale = "--scale", arguments.scale
    print_header(
        "set", "chosen cell", "f1 on the samples", "on all rows", "target", "clusters", "classes",
        "best cell on all rows",
    )  # fmt: skip
    for name in arguments.sets:
        pq.write_table(rows := paper_table(name), table := folder / f"{name}.parquet")
        tuned = sweep(table, "tuned", *scale, "--sample", "10%")
        radii, taus = (",".join(map(str, tuned["grid"][axis])) for axis in ("eps", "tau_given"))
        full = sweep(table, "full", *scale, "--sample", "100%", "--eps", radii, "--tau", taus)
        best = tuned["best"]
        (applied,) = (
            c for c in full["cells"] if (c["eps"], c["tau"]) == (best["eps"], best["tau"])
        )
        print_row(
            name,
            "{eps:g}, {tau_given}".format(**best),
            best["mean"],
            applied["mean"],
            TARGETS[name],
            round(applied["clusters"]),
            len(rows["label"].unique()),
            full["best"]["mean"],
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
