"""Which plan a table fits."""

import re
from typing import NamedTuple

import psutil

from sspc_spark.engine.rows import LocalRows
from sspc_spark.engine.spark import SparkEngine
from sspc_spark.errors import BudgetError
from sspc_spark.reading.table import ItemLayout, Table

# The broadcast plan holds the table as read, scaled, by column, and in a search's own index.
_WORKING_COPIES = 4
# The broadcast plan gives a named subspace one core. From this size on, sharing it out is faster.
_ROWS_WORTH_SHARING = 3_000_000
# A pivoted table stays as lists of items, and only its clusters' columns are made dense.
_ITEMS_MADE_DENSE = 400


class _Limit(NamedTuple):
    """The size of table that one of Spark's settings allows."""

    what: str
    setting: str
    most: int  # bytes
    comfortable: float


def fits_here(table: Table, needs_every_column: bool) -> bool:
    """Whether a search on this machine's threads has room for its copies of the table."""
    size = _WORKING_COPIES * _table_bytes(table, needs_every_column)
    return size <= psutil.virtual_memory().total / 2


def choose_plan(
    engine: SparkEngine, table: Table, needs_every_column: bool = False, named_subspaces: int = 0
) -> tuple[str, str]:
    """The plan on Spark for `--plan auto`, and a sentence that says why."""
    size = _table_bytes(table, needs_every_column)
    limit = min(_limits(engine, table), key=lambda limit: limit.comfortable)
    room = f"the {_shown(limit.comfortable)} that {limit.what} of {_shown(limit.most)} allows"
    if size > limit.comfortable:
        return (
            "partitioned",
            f"Chose the partitioned plan: the table's {_shown(size)} exceed {room}.",
        )
    slots = engine.slots
    if table.count >= _ROWS_WORTH_SHARING and 0 < 4 * named_subspaces <= slots:
        return (
            "partitioned",
            f"Chose the partitioned plan: it shares a subspace among {slots} cores.",
        )
    return "broadcast", f"Chose the broadcast plan: the table's {_shown(size)} fit {room}."


def check_broadcast(engine: SparkEngine, table: Table) -> None:
    """Refuse a table of which even one copy is too much."""
    size = _table_bytes(table, False)
    if exceeded := [limit for limit in _limits(engine, table) if size > limit.most]:
        causes = " and ".join(f"{limit.what} of {_shown(limit.most)}" for limit in exceeded)
        enough = -(-_WORKING_COPIES * size // 2**30)
        settings = " ".join(f"--conf {limit.setting}={enough}g" for limit in exceeded)
        raise BudgetError(
            f"--plan broadcast cannot fit the table's {_shown(size)} in {causes}. "
            f"Use --plan partitioned, or {settings}"
        )


def _table_bytes(table: Table, needs_every_column: bool) -> int:
    if table.reading.get("weighed") and isinstance(table.layout, ItemLayout):
        return 8 * (table.layout.lines + 3 * table.count)  # the concise search keeps the lists
    is_sparse = isinstance(table.layout, ItemLayout) and not needs_every_column
    width = min(table.width, _ITEMS_MADE_DENSE) if is_sparse else table.width
    return 8 * table.count * (width + 2)  # with the keys and ids


def _limits(engine: SparkEngine, table: Table) -> list[_Limit]:
    def as_bytes(setting: str, unit: str) -> int:
        number, given = re.findall(r"(\d+)([kmgtp]?)", engine.setting(setting, "1g").lower())[0]
        return int(number) * 1024 ** " kmgtp".index(given or unit)

    driver = as_bytes("spark.driver.memory", "m")
    limits = [_Limit("a driver", "spark.driver.memory", driver, driver / _WORKING_COPIES)]
    results = as_bytes("spark.driver.maxResultSize", " ")
    if results and not isinstance(table.rows, LocalRows):
        limits.append(
            _Limit("a result limit", "spark.driver.maxResultSize", results, 0.8 * results)
        )
    if not engine.is_one_machine:
        executor = as_bytes("spark.executor.memory", "m")
        # Each task has a Python worker of its own, with a copy of its own.
        comfortable = executor / (_WORKING_COPIES * engine.tasks_an_executor)
        limits.append(_Limit("an executor", "spark.executor.memory", executor, comfortable))
    return limits


def _shown(size: float) -> str:
    if size < 2**20:
        return f"{max(1, size / 2**10):.0f} kB"
    return f"{size / 2**20:.0f} MB" if size < 2**30 else f"{size / 2**30:.1f} GB"
