"""The grid that the user gave, or one chosen for the table, with each cell's predicted cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import product
from typing import Any

import numpy as np

from sspc_spark.compute.source import Source
from sspc_spark.compute.threads import Spread
from sspc_spark.options.density import DensityOptions
from sspc_spark.options.sweep import SweepOptions
from sspc_spark.options.values import Amount, amount
from sspc_spark.pipelines.sweep.costs import Cost, ExhaustiveCosts, PolynomialCosts
from sspc_spark.pipelines.sweep.passes import Cell, Experiment, scaled_sample
from sspc_spark.pipelines.sweep.samples import Draw
from sspc_spark.search.registry import search_for

# From loose to strict. Beyond a quarter of a column's span, neighbours are no longer alike.
_SPAN_SHARES = (0.25, 0.2, 0.16, 0.125, 0.1, 0.08, 0.06, 0.045, 0.03, 0.02, 0.01, 0.005)
_TAU_PERCENTS = ("1", "1.5", "2", "3", "5", "7", "10", "15", "25", "40", "60", "80")
_USUAL_CLUSTERS = (None, *range(2, 9))
_FREE: Any = (None,)
_LEAST_TAU_STEP = Decimal(3)
_MOST_TAU = Decimal(95)


@dataclass(frozen=True)
class Grid:
    """Each axis ascends. None leaves the setting to the concise search."""

    clusters: Sequence[int | None]
    radii: Sequence[float | None]
    taus: Sequence[Amount | None]
    costs: dict[Cell, Cost]

    def as_json(self) -> dict[str, Any]:
        costs = [list(cost) for cost in self.costs.values()]
        taus = [tau and str(tau) for tau in self.taus]
        return {"clusters": self.clusters, "eps": self.radii, "tau": taus, "costs": costs}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Grid":
        axes = stored["clusters"], stored["eps"], [tau and amount(tau) for tau in stored["tau"]]
        costs = (Cost(*cost) for cost in stored["costs"])
        return cls(*axes, dict(zip(_cells(*axes), costs, strict=True)))


def _cells(*axes: Sequence[Any]) -> list[Cell]:
    return [Cell(eps, tau, clusters) for clusters, eps, tau in product(*axes)]


def sweeps_clusters(options: DensityOptions, sweep: SweepOptions) -> bool:
    return options.kind == "concise" and bool(sweep.clusters or not (sweep.eps or sweep.tau))


def lay_grid(experiment: Experiment, sweep: SweepOptions, scaled: Source, spread: Spread) -> Grid:
    options, rows = experiment.options, experiment.table_rows
    pricing = ExhaustiveCosts if search_for(options).walks_lattice else PolynomialCosts
    costs = pricing(experiment, scaled, spread)
    radii, taus = sorted(sweep.eps or ()), _distinct(list(sweep.tau or ()), rows)
    if options.kind != "concise" and not (radii and taus):
        largest = Draw(max(experiment.pool.members).rows, 0)
        span = _usual_span(scaled_sample(experiment, largest))
        # An axis that is given leaves the other its loosest value that fits any cell.
        corner = costs.corner(
            radii[:1] or [float(_rounded(span * share)) for share in _SPAN_SHARES],
            taus[-1:] or [amount(f"{percent}%") for percent in _TAU_PERCENTS],
        )
        chosen = _inside(*corner, sweep)
        radii, taus = radii or chosen[0], taus or _distinct(chosen[1], rows)
    clusters: Sequence[int | None] = _FREE
    if sweeps_clusters(options, sweep):
        clusters = sorted(sweep.clusters) if sweep.clusters else _USUAL_CLUSTERS
    axes = clusters, radii or _FREE, taus or _FREE
    cells = _cells(*axes)
    return Grid(*axes, dict(zip(cells, costs.of(cells), strict=True)))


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


def _inside(eps: float, tau: Amount, sweep: SweepOptions) -> tuple[list[float], list[Amount]]:
    """Arithmetic steps from the corner towards a smaller eps and a larger tau."""
    step = Decimal(f"{eps / sweep.eps_steps:.3g}")
    radii = [float(Decimal(repr(eps)) - at * step) for at in range(sweep.eps_steps)]
    if sweep.tau:
        return sorted(radii), []
    least = tau.number
    room = _rounded(float(_MOST_TAU - least) / sweep.tau_steps)
    return sorted(radii), _shares(least, min(max(least, _LEAST_TAU_STEP), room), sweep.tau_steps)
