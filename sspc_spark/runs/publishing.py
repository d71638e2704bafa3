"""Writing an output folder so that it appears whole, and replaces only what sspc wrote."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sspc_spark.engine.storage import MOVING, Folder
from sspc_spark.errors import UserError

# Marks a folder as ours and lists, a line each, what we put in it.
MARKER = "_SSPC"


def mark(folder: Folder, names: list[str]) -> None:
    folder.write_text(MARKER, "".join(f"{name}\n" for name in names))


def check_free(target: Folder, overwrite: bool) -> None:
    """Refuse to write where something would be lost."""
    _restore(target)
    if not target.exists():
        return
    if not target.is_folder():
        raise UserError(f"{target} is a file; --output names a folder")
    if not _is_ours(target):
        raise UserError(f"{target} already exists, and sspc did not write it; choose another")
    if not overwrite:
        raise UserError(f"{target} already exists; choose another, or add --overwrite")
    if foreign := _foreign(target):
        raise UserError(
            f"{target} holds {foreign[0]}, which sspc did not write and --overwrite would "
            "delete; move it, or choose another folder"
        )


def _is_ours(folder: Folder) -> bool:
    held = folder.names()
    return MARKER in held or all(name.endswith(f".json{MOVING}") for name in held)


def _foreign(folder: Folder) -> list[str]:
    held = folder.names()
    ours = [MARKER, *folder.read_text(MARKER).splitlines()] if MARKER in held else []
    litter = r"\..*\.(crc|part|moving)|\.DS_Store|Thumbs\.db|\..*\.sspc-.*"
    foreign = []
    for name in held:
        if folder.child(name).is_folder() and folder.child(name).exists(MARKER):
            foreign += [f"{name}/{inner}" for inner in _foreign(folder.child(name))]
        elif name not in ours and not re.fullmatch(litter, name):
            foreign.append(name)
    return foreign


@contextmanager
def publishing(target: Folder, overwrite: bool) -> Iterator[Folder]:
    """Give a hidden folder to write in, which becomes `target` if the block succeeds."""
    _drop_abandoned(target)
    check_free(target, overwrite)
    staging = _beside(target, f"new-{uuid.uuid4().hex[:12]}")
    try:
        mark(staging, [])
    except OSError as error:
        raise UserError(f"cannot write in {target.parent}: {error.strerror}") from None
    try:
        yield staging
        if not staging.exists(MARKER):
            raise UserError(f"another run began to write {target}, so this one was dropped")
        mark(staging, [name for name in staging.names() if name != MARKER])
        check_free(target, overwrite)
        _swap(staging, target)
    finally:
        with suppress(Exception):  # what stays is hidden, and the next run removes it
            _restore(target)
            staging.delete()


def _beside(target: Folder, purpose: str) -> Folder:
    return target.parent.child(f".{target.name}.sspc-{purpose}")


def _swap(staging: Folder, target: Folder) -> None:
    earlier = _beside(target, "old")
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
    earlier = _beside(target, "old")
    if not earlier.exists() or _is_finished(target):
        return
    if _is_finished(earlier):
        if _is_ours(target):
            target.delete()
            earlier.move_to(target)
    elif any(name.endswith(MOVING) for name in earlier.names() + target.names()):
        earlier.move_to(target)  # it was on its way out or back, and lies partly in each


def _drop_abandoned(target: Folder) -> None:
    """Remove what killed runs were writing."""
    for name in target.parent.names():
        if name.startswith(_beside(target, "new-").name):
            target.parent.child(name).delete(MARKER)  # first, in case its run is still alive
            target.parent.delete(name)
