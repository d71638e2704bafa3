"""Grids, shrinking, and the choice of the best cell: all that needs no Spark."""

import numpy as np
import pytest

from sspc_spark.errors import BudgetError, UserError
from sspc_spark.options.sweep import SweepOptions
from sspc_spark.options.values import amount
from sspc_spark.pipelines.sweep import verdict
from sspc_spark.pipelines.sweep.samples import sample_sizes
from sspc_spark.search.exhaustive.grid import passes_of
from sspc_spark.search.thinning import shrunk_count


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("8:16:2", (8, 10, 12, 14, 16)),
        ("0.1:0.3:0.1", (0.1, 0.2, 0.3)),
        ("1:2.9:1", (1, 2)),
        ("10, 12,20,12", (10, 12, 20)),
        (5, (5,)),
        ([5, "6"], (5, 6)),
    ],
)
def test_a_grid_of_eps(text, values):
    assert SweepOptions(eps=text).eps == values


def test_a_grid_of_tau_survives_being_stored():
    options = SweepOptions(tau="15%:30%:5%", sample="10%,500")
    assert list(map(str, options.tau)) == ["15%", "20%", "25%", "30%"]
    assert SweepOptions(**options.as_json()) == options


@pytest.mark.parametrize(
    "text",
    [
        "",
        "1:2",
        "2:1:1",
        "1:2:0",
        "1:2:-1",
        "0:2:1",
        "1:1e9:1",
        "1:inf:1",
        "nan:1:1",
        "1%:9:1",
        "a,b",
    ],
)
@pytest.mark.parametrize("name", ["eps", "tau"])
def test_a_bad_grid_is_refused_by_name(name, text):
    with pytest.raises(UserError, match=f"--{name} cannot be"):
        SweepOptions(**{name: text})


@pytest.mark.parametrize(
    ("given", "count"), [("20", 2), ("21", 3), ("1", 1), ("15%", 15), ("0.01%", 1)]
)
def test_counts_shrink_with_the_sample(given, count):
    assert shrunk_count(amount(given), 1000, 100) == count


@pytest.mark.parametrize(
    ("rows", "sizes"),
    [(1, [1]), (569, [285, 569]), (10_000, [1000, 5000]), (10**9, [2000, 10_000])],
)
def test_default_sample_sizes(rows, sizes):
    assert sample_sizes(None, rows) == sizes


def test_a_large_grid_is_cut_into_passes_that_each_fit():
    settings = [(float(eps), tau) for eps in range(1, 14) for tau in range(1, 24)]
    passes = passes_of(settings)
    assert sorted(setting for one in passes for setting in one) == settings
    assert all(len({e for e, _ in one}) * len({t for _, t in one}) <= 31 for one in passes)


def summaries(cells, size=1000):
    """`cells` has each trial's f1 by (eps, tau); None is a skipped trial."""
    outcomes = [
        {
            "sample_rows": size,
            "trial": trial,
            "asked_clusters": None,
            "eps": eps,
            "tau": tau,
            "sample_tau": tau,
        }
        | ({"skipped": "why"} if f1 is None else {"f1": f1, "clusters": 3, "trivial": False})
        for (eps, tau), trials in cells.items()
        for trial, f1 in enumerate(trials)
    ]
    return verdict.summarised(outcomes, "f1")


def test_the_best_is_the_highest_mean_at_the_largest_size():
    cells = summaries({(1, 9): [1, 1], (2, 9): [0, 0]}, 500)
    cells += summaries({(1, 9): [0.9, 0.1], (2, 9): [0.5, 0.7], (3, 9): [1, None]})
    best = verdict.best_of(cells)
    assert (best["eps"], best["mean"]) == (2, 0.6)
    assert best["deviation"] == pytest.approx(np.std([0.5, 0.7], ddof=1))


def test_ties_go_to_smaller_eps_then_larger_tau():
    best = verdict.best_of(summaries({(eps, tau): [0.5] for eps in (1, 2) for tau in (10, 20)}))
    assert (best["eps"], best["tau"]) == (1, 20)


def test_there_is_no_best_of_skipped_cells():
    with pytest.raises(BudgetError, match="No cell"):
        verdict.best_of(summaries({(1, 9): [None]}))


def test_correlations_leave_out_skipped_cells_and_constants():
    means = {100: [0.1, 0.5, 0.4, 0.9], 200: [0.2, 0.7, 0.3, None], 300: [0.5] * 4}
    cells = [
        one
        for size, values in means.items()
        for one in summaries({(eps, 9): [f1] for eps, f1 in enumerate(values)}, size)
    ]
    first, *constant = verdict.correlations(cells)
    assert first["pearson"] == pytest.approx(np.corrcoef(means[100][:3], means[200][:3])[0, 1])
    assert [pair["pearson"] for pair in constant] == [None, None]


def test_warnings():
    inside = {(1, 9): [0.2, 0.2], (2, 9): [0.8, 0.8], (3, 9): [0.3, 0.3]}
    reversed_ = summaries({cell: [1 - f1[0]] for cell, f1 in inside.items()}, 500)

    def warned(cells):
        return " ".join(verdict.warnings(cells, table_rows=10_000))

    assert not warned(summaries(inside))
    assert "largest eps" in warned(summaries(inside | {(3, 9): [0.9, 0.9]}))
    assert "only 50 rows" in warned(summaries(inside, 50))
    assert "between trials" in warned(summaries(inside | {(2, 9): [0.4, 1.0]}))
    assert "r = -1.00" in warned(reversed_ + summaries(inside))
