"""Findings of planted clusters, made without a search."""

import numpy as np
import pandas as pd

from sspc_spark.report.findings import ClusterFacts, Findings, RunFacts
from tests.description.described import described

HOSTILE = [
    "<img src=x onerror=\"document.title='run'\">",
    "</script><script>document.title='run'</script><!--",
    '<a href="https://x.invalid">link</a>',
    "%{x} $\\alpha$ <b>&amp;</b>",
    "\x1b[2Jline\nbreak\u202e",
    "2024-01-01",
    "لحرارة 温度",
    "long " * 60,
]


def findings_of(frame, labels, outcomes=(), facts=None, **run):
    description = described(frame, labels, outcomes)
    own = {n: ClusterFacts(int(size)) for n, size in enumerate(description.primary_sizes)}
    run = {"title": "plant.csv", "search": "concise", "command": "sspc cluster plant.csv"} | run
    return Findings(
        description, own | (facts or {}), RunFacts(features=description.features.names, **run)
    )


def customers(rows=3000):
    """Three segments and some others. The second, which is the largest, churns at 60%."""
    random = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2, -1], np.multiply([0.2, 0.5, 0.25, 0.05], rows).astype(int))
    frame = pd.DataFrame(
        {
            "contract": np.array(["Two year", "Month-to-month", "Two year", "One year"])[labels],
            "balance": random.lognormal(np.array([9, 4, 4, 4])[labels], 0.8).round(),
            "tenure": random.integers(0, 12, rows) + np.array([0, 0, 50, 25])[labels],
            "noise": random.random(rows),
            "churn": np.where(np.arange(rows) % 10 < np.where(labels == 1, 6, 1), "Yes", "No"),
        }
    )
    facts = {
        0: ClusterFacts(rows, separation=0.1, stability=0.4),
        1: ClusterFacts(rows // 2, separation=1, stability=0.95),
    }
    return findings_of(frame, labels, ["churn"], facts)


def planted(columns, clusters, rows=2000, **run):
    """Uniform columns, and equal clusters that are each tight in two of them."""
    random = np.random.default_rng(0)
    values, labels = random.uniform(0, 10, (rows, columns)), np.arange(rows) % (clusters + 1) - 1
    for cluster in range(clusters):
        own = np.ix_(labels == cluster, [cluster % columns, -1 - cluster % columns])
        values[own] = values[own] / 50 + random.uniform(0, 10, 2)
    return findings_of(pd.DataFrame(values).add_prefix("c"), labels, **run)


def awkward():
    """Hostile names on discrete, far-out, tiny, constant and mostly missing columns."""
    random = np.random.default_rng(1)
    columns = [
        random.integers(0, 2, 2000),
        random.choice(HOSTILE[:4], 2000),
        random.integers(0, 101, 2000),
        5_000_000 + random.random(2000),
        random.lognormal(0, 2, 2000) * 1e-9,
        np.where(random.random(2000) < 0.004, -9999, random.normal(20, 3, 2000)),
        np.full(2000, 7.0),
        np.where(random.random(2000) < 0.9, np.nan, random.integers(1, 4, 2000)),
    ]
    tests = [
        (columns[0] == 1) & (columns[1] == HOSTILE[2]),
        (columns[2] < 30) & (columns[3] > 5_000_000.7) & (columns[4] > 1e-9),
        columns[7] > 1,
        columns[5] > 23,
    ]
    return findings_of(
        pd.DataFrame(dict(zip(HOSTILE, columns, strict=True))),
        np.select(tests, range(4), -1),
        title=HOSTILE[0],
        command=f"sspc cluster '{HOSTILE[1]}' --output run",
        skipped={HOSTILE[2] + "2": f"text, such as {HOSTILE[0]}", "": "a row counter"},
        notes=[f"{HOSTILE[4]} looks like a code"],
        scores={"matched_f1": 0.8123, "ari": -0.00001, "f1": 0.9, "e4sc": None},
    )
