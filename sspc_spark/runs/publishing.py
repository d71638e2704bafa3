"""Writing an output folder so that it appears whole, and replaces only what sspc wrote."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath

from sspc_spark.engine.storage import MOVING, Folder, folder_at
from sspc_spark.errors import UserError
from sspc_spark.redaction import storable
from sspc_spark.runs.claims import claimed
from sspc_spark.runs.ownership import MARKER, foreign_files, mark


@contextmanager
def publishing(
    target: Folder, overwrite: bool, inputs: Iterable[str | None] = (), *, resumes: bool = False
) -> Iterator[Folder]:
    """Give a hidden folder to write in, which becomes `target` if the block succeeds.

    Enter it before any work: it refuses where something would be lost, such as one of `inputs`,
    and keeps other runs away. A job that `resumes` may replace its own unfinished progress.
    """
    with claimed(target) as workspace:
        _restore(target)
        for location in filter(None, inputs):
            _check_input(target, location)
        _check_free(target, overwrite, resumes)
        staging = workspace.child(target.name)
        mark(staging)
        try:
            yield staging
            if not staging.exists(MARKER):
                raise UserError(f"this run was silent for so long that another took {target}")
            mark(staging)
            _check_free(target, overwrite, resumes)
            _swap(staging, target)
        finally:
            with suppress(Exception):  # or else the next run does it
                _restore(target)


def _check_input(target: Folder, location: str) -> None:
    source = folder_at(location, target.get_spark).uri  # may be a pattern
    held = [PurePosixPath(target.uri, path) for path in target.files()]
    places = {place for path in held for place in (path, *path.parents)}
    inside = (place for place in places if place.is_relative_to(target.uri))
    if any(place == PurePosixPath(source) or place.match(source) for place in inside):
        raise UserError(f"--output {target} would delete the input {storable(location)}")


def _check_free(target: Folder, overwrite: bool, resumes: bool) -> None:
    if not target.exists():
        return
    if not target.is_folder():
        raise UserError(f"{target} is a file; --output names a folder")
    if not _is_ours(target):
        raise UserError(f"{target} already exists, and sspc did not write it; choose another")
    if not overwrite and (_is_finished(target) or not resumes):
        raise UserError(f"{target} already exists; choose another, or add --overwrite")
    if foreign := foreign_files(target):
        raise UserError(
            f"{target} holds {foreign[0]}, which sspc did not write and --overwrite would "
            "delete; move it, or choose another folder"
        )


def _is_ours(folder: Folder) -> bool:
    held = folder.names()
    return MARKER in held or all(name.endswith(f".json{MOVING}") for name in held)


def _earlier(target: Folder) -> Folder:
    """Where the folder that is being replaced waits."""
    return target.parent.child(f".{target.name}.sspc-old")


def _swap(staging: Folder, target: Folder) -> None:
    earlier = _earlier(target)
    if target.exists():
        earlier.delete()
        target.move_to(earlier)
    staging.move_to(target)
    for name in earlier.names():
        if name.endswith(".json"):
            earlier.delete(name)  # first, so that a part of it is never put back
    earlier.delete()


def _is_finished(folder: Folder) -> bool:
    return any(name.endswith(".json") for name in folder.names())


def _restore(target: Folder) -> None:
    """Put back the earlier folder if a swap was stopped half way."""
    earlier = _earlier(target)
    if not earlier.exists() or _is_finished(target):
        return
    if _is_finished(earlier):
        if _is_ours(target):
            target.delete()
            earlier.move_to(target)
    elif any(name.endswith(MOVING) for name in earlier.names() + target.names()):
        earlier.move_to(target)  # it was on its way out or back, and lies partly in each
