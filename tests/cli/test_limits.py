"""Input past a stated limit is refused by name, under a cap on memory and processor time."""

import os
import re
import resource
import subprocess
import sys
from pathlib import Path

import pytest

STORED_RUN = Path(__file__).parent.parent / "formats/format_1/concise"


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    (folder / "small.csv").write_text("a,b\n1,2\n3,5\n")
    names, numbers = [f"c{n}" for n in range(100_000)], ["1.5"] * 100_000
    (folder / "wide.csv").write_text("\n".join(map(",".join, [names, *[numbers] * 20])))
    for name, start in ("huge.xlsx", b"PK\x03\x04"), ("huge.jsonl", b"{"):
        (folder / name).write_bytes(start)
        os.truncate(folder / name, 2**32)  # takes no room on the disk
    return folder


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        ("cluster wide.csv", "25,000"),
        ("cluster huge.xlsx", "200 MB"),
        ("cluster small.csv --pivot a,b --items 250001", "250,000"),
        ("sweep small.csv --eps 1:1e15:1", "100"),
        ("sweep small.csv --tau 1:1000000000:1", "100"),
        ("sweep small.csv --trials 1001", "1,?000"),
        ("sparse small.csv --clusters 501", "500"),
        ("sparse small.csv --nonzeros 501", "500"),
        (f"score {STORED_RUN} --truth huge.jsonl", "500 MB"),
    ],
)
def test_a_refusal_names_the_limit(folder, words, limit):
    command = [sys.executable, "-m", "sspc_spark", *words.split(), "--output", "out"]
    env = os.environ | {"OPENBLAS_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}  # memory each
    ended = subprocess.run(
        command,
        cwd=folder,
        preexec_fn=capped,
        capture_output=True,
        text=True,
        env=env,
    )
    assert ended.returncode == 2, ended.stderr
    assert re.fullmatch(rf"sspc: .*\b{limit}\b.*\n", ended.stderr)
    assert not (folder / "out").exists()
