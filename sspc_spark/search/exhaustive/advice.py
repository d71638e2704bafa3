"""Settings that would fit, for the message that refuses a search."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from sspc_spark.errors import BudgetError
from sspc_spark.options.declare import flag
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.exhaustive.cost import (
    LARGE_ROWS,
    MOST_RESULT_BYTES,
    Effort,
    Forecast,
    thinned_forecast,
    whole_forecast,
)
from sspc_spark.search.exhaustive.space import Distinct

_EPS_FACTORS = (0.8, 0.65, 0.5, 0.35, 0.2, 0.1, 0.02)
_TAU_FACTORS = (1.25, 1.5, 2, 3, 5, 10, 30, 100, 1000, 10_000)


def first_fitting(values: Sequence[Any], fits: Callable[[Any], bool]) -> Any:
    """The first that fits, by bisection; None if none does."""
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if fits(values[middle]) else (middle + 1, high)
    return values[low] if low < len(values) else None


def fitting_settings(distinct: Distinct, options: DensityOptions, slots: int) -> list[str]:
    """Changes of one option each, with which the search is predicted to fit with room to spare."""
    assert options.eps is not None and options.tau is not None
    rows, budget = len(distinct.originals), options.time_budget * slots
    large = len(distinct.points) > LARGE_ROWS

    def fits(**change: Any) -> bool:
        predict = thinned_forecast if large else whole_forecast
        cost = predict(distinct, replace(options, **change), Effort(0.15, 2.0, budget))
        return cost.complete and cost.load(budget / (30 if large else 4), MOST_RESULT_BYTES / 4) < 1

    tau = options.tau.of(rows)
    taus = {min(int(tau * factor) + 1, rows * 9 // 10) for factor in _TAU_FACTORS}
    ladders: dict[str, list[Any]] = {
        "redundancy": [0.1]
        if options.redundancy == "off" or float(options.redundancy) > 0.1
        else [],
        "eps": [max(1e-150, float(f"{options.eps * factor:.2g}")) for factor in _EPS_FACTORS],
        "tau": sorted(more for more in taus if more > tau),
    }
    settings = []
    for name, ladder in ladders.items():
        value = first_fitting(ladder, lambda value, name=name: fits(**{name: value}))  # type: ignore[misc]
        if value is not None:
            settings.append(f"{flag(name)} {value}".removesuffix(".0"))
    return settings


def _duration(seconds: float) -> str:
    for unit, length in ("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.3g} s"


def refusal(distinct: Distinct, options: DensityOptions, slots: int, cost: Forecast) -> BudgetError:
    about = "about" if cost.complete else "at least"
    settings = fitting_settings(distinct, options, slots)
    if cost.result_bytes / MOST_RESULT_BYTES > max(1, cost.seconds / slots / options.time_budget):
        cause = (
            f"its clusters would take {about} {cost.result_bytes / 2**30:,.1f} GB, "
            f"and the limit is {MOST_RESULT_BYTES / 2**30:g} GB"
        )
    else:
        cause = (
            f"it would take {about} {_duration(cost.seconds / slots)}, "
            f"and --time-budget is {_duration(options.time_budget)}"
        )
        if (
            cost.complete
            and cost.result_bytes < MOST_RESULT_BYTES
            and cost.seconds < slots * 86_400
        ):
            settings.append(f"--time-budget {int(2 * cost.seconds / slots / 60) + 1}m")
    return BudgetError(
        f"The exhaustive search at --eps {options.eps:g} --tau {options.tau} does not fit: "
        f"{cause}. Any one of these should fit: {'; '.join([*settings, '--search concise'])}."
    )
