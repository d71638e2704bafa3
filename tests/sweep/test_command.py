import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.datasets import make_blobs

from sspc_spark import SubspaceClustering
from sspc_spark.engine.rows import SparkRows
from sspc_spark.measures.score import score_clusters
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.pipelines.sweep import running
from sspc_spark.pipelines.sweep.progress import Progress
from sspc_spark.pipelines.sweep.samples import draw_pool
from sspc_spark.reading.reading import read_table
from sspc_spark.reading.table import ItemLayout
from sspc_spark.reading.truth import TrueCluster
from tests.browser import chromium, opened

NAMES = list("abcde")
COLUMNS = [[0, 1], [1, 2, 3], [3, 4]]
GRID = ["--eps", "4,8", "--tau", "5%,60", "--sample", "50%,100%", "--trials", 2]
EXHAUSTIVE = ["--label", "kind", "--search", "exhaustive"]


def made_table(seed=0):
    """Three groups of 200 rows, each tight in its own columns."""
    random = np.random.default_rng(seed)
    values, kinds = random.uniform(0, 100, (600, 5)), np.arange(600) % 3
    for kind, columns in enumerate(COLUMNS):
        values[np.ix_(kinds == kind, columns)] = random.normal(
            20 + 30 * kind, 2, (200, len(columns))
        )
    return pa.table([*values.T, kinds], [*NAMES, "kind"])


@pytest.fixture
def sweep(sspc, tmp_path):
    pq.write_table(made_table(), tmp_path / "rows.parquet")

    def run(*options, status=0, output=tmp_path / "out"):
        code, out, err = sspc("sweep", tmp_path / "rows.parquet", "--output", output, *options)
        assert code == status, err
        return out + err

    return run


def stored(folder):
    return json.loads((folder / "sweep.json").read_text()), pq.read_table(
        folder / "cells"
    ).to_pylist()


def without_times(cells):
    return [{k: v for k, v in cell.items() if not k.endswith("seconds")} for cell in cells]


