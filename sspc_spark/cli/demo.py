"""`sspc demo`."""

import csv
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sspc_spark.cli import cluster

if TYPE_CHECKING:
    from sspc_spark.pipelines.context import Context

SUMMARY = "Cluster the wines that scikit-learn ships, with no parameters."
ARGUMENTS: dict[str, str] = {}
OPTIONS = ()

_OUTPUT = "runs/demo"


def run(values: dict[str, Any], context: "Context") -> str:
    from sklearn.datasets import load_wine

    if context.common.output is None:
        context.common = replace(context.common, output=_OUTPUT, overwrite=True)
    wines = load_wine()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "wines.csv")
        with path.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow([*wines.feature_names, "cultivar"])
            writer.writerows(map(list.__add__, wines.data.tolist(), wines.target[:, None].tolist()))
        return cluster.run({"input": str(path), "label": "cultivar", "csv": True}, context)
