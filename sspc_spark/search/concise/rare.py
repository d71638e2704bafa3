"""Groups too rare for the sample, sought in passes over all rows.

The first pass keeps the rows that the model explains worst, and counts the rows in no group on a
grid for each pair of columns. The second fetches the rows of the grids' bumps. Boxes grown among
these rows are groups if, in a third pass, the rows thin out on each of their sides. Every pass
gives counts or chosen rows, so the result is the same however the rows are split.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.sampling import lots
from sspc_spark.compute.source import Block, Source
from sspc_spark.model.mixture.components import Components
from sspc_spark.model.mixture.model import MixtureModel
from sspc_spark.model.mixture.transform import Transform
from sspc_spark.model.mixture.view import MixtureView
from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.box_growing import Grid
from sspc_spark.search.concise.graph import nearest
from sspc_spark.search.concise.sample import Sample, column_quantiles

_BINS = 48  # and one more, for blanks and values off the grid
_REACH = 3.5  # deviations from a knot's mean to its side


class Knot(NamedTuple):
    """A small Gaussian in a few transformed numbers."""

    features: np.ndarray
    transform: Transform
    mean: np.ndarray
    deviation: np.ndarray
    rows: int = 0
    separation: float = 0.0

    def counts(self, values: np.ndarray) -> np.ndarray:
        """The rows inside it, then those in a slab of half its width on each of its sides."""
        places = (self.transform.apply(values[:, self.features]) - self.mean) / self.deviation
        places = places[(np.abs(places) < 2 * _REACH).all(axis=1)]
        outside = np.count_nonzero(np.abs(places) > _REACH, axis=1)
        beside = places[outside == 1]
        return np.r_[np.sum(outside == 0), np.sum(beside > _REACH, 0), np.sum(beside < -_REACH, 0)]

    def view(self) -> MixtureView:
        """The knot against the rows around it. It adds nothing to the outlier score."""
        width, never = len(self.mean), np.full(2, np.inf)
        # The other component is the standard normal, weighted to have their density at the knot.
        volume = np.log(2 * _REACH * self.deviation).sum()
        normal = -0.5 * (self.mean @ self.mean + width * np.log(2 * np.pi))
        around = np.log(1 + self.rows * (1 - self.separation) / 2) - volume - normal
        components = Components(
            np.array([np.log(self.rows), around]),
            np.array([self.mean, np.zeros(width)]),
            np.array([self.deviation, np.ones(width)]),
            np.zeros((2, width, 0)),
            np.zeros((2, 0, 1)),
            never,
        )
        columns, group = (self.features, np.zeros(0, int), self.transform), np.array([0, -1])
        return MixtureView(*columns, components, group, never, np.zeros(()), np.zeros((), bool))


class _Chosen(NamedTuple):
    """The rows with the lowest scores."""

    score: np.ndarray
    keys: np.ndarray
    values: np.ndarray

    def first(self, count: int) -> "_Chosen":
        rows = np.arange(len(self.keys))
        if len(rows) > count:
            rows = rows[self.score <= np.partition(self.score, count - 1)[count - 1]]
        rows = rows[np.lexsort((self.keys[rows], self.score[rows]))[:count]]
        return _Chosen(self.score[rows], self.keys[rows], self.values[rows])


@dataclass(frozen=True)
class _Scan:
    """What the passes need. `pairs` are positions among the measured features."""

    model: MixtureModel
    features: np.ndarray
    low: np.ndarray  # of the grid, transformed
    high: np.ndarray
    transform: Transform
    pairs: np.ndarray
    kept: int  # rows, of the worst explained and of each bump

    def bins(self, values: np.ndarray) -> np.ndarray:
        """Features × rows."""
        places = (self.transform.apply(values[:, self.features]) - self.low) / (
            self.high - self.low
        )
        return np.where((places >= 0) & (places < 1), places * _BINS, _BINS).T.astype(np.uint8, "C")

    def survey(self, block: Block) -> tuple[_Chosen, np.ndarray]:
        cluster, log_density = self.model.clusters_and_density(block.values)
        tables = np.zeros((len(self.pairs), (_BINS + 1) ** 2), np.int32)
        _count_pairs(self.bins(block.values[cluster < 0]), self.pairs, tables)
        worst = _Chosen(log_density, block.keys, block.values).first(self.kept)
        return worst._replace(values=worst.values[:, self.features]), tables

    def merge_surveys(
        self, one: tuple[_Chosen, np.ndarray], other: tuple[_Chosen, np.ndarray]
    ) -> tuple[_Chosen, np.ndarray]:
        return self.merge_rows([one[0]], [other[0]])[0], one[1] + other[1]

    def fetch(self, bumps: np.ndarray, block: Block) -> list[_Chosen]:
        bins, fetched = self.bins(block.values).astype(np.int16), []
        for pair, x, y, reach in bumps:
            one, other = bins[self.pairs[pair]]
            rows = np.flatnonzero((np.abs(one - x) <= reach) & (np.abs(other - y) <= reach))
            rows = rows[self.model.memberships(block.values[rows])[0] < 0]
            keys, values = block.keys[rows], block.values[np.ix_(rows, self.features)]
            fetched.append(_Chosen(lots(keys, 0), keys, values).first(self.kept))
        return fetched

    def merge_rows(self, one: list[_Chosen], other: list[_Chosen]) -> list[_Chosen]:
        both = (
            map(np.concatenate, zip(a, b, strict=True)) for a, b in zip(one, other, strict=True)
        )
        return [_Chosen(*fields).first(self.kept) for fields in both]


def find_knots(source: Source, sample: Sample, model: MixtureModel) -> list[Knot]:
    """The tight groups, in measured columns, that `model` lacks."""
    measured = np.flatnonzero(sample.is_number & (sample.distinct >= c.MANY_VALUES))
    if len(measured) < 2:
        return []
    sample = sample.of(measured[: c.VIEW_COLUMNS]).straightened()
    low, high = column_quantiles(sample.numbers(None), [0.001, 0.999])
    pairs = np.transpose(np.triu_indices(sample.width, 1))
    pairs = sample.random().permutation(pairs)[: c.SCANNED_PAIRS]
    kept = min(c.FETCHED_ROWS, 100 * c.FETCHED_ROWS // sample.width)
    scan = _Scan(model, sample.features, low, high + 1e-9, sample.transform, pairs, kept)
    worst, tables = source.fold(scan.survey, scan.merge_surveys)
    suspects = [worst]
    if len(bumps := _bumps(tables)):
        suspects += source.fold(partial(scan.fetch, bumps), scan.merge_rows)
    knots = [knot for rows in suspects for knot in _knots_among(rows.values, sample)]
    if not knots:
        return []
    found: list[Knot] = []
    counted = zip(knots, source.fold(partial(_counts, knots), _add_each), strict=True)
    for knot, (inside, *sides) in sorted(counted, key=_own_cells, reverse=True):
        # Rows spread evenly would put half as many on each side as inside.
        stands_out = max(sides) + 3 * np.sqrt(inside) < c.KNOT_SIDE * inside
        is_rare = inside * len(sample) < c.RARE_IN_SAMPLE * source.count
        if stands_out and is_rare and not any(_coincide(knot, other) for other in found):
            found.append(
                knot._replace(rows=int(inside), separation=float(1 - 2 * max(sides) / inside))
            )
    return found


def _own_cells(counted: tuple[Knot, np.ndarray]) -> int:
    """The cells of the rows that a knot holds beyond what its surroundings would put there."""
    knot, (inside, *sides) = counted
    return len(knot.features) * (inside - 2 * max(sides))


def _bumps(tables: np.ndarray) -> np.ndarray:
    """Bumps × (pair, x, y, reach): windows that most exceed independence and what is near."""
    counts = tables.reshape(-1, _BINS + 1, _BINS + 1)[:, :-1, :-1].astype(float)
    expected = counts.sum(axis=2)[:, :, None] * counts.sum(axis=1)[:, None]
    expected /= np.maximum(counts.sum(axis=(1, 2), keepdims=True), 1)
    found = []
    for reach in (0, 1):
        seen, due, seen_around, due_around = (
            side**2 * uniform_filter(table, (0, side, side), mode="constant")
            for side in (2 * reach + 1, 6 * reach + 5)
            for table in (counts, expected)
        )
        due *= np.maximum(seen_around / np.maximum(due_around, 1e-9), 1)
        z = 2 * (np.sqrt(np.abs(seen) + 0.375) - np.sqrt(np.abs(due) + 0.375)).reshape(len(due), -1)
        for pair in np.flatnonzero(z.max(axis=1) > c.BUMP_Z):
            found.append((-z[pair].max(), pair, *divmod(z[pair].argmax(), _BINS), reach + 1))
    return np.array([bump[1:] for bump in sorted(found)[: c.MOST_BUMPS]], int)


def _knots_among(suspects: np.ndarray, sample: Sample) -> Iterator[Knot]:
    """Boxes among these rows (of the sample's columns), with the sample as the ordinary rows."""
    if len(suspects) < c.FEWEST_ROWS:
        return
    values = np.r_[suspects, sample.raw[: c.FETCHED_ROWS]]
    grid = Grid(sample.with_rows(values))
    numbers, free = sample.transform.apply(values), np.arange(len(values)) < len(suspects)

    def knot(rows: np.ndarray, columns: np.ndarray) -> Knot:
        low, mean, high = column_quantiles(numbers[np.ix_(rows, columns)], [0.16, 0.5, 0.84])
        # Wide enough for its sides to hold the next values, where they were rounded.
        own, step = sample.transform.of(columns), sample.step[:, columns].max(axis=0)
        below, above = own.apply(
            column_quantiles(values[np.ix_(rows, columns)], [0.5]) + np.array([-step, step])
        )
        deviation = np.maximum((high - low) / 2, np.abs(above - below) / 6 + 1e-6)
        return Knot(sample.features[columns], own, mean, deviation)

    # The densest spot in all columns at once, widened until it holds its own tails.
    near, squares = nearest(np.nan_to_num(numbers[free]), min(c.KNOT_SEED, len(suspects) - 1))
    rows = near[squares[:, -1].argmin()]
    for _ in range(6):
        whole = knot(rows, np.arange(sample.width))
        is_far = np.abs(numbers[free] - whole.mean) > _REACH * whole.deviation
        rows = np.union1d(rows, np.flatnonzero(~is_far.any(axis=1)))
    for spread in c.KNOT_SPREADS:
        if len(tight := np.flatnonzero(whole.deviation < spread)) > 1:
            yield knot(rows, tight)
    seeds = [free]
    for _ in range(c.KNOT_TRIES):
        if seeds and (box := grid.grown(seed := seeds.pop(), seed, loose_turns=3)):
            free = free & ~box.rows
            seeds += [free, *box.hints]
            yield knot(np.flatnonzero(box.rows), box.columns)


def _coincide(one: Knot, other: Knot) -> bool:
    _, own, others = np.intersect1d(one.features, other.features, return_indices=True)
    apart = np.abs(one.mean[own] - other.mean[others]) / (
        one.deviation[own] + other.deviation[others]
    )
    return len(own) > 1 and bool((apart < _REACH / 2).all())


def _counts(knots: list[Knot], block: Block) -> list[np.ndarray]:
    return [knot.counts(block.values) for knot in knots]


def _add_each(one: list[np.ndarray], other: list[np.ndarray]) -> list[np.ndarray]:
    return list(map(operator.add, one, other))


@kernel
def _count_pairs(bins: np.ndarray, pairs: np.ndarray, tables: np.ndarray) -> None:
    for at in range(len(pairs)):
        one, other, table = bins[pairs[at, 0]], bins[pairs[at, 1]], tables[at]
        for row in range(len(one)):
            table[one[row] * (_BINS + 1) + other[row]] += 1
