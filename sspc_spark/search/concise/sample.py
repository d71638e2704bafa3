"""The rows that the search looks at, in an order that depends on their values alone."""

from dataclasses import dataclass, replace

import numpy as np

from sspc_spark.compute.sampling import lots
from sspc_spark.model.mixture.transform import LARGEST, Transform
from sspc_spark.model.mixture.view import as_codes
from sspc_spark.model.schema import Kind, Schema
from sspc_spark.search.concise import constants as c

_TINY = 1e-290
_Z_90, _Z_98 = 1.2816, 2.0537  # quantiles of the standard normal


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows × columns. Whatever is drawn at random depends on the seed and the values alone."""

    raw: np.ndarray  # in the input's units, categories as codes
    step: np.ndarray  # of each cell: how coarsely its value was rounded
    features: np.ndarray  # each column's position in the schema
    levels: np.ndarray  # how many codes each category has; 0 for a number
    distinct: np.ndarray  # how many values each column shows
    transform: Transform  # meaningless for a category
    seed: int

    def __len__(self) -> int:
        return len(self.raw)

    @property
    def width(self) -> int:
        return len(self.features)

    @property
    def is_number(self) -> np.ndarray:
        return self.levels == 0

    def of(self, columns: np.ndarray) -> "Sample":
        cells = self.raw.take(columns, axis=1), self.step.take(columns, axis=1)
        by_column = self.features[columns], self.levels[columns], self.distinct[columns]
        return Sample(*cells, *by_column, self.transform.of(columns), self.seed)

    def rows(self, chosen: np.ndarray) -> "Sample":
        return replace(self, raw=self.raw[chosen], step=self.step[chosen])

    def with_rows(self, raw: np.ndarray) -> "Sample":
        """Other rows of the same columns, which are not dithered."""
        return replace(self, raw=raw, step=np.zeros(raw.shape))

    def straightened(self) -> "Sample":
        """Bent only for long tails. A group at one end skews a column too, and bending for that
        would warp the shapes and boxes in it."""
        dithered = _dithered(self.raw, self.step, self.random())
        return replace(self, transform=_fit_transform(dithered, self.distinct, tails_only=True))

    def random(self, stream: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream])

    def numbers(self, stream: int | None = 0) -> np.ndarray:
        """The number columns, transformed. Unless `stream` is None, they are dithered.

        Dithering spreads a value over the step that it was rounded to, so that a few-valued
        column makes no valley at every value and no spike of infinite density.
        """
        raw = self.raw[:, self.is_number]
        if stream is not None:
            raw = _dithered(raw, self.step[:, self.is_number], self.random(stream))
        return np.ascontiguousarray(self.transform.of(self.is_number).apply(raw))

    def rounding(self) -> np.ndarray:
        """For each transformed number, the variance of its dither; 0 for a blank."""
        raw, step = self.raw[:, self.is_number], self.step[:, self.is_number]
        low, high = (self.transform.of(self.is_number).apply(raw + s * step) for s in (-0.5, 0.5))
        return np.nan_to_num((high - low) ** 2 / 12)

    def codes(self) -> np.ndarray:
        return as_codes(self.raw[:, ~self.is_number])


def sample_size(width: int) -> int:
    return max(c.FEWEST_SAMPLE_ROWS, min(c.SAMPLE_ROWS, c.SAMPLE_CELLS // max(1, width)))


def as_sample(values: np.ndarray, schema: Schema, seed: int) -> Sample:
    values = np.where(np.isnan(values), np.nan, np.clip(values, -LARGEST, LARGEST) + 0.0)
    rows, features = _content_order(values)
    raw = values[np.ix_(rows, features)]
    kinds = [schema.columns[at] for at in features]
    levels = np.array([len(k.categories) + 1 if k.kind == Kind.CATEGORY else 0 for k in kinds])
    step, distinct = np.zeros(raw.shape), np.zeros(len(features), int)
    for at, line in enumerate(raw.T):
        step[:, at], distinct[at] = _rounding_steps(line)
    dithered = _dithered(raw, step, np.random.default_rng(seed))
    transform = _fit_transform(dithered, distinct, tails_only=False)
    return Sample(raw, step, features, levels, distinct, transform, seed)


def column_quantiles(values: np.ndarray, shares: list[float]) -> np.ndarray:
    """Shares × columns, of the cells that are not blank; 0 for a column that has none."""
    ordered = np.sort(values, axis=0)
    last = np.maximum((ordered == ordered).sum(axis=0) - 1, 0)
    return np.nan_to_num(
        np.take_along_axis(ordered, np.rint(np.outer(shares, last)).astype(int), 0)
    )


def _content_order(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns sorted by hashes of what they hold, which no reordering changes."""
    cells = lots(np.ascontiguousarray(values).view(np.int64), 0)
    of_columns = cells.sum(axis=0)
    of_rows = lots((cells ^ of_columns).view(np.int64), 1).sum(axis=1)
    of_columns = lots((cells ^ of_rows[:, None]).view(np.int64), 2).sum(axis=0)
    columns = np.argsort(of_columns, kind="stable")
    return np.argsort((cells[:, columns] * (2 * of_columns[columns] + 1)).sum(axis=1)), columns


