"""Items through the command, the array estimator and pyspark.ml."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from sspc_spark import SubspaceClustering
from sspc_spark.cli.main import main
from sspc_spark.errors import UserError

ROWS, WIDE = 600, 100_000
TRUTH = np.arange(ROWS) % 4 - 1


@pytest.fixture(scope="module")
def ratings():
    """Three groups that each like 12 of 200 items, and a quarter of the rows in none."""
    rng = np.random.default_rng(0)
    liked = (np.arange(200) // 12 == TRUTH[:, None]) & (rng.random((ROWS, 200)) < 0.8)
    casual = rng.random((ROWS, 200)) < 0.05
    return sparse.csr_array(np.where(liked, 5.0, casual * rng.integers(1, 6, casual.shape)))


@pytest.fixture(scope="module")
def fitted(ratings):
    return SubspaceClustering(stability=2).fit(ratings)


def sspc(*words):
    return main([str(word) for word in words])


def as_lines(ratings, path):
    cells = ratings.tocoo()
    lines = {"user": cells.row, "film": [f"f{at:03}" for at in cells.col], "stars": cells.data}
    pd.DataFrame(lines).sample(frac=1, random_state=0).to_csv(path, index=False)
    return path


def labels_in(folder):
    return pd.read_parquet(folder / "labels").sort_values("id")


def test_the_estimator_takes_a_sparse_matrix(ratings, fitted):
    assert adjusted_rand_score(TRUTH, fitted.labels_) > 0.9
    found = sorted(cluster.columns for cluster in fitted.clusters_)
    assert found == [tuple(range(start, start + 12)) for start in (0, 12, 24)]
    assert fitted.summary()["stability"].min() > 0.85
    for given in (ratings, sparse.coo_matrix(ratings), ratings.toarray()):
        assert fitted.predict(given).tolist() == fitted.labels_.tolist()
    member = fitted.labels_ >= 0
    assert (fitted.predict_proba(ratings).argmax(axis=1) == fitted.labels_)[member].all()
    assert fitted.predict_memberships(ratings).sum() == member.sum()
    assert np.isfinite(fitted.score_samples(ratings)).all()
    assert fitted.explain(ratings).nnz == ratings.nnz


def test_the_estimator_knows_a_network():
    rng = np.random.default_rng(0)
    truth = np.arange(200) % 5
    links = rng.random((200, 200)) < np.where(truth[:, None] == truth, 0.2, 0.005)
    np.fill_diagonal(links, False)
    links = sparse.csr_array(links | links.T)
    model = SubspaceClustering().fit(links)
    assert adjusted_rand_score(truth, model.labels_) == 1
    assert model.explain(links).diagonal().min() > 0


@pytest.mark.parametrize(
    ("sign", "options", "cause"), [(-1, {}, "negative"), (1, {"eps": 5}, "no --eps or --tau")]
)
def test_refusals(ratings, sign, options, cause):
    with pytest.raises(UserError, match=cause):
        SubspaceClustering(**options).fit(sign * ratings)


def test_the_command_describes_assigns_and_explains(ratings, fitted, tmp_path, capsys):
    lines, run = as_lines(ratings, tmp_path / "lines.csv"), tmp_path / "run"
    assert sspc("cluster", lines, "--pivot", "user,film,stars", "--output", run) == 0
    labels = labels_in(run)
    assert labels["cluster"].tolist() == fitted.labels_.tolist()
    profile = pd.read_parquet(run / "profiles").set_index(["cluster", "value"])
    held, own = ratings[:, [0]].toarray()[:, 0] > 0, labels["cluster"].iloc[1]
    assert profile.loc[(own, "f000"), "share"] == pytest.approx(
        held[labels["cluster"] == own].mean()
    )
    assert profile.loc[(own, "f000"), "overall_share"] == pytest.approx(held.mean())

    assert sspc("assign", run, lines, "--output", tmp_path / "again") == 0
    again = labels_in(tmp_path / "again")
    for name in ("cluster", "probability", "outlier", "outlier_column"):
        assert again[name].tolist() == labels[name].tolist()
    capsys.readouterr()
    assert sspc("explain", run, lines, "--row", 1) == 0
    assert "f00" in capsys.readouterr().out


def test_the_partitioned_plan_gives_the_same_labels(spark, ratings, fitted, tmp_path):
    lines, run = as_lines(ratings, tmp_path / "lines.csv"), tmp_path / "run"
    options = "--pivot", "user,film,stars", "--plan", "partitioned", "--stability", 2
    assert sspc("cluster", lines, *options, "--output", run) == 0
    assert labels_in(run)["cluster"].tolist() == fitted.labels_.tolist()

    from sspc_spark.ml import SubspaceClusteringModel

    wide = spark.createDataFrame(ratings[:8].toarray().tolist(), [f"f{at:03}" for at in range(200)])
    judged = SubspaceClusteringModel.fromRun(str(run)).transform(wide).select("prediction")
    assert [label for (label,) in judged.collect()] == fitted.labels_[:8].tolist()


def test_pyspark_ml_takes_wide_sparse_vectors(spark, ratings, tmp_path):
    from pyspark.ml.linalg import Vectors

    from sspc_spark import ml

    vectors = [
        Vectors.sparse(WIDE, 400 * ratings[[at]].indices, ratings[[at]].data) for at in range(ROWS)
    ]
    frame = spark.createDataFrame([*enumerate(vectors), (ROWS, None)], ["row", "features"])
    model = ml.SubspaceClustering().fit(frame)
    assert ["features[0]", "features[400]"] in [c.columns[:2] for c in model.clusters.collect()]
    model.write().save(str(tmp_path / "model"))
    loaded = ml.SubspaceClusteringModel.load(str(tmp_path / "model"))
    dense = spark.createDataFrame([(ROWS + 1, Vectors.dense(vectors[1].toArray()))], frame.schema)
    judged = loaded.transform(frame.union(dense)).select("row", "prediction").collect()
    labels = [label for _, label in sorted(judged)]
    assert adjusted_rand_score(TRUTH, labels[:ROWS]) > 0.9
    assert labels[ROWS:] == [-1, labels[1]]
