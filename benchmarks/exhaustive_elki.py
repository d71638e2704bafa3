"""Every cluster of every subspace, beside ELKI's SUBCLU. Needs Maven and a JDK.

python -m benchmarks.exhaustive_elki
"""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.exhaustive_data import features, public_table, search
from benchmarks.harness import geometric_mean, print_header, print_row, timed
from sspc_spark.compute.threads import thread_limit

ELKI = "0.7.1"  # 0.8.0's SUBCLU is far slower
PATIENCE = 15  # seconds
# Scaling, eps and tau at which SUBCLU ends within seconds. Its minpts is tau + 1.
CASES = {
    "D05": ("none", 40, 31),
    "D10": ("none", 40, 31),
    "D20": ("none", 10, 15),
    "D75": ("none", 2, 15),
    "S1500": ("none", 10, 15),
    "S5500": ("none", 5, 95),
    "N30": ("none", 10, 39),
    "N70": ("none", 10, 111),
    "glass": ("range", 5, 7),
    "vowel": ("range", 10, 15),
    "shape": ("range", 3, 11),
    "diabetes": ("range", 10, 15),
}


def fetch_elki(folder: Path) -> Path:
    (folder / "pom.xml").write_text(
        "<project><modelVersion>4.0.0</modelVersion><groupId>peer</groupId>"
        "<artifactId>peer</artifactId><version>1</version><dependencies><dependency>"
        "<groupId>de.lmu.ifi.dbs.elki</groupId><artifactId>elki</artifactId>"
        f"<version>{ELKI}</version></dependency></dependencies></project>"
    )
    command = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return folder / "jars"


def run_elki(jars: Path, tables: dict[str, np.ndarray], name: str) -> tuple[float, int] | None:
    """SUBCLU's seconds and clusters, after a run that warms the JVM; None if it takes too long."""
    command = ["java", "-cp", jars / "*", Path(__file__).with_name("ExhaustiveElki.java")]
    for each in "glass", name:
        np.savetxt(jars.with_name(each), tables[each], "%.17g")
        command += [jars.with_name(each), CASES[each][1], CASES[each][2] + 1]
    try:
        printed = subprocess.check_output(list(map(str, command)), text=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        return None
    seconds, count = printed.split()[-2:]
    return float(seconds), int(count)


def main(jars: Path) -> None:
    tables = {name: features(public_table(name), case[0]) for name, case in CASES.items()}
    first, _ = timed(partial(search, tables["glass"], eps=5, tau=7))
    print(f"Loading or compiling the kernels: {first:.1f} s\n")
    print_header(
        "set", "eps", "tau", "clusters", "ELKI's", "ELKI s", "sspc s", "ratio", "on one thread"
    )
    ratios = []
    for name, (_, eps, tau) in CASES.items():
        if (peer := run_elki(jars, tables, name)) is None:
            print_row(name, eps, tau, "", "", "unfinished")
            continue
        seconds, count = peer
        every = partial(search, tables[name], eps=eps, tau=tau, min_size=1, redundancy="off")
        ours, found = timed(every, 3)
        with thread_limit(1):
            serial, _ = timed(every, 3)
        ratios.append((seconds / ours, seconds / serial))
        shown = (f"{ratio:.0f}×" for ratio in ratios[-1])
        print_row(name, eps, tau, len(found), count, seconds, ours, *shown)
    both, one = map(geometric_mean, zip(*ratios, strict=True))
    print(f"\nGeometric mean: {both:.0f}×, and {one:.0f}× on one thread")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(fetch_elki(Path(scratch)))
