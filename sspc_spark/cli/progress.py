"""Progress and warnings on standard error."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sspc_spark.redaction import without_credentials
from sspc_spark.report.wording import printable


class _Handler(logging.Handler):
    """Prints warnings. Progress replaces the spinner's text, where there is a terminal."""

    def __init__(self, spinner: Any) -> None:
        super().__init__()
        self.spinner = spinner

    def emit(self, record: logging.LogRecord) -> None:
        message = printable(without_credentials(record.getMessage()))
        if record.levelno >= logging.WARNING:
            print(f"sspc: warning: {message}", file=sys.stderr)
        elif self.spinner is not None:
            self.spinner.update(self.spinner.task_ids[0], description=message)


def _spinner() -> Any:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    spinner = Progress(*columns, console=Console(stderr=True), transient=True)
    spinner.add_task("Starting", total=None)
    return spinner


@contextmanager
def progress_shown() -> Iterator[None]:
    log = logging.getLogger("sspc_spark")
    with ExitStack() as stack:
        handler = _Handler(stack.enter_context(_spinner()) if sys.stderr.isatty() else None)
        stack.callback(log.setLevel, log.level)
        stack.callback(log.removeHandler, handler)
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        # py4j logs a trace of each failure that it also raises, if the root has no handler.
        logging.root.addHandler(silence := logging.NullHandler())
        stack.callback(logging.root.removeHandler, silence)
        yield
