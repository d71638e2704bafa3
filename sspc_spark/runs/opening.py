"""A stored run: its format, and opening one."""

import json
from dataclasses import dataclass
from typing import Any

from sspc_spark.engine.rows import GetSpark, Rows
from sspc_spark.engine.storage import Folder, folder_at
from sspc_spark.errors import UserError

FORMAT = 1
MANIFEST = "run.json"


@dataclass(frozen=True)
class Run:
    folder: Folder
    manifest: dict[str, Any]

    def rows(self, name: str) -> Rows:
        """One of the run's tables: clusters, members, labels, model/cores or coefficients."""
        return self.folder.read_rows(name)


def open_run(location: str, get_spark: GetSpark) -> Run:
    folder = folder_at(location, get_spark)
    if not folder.exists():
        raise UserError(f"there is no run at {folder}: the folder does not exist")
    if not folder.is_folder() or not folder.exists(MANIFEST):
        raise UserError(f"{folder} is not a finished run: it has no {MANIFEST}")
    try:
        manifest = json.loads(folder.read_text(MANIFEST))
        stored_format = int(manifest["format"])
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{MANIFEST} in {folder} is damaged, or was not written by sspc") from None
    if stored_format > FORMAT:
        raise UserError(
            f"{folder} has format {stored_format}, and this version of sspc reads up to "
            f"format {FORMAT}; upgrade sspc_spark"
        )
    return Run(folder, manifest)


def write_json(folder: Folder, name: str, content: dict[str, Any]) -> None:
    text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)
    folder.write_text(name, text + "\n")
