"""The concise search's categories, --clusters and confidence are the same through every door."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from sspc_spark import SubspaceClustering, ml
from sspc_spark.errors import UserError
from sspc_spark.search.concise import entry
from sspc_spark.search.concise.search import fit_concise

CONFIDENCE = ["nearest", "probability", "outlier", "outlier_column"]


@pytest.fixture
def shops(tmp_path, monkeypatch):
    """Three kinds of shop, told by two numbers, a word and a code. The last row is odd."""
    monkeypatch.chdir(tmp_path)
    random, kind = np.random.default_rng(1), np.arange(450) % 3
    table = pd.DataFrame(
        {
            "sales": random.normal(40 * kind, 3),
            "staff": random.normal(np.array([50, 10, 90])[kind], 3),
            "age": random.normal(20, 5, 450),
            "town": np.array(["Ayr", "Bath", "Cork"])[kind],
            "zone": np.array([7, 3, 5])[kind],
            "note": [f"note {at}" for at in range(450)],
        }
    )
    table.loc[5:40:7, "sales"], table.loc[6:40:7, "town"] = np.nan, None
    table.loc[449, "age"] = 70
    table.to_parquet("shops.parquet")
    return table


def stored(folder, by="id"):
    return pd.read_parquet(folder).sort_values(by, ignore_index=True)


def run(sspc, words):
    status, out, err = sspc(*words.split())
    assert status == 0, err
    return out


def test_the_command_the_estimator_and_assign_agree(sspc, shops):
    run(sspc, "cluster shops.parquet --categories zone --output run")
    model = SubspaceClustering(categories=["zone"]).fit(shops)
    labels, clusters = stored("run/labels"), stored("run/clusters", "cluster")
    assert labels.cluster.tolist() == model.labels_.tolist() == model.predict(shops).tolist()
    assert pd.crosstab(labels.cluster, np.arange(450) % 3).loc[0:].max().min() >= 145
    assert list(model.skipped_) == ["note"] and clusters.separation.between(0, 1).all()
    for one in clusters.itertuples():
        assert {"town", "zone"} <= set(one.columns)
        assert np.isnan(one.low).tolist() == [name in ("town", "zone") for name in one.columns]
    chances = model.predict_proba(shops)[np.arange(450), labels.nearest]
    assert labels.probability.to_numpy() == pytest.approx(chances)
    assert model.score_samples(shops).argmin() == labels.outlier.argmax() == 449
    assert labels.outlier_column[449] == "age"
    assert model.explain(shops).loc[0, "town"] == pytest.approx(np.log(3), abs=0.2)

    shops.iloc[:, ::-1].to_csv("again.csv", index=False)
    run(sspc, "assign run again.csv --output assigned")
    pd.testing.assert_frame_equal(stored("assigned/labels")[list(labels)], labels)


def test_a_told_number_of_clusters_labels_every_row(sspc, shops):
    run(sspc, "cluster shops.parquet --clusters 5 --output run")
    labels = stored("run/labels").cluster
    assert sorted(set(labels)) == list(range(5))
    assert labels.tolist() == SubspaceClustering(clusters=5).fit(shops).labels_.tolist()
    words = "cluster shops.parquet --clusters 2 --subspace age --eps 1 --tau 2 --output other"
    assert "--clusters is for the concise search" in sspc(*words.split())[2]


def test_a_cluster_that_no_row_joins_keeps_its_rank(sspc, shops, monkeypatch):
    def with_one_more(*arguments, **options):
        model = fit_concise(*arguments, **options)  # the copy loses every tie
        return replace(model, groups=(model.groups[0], *model.groups))

    monkeypatch.setattr(entry, "fit_concise", with_one_more)
    monkeypatch.setattr(entry, "keep_promise", lambda *a, **_: (a[3], [None] * len(a[3].groups)))
    run(sspc, "cluster shops.parquet --clusters 3 --output run")
    clusters = stored("run/clusters", "cluster")
    assert clusters.cluster.tolist() == [0, 1, 2, 3] and clusters.primary_size[1] == 0
    run(sspc, "assign run shops.parquet --output assigned")
    labels = stored("assigned/labels")
    assert labels.cluster_key.tolist() == clusters.key[labels.cluster].tolist()


def test_keys_are_kept_when_the_categories_change(sspc, shops):
    """Without Ayr, the other towns get other codes."""
    run(sspc, "cluster shops.parquet --columns town,sales --clusters 3 --output first")
    shops[np.arange(450) % 3 > 0].assign(sales=np.r_[np.tile([40, 80], 150)] + 0.5).to_parquet(
        "b.parquet"
    )
    run(sspc, "cluster b.parquet --columns town,sales --clusters 2 --previous first --output next")
    assert sorted(stored("next/changes", "key").change) == ["gone", "kept", "kept"]


def test_one_row_is_explained(sspc, shops):
    run(sspc, "cluster shops.parquet --output run")
    said = run(sspc, "explain run shops.parquet --row 449").splitlines()
    assert said[0].startswith("Row 449 is in") and said[1].endswith("most of all in age.")
    assert said[4].split()[:2] == ["age", "70"]
    assert any(
        line.startswith("town") and "Cork" in line and "33% have it" in line for line in said
    )
    status, _, message = sspc("explain", "run", "shops.parquet", "--row", 450)
    assert status == 2 and "no row" in message


def test_other_searches_show_a_row_but_give_no_probabilities(sspc, shops):
    run(sspc, "cluster shops.parquet --subspace sales,staff --eps 9 --tau 9 --output run")
    said = run(sspc, "explain run shops.parquet --row 0")
    assert "is in cluster" in said and "staff" in said and "probability" not in said
    assert stored("run/labels")[CONFIDENCE].isna().all(axis=None)
    model = SubspaceClustering(subspaces=[["sales"]], eps=9, tau=9).fit(shops)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(UserError, match="only the concise search"):
        model.explain(shops)


def test_pyspark_ml_agrees_too(sspc, spark, shops, tmp_path):
    run(sspc, "cluster shops.parquet --categories zone --plan local --output run")
    shops.assign(id=range(450)).to_parquet("named.parquet")
    data = spark.read.parquet(str(tmp_path / "named.parquet"))
    names = dict(
        zip(
            ["nearestCol", "probabilityCol", "outlierCol", "outlierColumnCol"],
            CONFIDENCE,
            strict=True,
        )
    )
    estimator = ml.SubspaceClustering(
        id="id", categories=["zone"], predictionCol="cluster", **names
    )
    estimator.fit(data).save(str(tmp_path / "model"))
    found = ml.SubspaceClusteringModel.load(str(tmp_path / "model")).transform(data).toPandas()
    labels = stored("run/labels")
    pd.testing.assert_frame_equal(found.sort_values("id")[list(labels)], labels)
