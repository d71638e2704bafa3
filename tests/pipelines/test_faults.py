"""Faults that users of similar tools have met, through the command and under both plans.

Under the partitioned plan the blocks are made small, so that clusters cross them.
"""

import json
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sspc_spark.engine.partitioned.plan import BLOCK_ROWS_SETTING
from tests.partitioned import cached_tables, settings


class Result(NamedTuple):
    clusters: list[tuple[list[str], int, int]]  # columns, size, cores; by rank
    members: list[dict]
    manifest: dict
    summary: str

    @property
    def sizes(self):
        return [size for _, size, _ in self.clusters]


@pytest.fixture(params=["local", "partitioned"])
def cluster(request, sspc, tmp_path):
    is_local = request.param == "local"
    spark = None if is_local else request.getfixturevalue("spark")

    def run(rows, *options, block_rows=4, status=0):
        """`rows` are points, or a CSV file's text. All columns form one subspace by default."""
        if isinstance(rows, str):
            (source := tmp_path / "rows.csv").write_bytes(rows.encode())
        else:
            columns = np.array(rows, float).reshape(len(rows), -1).T
            names = ["x", "y", *(f"c{n}" for n in range(2, len(columns)))][: len(columns)]
            pq.write_table(pa.table(list(columns), names), source := tmp_path / "rows.parquet")
            options += ("--columns", ",".join(names))
            if "--search" not in options and "--subspace" not in options:
                options += ("--subspace", ",".join(names))
        output = tmp_path / "run"
        common = ["--output", output, "--overwrite", "--scale", "none", "--min-size", 1]
        with settings(spark, {} if is_local else {BLOCK_ROWS_SETTING: block_rows}):
            code, out, err = sspc("cluster", source, *common, "--plan", request.param, *options)
        assert code == status, err
        if status:
            return err
        manifest = json.loads((output / "run.json").read_text())
        assert manifest["plan"] == request.param
        stored = pq.read_table(output / "clusters").sort_by("cluster").to_pylist()
        clusters = [(one["columns"], one["size"], one["cores"]) for one in stored]
        small = manifest["rows"] < 10_000
        return Result(
            clusters, pq.read_table(output / "members").to_pylist() if small else [], manifest, out
        )

    return run


def circle(points, radius):
    angles = 2 * np.pi * np.arange(points) / points
    return radius * np.c_[np.cos(angles), np.sin(angles)]


@pytest.mark.parametrize("block_rows", [180, 26, 3])
def test_rings_stay_whole(cluster, block_rows):
    rings = np.r_[circle(60, 1), circle(120, 2)]
    assert cluster(rings, "--eps", 0.25, "--tau", 4, block_rows=block_rows).sizes == [120, 60]


def test_equal_rows_count(cluster):
    result = cluster([(0, 0)] * 5 + [(v, v) for v in range(10, 60, 10)], "--eps", 1, "--tau", 4)
    assert (result.sizes, result.manifest["rows"]) == ([5], 10)


def test_one_column(cluster):
    assert cluster([2, 2, 2, 2, 9, 9, 9, 30], "--eps", 1, "--tau", 2).sizes == [4, 3]


def test_every_subspace_is_dense(cluster, tmp_path):
    rows = np.array([0, 0, 0, 50, -50])[:, None] * np.ones(30)
    options = "--search", "exhaustive", "--eps", 1, "--tau", 2
    assert "--redundancy" in cluster(rows, *options, "--redundancy", "off", block_rows=99, status=3)
    assert not (tmp_path / "run").exists()
    found = cluster(rows, *options, block_rows=99).clusters
    assert [(len(columns), size) for columns, size, _ in found] == [(30, 3)]


def test_equal_rows_swamp_no_task(cluster):
    rows = np.repeat([(1, 1), (9, 9), (50, 50)], [200_000, 10, 1], axis=0)
    assert cluster(rows, "--eps", 0.5, "--tau", 4, block_rows=30_000).sizes == [200_000, 10]


def test_a_long_chain_leaves_nothing_behind(cluster, spark, tmp_path):
    cached, conf = cached_tables(spark), spark.conf.getAll
    chain = np.c_[np.arange(1000), np.zeros(1000)]
    assert cluster(chain, "--eps", 1, "--tau", 2).clusters == [(["x", "y"], 1000, 998)]
    assert {path.name for path in tmp_path.iterdir()} == {"rows.parquet", "run"}
    assert not list(tmp_path.rglob("*checkpoint*")) + list(tmp_path.rglob("scratch"))
    assert cached_tables(spark) <= cached
    assert spark.conf.getAll == conf
    assert spark.sparkContext.getCheckpointDir() is None


def test_dense_squares_list_no_pairs(cluster):
    corners = np.repeat([(0, 0), (0, 100), (100, 0), (100, 100)], 50_000, axis=0)
    rows = corners + np.random.default_rng(0).random(corners.shape)
    assert cluster(rows, "--eps", 2, "--tau", 9, block_rows=35_000).sizes == [50_000] * 4


def test_large_values(cluster):
    rows = 5_000_000 + np.array([0, 0.1, 0.2, 0.6, 0.7, 0.8])
    assert cluster(rows, "--eps", 0.15, "--tau", 1, block_rows=2).sizes == [3, 3]


def test_the_boundary_is_inside(cluster):
    rows = [(-3, -4), (0, 0), (3, 4)]
    assert cluster(rows, "--eps", 5, "--tau", 2, block_rows=1).clusters == [(["x", "y"], 3, 1)]
    assert cluster(rows, "--eps", 4.999, "--tau", 2).clusters == []


def test_a_border_row_is_in_both_its_clusters(cluster):
    rows = [(x, 0) for x in (-1, -1, 0, 1, 2, 3, 3)]
    result = cluster(rows, "--search", "exhaustive", "--eps", 1, "--tau", 3, block_rows=99)
    in_both = [rank for rank, found in enumerate(result.clusters) if found[0] == ["x", "y"]]
    held = [sorted(m["id"] for m in result.members if m["cluster"] == rank) for rank in in_both]
    assert held == [[0, 1, 2, 3], [3, 4, 5, 6]]


def test_missing_values_leave_only_their_own_subspaces(cluster):
    text = "x,y\n" + "0,0\n" * 5 + "0,NaN\n0,Infinity\n0,\n"
    subspaces = "--columns", "x,y", "--subspace", "x", "--subspace", "x,y"
    result = cluster(text, *subspaces, "--eps", 1, "--tau", 4)
    assert result.clusters == [(["x", "y"], 5, 5), (["x"], 8, 8)]
    assert result.manifest["missing"] == {"y": 3}
    assert "3 in y" in result.summary


def test_names_are_kept_as_typed(cluster):
    names = ["Sepal.Length", "width (cm)", "cluster", "id", "back`tick"]
    listed = ",".join(names)
    text = "\ufeff" + "\r\n".join([listed, *["1,1,1,1,1"] * 3, "9,9,9,9,9", ""])
    result = cluster(text, "--columns", listed, "--subspace", listed, "--eps", 1, "--tau", 2)
    assert result.clusters == [(names, 3, 3)]


@pytest.mark.parametrize(
    ("eps", "tau", "name"),
    [(eps, 1, "--eps") for eps in ("0", "-1", "NaN", "1e-300", "1e300")]
    + [(1, tau, "--tau") for tau in ("0", "-1", "200%")],
)
def test_a_value_out_of_range_is_refused_by_name(cluster, eps, tau, name):
    assert name in cluster([1, 2, 3], f"--eps={eps}", f"--tau={tau}", status=2)
