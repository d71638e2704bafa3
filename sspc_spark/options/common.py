"""The options that every command takes."""

from dataclasses import dataclass
from typing import Any

from sspc_spark.options.declare import Options, option
from sspc_spark.options.values import switch


def _setting(value: Any) -> str:
    key, equals, _ = str(value).partition("=")
    if not (key and equals):
        raise ValueError("give KEY=VALUE")
    return str(value)


def _location(value: Any) -> str:
    if not str(value).strip():
        raise ValueError("give a folder")
    return str(value)


@dataclass(frozen=True)
class CommonOptions(Options):
    output: str | None = option(None, "the folder to write", _location, metavar="DIR")
    overwrite: bool = option(False, "replace a folder that sspc wrote earlier", switch)
    master: str | None = option(None, "Spark's master (default: as configured, else local)")
    conf: tuple[str, ...] = option(
        (), "a Spark setting (repeatable)", _setting, metavar="KEY=VALUE", repeatable=True
    )
    verbose: bool = option(False, "show Spark's own log, and the trace of a failure", switch)
