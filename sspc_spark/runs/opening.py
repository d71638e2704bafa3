"""Opening a stored run of any format."""

import json
from dataclasses import dataclass

import pyarrow as pa

from sspc_spark.engine.rows import GetSpark, Rows
from sspc_spark.engine.storage import Folder, folder_at
from sspc_spark.errors import UserError
from sspc_spark.runs.manifest import MANIFEST, Manifest, check_format
from sspc_spark.runs.migration import migrated_clusters, migrated_labels, migrated_manifest
from sspc_spark.runs.model import Model


@dataclass(frozen=True)
class Run:
    folder: Folder
    manifest: Manifest

    def rows(self, name: str) -> Rows:
        """One of the run's tables as format 2 has it: clusters, members, labels and so on."""
        rows = self.folder.read_rows(name)
        if self.manifest.format == 1 and name == "labels":
            return migrated_labels(rows)
        if self.manifest.format == 1 and name == "clusters":
            return migrated_clusters(rows, self.folder.read_rows("labels"))
        return rows

    def model(self) -> Model:
        return Model.load(self.folder.child("model"))

    def cluster_keys(self) -> pa.Array:
        """Each cluster's stable key, by rank."""
        keys = self.folder.read_rows("clusters").select(["cluster", "key"]).collect()
        return keys.sort_by("cluster")["key"].combine_chunks()


def open_run(location: str, get_spark: GetSpark) -> Run:
    folder = folder_at(location, get_spark)
    if not folder.exists():
        raise UserError(f"there is no run at {folder}: the folder does not exist")
    if not folder.is_folder() or not folder.exists(MANIFEST):
        raise UserError(f"{folder} is not a finished run: it has no {MANIFEST}")
    try:
        stored = json.loads(folder.read_text(MANIFEST))
        check_format(int(stored["format"]), folder)
        return Run(folder, Manifest.from_json(migrated_manifest(stored)))
    except UserError:
        raise
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{MANIFEST} in {folder} is damaged, or was not written by sspc") from None
