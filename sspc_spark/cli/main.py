"""The `sspc` entry point: choose a command, run it, and turn failures into one message."""

import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from sspc_spark.cli.arguments import parse_command
from sspc_spark.cli.progress import progress_shown
from sspc_spark.errors import UserError
from sspc_spark.options.common import CommonOptions
from sspc_spark.redaction import without_credentials
from sspc_spark.report.wording import printable

# Each is a module here with SUMMARY, ARGUMENTS, OPTIONS and run(values, context) -> str.
COMMANDS = ("cluster", "sweep", "sparse", "score", "assign", "explain", "sql", "pack", "demo")

INTERRUPTED = 130


def main(words: Sequence[str] | None = None, on_spark: bool = False) -> int:
    """`on_spark` keeps `--plan auto` from running a small file without Spark."""
    try:
        command, values = parse_command(COMMANDS, sys.argv[1:] if words is None else words)
        common = CommonOptions.taken_from(values)
    except UserError as error:
        return _failed(str(error), error.status)
    # After parsing, to keep --help quick.
    from sspc_spark.engine.pinning import despite_lost_executors
    from sspc_spark.pipelines.context import Context

    try:
        context = Context(common, on_spark)
        with _stopping_cleanly() as stops, progress_shown(), closing(context):
            result = despite_lost_executors(lambda: command.run(values, context))
    except (Exception, KeyboardInterrupt) as error:
        if stops:  # py4j may have turned the interrupt into an error of its own
            return _failed("stopped", INTERRUPTED)
        if isinstance(error, UserError):
            return _failed(str(error), error.status)
        if common.verbose or not _comes_from_outside(error):
            raise
        from sspc_spark.engine.session import root_cause

        return _failed(f"{root_cause(error)} (--verbose shows more)", 1)
    encoding = sys.stdout.encoding or "utf-8"  # a notebook's stream may have none
    print(result.encode(encoding, "replace").decode(encoding), flush=True)
    return 0


def _failed(message: str, status: int) -> int:
    lines = without_credentials(message).split("\n")
    print("sspc:", "\n".join(map(printable, lines)), file=sys.stderr)
    return status


def _comes_from_outside(error: BaseException) -> bool:
    """A failure of the machine or of Spark, such as a full disk, and so no fault to trace."""
    library = type(error).__module__.partition(".")[0]
    return isinstance(error, OSError | MemoryError) or library in ("py4j", "pyspark")


@contextmanager
def _stopping_cleanly() -> Iterator[list[int]]:
    """Make Ctrl-C and a scheduler's SIGTERM unwind alike; gives the signals that came."""
    stops: list[int] = []

    def stop(number: int, _: object) -> None:
        stops.append(number)
        raise KeyboardInterrupt

    on_main = threading.current_thread() is threading.main_thread()
    before = {n: signal.signal(n, stop) for n in (signal.SIGINT, signal.SIGTERM) if on_main}
    try:
        yield stops
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
