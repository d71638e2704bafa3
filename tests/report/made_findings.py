"""Findings of planted clusters, made without a search."""

import numpy as np

from sspc_spark.report.findings import ClusterFinding, Findings


def findings_of(values, names, clusters, **changes):
    """`clusters` are pairs of row and column positions."""
    top = [
        ClusterFinding(
            number=number,
            size=len(rows),
            cores=len(rows),
            columns=[names[column] for column in columns],
            low=np.nanmin(values[np.ix_(rows, columns)], axis=0).tolist(),
            high=np.nanmax(values[np.ix_(rows, columns)], axis=0).tolist(),
            eps=None if changes.get("search") == "sparse" else 4.0,
            tau=None if changes.get("search") == "sparse" else 20,
            sample=values[np.ix_(rows[:1000], columns)],
        )
        for number, (rows, columns) in enumerate(clusters)
    ]
    sets = [set(rows) for rows, _ in clusters]
    by_name = dict(zip(names, values.T, strict=True))
    facts = {
        "title": "plant.csv",
        "command": "sspc cluster plant.csv --output run",
        "search": "concise",
        "rows": len(values),
        "clustered_rows": len(set().union(*sets)),
        "cluster_count": len(top),
        "top": top,
        "overlap": np.array([len(a & b) for a in sets for b in sets], int).reshape(2 * [len(top)]),
        "features": names,
        "ranges": {name: (np.nanmin(v), np.nanmax(v)) for name, v in by_name.items()},
        "sample": {name: v[:2000] for name, v in by_name.items()},
        "seconds": 3.2,
        "missing": {
            name: int(np.isnan(v).sum()) for name, v in by_name.items() if np.isnan(v).any()
        },
    }
    return Findings(**facts | changes)


def planted(names, widths, rows=2000, **changes):
    """Uniform columns from 0 to 10, and a tight cluster in `width` of them for each of `widths`."""
    random = np.random.default_rng(0)
    values = random.uniform(0, 10, (rows, len(names)))
    clusters = []
    for members, width in zip(
        np.array_split(random.permutation(rows), len(widths) + 1), widths, strict=False
    ):
        columns = np.sort(random.choice(len(names), width, replace=False))
        centre = random.uniform(1, 9, width)
        values[np.ix_(members, columns)] = centre + random.uniform(-0.4, 0.4, (len(members), width))
        clusters.append((members, columns))
    return findings_of(values, names, clusters, **changes)


HOSTILE = [
    "<img src=x onerror=\"document.title='run'\">",
    "</script><script>document.title='run'</script><!--",
    '<a href="https://example.invalid">link</a>',
    "%{x} $\\alpha$ <b>&amp;</b>",
    "\x1b[2Jline\nbreak\u202e",
    "2024-01-01",
    "لحرارة 温度",
    "long " * 60,
]


def awkward():
    """Hostile names on discrete, far-out, tiny, constant and mostly missing columns."""
    random = np.random.default_rng(1)
    values = np.column_stack(
        [
            random.integers(0, 2, 2000),
            random.integers(1, 6, 2000),
            random.integers(0, 101, 2000),
            5_000_000 + random.random(2000),
            random.lognormal(0, 2, 2000) * 1e-9,
            np.where(random.random(2000) < 0.004, -9999, random.normal(20, 3, 2000)),
            np.full(2000, 7.0),
            np.where(random.random(2000) < 0.9, np.nan, random.integers(1, 4, 2000)),
        ]
    )
    clusters = [
        (np.flatnonzero((values[:, 0] == 1) & (values[:, 1] == 4)), [0, 1]),
        (np.flatnonzero((values[:, 2] < 30) & (values[:, 3] > 5_000_000.7)), [2, 3, 4, 5]),
        (np.flatnonzero(values[:, 7] > 0), [6, 7]),
        (np.flatnonzero(abs(values[:, 5] - 20) < 1), [5]),
    ]
    return findings_of(
        values,
        HOSTILE,
        clusters,
        title=HOSTILE[0],
        command=f"sspc cluster '{HOSTILE[1]}' --output run",
        skipped={HOSTILE[2] + "2": f"text, such as {HOSTILE[0]}", "": "a row counter"},
        notes=[f"{HOSTILE[4]} looks like a code"],
        scores={"matched_f1": 0.8123, "ari": -0.00001, "f1": 0.9, "e4sc": None},
    )
