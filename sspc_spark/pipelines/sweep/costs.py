"""What cells would cost on the full table, and the loosest corner of a grid that fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.sampling import draw_sample
from sspc_spark.compute.source import Source
from sspc_spark.compute.threads import Spread
from sspc_spark.errors import BudgetError
from sspc_spark.options.density import DensityOptions
from sspc_spark.options.values import Amount
from sspc_spark.pipelines.sweep.passes import Cell, Experiment
from sspc_spark.search.exhaustive.advice import first_fitting, refusal
from sspc_spark.search.exhaustive.cost import Effort, Forecast, whole_forecast
from sspc_spark.search.exhaustive.entry import PROBED_VALUES
from sspc_spark.search.exhaustive.space import Distinct, collapse
from sspc_spark.search.registry import search_for
from sspc_spark.search.thinning import shrunk

_CORNER_LOAD = 0.5  # predictions can be off by a factor of 2
_TOO_SLOW = "over the time budget on the full table"
_TOO_LARGE = "too large a result on the full table"


class Cost(NamedTuple):
    seconds: float  # on the whole cluster
    skipped: str | None  # why the cell cannot be run on the full table


@dataclass(frozen=True, eq=False)
class _Probe:
    distinct: Distinct
    table_rows: int
    options: DensityOptions
    slots: int

    @property
    def budget(self) -> float:
        return self.options.time_budget * self.slots

    def options_at(self, cell: Cell) -> DensityOptions:
        options = cell.applied(self.options)
        return shrunk(options, self.table_rows, len(self.distinct.originals))


def _forecast(probe: _Probe, cell: Cell) -> Forecast:
    share = len(probe.distinct.originals) / probe.table_rows
    longest = float(np.clip(probe.options.time_budget / 100, 3, 20))
    effort = Effort(0.1, longest, probe.budget * share, probe.options.seed, thorough=1.0)
    seconds, size, complete = whole_forecast(probe.distinct, probe.options_at(cell), effort)
    return Forecast(seconds / share, size / share, complete)


def _corner(
    probe: _Probe, ladders: tuple[Sequence[float], Sequence[Amount]]
) -> tuple[float, Amount]:
    """Along the diagonal from the loosest settings, then back as far as each will go."""
    radii, taus = ladders

    def fits(eps: float, tau: Amount) -> bool:
        return _forecast(probe, Cell(eps, tau)).load(probe.budget) <= _CORNER_LOAD

    steps = range(max(len(radii), len(taus)))
    diagonal = [(radii[min(at, len(radii) - 1)], taus[min(at, len(taus) - 1)]) for at in steps]
    eps, tau = first_fitting(diagonal, lambda cell: fits(*cell)) or diagonal[-1]
    eps = first_fitting(radii[: radii.index(eps)], lambda wider: fits(wider, tau)) or eps
    tau = first_fitting(taus[: taus.index(tau)], lambda lower: fits(eps, lower)) or tau
    return eps, tau


class ExhaustiveCosts:
    """Probes the lattice, on the executors."""

    def __init__(self, experiment: Experiment, scaled: Source, spread: Spread) -> None:
        options = experiment.options
        points = draw_sample(scaled, PROBED_VALUES // scaled.width, options.seed).values
        self._probe = _Probe(collapse(points), scaled.count, options, spread.slots)
        self._spread = spread

    def corner(self, radii: Sequence[float], taus: Sequence[Amount]) -> tuple[float, Amount]:
        """Both lists run from loose to strict."""
        return self._spread(_corner, self._probe, [(radii, taus)])[0]

    def of(self, cells: Sequence[Cell]) -> list[Cost]:
        probe = self._probe
        forecasts = self._spread(_forecast, probe, cells)
        loads = [forecast.load(probe.budget) for forecast in forecasts]
        if min(loads) > 1:
            at = int(np.argmin(loads))
            options = probe.options_at(cells[at])
            advice = refusal(probe.distinct, options, probe.slots, forecasts[at])
            raise BudgetError(f"No cell of the grid fits. {advice}")
        return [
            Cost(forecast.wall_seconds(probe.slots), self._excess(forecast) if load > 1 else None)
            for forecast, load in zip(forecasts, loads, strict=True)
        ]

    def _excess(self, forecast: Forecast) -> str:
        return _TOO_SLOW if forecast.seconds > self._probe.budget else _TOO_LARGE


class PolynomialCosts:
    """For the concise search and named subspaces, whose cost no setting makes explode."""

    def __init__(self, experiment: Experiment, scaled: Source, spread: Spread) -> None:
        self._experiment, self._scaled, self._slots = experiment, scaled, spread.slots

    def corner(self, radii: Sequence[float], taus: Sequence[Amount]) -> tuple[float, Amount]:
        return radii[0], taus[0]

    def of(self, cells: Sequence[Cell]) -> list[Cost]:
        experiment, budget = self._experiment, self._experiment.options.time_budget
        settings = (cell.applied(experiment.options) for cell in cells)
        times = [
            search_for(s, experiment.schema).forecast(
                self._scaled, experiment.schema, s, self._slots
            )
            for s in settings
        ]
        if min(times) > budget:
            raise BudgetError(
                f"No cell of the grid fits the --time-budget of {budget:g}s on the full table. "
                f"--time-budget {int(2 * min(times)) + 1}s would fit."
            )
        return [Cost(seconds, _TOO_SLOW if seconds > budget else None) for seconds in times]
