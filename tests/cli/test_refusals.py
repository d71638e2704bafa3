"""A mistake gets one message and status 2, and Spark is never started."""

import pytest

from sspc_spark.cli.main import main
from sspc_spark.pipelines.context import Context

EXHAUSTIVE = ["--search", "exhaustive"]


@pytest.fixture
def refusal(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Context, "spark", lambda *_: pytest.fail("Spark was started"))
    (tmp_path / "t.csv").write_text("x,y\n1.5,7\n2.5,3\n0.5,4\n")
    (tmp_path / "empty.csv").write_text("")
    (tmp_path / "header.csv").write_text("x,y\n")
    (tmp_path / "words.csv").write_text("name,town\nann,york\nbob,bath\n")
    (tmp_path / "typo.toml").write_text("epps = 3\n")
    (tmp_path / "broken.toml").write_text("eps = \n")
    (tmp_path / "taken").mkdir()

    def run(*words):
        before = sorted(tmp_path.iterdir())
        assert main(["cluster", "--output", "run", *words]) == 2
        out, err = capsys.readouterr()
        assert out == "" and err.count("\n") == 1 and sorted(tmp_path.iterdir()) == before
        return err

    return run


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "INPUT"),
        (["absent.csv"], "absent.csv"),
        (["empty.csv"], "empty"),
        (["header.csv"], "rows"),
        (["words.csv"], "no column to cluster"),
        (["t.csv", "--label", "z"], "'z'"),
        (["t.csv", "--subspace", "x,z", "--eps", "1", "--tau", "1"], "'z'"),
        (["t.csv", "--subspace", "x"], "--eps and --tau"),
        (["t.csv", *EXHAUSTIVE, "--eps", "1"], "--eps and --tau"),
        (["t.csv", "--output", "taken"], "already exists"),
        (["t.csv", "--output", "t.csv", "--overwrite"], "is a file"),
        (["t.csv", "--output", "t.csv/run"], "cannot write"),
        (["t.csv", "--epsilon", "1"], "--epsilon"),
        (["t.csv", "--scale", "unit"], "robust"),
        (["t.csv", "--time-budget", "soon"], "--time-budget"),
        (["t.csv", "--redundancy", "2"], "--redundancy"),
        (["t.csv", "--conf", "spark.ui.enabled"], "KEY=VALUE"),
        (["t.csv", "--config", "absent.toml"], "absent.toml"),
        (["t.csv", "--config", "broken.toml"], "line 1"),
        (["t.csv", "--config", "typo.toml"], "is eps meant"),
        *[(["t.csv", "--eps", eps], "--eps") for eps in ("0", "-1", "NaN", "1e-300", "1e300")],
        *[(["t.csv", "--tau", tau], "--tau") for tau in ("0", "-1", "200%", "2.5", "0%")],
    ],
)
def test_the_message_names_the_cause(refusal, words, cause):
    assert cause in refusal(*words)
