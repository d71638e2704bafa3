"""Rules that approximate clusters: for each, a few alternatives of a few conditions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce

import numpy as np


@dataclass(frozen=True)
class Threshold:
    column: int
    above: bool  # > `value`; otherwise ≤
    value: float
    or_blank: bool

    def holds(self, own: np.ndarray) -> np.ndarray:
        """For each of the column's values."""
        passed = own > self.value if self.above else own <= self.value
        return passed | np.isnan(own) if self.or_blank else passed


@dataclass(frozen=True)
class OneOf:
    column: int
    codes: tuple[int, ...]  # of categories
    or_blank: bool

    def holds(self, own: np.ndarray) -> np.ndarray:
        """For each of the column's values."""
        blank = np.isnan(own) & self.or_blank
        return reduce(np.logical_or, (own == code for code in self.codes), blank)


Condition = Threshold | OneOf
Rule = list[list[Condition]]  # met by a row that meets every condition of any one list


def _meets(rule: Rule, column: Callable[[int], np.ndarray], rows: int) -> np.ndarray:
    met = np.zeros(rows, bool)
    for conditions in rule:
        met |= reduce(np.logical_and, (one.holds(column(one.column)) for one in conditions))
    return met


@dataclass(frozen=True)
class DecisionList:
    """A row goes to the first group in `order` whose rule it meets, or else to `default`."""

    rules: list[Rule]  # by group
    order: list[int]
    default: int

    def count_block(self, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """3 × groups: the rows that meet its rule, its own among them, and its own that it gets."""
        counts = np.zeros((3, len(self.rules) + 1), np.int64)
        decided = np.full(len(values), self.default)
        column = cache(lambda at: np.ascontiguousarray(values[:, at]))
        for group in reversed(self.order):
            met = _meets(self.rules[group], column, len(values))
            counts[:2, group] = np.count_nonzero(met), np.count_nonzero(groups[met] == group)
            decided[met] = group
        counts[2] = np.bincount(groups[decided == groups], minlength=counts.shape[1])
        return counts
