"""Finding a short decision list that agrees with given labels, by local search on a sample.

With the other rules fixed, covering a row has a known gain or loss, so a rule is the few boxes of
most gain. Each is grown greedily, and then each condition is chosen again given the others, as in
RIPPER's optimisation pass (Cohen 1995).
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.model.description.bins import BLANK, Bins, sum_by_code
from sspc_spark.model.description.rules import Condition, DecisionList, OneOf, Threshold
from sspc_spark.model.description.sample import Sample

MOST_CONDITIONS = 8  # in one cluster's rule
_PRICE = 0.005  # a condition must put this share of its cluster's rows right
_ALONE = 0.1  # the weight of a rule's errors when used alone, beside those of the whole list
_ROUNDS = 3
_ROUNDING = 0.03  # a round threshold may add this share to its condition's errors
_CARE = (0.3, 1, 3)  # a box is grown with each: how much a loss weighs against a gain at first


class _Test(NamedTuple):
    """A condition, and the sampled rows that meet it."""

    condition: Condition
    rows: np.ndarray


_Box = list[_Test]


def find_rules(sample: Sample, bins: Bins, columns: list[np.ndarray]) -> DecisionList:
    """For each group but the last, a rule in its `columns`, of which the earlier wins a tie."""
    groups, weights, count = sample.groups, sample.weights, len(sample.sizes) - 1
    values = np.asfortranarray(sample.values)
    searches = [_BoxSearch(values, bins, own) for own in columns]
    alone = [np.where(groups == group, weights, -weights) for group in range(count)]
    prices = [_PRICE * size for size in sample.sizes]
    boxes = [searches[g].improved([], alone[g], prices[g]) for g in range(count)]
    for finishing in [False] * (_ROUNDS - 1) + [True]:
        met = [search.covered(own) for search, own in zip(searches, boxes, strict=True)]
        unmet = ~reduce(np.logical_or, met, np.zeros(len(groups), bool))
        default = _commonest(groups[unmet], weights[unmet], count)
        order = sorted(range(count), key=lambda g: -_precision(alone[g][met[g]]))
        # Whether each row would be labelled rightly if it got past the rule at each place.
        right_later = [groups == default]
        for group in order[:0:-1]:
            right_later.append(np.where(met[group], groups == group, right_later[-1]))
        undecided = np.ones(len(groups), bool)
        for group in order:
            search = searches[group]
            in_list = weights * undecided * (1.0 * (groups == group) - right_later.pop())
            gains = in_list + _ALONE * alone[group]
            boxes[group] = search.improved(boxes[group], gains, prices[group])
            if finishing:
                boxes[group] = search.rounded(boxes[group], gains)
            undecided &= ~search.covered(boxes[group])
    default = _commonest(groups[undecided], weights[undecided], count)
    rules = [[[test.condition for test in box] for box in own] for own in boxes]
    return DecisionList(rules, order, default)


def _precision(gains: np.ndarray) -> float:
    return gains.sum() / np.abs(gains).sum() if len(gains) else -1.0


def _commonest(groups: np.ndarray, weights: np.ndarray, other_rows: int) -> int:
    return int(np.bincount(groups, weights).argmax()) if len(groups) else other_rows


class _BoxSearch:
    def __init__(self, values: np.ndarray, bins: Bins, columns: np.ndarray) -> None:
        self._values, self._columns = values, columns
        self._bins = bins.select(columns)
        self._everyone = np.ones(len(self._values), bool)

    def _inside(self, box: _Box) -> np.ndarray:
        return reduce(np.logical_and, (test.rows for test in box), self._everyone)

    def covered(self, boxes: list[_Box]) -> np.ndarray:
        return reduce(np.logical_or, map(self._inside, boxes), ~self._everyone)

    def _worth(self, box: _Box, gains: np.ndarray, price: float) -> float:
        return (gains * self._inside(box)).sum() - price * len(box) if box else -math.inf

    def improved(self, boxes: list[_Box], gains: np.ndarray, price: float) -> list[_Box]:
        """Each box is refined or replaced given the others, and more are added while they pay."""
        done: list[_Box] = []
        pending = list(boxes)
        while True:
            earlier = [pending.pop(0)] if pending else []
            room = MOST_CONDITIONS - sum(map(len, done + pending))
            left = gains * ~self.covered(done + pending)
            starts = [*earlier, *(self._grown(left, room, care) for care in _CARE)]
            tries = [self._refined(start, left, price, room) for start in starts]
            best = max(tries, key=lambda box: self._worth(box, left, price))
            if best and (self._worth(best, left, price) > 0 or not (done or pending)):
                done.append(best)
            elif not earlier:
                return done

    def _best_test(self, gains: np.ndarray) -> tuple[float, _Test]:
        bins = self._bins
        gain, at, allowed = _best_split(bins.codes, gains, bins.is_category, bins.code_counts)
        column, or_blank, passed = int(self._columns[at]), bool(allowed[BLANK]), allowed[1:]
        condition: Condition
        if bins.is_category[at]:
            condition = OneOf(column, tuple(np.flatnonzero(passed).tolist()), or_blank)
        else:
            cut = (
                bins.cuts[at][np.count_nonzero(passed == passed[0]) - 1]
                if bins.cuts[at].size
                else 0
            )
            condition = Threshold(column, not passed[0], float(cut), or_blank)
        return gain, _Test(condition, condition.holds(self._values[:, column]))

    def _grown(self, gains: np.ndarray, room: int, care: float) -> _Box:
        """Losses are scaled down to equal the gains, or the best first step would keep no row."""
        box: _Box = []
        wins, losses = np.maximum(gains, 0), np.maximum(-gains, 0)
        while len(box) < room and (won := wins.sum()) > 0 and (lost := losses.sum()) > 0:
            scale = min(1, care * won / lost)
            gain, test = self._best_test(wins - scale * losses)
            if gain <= won - scale * lost + _PRICE * won:
                break
            box.append(test)
            wins, losses = wins * test.rows, losses * test.rows
        return box

    def _refined(self, box: _Box, gains: np.ndarray, price: float, room: int) -> _Box:
        """Replace or drop each condition in turn, and then add those that pay."""
        done: _Box = []
        pending = list(box)
        while box and (pending or len(done) < room):
            earlier = [pending.pop(0)] if pending else []
            left = gains * self._inside(done + pending)
            gain, test = self._best_test(left)
            if gain > left.sum() + price or not (done or pending):
                done.append(test)
            elif not earlier:
                break
        return done

    def rounded(self, boxes: list[_Box], gains: np.ndarray) -> list[_Box]:
        """Move each threshold from a bin's edge to a round number near its best place."""
        for place, box in enumerate(boxes):
            left = gains * ~self.covered(boxes[:place] + boxes[place + 1 :])
            for at, (condition, _) in enumerate(box):
                if isinstance(condition, Threshold):
                    inside = left * self._inside(box[:at] + box[at + 1 :])
                    moved = _moved(condition, self._values[:, condition.column], inside)
                    box[at] = _Test(moved, moved.holds(self._values[:, moved.column]))
        return boxes


