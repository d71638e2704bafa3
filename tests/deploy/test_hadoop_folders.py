"""Publishing where a folder moves in many steps, and the URIs that are refused."""

import itertools
from pathlib import Path

import pytest

from sspc_spark.engine.rows import SparkRows
from sspc_spark.engine.spark import SparkEngine
from sspc_spark.engine.storage import LocalFolder, RemoteFolder, folder_at
from sspc_spark.errors import UserError
from sspc_spark.redaction import without_credentials
from sspc_spark.runs import publishing as module
from sspc_spark.runs.publishing import publishing


def publish(target, text):
    with publishing(target, overwrite=True) as folder:
        folder.child("labels").write_text("part", text)
        folder.write_text("run.json", text)


def test_a_swap_that_is_killed_at_any_rename_leaves_the_earlier_run(spark, tmp_path, monkeypatch):
    target = RemoteFolder(f"file:{tmp_path}/run", lambda: spark)
    publish(target, "first")
    rename, swap = RemoteFolder._rename, module._swap

    def killed_after(renames, patch):
        def limited(folder, old, new):
            if next(renames, None) is None:  # and so does the cleaning up, as after a kill
                raise KeyboardInterrupt
            rename(folder, old, new)

        return lambda *folders: (patch.setattr(RemoteFolder, "_rename", limited), swap(*folders))

    for allowed in itertools.count():
        try:
            with monkeypatch.context() as patch:
                patch.setattr(module, "_swap", killed_after(iter(range(allowed)), patch))
                publish(target, "second")
            break
        except KeyboardInterrupt:
            assert target.exists("run.json") == (allowed == 0)
        with pytest.raises(UserError, match="already exists"), publishing(target, overwrite=False):
            pass
        assert target.names() == ["_SSPC", "labels", "run.json"]
        assert target.read_text("run.json") == target.read_text("labels/part") == "first"
    assert allowed == 8
    assert target.read_text("run.json") == target.read_text("labels/part") == "second"
    assert target.parent.names() == ["run"]


@pytest.mark.parametrize("password", ["hunter2", "hun/ter2", "hun@ter2"])
def test_a_password_in_a_uri_is_refused_before_spark_sees_it(password):
    with pytest.raises(UserError, match=r"^s3a://\*\*\*@bucket/run holds a password"):
        folder_at(f"s3a://name:{password}@bucket/run", None)


@pytest.mark.parametrize("uri", ["abfss://box@account/run", "hdfs://name:8020/me@home/run"])
def test_other_uris_with_an_at_sign_are_kept(uri):
    assert str(folder_at(uri, None)) == without_credentials(uri) == uri


def test_a_file_system_without_its_jars_is_named(spark):
    with pytest.raises(UserError, match=r'No FileSystem for scheme "absent".*jars'):
        folder_at("absent:///run", lambda: spark).exists()


@pytest.mark.skipif(not Path("/proc/self/cwd").exists(), reason="needs Linux's /proc")
def test_a_folder_that_executors_do_not_share_is_refused(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(SparkEngine, "is_one_machine", False)
    monkeypatch.chdir(tmp_path)
    rows = SparkRows(spark.range(3))
    elsewhere_for_tasks = LocalFolder(Path("/proc/self/cwd/run"), lambda: spark)
    with pytest.raises(UserError, match="some executors cannot see"):
        elsewhere_for_tasks.write_rows("labels", rows)
    shared = LocalFolder(tmp_path / "run", lambda: spark)
    assert shared.write_rows("labels", rows).collect().num_rows == 3
    assert shared.names() == ["labels"]
