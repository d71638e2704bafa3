"""The grid that the user gave, or one chosen for the table, with each cell's predicted cost."""

from dataclasses import dataclass
from decimal import Decimal
from itertools import product
from typing import Any

import numpy as np

from sspc_spark.compute.source import Source
from sspc_spark.compute.threads import Spread, ThreadSpread
from sspc_spark.options.sweep import SweepOptions
from sspc_spark.options.values import Amount, amount
from sspc_spark.pipelines.sweep.costs import Cost, ExhaustiveCosts, PolynomialCosts
from sspc_spark.pipelines.sweep.passes import Cell, Experiment, sample_problem, scaled_sample
from sspc_spark.pipelines.sweep.samples import Draw
from sspc_spark.pipelines.sweep.verdict import TRUSTED_TAU
from sspc_spark.search.registry import search_for
from sspc_spark.search.thinning import shrunk

# From loose to strict. Beyond a quarter of a column's span, neighbours are no longer alike.
_SPAN_SHARES = (0.25, 0.2, 0.16, 0.125, 0.1, 0.08, 0.06, 0.045, 0.03, 0.02, 0.01, 0.005)
_TAU_PERCENTS = ("1", "1.5", "2", "3", "5", "7", "10", "15", "25", "40", "60", "80")
_LEAST_TAU_STEP = Decimal(3)
_MOST_TAU = Decimal(95)


@dataclass(frozen=True)
class Grid:
    radii: list[float]  # ascending
    taus: list[Amount]  # ascending
    costs: dict[Cell, Cost]

    def as_json(self) -> dict[str, Any]:
        costs = [list(cost) for cost in self.costs.values()]
        return {"eps": self.radii, "tau": list(map(str, self.taus)), "costs": costs}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Grid":
        radii, taus = stored["eps"], [amount(tau) for tau in stored["tau"]]
        costs = (Cost(*cost) for cost in stored["costs"])
        return cls(radii, taus, dict(zip(_cells(radii, taus), costs, strict=True)))


def _cells(radii: list[float], taus: list[Amount]) -> list[Cell]:
    return [Cell(eps, tau) for eps, tau in product(radii, taus)]


def lay_grid(experiment: Experiment, sweep: SweepOptions, scaled: Source, spread: Spread) -> Grid:
    kind, rows = experiment.options.kind, experiment.table_rows
    costs = (ExhaustiveCosts if search_for(experiment.options).walks_lattice else PolynomialCosts)(
        experiment, scaled, spread
    )
    radii, taus = sorted(sweep.eps or ()), _distinct(list(sweep.tau or ()), rows)
    if not radii or not taus:
        largest = Draw(max(experiment.pool.members).rows, 0)
        span = _usual_span(scaled_sample(experiment, largest)[1])
        chosen = None
        if kind == "concise":
            chosen = _around(spread(_pilot, experiment, [largest])[0], span, largest.rows, sweep)
        if chosen is None:
            # An axis that is given leaves the other its loosest value that fits any cell.
            corner = costs.corner(
                radii[:1] or [float(_rounded(span * share)) for share in _SPAN_SHARES],
                taus[-1:] or [amount(f"{percent}%") for percent in _TAU_PERCENTS],
            )
            chosen = _inside(corner, sweep)
        radii, taus = radii or chosen[0], taus or _distinct(chosen[1], rows)
    cells = _cells(radii, taus)
    return Grid(radii, taus, dict(zip(cells, costs.of(cells), strict=True)))


def _distinct(taus: list[Amount], rows: int) -> list[Amount]:
    by_count = {tau.of(rows): tau for tau in reversed(taus)}
    return [by_count[count] for count in sorted(by_count)]


def _rounded(number: float) -> Decimal:
    return Decimal(f"{np.clip(number, 1e-140, 1e140):.2g}")


def _usual_span(points: np.ndarray) -> float:
    columns = (column[~np.isnan(column)] for column in points.T)
    spans = [np.ptp(np.percentile(c, [1, 99])) or np.ptp(c) for c in columns if len(c)]
    return float(np.median([span for span in spans if span > 0] or [100]))


def _shares(first: Decimal, step: Decimal, steps: int) -> list[Amount]:
    return [amount(f"{min(first + at * step, Decimal(100)).normalize():f}%") for at in range(steps)]


def _inside(corner: Cell, sweep: SweepOptions) -> tuple[list[float], list[Amount]]:
    """Arithmetic steps from the corner towards a smaller eps and a larger tau."""
    step = Decimal(f"{corner.eps / sweep.eps_steps:.3g}")
    radii = [float(Decimal(repr(corner.eps)) - at * step) for at in range(sweep.eps_steps)]
    if sweep.tau:
        return sorted(radii), []
    least = corner.tau.number
    room = _rounded(float(_MOST_TAU - least) / sweep.tau_steps)
    return sorted(radii), _shares(least, min(max(least, _LEAST_TAU_STEP), room), sweep.tau_steps)


def _pilot(experiment: Experiment, draw: Draw) -> np.ndarray:
    """Each cluster's eps and its tau as a percentage, when the concise search chooses them."""
    problem = sample_problem(experiment, draw, ThreadSpread())[1]
    options = shrunk(experiment.options, experiment.table_rows, draw.rows)
    found = search_for(options).run(problem, options).members
    return np.array([(one.eps, 100 * one.tau / draw.rows) for one in found])


def _around(
    pilot: np.ndarray, span: float, rows: int, sweep: SweepOptions
) -> tuple[list[float], list[Amount]] | None:
    """Arithmetic steps at and below the settings that the concise search chose by itself.

    One eps has to serve every cluster, and too large a one merges them.
    """
    if not len(pilot):
        return None
    eps, tau = np.median(pilot, axis=0)
    shrink = min(1, _SPAN_SHARES[0] * span / eps)
    eps, tau = shrink * eps, shrink**2 * tau  # as the neighbours would in two columns
    step = _rounded(eps / sweep.eps_steps)
    tau = max(tau, sweep.tau_steps * 100 * TRUSTED_TAU / rows)
    tau_step = _rounded(min(tau, float(_MOST_TAU)) / sweep.tau_steps)
    radii = [float(step * (at + 1)) for at in range(sweep.eps_steps)]
    return radii, _shares(tau_step, tau_step, sweep.tau_steps)
