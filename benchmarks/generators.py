"""Tables with planted clusters, and the truth about them. Rows are shuffled."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np


class Group(NamedTuple):
    columns: tuple[int, ...]  # ascending
    rows: np.ndarray  # ascending positions


class Planted(NamedTuple):
    values: np.ndarray
    truth: list[Group]


def _split(rng: np.random.Generator, rows: int, shares: Sequence[float]) -> list[np.ndarray]:
    """Disjoint random sets that hold these shares of the rows."""
    ends = np.rint(np.cumsum(shares) * rows).astype(int)
    return [np.sort(part) for part in np.split(rng.permutation(rows), ends)[:-1]]


def _some(rng: np.random.Generator, columns: int, fewest: int, most: int) -> tuple[int, ...]:
    count = min(columns, rng.integers(fewest, most + 1))
    return tuple(sorted(rng.choice(columns, count, replace=False).tolist()))


def _plant(rng: np.random.Generator, values: np.ndarray, group: Group, spread: float) -> None:
    centre = rng.uniform(10, 90, len(group.columns))
    shape = len(group.rows), len(group.columns)
    values[np.ix_(group.rows, group.columns)] = rng.normal(centre, spread, shape)


def planted(
    rows: int,
    columns: int = 20,
    seed: int = 0,
    *,
    clusters: int = 10,
    noise: float = 0.2,
    spreads: Sequence[float] = (2.0,),
) -> Planted:
    """Equal Gaussian clusters in 4 to 10 columns each; all else is uniform on 0 to 100."""
    rng = np.random.default_rng(seed)
    values = rng.uniform(0, 100, (rows, columns))
    parts = _split(rng, rows, [(1 - noise) / clusters] * clusters)
    truth = [Group(_some(rng, columns, 4, 10), part) for part in parts]
    for number, group in enumerate(truth):
        _plant(rng, values, group, spreads[number % len(spreads)])
    return Planted(values, truth)


def densities(rows: int, seed: int = 0) -> Planted:
    """The widest cluster is 25 times as wide as the narrowest, in each column."""
    return planted(rows, 20, seed, clusters=5, spreads=(0.2, 0.5, 1.5, 3, 5))


def wide(rows: int, seed: int = 0) -> Planted:
    return planted(rows, 500, seed)


def extremes(rows: int, seed: int = 0) -> Planted:
    """Three values in a thousand, in every column, are wild."""
    values, truth = planted(rows, 20, seed)
    rng = np.random.default_rng([seed, 1])
    wild = rng.random(values.shape) < 0.003
    values[wild] = rng.choice([-1, 1], wild.sum()) * 10 ** rng.uniform(3, 9, wild.sum())
    return Planted(values, truth)


def _curves(rows: int, seed: int, noise: float, curves: Sequence[Callable]) -> Planted:
    rng = np.random.default_rng(seed)
    values = rng.uniform(-1.3, 1.3, (rows, 20))
    columns = _some(rng, 20, 2, 2)
    parts = _split(rng, rows, [(1 - noise) / len(curves)] * len(curves))
    for part, curve in zip(parts, curves, strict=True):
        point = curve(np.exp(1j * np.pi * rng.random(len(part))))
        values[np.ix_(part, columns)] = rng.normal(np.c_[point.real, point.imag], 0.04)
    return Planted(values, [Group(columns, part) for part in parts])


def moons(rows: int, seed: int = 0, noise: float = 0.05) -> Planted:
    shift = 0.4 + 0.2j
    return _curves(rows, seed, noise, [lambda z: 0.8 * z - shift, lambda z: shift - 0.8 * z])


def rings(rows: int, seed: int = 0, noise: float = 0.05) -> Planted:
    return _curves(rows, seed, noise, [lambda z: z * z, lambda z: z * z / 2])


def overlapping(rows: int, seed: int = 0) -> Planted:
    """Two independent groupings of the same rows, in different columns."""
    rng = np.random.default_rng(seed)
    values = rng.uniform(0, 100, (rows, 20))
    order = rng.permutation(20).tolist()
    truth = [
        Group(tuple(sorted(columns)), part)
        for columns, shares in ((order[:5], [0.4, 0.3, 0.2]), (order[5:9], [0.5, 0.3]))
        for part in _split(rng, rows, shares)
    ]
    for group in truth:
        _plant(rng, values, group, 2)
    return Planted(values, truth)


def survey(rows: int, seed: int = 0, slips: float = 0.03) -> Planted:
    """Twelve on/off columns and twelve from 1 to 5. A few of a group's answers are random."""
    rng = np.random.default_rng(seed)
    lowest, highest = np.repeat([0, 1], 12), np.repeat([1, 5], 12)
    values = rng.integers(lowest, highest + 1, (rows, 24)).astype(float)
    truth = []
    for part in _split(rng, rows, [0.2] * 4):
        columns = _some(rng, 12, 3, 5) + tuple(12 + c for c in _some(rng, 12, 4, 6))
        for column in columns:
            answer = rng.integers(lowest[column], highest[column] + 1)
            values[part[rng.random(len(part)) >= slips], column] = answer
        truth.append(Group(columns, part))
    return Planted(values, truth)


