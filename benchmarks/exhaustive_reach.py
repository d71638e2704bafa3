"""Clusters in 60 columns, tables of up to a million rows, and how soon a refusal comes.

python -m benchmarks.exhaustive_reach
"""

import json
from functools import partial

import numpy as np

from benchmarks.exhaustive_data import features, load_kernels, planted, public_table, search
from benchmarks.harness import SHARED_DATA, print_header, print_row, timed
from sspc_spark.errors import BudgetError


def true_clusters_found(found: list, names: list[str]) -> int:
    """Those with exactly their columns, and nine in ten of their rows."""
    lines = (SHARED_DATA / "opensubspace" / "D75.truth.jsonl").read_text().splitlines()
    return sum(
        any(
            {names[at] for at in cluster.columns} == set(true["columns"])
            and np.isin(true["rows"], cluster.rows).mean() >= 0.9
            for cluster in found
        )
        for true in map(json.loads, lines)
    )


def refusal(points: np.ndarray, **settings) -> str:
    try:
        search(points, **settings)
    except BudgetError as error:
        return str(error)
    raise AssertionError("the search was not refused")


def main() -> None:
    load_kernels()
    table = public_table("D75")
    print_header("D75, chebyshev: eps", "tau", "redundancy", "clusters", "true ones", "seconds")
    for eps, tau, share in (60, 90, 0.1), (70, 100, 0.1):
        settings = {"eps": eps, "tau": tau, "redundancy": share, "metric": "chebyshev"}
        seconds, found = timed(partial(search, features(table), **settings))
        print_row(
            eps,
            tau,
            str(share),
            len(found),
            true_clusters_found(found, table.column_names),
            seconds,
        )

    print()
    print_header("planted, 12 columns, eps 2, tau 1%: rows", "clusters", "seconds")
    for rows in 10_000, 100_000, 1_000_000:
        seconds, found = timed(partial(search, planted(rows), eps=2, tau="1%"))
        print_row(f"{rows:,}", len(found), seconds)

    print()
    print_header("refused", "seconds", "message")
    for name, points, settings in [
        ("30 equal columns", np.zeros((3, 30)), {"eps": 1, "tau": 2, "redundancy": "off"}),
        ("D75", features(table), {"eps": 60, "tau": 20}),
        ("biodeg", features(public_table("biodeg"), "range"), {"eps": 16, "tau": "20%"}),
        (
            "500,000 × 40",
            np.random.default_rng(0).normal(size=(500_000, 40)),
            {"eps": 2, "tau": "1%"},
        ),
    ]:
        print_row(name, *timed(partial(refusal, points, **settings)))


if __name__ == "__main__":
    main()
