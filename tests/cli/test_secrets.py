"""Credentials are neither shown nor stored, and nothing else is mistaken for one."""

import json
import os
import shlex
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sspc_spark.cli.arguments import parse_command
from sspc_spark.cli.main import COMMANDS
from sspc_spark.options.common import CommonOptions
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.pipelines.context import Context
from sspc_spark.redaction import without_credentials

STARTING_SPARK = """
import json, sys, psutil
from sspc_spark.engine.session import start_spark
conf = json.load(sys.stdin)
spark = start_spark("local[1]", conf, light=True)
jvm = spark.sparkContext._jvm
print(json.dumps({
    "arguments": psutil.Process(spark.sparkContext._gateway.proc.pid).cmdline(),
    "conf": dict(spark.sparkContext.getConf().getAll()),
    "property": jvm.System.getProperty("store.pin"),
    "heap": jvm.Runtime.getRuntime().maxMemory(),
}))
"""


def test_settings_reach_spark_without_being_among_its_arguments(tmp_path):
    conf = {
        "spark.executorEnv.API_KEY": "hunter2 a=b\\c\n#é𝄞",
        "spark.some.passphrase": "hunter2",
        "spark.driver.extraJavaOptions": '-Dstore.pin="hunter2 #1"',
        "spark.driver.memory": "600m",
    }
    (tmp_path / "spark-defaults.conf").write_text("spark.from.defaults kept")
    ran = subprocess.run(
        [sys.executable, "-c", STARTING_SPARK],
        input=json.dumps(conf).encode(),
        env=os.environ | {"SPARK_CONF_DIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        check=True,
    )
    seen = json.loads(ran.stdout)
    assert "org.apache.spark.deploy.SparkSubmit" in seen["arguments"]
    assert not [word for word in seen["arguments"] if "hunter2" in word]
    del conf["spark.driver.extraJavaOptions"]  # Spark adds its own to these
    assert seen["conf"].items() >= (conf | {"spark.from.defaults": "kept"}).items()
    assert seen["property"] == "hunter2 #1"
    assert 500 < seen["heap"] / 2**20 <= 600


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("s3a://name:hunter2@bucket/a", "s3a://***@bucket/a"),
        ("https://h/a.csv?v=2&sig=hunter2 is gone", "https://h/a.csv?v=2&sig=*** is gone"),
        ("jdbc:sqlserver://h;password=hunter2;db=a", "jdbc:sqlserver://h;password=***;db=a"),
        ("bad spark.executorEnv.API_KEY=hunter2", "bad spark.executorEnv.API_KEY=***"),
        ("token_type='input'", None),
        ("logs/token=1/secret_level=2", None),
        ("s3a://bucket/part-?/token=1", None),
        ("give --conf spark.driver.memory=8g", None),
    ],
)
def test_only_credentials_are_masked(text, shown):
    assert without_credentials(text) == (shown or text)


NAMES = st.text("-=,\"' \n@ax1", min_size=1, max_size=4).filter(lambda n: n == n.strip() != "--")
TESTS = st.sampled_from(["token_type='input'", "url='https://h/?token=1'", "-x>1"])


@given(st.lists(NAMES, min_size=1, max_size=3, unique=True), NAMES, TESTS)
def test_the_stored_command_gives_the_same_options(excluded, name, where):
    reading = ReadingOptions(exclude=excluded, label=name, where=where)
    command = Context(CommonOptions(output=name)).command(["cluster", name], reading)
    values = parse_command(COMMANDS, shlex.split(command)[1:])[1]
    assert ReadingOptions.taken_from(values) == reading
    assert {os.path.normpath(values[key]) for key in ("input", "output")} == {name}


def test_a_test_that_looks_like_a_secret_is_stored_as_typed(sspc, tmp_path):
    rows = [f"{n % 5},{'ab'[n % 2]},{'input' if n % 3 else 'x'}" for n in range(60)]
    (tmp_path / "t.csv").write_text("\n".join(["x,kind,token_type", *rows]))
    where, run = "token_type='input'", tmp_path / "run"
    search = "--subspace", "x", "--eps", 1, "--tau", 2, "--label", "kind", "--where", where
    assert sspc("cluster", tmp_path / "t.csv", "--output", run, *search)[0] == 0
    assert "***" not in (run / "run.json").read_text()
    status, _, said = sspc("score", run, "--data", tmp_path / "t.csv")
    assert status == 0, said
