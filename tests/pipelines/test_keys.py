import json

import numpy as np
import pandas as pd
import pytest

from sspc_spark.engine import storage
from sspc_spark.measures.succession import Shared, Side, candidates, one_to_one
from sspc_spark.pipelines import succession

FLAGS = "--scale", "none", "--eps", 1, "--tau", 3


def groups(seed, prefix="", **sizes_and_places):
    """Tight groups, shuffled. A row's name is its group's letter and a number."""
    rng = np.random.default_rng(seed)
    rows = [
        (f"{prefix}{name}{at}", *(place + rng.uniform(0, 0.5, 2)))
        for name, (size, place) in sizes_and_places.items()
        for at in range(size)
    ]
    return pd.DataFrame(rows, columns=["name", "x", "y"]).sample(frac=1, random_state=seed)


@pytest.fixture
def night(sspc, tmp_path):
    def run(name, frame, previous=None, *flags, subspaces=("x,y",)):
        """The keys by rank, and what run.json and the summary say."""
        frame.to_parquet(table := tmp_path / f"{name}.parquet", index=False)
        words = ["cluster", table, "--output", tmp_path / name, "--overwrite", *FLAGS, *flags]
        words += [f"--subspace={subspace}" for subspace in subspaces]
        status, said, err = sspc(*words, *(["--previous", tmp_path / previous] if previous else []))
        assert (status, err) == (0, "")
        keys = pd.read_parquet(tmp_path / name / "clusters").sort_values("cluster").key.tolist()
        assert len(set(keys)) == len(keys)
        return keys, json.loads((tmp_path / name / "run.json").read_text())["keys"], said

    return run


@pytest.mark.parametrize("flags", [(), ("--id", "name")])
def test_keys_follow_clusters_through_nights_of_different_rows(night, tmp_path, flags):
    (a, b, c), _, _ = night("1", groups(1, "1", a=(30, 0), b=(20, 10), c=(10, 20)), None, *flags)
    second = groups(2, "2", b=(90, 10), d=(20, 30), a=(10, 0))
    keys, record, said = night("2", second, "1", *flags)
    d = keys[1]
    assert keys == [b, d, a] and d not in (a, b, c)
    assert (record["new"], record["gone"], record["counts"]["kept"]) == ([d], [c], 2)
    assert f"New: {d}. Gone: {c}." in said and f"Cluster 0 (key {b})" in said
    changes = pd.read_parquet(tmp_path / "2" / "changes").set_index("key")
    assert changes.change.to_dict() == {b: "kept", d: "new", a: "kept", c: "gone"}
    assert changes.previous_cluster[b] == 1

    # The very table of the first night: its third cluster has been gone, and stays so.
    keys, _, _ = night("3", groups(1, "1", a=(30, 0), b=(20, 10), c=(10, 20)), "2", *flags)
    assert keys[:2] == [a, b] and keys[2] not in (a, b, c, d)


@pytest.mark.parametrize("on_spark", [False, True])
def test_named_rows_are_followed_wherever_they_move(night, monkeypatch, on_spark):
    (a, b), _, _ = night("1", groups(1, a=(30, 0), b=(20, 10)), None, "--id", "name")
    flags = ["--id", "name"]
    if on_spark:
        monkeypatch.setattr(storage, "LOCAL_VALUES", 0)
        flags += ["--plan", "partitioned"]
    keys, _, _ = night("2", groups(2, a=(25, 40), b=(60, 50), c=(10, 60)), "1", *flags)
    assert keys[:2] == [b, a] and keys[2] not in (a, b)


def test_ids_may_change_their_type(night):
    first = groups(1, a=(30, 0), b=(20, 10)).sort_values("name").assign(name=range(50))
    keys, _, _ = night("1", first, None, "--id", "name")
    moved = first.assign(name=first.name.astype(str), x=first.x + 100)
    assert night("2", moved, "1", "--id", "name")[0] == keys


def test_a_retry_repeats_its_keys_and_a_fork_shares_no_new_one(night):
    [a], _, _ = night("1", groups(1, a=(30, 0)))
    keys, _, _ = night("2", groups(2, a=(30, 0), b=(20, 10)), "1")
    assert keys[0] == a
    assert night("2", groups(2, a=(30, 0), b=(20, 10)), "1", "--plan", "broadcast")[0] == keys
    forked, _, _ = night("3", groups(3, a=(30, 0), c=(20, 20)), "1")
    assert forked[0] == a and forked[1] != keys[1]
    assert night("2", groups(4, b=(40, 10), a=(30, 0)), "2")[0] == keys[::-1]


@pytest.mark.parametrize("most_pairs", [1, 1000])
def test_the_same_rows_in_other_columns_are_another_cluster(night, monkeypatch, most_pairs):
    monkeypatch.setattr(succession, "MOST_PAIRS", most_pairs)
    frame = groups(1, a=(30, 0))
    (both, x, y), _, _ = night("1", frame, subspaces=["x", "y", "x,y"])
    keys, record, _ = night("2", frame[["y", "x"]], "1", subspaces=["x", "y"])
    assert keys == [y, x] and record["gone"] == [both]
    assert night("3", frame[["x"]], "2", subspaces=["x"])[0] == [x]


def test_nights_without_clusters(night):
    [a], _, _ = night("1", groups(1, a=(30, 0)))
    keys, record, _ = night("2", groups(1, a=(2, 0), b=(2, 10)), "1")
    assert (keys, record["gone"]) == ([], [a])
    keys, record, _ = night("3", groups(1, a=(30, 0)), "2")
    assert record["new"] == keys != [a]


def test_a_missing_previous_run_is_refused(sspc, tmp_path):
    words = "cluster", "t.csv", "--output", tmp_path / "run", "--previous", tmp_path / "none"
    status, _, err = sspc(*words)
    assert status == 2 and "--previous: there is no run" in err


@pytest.mark.parametrize(("known", "expected"), [(1, [(1, 0, 0.75)]), (100, [])])
def test_the_larger_part_of_a_split_keeps_the_key_given_enough_shared_rows(known, expected):
    names, parts = frozenset("x"), np.array([40, 60])
    now, then = Side([names] * 2, parts * known), Side([names], np.array([100 * known]))
    shared = Shared(np.array([0, 1]), np.array([0, 0]), parts, parts, np.array([100]))
    assert one_to_one(candidates(now, then, shared)) == expected


def test_sparse_runs_hand_keys_down(sspc, tmp_path):
    rng = np.random.default_rng(0)
    planes, keys = rng.normal(size=(2, 2, 6)), []
    for name, sizes, flags in ("1", (80, 40), ()), ("2", (40, 80), ("--previous", tmp_path / "1")):
        rows = np.vstack([rng.normal(size=(n, 2)) @ planes[at] for at, n in enumerate(sizes)])
        pd.DataFrame(rows, columns=list("abcdef")).to_parquet(table := tmp_path / f"{name}.parquet")
        assert sspc("sparse", table, "--clusters", 2, "--output", tmp_path / name, *flags)[0] == 0
        keys.append(
            pd.read_parquet(tmp_path / name / "clusters").sort_values("cluster").key.tolist()
        )
    assert keys[1] == keys[0][::-1]