@pytest.mark.parametrize("search", ["exhaustive", "concise"])
def test_each_cell_is_a_separate_run_on_its_sample(sweep, tmp_path, search):
    sweep("--label", "kind", "--search", search, *GRID, "--min-size", 11, "--apply")
    manifest, cells = stored(tmp_path / "out")
    samples, table = pq.read_table(tmp_path / "out/samples").to_pylist(), made_table()
    assert len(cells) == 2 * 2 * 4
    drawn = set()
    for cell in cells:
        size = cell["sample_rows"]
        draw = size, cell["trial"] if size < 600 else 0
        ids = [one["id"] for one in samples if (one["sample_rows"], one["trial"]) == draw]
        assert len(set(ids)) == size
        assert cell["sample_tau"] == cell["tau"] * size // 600
        drawn.add(tuple(ids))
        rows = table.take(ids)
        alone = SubspaceClustering(
            eps=cell["eps"], tau=cell["sample_tau"], min_size=-(-11 * size // 600), search=search
        ).fit(np.column_stack([rows[name] for name in NAMES]))
        scores = score_clusters(
            alone.clusters_, rows=size, labels=rows["kind"], primary=alone.labels_
        )
        assert cell["clusters"] == len(alone.clusters_)
        assert {name: cell[name] for name in scores} == scores
    assert len(drawn) == 3

    best, run = manifest["best"], json.loads((tmp_path / "out/run/run.json").read_text())
    assert best["mean"] == max(c["matched_f1"] for c in cells if c["sample_rows"] == 600) > 0.8
    applied = pq.read_table(tmp_path / "out/run/clusters").to_pylist()
    assert {(one["eps"], one["tau"]) for one in applied} == {(best["eps"], best["tau"])}
    assert (run["rows"], len(applied)) == (600, best["clusters"])
    assert not (tmp_path / "out/progress").exists()


def test_cells_that_find_nothing_or_everything_rank_last(sweep, tmp_path):
    # Everything has the highest coverage, and still does not win.
    grid = ["--eps", "0.001,4,1000", "--tau", 30, "--sample", "100%", "--trials", 1]
    sweep(*EXHAUSTIVE, *grid, "--measure", "coverage", "--cores-only", "--subspace", "a,b")
    manifest, cells = stored(tmp_path / "out")
    assert [(cell["clusters"], cell["trivial"]) for cell in cells] == [
        (0, True),
        (1, False),
        (1, True),
    ]
    assert [cell["rank"] for cell in manifest["cells"]] == [2, 0, 1]
    assert manifest["best"]["eps"] == 4


def test_without_labels_or_a_grid_it_finds_the_groups(sweep, tmp_path):
    options = ["--eps-steps", 4, "--tau-steps", 2, "--trials", 1, "--sample", "100%"]
    sweep("--exclude", "kind", "--search", "exhaustive", *options, "--apply")
    manifest, cells = stored(tmp_path / "out")
    assert manifest["measure"] == "saving"
    assert len(cells) == 8
    steps = np.diff(manifest["grid"]["eps"])
    assert steps == pytest.approx([steps[0]] * 3)
    found = [one["columns"] for one in pq.read_table(tmp_path / "out/run/clusters").to_pylist()]
    assert all([NAMES[at] for at in columns] in found for columns in COLUMNS)


@pytest.mark.parametrize(
    ("grid", "asked"), [([], [None, *range(2, 9)]), (["--clusters=2:4:1"], [2, 3, 4])]
)
def test_the_concise_search_sweeps_clusters_and_forces_no_density(sweep, tmp_path, grid, asked):
    blobs = make_blobs(300, centers=[[0, 0, 0], [9, 0, 9], [0, 9, 9]], random_state=0)[0]
    pq.write_table(pa.table(list(blobs.T), NAMES[:3]), tmp_path / "rows.parquet")
    said = sweep(*grid, "--trials", 1, "--sample", "100%", "--apply")
    manifest, cells = stored(tmp_path / "out")
    assert [(c["asked_clusters"], c["eps"], c["tau"]) for c in cells] == [
        (k, None, None) for k in asked
    ]
    best = manifest["best"]
    assert (manifest["measure"], best["clusters"]) == ("stable_saving", 3)
    assert "clusters 4" in said and "--eps" not in best["command"]
    assert pq.read_table(tmp_path / "out/run/clusters").num_rows == 3


def test_a_table_of_items_is_swept_without_being_made_dense(sspc, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    bought = [
        (row, 20 * (row % 3) + item) for row in range(300) for item in random.choice(20, 8, False)
    ]
    pq.write_table(pa.table(list(np.transpose(bought)), ["who", "what"]), tmp_path / "t.parquet")
    monkeypatch.setattr(
        ItemLayout, "matrix", lambda _, rows, asked: np.empty((len(rows), 0))[:, asked]
    )
    words = "--pivot", "who,what", "--clusters", "2:4:1", "--trials", 1, "--sample", "100%"
    status, _, message = sspc("sweep", tmp_path / "t.parquet", *words, "--output", tmp_path / "out")
    assert status == 0, message
    assert stored(tmp_path / "out")[0]["best"]["clusters"] == 3


def test_a_truth_file_chooses(sweep, tmp_path):
    truth = [
        {"columns": [NAMES[at] for at in columns], "rows": list(range(kind, 600, 3))}
        for kind, columns in enumerate(COLUMNS)
    ]
    (file := tmp_path / "truth.jsonl").write_text("\n".join(map(json.dumps, truth)))
    options = ["--exclude", "kind", "--search", "exhaustive", "--truth", file]
    sweep(*options, "--eps", "1,5", "--tau", "12%", "--sample", "50%", "--trials", 2)
    manifest, _ = stored(tmp_path / "out")
    assert (manifest["measure"], manifest["best"]["eps"]) == ("e4sc", 5)
    assert manifest["best"]["mean"] > 0.9
    file.write_text('{"columns": ["a"], "rows": [1, 600]}')
    assert "id 600" in sweep(*options, "--overwrite", status=2)


def test_cells_that_cannot_fit_are_null_and_never_chosen(sweep, tmp_path):
    values = np.random.default_rng(0).uniform(0, 100, (300, 40))
    values[:100, :3] = 50
    table = pa.table([*values.T, np.arange(300) < 100], [*map("c{}".format, range(40)), "kind"])
    pq.write_table(table, tmp_path / "rows.parquet")
    options = [
        *EXHAUSTIVE,
        "--redundancy",
        "off",
        "--tau",
        "25%",
        "--sample",
        "100%",
        "--trials",
        1,
    ]
    assert "should fit" in sweep(*options, "--eps", 900, status=3)
    assert not (tmp_path / "out").exists()
    assert "skipped" in sweep(*options, "--eps", "2,900")
    manifest, (ran, skipped) = stored(tmp_path / "out")
    assert (manifest["best"]["eps"], ran["skipped"]) == (2, None)
    assert skipped["skipped"]
    assert skipped["clusters"] is skipped["f1"] is skipped["seconds"] is None


def interrupt(sweep, *options, **where):
    """Stop the sweep once its first batch is stored."""
    add = Progress.add

    def add_and_stop(self, outcomes):
        add(self, outcomes)
        raise OSError("the power is off")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Progress, "add", add_and_stop)
        assert "power" in sweep(*options, status=1, **where)


def test_an_interrupted_sweep_resumes(sweep, tmp_path, monkeypatch):
    sweep(*EXHAUSTIVE, *GRID, output=tmp_path / "whole")
    interrupt(sweep, *EXHAUSTIVE, *GRID)
    assert not (tmp_path / "out/sweep.json").exists()
    (kept,) = (json.loads(f.read_text())["cells"] for f in tmp_path.glob("out/progress/cells-*"))

    assert "another --metric" in sweep(*EXHAUSTIVE, *GRID, "--metric", "chebyshev", status=2)
    relabelled = made_table().set_column(5, "kind", pa.array(np.arange(600) % 2))
    for other in made_table(seed=1), relabelled:
        pq.write_table(other, tmp_path / "rows.parquet")
        assert "other data" in sweep(*EXHAUSTIVE, *GRID, status=2)
    pq.write_table(made_table(), tmp_path / "rows.parquet")

    monkeypatch.setattr(running, "_HEAVY_SECONDS", 0)  # the rest is each spread over the cluster
    sweep(*EXHAUSTIVE, *GRID)
    cells = stored(tmp_path / "out")[1]
    assert {cell["seconds"] for cell in cells} > {one["seconds"] for one in kept} != set()
    assert without_times(cells) == without_times(stored(tmp_path / "whole")[1])
    assert "--overwrite" in sweep(*EXHAUSTIVE, *GRID, status=2)


def test_an_earlier_sweep_stays_until_the_new_one_is_complete(sweep, tmp_path):
    sweep(*EXHAUSTIVE, *GRID, "--apply")
    earlier = stored(tmp_path / "out")
    interrupt(sweep, *EXHAUSTIVE, *GRID, "--seed", 1, "--overwrite")
    assert stored(tmp_path / "out") == earlier
    sweep(*EXHAUSTIVE, *GRID, "--seed", 2, "--overwrite")
    assert stored(tmp_path / "out")[0]["settings"]["seed"] == 2
    assert not (tmp_path / "out/run").exists()


def test_an_output_that_only_hadoop_reaches(sweep, spark, tmp_path):
    hadoop = spark.sparkContext._jsc.hadoopConfiguration()
    hadoop.set("fs.viewfs.mounttable.sweep.link./data", tmp_path.as_uri())
    interrupt(sweep, *EXHAUSTIVE, *GRID, output="viewfs://sweep/data/far")
    assert "Resuming" in sweep(*EXHAUSTIVE, *GRID, output="viewfs://sweep/data/far")
    assert len(stored(tmp_path / "far")[1]) == 16


def test_samples_are_the_same_for_a_table_in_spark(spark, tmp_path):
    pq.write_table(made_table(), file := tmp_path / "rows.parquet")
    here = read_table(str(file), ReadingOptions(label="kind"), lambda: spark)
    spread = replace(here, rows=SparkRows(here.rows.frame(spark).repartition(3)))
    truth = [TrueCluster(("a",), pa.array(range(0, 600, 3)))]
    pools = [draw_pool(table, [20, 90], 2, 7, truth)[0] for table in (here, spread)]
    assert pools[0].answer_key() == pools[1].answer_key()
    for draw in pools[0].members:
        ours, theirs = (pool.sample(draw) for pool in pools)
        assert np.array_equal(ours.values, theirs.values)
        assert ours.truth[0]["rows"].tolist() == np.flatnonzero(ours.labels == 0).tolist()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--measure", "f1"], "needs --label"),
        (["--label", "kind", "--measure", "e4sc"], "needs --truth"),
        (["--measure", "beauty"], "choose from"),
        (["--sample", 601], "600 rows"),
        (["--trials", 0], "--trials"),
    ],
)
def test_mistakes_are_named(sweep, tmp_path, options, cause):
    assert cause in sweep(*options, status=2)
    assert not (tmp_path / "out").exists()


def test_a_dry_run_writes_nothing(sweep, tmp_path):
    assert "Predicted time" in sweep(*EXHAUSTIVE, *GRID, "--dry-run")
    assert not (tmp_path / "out").exists()


@pytest.mark.deployment
def test_the_page_draws(sweep, tmp_path):
    sweep(*EXHAUSTIVE, *GRID, "--exclude", "e", "--missing", "<b>x</b>")
    with chromium() as browser, opened(browser, tmp_path / "out/report.html") as page:
        assert page.locator(".js-plotly-plot").count() == 3
        assert "<b>x</b>" in page.inner_text("main")
