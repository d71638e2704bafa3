"""Gathering what a run's summary and page show."""

import pyarrow.compute as pc

from sspc_spark.engine.rows import Rows
from sspc_spark.reading.table import Table
from sspc_spark.report.findings import ClusterFinding, Findings
from sspc_spark.runs.clustering import Clustering
from sspc_spark.runs.survey import TOP_CLUSTERS, Survey

_SHOWN = ("size", "cores", "columns", "low", "high", "eps", "tau", "key")


def findings_of(
    table: Table,
    clustering: Clustering,
    clusters: Rows,
    surveyed: Survey,
    *,
    title: str,
    command: str,
    search: str,
    notes: list[str],
    shows_keys: bool,
) -> Findings:
    best = clusters.map(lambda b: b.filter(pc.less(b["cluster"], TOP_CLUSTERS)), clusters.schema)
    place = {table.features[column]: at for at, column in enumerate(clustering.definitions.used)}
    top = []
    for stored in best.collect().sort_by("cluster").to_pylist():
        number = stored.pop("cluster")
        stored["key"] = stored["key"] if shows_keys else None
        sample = surveyed.sample(number)[:, [place[name] for name in stored["columns"]]]
        top.append(
            ClusterFinding(number=number, sample=sample, **{name: stored[name] for name in _SHOWN})
        )
    shown = {name: place[name] for cluster in top for name in cluster.columns}
    low, high = surveyed.low.tolist(), surveyed.high.tolist()
    return Findings(
        title=title,
        command=command,
        search=search,
        rows=table.count,
        clustered_rows=surveyed.clustered_rows,
        cluster_count=surveyed.clusters,
        top=top,
        overlap=surveyed.overlap[: len(top), : len(top)],
        features=table.features,
        ranges={name: (low[at], high[at]) for name, at in shown.items()},
        sample={name: surveyed.sample()[:, at] for name, at in shown.items()},
        seconds=0,
        skipped=table.skipped,
        missing=table.missing,
        notes=[*table.notes, *notes],
    )