@kernel
def _best_split(
    codes: np.ndarray, gains: np.ndarray, is_category: np.ndarray, code_counts: np.ndarray
) -> tuple[float, int, np.ndarray]:
    """The condition whose rows gain most: that gain, its column, and the codes that it allows."""
    sums = sum_by_code(codes, gains, 256)
    best, best_column, best_cut, best_above = -np.inf, 0, 0, False
    for column in range(len(sums)):
        own, count = sums[column], code_counts[column]
        blank, total, positive = max(own[BLANK], 0.0), 0.0, 0.0
        for code in range(1, count):
            total += own[code]
            positive += max(own[code], 0.0)
        up_to = 0.0
        for cut in range(1, count - 1):
            up_to += own[cut]
            gain = blank + (positive if is_category[column] else max(up_to, total - up_to))
            if gain > best + 1e-6:  # a weight is 1 or more, so less than this is rounding
                best, best_column, best_cut, best_above = gain, column, cut, 2 * up_to < total
    allowed = np.empty(code_counts[best_column], np.bool_)
    for code in range(len(allowed)):
        by_gain = code == BLANK or is_category[best_column]
        allowed[code] = sums[best_column, code] > 0 if by_gain else (code > best_cut) == best_above
    return best, best_column, allowed


def _moved(condition: Threshold, values: np.ndarray, gains: np.ndarray) -> Threshold:
    counted = (gains != 0) & (values == values)
    distinct, places = np.unique(values[counted], return_inverse=True)
    if len(distinct) < 2:
        return condition
    up_to = np.cumsum(np.bincount(places, gains[counted]))
    by_gap = up_to[-1] - up_to[:-1] if condition.above else up_to[:-1]
    best = int(by_gap.argmax())
    errors = np.maximum(gains[counted], 0).sum() - by_gap[best]
    too_poor = np.flatnonzero(by_gap < by_gap[best] - _ROUNDING * errors - 1e-6)
    first = too_poor[too_poor < best].max(initial=-1) + 1
    last = too_poor[too_poor > best].min(initial=len(by_gap))
    is_whole = bool(np.all(distinct == np.floor(distinct)))
    value = _roundest(float(distinct[first]), float(distinct[last]), is_whole)
    return Threshold(condition.column, condition.above, value, condition.or_blank)


def _roundest(low: float, high: float, is_whole: bool) -> float:
    """The number of fewest digits in the middle half of [low, high)."""
    middle, reach = low / 2 + high / 2, high / 4 - low / 4
    candidates = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    value = 0.0 if abs(middle) <= reach else next(c for c in candidates if abs(c - middle) <= reach)
    return float(math.floor(value)) if is_whole else value if value < high else low
