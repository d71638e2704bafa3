"""Compiled kernels are reused wherever their source lies, and never after it has changed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sspc_spark

CALLER = """
from sspc_spark.callee import step
from sspc_spark.compute.jit import kernel

@kernel
def twice(x):
    return step(step(x))
"""
CALLEE = """
from sspc_spark.compute.jit import kernel
from sspc_spark.constants import STEP

@kernel
def step(x):
    return x + STEP
"""
CALL = "from sspc_spark.caller import twice; print(twice({}), len(twice.stats.cache_hits))"


@pytest.fixture
def source(tmp_path):
    package = tmp_path / "source" / "sspc_spark"
    (package / "compute").mkdir(parents=True)
    for name in ("__init__", "compute/__init__", "compute/jit", "compute/kernel_cache"):
        shutil.copy(Path(sspc_spark.__file__).parent / f"{name}.py", package / f"{name}.py")
    for name, text in {"caller": CALLER, "callee": CALLEE, "constants": "STEP = 1"}.items():
        (package / f"{name}.py").write_text(text)
    return package.parent


def call(path, temp, argument="0", **env):
    """In a new process with no home: the kernel's result, and whether it came from the cache."""
    env = {"PYTHONPATH": path, "TMPDIR": temp, "HOME": f"{os.devnull}/home", **env}
    printed = subprocess.check_output(
        [sys.executable, "-B", "-c", CALL.format(argument)], env=env, cwd=temp
    )
    return tuple(map(json.loads, printed.split()))


def zipped(source, name):
    return shutil.make_archive(source.parent / name / "sspc_spark", "zip", source)


def test_a_change_two_files_away_is_compiled(source, tmp_path):
    assert call(source, tmp_path) == (2, 0)
    assert call(source, tmp_path) == (2, 1)
    (source / "sspc_spark" / "constants.py").write_text("STEP = 5")
    assert call(source, tmp_path) == (10, 0)


def test_a_zip_in_a_new_place_reuses_kernels_unless_others_could_have_written_them(
    source, tmp_path
):
    assert call(zipped(source, "first"), tmp_path) == (2, 0)
    assert call(zipped(source, "second"), tmp_path) == (2, 1)
    (tmp_path / f"sspc-kernels-{os.getuid()}").chmod(0o777)
    assert call(zipped(source, "third"), tmp_path) == (2, 0)


def test_a_zip_follows_numba_cache_dir(source, tmp_path):
    call(zipped(source, "first"), tmp_path, NUMBA_CACHE_DIR=tmp_path / "chosen")
    assert len(list((tmp_path / "chosen").rglob("*.kernel"))) == 2


@pytest.mark.parametrize("damage", [lambda _: b"", lambda b: b[:-9], lambda b: b[:-9] + bytes(9)])
def test_a_damaged_file_is_a_miss(source, tmp_path, damage):
    call(source, tmp_path, NUMBA_CACHE_DIR=tmp_path / "kept")
    for file in filter(Path.is_file, (tmp_path / "kept").rglob("*")):
        file.write_bytes(damage(file.read_bytes()))
    assert call(source, tmp_path, NUMBA_CACHE_DIR=tmp_path / "kept") == (2, 0)
    assert call(source, tmp_path, NUMBA_CACHE_DIR=tmp_path / "kept") == (2, 1)


def test_two_signatures_that_are_saved_at_once_are_not_confused(source, tmp_path):
    """A race leaves any mixture of the files that each process would have written alone."""
    whole, half = tmp_path / "whole", tmp_path / "half"
    call(source, tmp_path, NUMBA_CACHE_DIR=whole)
    call(source, tmp_path, "0.5", NUMBA_CACHE_DIR=half)
    largest = max(half.rglob("*twice*"), key=lambda file: file.stat().st_size)
    shutil.copy(largest, whole / largest.relative_to(half))
    assert call(source, tmp_path, str(2**60 + 1), NUMBA_CACHE_DIR=whole)[0] == 2**60 + 3
