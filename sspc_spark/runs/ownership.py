"""Which files of an output folder sspc wrote, and so may delete."""

import json
import re

from sspc_spark.engine.storage import Folder

# Holds each file's size by its path, as JSON. In format 1, only the top-level names, a line each.
MARKER = "_SSPC"

_LITTER = re.compile(r"(.*/)?(\.[^/]*\.(crc|part|moving)|\.DS_Store|Thumbs\.db)")
_SWEEP_PROGRESS = re.compile(r"progress/(plan|cells-[0-9a-f]{12})\.json")
_FORMAT_1_FILE = re.compile(
    r"[^/]+|model/model\.json|[^/]+/((cores|directions)/)?"
    r"(_SUCCESS|part-00000\.parquet|part-\d+-[0-9a-f-]{36}-c\d+(\.\w+)+)"
)


def mark(folder: Folder) -> None:
    """Record all that the folder holds as ours."""
    sizes = {path: size for path, size in folder.files().items() if path != MARKER}
    folder.write_text(MARKER, json.dumps(sizes, indent=1))


def foreign_files(folder: Folder) -> list[str]:
    """The paths of the files that were added or changed since the folder was marked."""
    marker = folder.read_text(MARKER) if folder.exists(MARKER) else "{}"
    held = folder.files()
    if marker.startswith("{"):
        written = json.loads(marker)
        ours = {path for path, size in held.items() if written.get(path) == size}
    else:
        names = marker.splitlines()
        ours = {p for p in held if p.split("/")[0] in names and _FORMAT_1_FILE.fullmatch(p)}
        if "run" in names:  # a sweep's, which has a marker of its own
            theirs = {f"run/{path}" for path in foreign_files(folder.child("run"))}
            ours |= {path for path in held if path.startswith("run/")} - theirs
    others = held.keys() - ours - {MARKER}
    others = {p for p in others if not (_LITTER.fullmatch(p) or _SWEEP_PROGRESS.fullmatch(p))}
    return sorted(others, key=lambda path: (path.endswith(MARKER), path))