def _rounding_steps(line: np.ndarray) -> tuple[np.ndarray, int]:
    """For each cell, the gap to the nearest other value, or the column's usual gap if less."""
    held, places = np.unique(line, return_inverse=True)
    gaps = np.diff(held[held == held])
    if not len(gaps):
        return np.full(len(line), 1e-6 * np.nansum(np.abs(held))), int(held[0] == held[0])
    nearest = np.minimum(np.r_[np.inf, gaps], np.r_[gaps, np.inf])
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    return np.r_[np.minimum(nearest, usual), 0][places], len(gaps) + 1


def _dithered(raw: np.ndarray, step: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return raw + step * (rng.random(raw.shape) - 0.5)


def _fit_transform(values: np.ndarray, distinct: np.ndarray, tails_only: bool) -> Transform:
    """A shifted logarithm, from the quantiles of a three-parameter lognormal."""
    shares = [0, 0.02, 0.1, 0.5, 0.9, 0.98, 1]
    least, low, lower, middle, upper, high, most = column_quantiles(values, shares)
    is_flat = high - low < _TINY
    low[is_flat], high[is_flat] = least[is_flat], most[is_flat]
    span = np.where(high - low < _TINY, 1, high - low)
    below = np.clip((middle - low) / span, 1 / 30, 29 / 30)
    longer, is_left = np.maximum(below, 1 - below), below > 0.5
    sigma = np.log(longer / (1 - longer)) / _Z_98 * (distinct > 2)
    if tails_only:
        reach = longer / np.maximum(np.where(is_left, middle - lower, upper - middle) / span, 1e-9)
        sigmas = np.linspace(1e-3, 2, 50)
        by_tail = np.interp(reach, np.expm1(_Z_98 * sigmas) / np.expm1(_Z_90 * sigmas), sigmas)
        sigma = np.minimum(sigma, 2 * by_tail)
    bend = np.maximum(np.expm1(2 * _Z_98 * sigma), 1e-9)
    origin, span = high * is_left + low * ~is_left, np.where(is_left, -span, span)
    plain = Transform(origin, span, bend, np.zeros(len(span)), np.ones(len(span)))
    places = np.clip(plain.apply(values), -0.5, 1.5)
    present = np.maximum((values == values).sum(axis=0), 1)
    centre = np.nansum(places, axis=0) / present
    deviation = np.sqrt(np.nansum((places - centre) ** 2, axis=0) / present)
    # Halfway between scaling by deviation and by range, which favours columns with several modes.
    return plain._replace(centre=centre, scale=np.sqrt(np.where(deviation > 0, deviation, 1) / 4))
