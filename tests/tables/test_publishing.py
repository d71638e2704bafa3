import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from sspc_spark.cli.main import main
from sspc_spark.engine.storage import LocalFolder, folder_at
from sspc_spark.errors import UserError
from sspc_spark.runs import claims
from sspc_spark.runs.publishing import publishing


@pytest.fixture
def target(tmp_path):
    return folder_at(str(tmp_path / "run"), None)


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)


def publish(target, text, overwrite=True):
    with publishing(target, overwrite) as folder:
        folder.write_text("run.json", text)


def test_a_folder_appears_whole_and_is_replaced_only_when_asked(target):
    with publishing(target, False) as folder:
        folder.write_text("run.json", "first")
        assert not target.exists()
    with pytest.raises(UserError, match="--overwrite"):
        publish(target, "second", overwrite=False)
    publish(target, "third")
    assert target.read_text("run.json") == "third"
    assert target.parent.names() == ["run"]


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failed_run_leaves_the_earlier_one(target, failure):
    publish(target, "first")
    with pytest.raises(failure), publishing(target, True) as folder:
        folder.write_text("run.json", "second")
        raise failure
    assert target.read_text("run.json") == "first"
    assert target.parent.names() == ["run"]


def test_an_interrupt_between_the_two_renames_leaves_the_earlier_one(target, monkeypatch):
    publish(target, "first")
    move = LocalFolder.move_to

    def interrupted(self, place):
        if ".sspc-new" in self.uri:
            raise KeyboardInterrupt
        move(self, place)

    monkeypatch.setattr(LocalFolder, "move_to", interrupted)
    with pytest.raises(KeyboardInterrupt):
        publish(target, "second")
    assert target.read_text("run.json") == "first"


def test_the_next_run_undoes_what_a_killed_one_left(target):
    publish(target, "first")
    target.move_to(target.parent.child(".run.sspc-old"))
    target.parent.child(".run.sspc-new-0").write_text("part", "")
    with pytest.raises(UserError, match="already exists"):
        publish(target, "second", overwrite=False)
    assert target.read_text("run.json") == "first"
    assert target.parent.names() == ["run"]


def test_only_what_sspc_wrote_is_overwritten(target):
    target.write_text("run.json", "somebody else's")
    with pytest.raises(UserError, match="did not write"):
        publish(target, "ours")
    target.delete()
    publish(target, "first")
    target.write_text("notes.txt", "the user's")
    with pytest.raises(UserError, match=r"notes\.txt"):
        publish(target, "second")
    assert target.read_text("notes.txt") == "the user's"


@pytest.mark.parametrize("name", ["labels/note.txt", "labels/part-00001.parquet", "report.html"])
def test_a_file_that_was_added_or_changed_is_not_overwritten(target, name):
    with publishing(target, False) as folder:
        for ours in ("labels/part-00000.parquet", "report.html", "run.json"):
            write(folder.path / ours, "ours")
    write(target.path / name, "the user's")
    with pytest.raises(UserError, match=name):
        publish(target, "second")
    assert target.read_text(name) == "the user's"


def test_another_jobs_output_inside_is_not_overwritten(target):
    publish(target, "first")
    publish(target.child("assigned"), "another job's")
    with pytest.raises(UserError, match=r"assigned/run\.json"):
        publish(target, "second")


def test_a_file_that_is_added_during_the_run_is_not_overwritten(target):
    publish(target, "first")
    with pytest.raises(UserError, match=r"late\.txt"), publishing(target, True):
        target.write_text("late.txt", "the user's")


@pytest.mark.parametrize("kind", ["concise", "exhaustive", "neighbours", "subspaces"])
def test_of_a_format_1_run_only_its_own_files_are_overwritten(target, kind):
    shutil.copytree(Path(__file__).parents[1] / "formats" / "format_1" / kind, target.path)
    for name in ("labels/note.txt", "model/mine.json", "labels/part-00000 copy.parquet"):
        write(target.path / name, "the user's")
        with pytest.raises(UserError, match=name):
            publish(target, "second")
        target.delete(name)
    publish(target, "second")
    assert target.names() == ["_SSPC", "run.json"]


@pytest.mark.parametrize("command", ["cluster", "sparse", "sweep"])
@pytest.mark.parametrize("input", ["run/t.csv", "link/t.csv", "r*/t.csv", "run"])
def test_a_job_does_not_replace_its_input(target, capsys, monkeypatch, command, input):
    with publishing(target, False) as folder:
        folder.write_text("t.csv", "x,y\n" + "".join(f"{n % 7},{n % 5}\n" for n in range(50)))
        folder.write_text("run.json", "{}")
    monkeypatch.chdir(target.parent.path)
    Path("link").symlink_to("run")
    assert main([command, input, "--output", "run", "--overwrite"]) == 2
    assert "would delete the input" in capsys.readouterr().err
    assert target.exists("t.csv")


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_second_run_is_refused_and_the_first_finishes(target, overwrite):
    with publishing(target, False) as first:
        with pytest.raises(UserError, match="another run"):
            publish(target, "second", overwrite)
        first.write_text("run.json", "first")
    assert target.read_text("run.json") == "first"
    assert target.parent.names() == ["run"]


def test_a_run_that_was_killed_here_is_no_obstacle(target):
    killed = f"""
import os
from sspc_spark.engine.storage import folder_at
from sspc_spark.runs import claims
from sspc_spark.runs.publishing import publishing
with publishing(folder_at({str(target)!r}, None), False):
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", killed], check=True)
    assert target.parent.names()
    publish(target, "second")
    assert target.parent.names() == ["run"]


def test_a_run_elsewhere_holds_the_folder_while_its_heart_beats(target, monkeypatch):
    monkeypatch.setattr(claims, "HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(claims, "SILENCE_SECONDS", 1)
    with publishing(target, False):
        [theirs] = target.parent.names()
        monkeypatch.setattr(claims, "_machine", lambda: "0")
        time.sleep(1.5)
        with pytest.raises(UserError, match="another run"):
            publish(target, "second")
    target.parent.child(theirs).write_text("part", "as if it had been killed")
    publish(target, "second")
    assert target.parent.names() == ["run"]