def mixed(rows: int, seed: int = 0) -> Planted:
    """`planted`, with five columns cut down to on/off and five to a scale of 1 to 5."""
    values, truth = planted(rows, 20, seed, clusters=5)
    for group in truth:
        for column in (c for c in group.columns if c < 10):
            values[group.rows, column] = values[group.rows, column].mean()
    values[:, :5] = values[:, :5] >= 50
    values[:, 5:10] = 1 + values[:, 5:10] // 20
    return Planted(values, truth)


def bridged(rows: int, seed: int = 0) -> Planted:
    """Two modes in three of ten columns, and 3% of the rows on a thin line between them."""
    rng = np.random.default_rng(seed)
    values = rng.uniform(0, 100, (rows, 10))
    first, second, bridge = _split(rng, rows, [0.45, 0.42, 0.03])
    values[first, :3] = rng.normal(30, 4, (len(first), 3))
    values[second, :3] = rng.normal(70, 4, (len(second), 3))
    values[bridge, :3] = rng.normal(rng.uniform(30, 70, (len(bridge), 1)), 1, (len(bridge), 3))
    return Planted(values, [Group((0, 1, 2), first), Group((0, 1, 2), second)])


def purchases(rows: int, seed: int = 0, items: int = 2000, loyalty: float = 0.8) -> Planted:
    """Who bought what: ten casual items each, and most of a taste group's 12 to 25 items."""
    rng = np.random.default_rng(seed)
    popularity = 1 / (np.arange(items) + 10)
    values = np.zeros((rows, items), dtype=np.float32)
    casual = rng.choice(items, (rows, 10), p=popularity / popularity.sum())
    np.put_along_axis(values, casual, 1, axis=1)
    truth = [Group(_some(rng, items, 12, 25), part) for part in _split(rng, rows, [0.08] * 8)]
    for columns, part in truth:
        values[np.ix_(part, columns)] = rng.random((len(part), len(columns))) < loyalty
    return Planted(values, truth)


def sensors(rows: int, seed: int = 0) -> Planted:
    """120 channels: 90 readings, 10 near-copies, 10 on/off and 10 constant, with dropouts."""
    rng = np.random.default_rng(seed)
    values = rng.normal(0, 1, (rows, 120))
    truth = [Group(_some(rng, 90, 5, 9), part) for part in _split(rng, rows, [0.3, 0.2, 0.2, 0.1])]
    for columns, part in truth:
        centre = rng.choice([-1, 1], len(columns)) * rng.uniform(1, 5, len(columns))
        values[np.ix_(part, columns)] = rng.normal(centre, 0.2, (len(part), len(columns)))
    values[:, 90:100] = values[:, :10] + rng.normal(0, 0.02, (rows, 10))
    values[:, 100:110] = rng.random((rows, 10)) < rng.uniform(0.1, 0.9, 10)
    values[:, 110:] = 7
    values[:, :100][rng.random((rows, 100)) < 0.003] = np.nan
    values[np.ix_(rng.random(rows) < 0.04, _some(rng, 90, 6, 6))] = -9999
    copied = [Group((*cs, *(90 + c for c in cs if c < 10)), part) for cs, part in truth]
    return Planted(values, copied)


def noise(kind: str, rows: int, seed: int = 0, columns: int = 20) -> np.ndarray:
    """Independent columns: uniform, normal, skewed or discrete."""
    rng = np.random.default_rng(seed)
    shape = rows, columns
    draw = {
        "uniform": lambda: rng.random(shape),
        "normal": lambda: rng.normal(size=shape),
        "skewed": lambda: rng.lognormal(0, rng.uniform(0.5, 2, columns), shape),
        "discrete": lambda: rng.binomial(rng.integers(1, 9, columns), rng.random(columns), shape),
    }
    return draw[kind]().astype(float)


def correlated(rows: int, seed: int = 0, columns: int = 10, factors: int = 3) -> np.ndarray:
    """One Gaussian whose columns share a few factors."""
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=(rows, factors)) @ rng.normal(size=(factors, columns))
    return shared + rng.normal(0, 0.4, (rows, columns))
