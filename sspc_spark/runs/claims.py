"""One writer at a time for an output folder, on file systems that have no locks.

A run makes a hidden folder beside its output, named for its machine, process and time, and then
looks for others. Each announces before it looks, so two never both go on.
"""

import hashlib
import os
import re
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from sspc_spark.engine.storage import Folder
from sspc_spark.errors import UserError

HEARTBEAT_SECONDS = 30.0
# A run on another machine is taken for dead after this. The nightly DAG retries after 5 minutes.
SILENCE_SECONDS = 240.0

_BEAT = "alive-"


@contextmanager
def claimed(target: Folder) -> Iterator[Folder]:
    """A hidden folder to work in, removed afterwards. Refuses if a live run has claimed one."""
    prefix = f".{target.name}.sspc-new-"
    ours = target.parent.child(f"{prefix}{_machine()}-{os.getpid()}-{time.time_ns()}")
    try:
        _beat(ours)
    except OSError as error:
        raise UserError(f"cannot write in {target.parent}: {error.strerror or error}") from None
    done = threading.Event()
    heart = threading.Thread(target=_keep_beating, args=(ours, done), daemon=True)
    heart.start()
    try:
        for name in target.parent.names():
            if name.startswith(prefix) and name != ours.name:
                if _is_alive(target.parent.child(name)):
                    raise UserError(
                        f"another run is writing {target}: wait for it, or choose another folder. "
                        f"If it was killed, this clears within {SILENCE_SECONDS / 60:.0f} minutes"
                    )
                target.parent.delete(name)
        yield ours
    finally:
        done.set()
        heart.join()
        with suppress(Exception):  # what stays is hidden, and a later run removes it
            ours.delete()


def _machine() -> str:
    """Equal where process ids mean the same. Containers may share a host's name, but not those."""
    namespace = 0
    with suppress(OSError):
        namespace = os.stat("/proc/self/ns/pid").st_ino  # noqa: PTH116
    return hashlib.sha256(f"{socket.gethostname()} {namespace}".encode()).hexdigest()[:8]


def _is_alive(claim: Folder) -> bool:
    parts = re.search(r"new-(\w+)-(\d+)-(\d+)$", claim.name)
    if parts is None:
        return False
    machine, process_id, began = parts[1], int(parts[2]), int(parts[3])
    if machine != _machine():
        beats = [int(name.removeprefix(_BEAT)) for name in _beats(claim)]
        return time.time_ns() - max([began, *beats]) < SILENCE_SECONDS * 1e9
    try:
        process = psutil.Process(process_id)
        is_reused = process.create_time() > began / 1e9 + HEARTBEAT_SECONDS  # clocks get adjusted
        return not is_reused and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _beats(claim: Folder) -> list[str]:
    return [name for name in claim.names() if name.startswith(_BEAT)]


def _beat(claim: Folder) -> None:
    earlier = _beats(claim)
    claim.write_text(f"{_BEAT}{time.time_ns()}", "")
    for name in earlier:
        claim.delete(name)


def _keep_beating(claim: Folder, done: threading.Event) -> None:
    while not done.wait(HEARTBEAT_SECONDS):
        with suppress(Exception):  # the next beat may get through
            _beat(claim)
