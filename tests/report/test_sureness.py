import pytest

from sspc_spark.pipelines.sweep.verdict import best_of, summarised
from sspc_spark.report.sweep_text import sureness


def sweep_of(scores):
    """Two cells, from a pair of scores for each trial on half of the rows."""
    fixed = {"sample_rows": 50, "asked_clusters": None, "tau": 5, "sample_tau": 3}
    outcomes = [
        fixed | {"trial": trial, "eps": eps, "f1": score, "clusters": 2, "trivial": False}
        for trial, pair in enumerate(scores)
        for eps, score in zip([1, 2], pair, strict=True)
    ]
    cells = summarised(outcomes, "f1")
    grid = {"asked_clusters": [None], "eps": [1, 2], "tau": [None]}
    sizes = {"rows": 100, "sample_rows": [50], "trials": len(scores)}
    return sizes | {"grid": grid, "cells": cells, "predictions": cells, "best": best_of(cells)}


@pytest.mark.parametrize(
    ("scores", "said"),
    [
        ([(0.9, 0.1)] * 3, "is sure: it wins on 3 of 3 samples of 50 rows."),
        (
            [(0.5, 0.6)] * 2 + [(0.9, 0.1)],
            "not sure: it wins on 1 of 3 samples of 50 rows, and eps 2 wins on 2.",
        ),
        ([(0.5, 0.5)] * 2, "eps 2 ties on 2."),
        ([(0.9, 0.1)], "not measured"),
    ],
)
def test_a_sweep_says_how_often_its_winner_wins(scores, said):
    assert said in sureness(sweep_of(scores))
