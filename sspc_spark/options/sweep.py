"""The options of the sweep. Its clusters, eps and tau are grids, in place of the search's."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

from sspc_spark.options.declare import Options, option
from sspc_spark.options.values import Amount, amount, radius, switch, whole_number

MOST_STEPS = 100  # values in one grid
MOST_TRIALS = 1000


def _stepped(text: str) -> list[str]:
    """`first:last:step` written out. Decimals keep 0.1:0.3:0.1 from missing its end."""
    parts = [part.strip() for part in text.split(":")]
    units = {"%" * part.endswith("%") for part in parts}
    try:
        first, last, step = (Decimal(part.removesuffix("%")) for part in parts)
        steps = int((last - first) / step) if step > 0 and last >= first else -1
    except (ValueError, InvalidOperation, OverflowError):
        steps = -1
    if steps < 0:
        raise ValueError("give first:last:step, with last >= first and step > 0, or a comma list")
    if len(units) > 1:
        raise ValueError("give first, last and step all as counts or all as shares")
    unit = units.pop()
    return [f"{first + at * step:f}{unit}" for at in range(min(steps, MOST_STEPS) + 1)]


def grid_of(parse: Callable[[Any], Any]) -> Callable[[Any], tuple[Any, ...]]:
    def parse_grid(value: Any) -> tuple[Any, ...]:
        if isinstance(value, str):
            value = _stepped(value) if ":" in value else value.split(",")
        values = value if isinstance(value, list | tuple) else [value]
        if not 0 < len(values) <= MOST_STEPS:
            raise ValueError(f"give 1 to {MOST_STEPS} values")
        return tuple(dict.fromkeys(map(parse, values)))

    return parse_grid


def _up_to(most: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        if whole_number(1)(value) > most:
            raise ValueError(f"give at most {most}")
        return int(value)

    return parse


@dataclass(frozen=True)
class SweepOptions(Options):
    clusters: tuple[int, ...] | None = option(
        None,
        "concise: numbers of clusters, as 2:12:1 (default: its own choice, and 2 to 8)",
        grid_of(whole_number(1)),
        metavar="GRID",
    )
    eps: tuple[float, ...] | None = option(
        None, "radii, as 8:16:2 or 8,10,14 (default: chosen)", grid_of(radius), metavar="GRID"
    )
    tau: tuple[Amount, ...] | None = option(
        None,
        "neighbours on the full table, as 15%:30%:5% or 20,50 (default: chosen)",
        grid_of(amount),
        metavar="GRID",
    )
    eps_steps: int = option(5, "values of eps in a chosen grid; not concise", _up_to(MOST_STEPS))
    tau_steps: int = option(4, "values of tau in a chosen grid; not concise", _up_to(MOST_STEPS))
    sample: tuple[Amount, ...] | None = option(
        None,
        "sample sizes, as 10%,50% or 1000,5000 (default: two, of up to 10,000 rows)",
        grid_of(amount),
        metavar="SIZES",
    )
    trials: int = option(5, "samples of each size", _up_to(MOST_TRIALS))
    measure: str | None = option(
        None,
        "a key that sspc score prints, saving or stable_saving (default: matched_f1 with --label, "
        "e4sc with --truth, else stable_saving for --clusters and saving for the rest)",
        metavar="NAME",
    )
    cores_only: bool = option(False, "score the clusters without their border rows", switch)
    truth: str | None = option(
        None, 'true clusters, one a line: {"columns": [names], "rows": [ids]}', metavar="FILE"
    )
    apply: bool = option(False, "run the best cell on all rows, into DIR/run", switch)
