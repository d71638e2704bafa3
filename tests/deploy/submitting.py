"""Running the files in jobs/ under spark-submit."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from tests.deploy.tools import DENSITY, GROUPS, QUICK_JVM, ROOT, groups, run
from tests.standalone import HOST, SPARK_HOME


class Application(NamedTuple):
    outcomes: dict  # each job's [status, standard error]
    tasks: list  # what two tasks saw around them
    log: str


def job(name, *arguments):
    return [str(word) for word in (ROOT / "jobs" / f"{name}.py", *arguments)]


def every_job(table, folder):
    """Each job once on `planted`, with both plans among them."""
    run, grid = f"{folder}/cluster", ["--eps", "0.001,2", "--tau", "10", "--search", "exhaustive"]
    arguments = {
        "cluster": [table, *DENSITY, "--subspace", "x,y", "--plan", "partitioned"],
        "sweep": [table, "--id", "id", "--label", "kind", "--scale", "none", *grid],
        "sparse": [table, "--id", "id", "--clusters", 2, "--solver", "omp", "--nonzeros", 2],
        "score": [run, "--data", table, "--label", "kind"],
        "assign": [run, table],
    }
    assert set(arguments) == {path.stem for path in (ROOT / "jobs").glob("*.py")}
    return {
        name: job(name, *words, "--output", f"{folder}/{name}") for name, words in arguments.items()
    }


def check_every_job(application, folder):
    """`folder` is what `every_job` wrote, or a copy of it on this machine."""
    for name in every_job("", ""):
        assert application.outcomes[name][0] == 0, application.outcomes[name][1]
    assert groups(folder / "cluster" / "labels") == groups(folder / "assign" / "labels") == GROUPS
    assert json.loads((folder / "sweep" / "sweep.json").read_text())["best"]["eps"] == 2
    assert json.loads((folder / "score" / "scores.json").read_text())["coverage"] == 0.7
    assert set().union(*groups(folder / "sparse" / "labels")) == set(range(100))


def submit(cluster, folder, steps, *flags, env=None):
    """Run `steps` in one application, with the settings that conf/ offers, made small."""
    settings = {"spark.sql.shuffle.partitions": 2, "spark.executor.cores": 1}
    for side in ("driver", "executor"):
        settings |= {f"spark.{side}.memory": "1g", f"spark.{side}.extraJavaOptions": QUICK_JVM}
    command = [SPARK_HOME / "bin" / "spark-submit", "--properties-file", ROOT / "conf/cluster.conf"]
    command += [*cluster.arguments(**settings), *flags]
    command += [Path(__file__).with_name("in_one_application.py"), json.dumps(steps), "record.json"]
    log = run(command, cwd=folder, env=os.environ | {"SPARK_LOCAL_IP": HOST} | (env or {}))
    return Application(*json.loads((folder / "record.json").read_text()), log)
