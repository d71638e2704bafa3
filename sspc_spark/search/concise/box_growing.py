"""Growing a box from a seed of rows: an interval in each column that the rows keep to."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr, rel_entr

from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.sample import Sample, column_quantiles

BINS = 64  # and one more, for blanks
_SPANS = np.array([1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 21])
_LOW = np.concatenate([np.arange(BINS - span + 1) for span in _SPANS])
_HIGH = _LOW + np.repeat(_SPANS, BINS - _SPANS + 1)
# Cumulative counts times this give each interval's count.
_SPANNED = (np.eye(BINS + 1)[:, _HIGH] - np.eye(BINS + 1)[:, _LOW]).astype(np.float32)
_PRIOR_ROWS = 20  # spread evenly, for a column that boxes cover almost whole


class Box(NamedTuple):
    rows: np.ndarray  # bool
    columns: np.ndarray
    inside: np.ndarray  # rows × its columns: the cell is in the column's interval
    gain: float  # nats saved, less the cost of naming the rows and the intervals
    purity: float  # 1 less the share of its rows that chance would put in its intervals
    hints: list[np.ndarray]  # members that share a further interval: perhaps a nested group


class _Intervals(NamedTuple):
    """One for each column, in bins, with the shares of several sets of cells that it holds."""

    low: np.ndarray
    high: np.ndarray
    own: np.ndarray  # of the members' cells
    other: np.ndarray  # of all other rows' cells
    ordinary: np.ndarray  # of the other cells that no box covers
    even: np.ndarray  # of the bins in use
    nats: np.ndarray  # of evidence that the members' cells are not ordinary


class Grid:
    """The sample's cells in bins of equal width."""

    def __init__(self, sample: Sample) -> None:
        places, numbers = sample.raw.copy(), sample.numbers(None)
        low, high = column_quantiles(numbers, [0.005, 0.995])
        places[:, sample.is_number] = (numbers - low) / np.maximum(high - low, 1e-9) * (BINS - 1)
        self.cells = np.nan_to_num(np.clip(np.rint(places), 0, BINS - 1), nan=BINS).astype(np.intp)
        self._slots = self.cells + (BINS + 1) * np.arange(sample.width)
        self._is_number = sample.is_number
        self._all = self._below(self._slots)
        shown = np.diff(self._all) > 0
        self._even = np.c_[np.zeros(sample.width), shown.cumsum(axis=1)]
        self._even /= np.maximum(self._even[:, -1:], 1)
        self._price = np.log(sample.width * len(_LOW) / c.FALSE_ALARM)
        self.cover(np.zeros(self.cells.shape, bool))

    def cover(self, covered: np.ndarray) -> None:
        """Say which cells belong to boxes, and so are not ordinary."""
        self.covered = covered
        self._uncovered = self._all - self._below(self._slots[covered])

    def grown(self, rows: np.ndarray, among: np.ndarray, loose_turns: int) -> Box | None:
        """Let the rows choose intervals and the intervals choose rows, until both settle.

        A seed is half strangers and half a group, so for `loose_turns` every clear interval
        votes, and none has a veto.
        """
        is_allowed = np.ones(self.cells.shape[1], bool)
        for turn in range(14):
            if not 3 < np.count_nonzero(rows) < len(rows) - 3:
                return None
            found = self._intervals(rows)
            is_clear, is_loose = is_allowed & (found.nats > self._price), turn < loose_turns
            voting = np.flatnonzero(is_clear & (is_loose | (found.own >= c.COVERAGE)))
            if len(voting) < 2:
                return None
            low, high, own, other, _, even, _ = (field[voting] for field in found)
            cells, own = self.cells[:, voting], np.minimum(own, 0.9 if is_loose else 1)
            inside = (cells >= low) & (cells < high)
            missed = ~inside & (cells < BINS)
            votes = inside @ np.log(own / other) + missed @ np.log((1 - own) / (1 - other))
            share = rows.mean()
            before, rows = rows, among & (votes > np.log((1 - share) / share))
            if not is_loose:
                rows &= missed.sum(axis=1) <= 1 + len(voting) // 8
                if np.count_nonzero(rows != before) <= 0.02 * rows.sum():
                    is_free = ~self.covered[:, voting]
                    evidence = _unbiased_nats(inside, missed, is_free, even)
                    if evidence.min() > self._price:
                        break
                    is_allowed[voting[evidence.argmin()]] = False
        else:
            return None
        naming = len(rows) * (entr(share) + entr(1 - share))
        gain = votes[rows].sum() - naming - self._price * len(voting)
        is_hint = (
            is_clear
            & (found.own < c.COVERAGE)
            & (found.own > 2 * np.maximum(found.ordinary, found.even))
        )
        hints: list[np.ndarray] = []
        for at in np.argsort(-found.nats * is_hint, kind="stable")[: is_hint.sum()]:
            hint = (
                rows & (self.cells[:, at] >= found.low[at]) & (self.cells[:, at] < found.high[at])
            )
            if all(np.count_nonzero(hint & seen) < 0.7 * hint.sum() for seen in hints):
                hints.append(hint)
        purity = max(0, 1 - (1 - share) * other.prod() / share)
        return Box(rows, voting, inside, gain, purity, hints) if gain > 0 else None

    def _below(self, slots: np.ndarray) -> np.ndarray:
        """Columns × (BINS + 1): how many of these cells lie below each bin."""
        counts = np.bincount(slots.ravel(), minlength=self._slots.shape[1] * (BINS + 1))
        counts = counts.reshape(-1, BINS + 1)
        return counts.cumsum(axis=1) - counts

    def _intervals(self, rows: np.ndarray) -> _Intervals:
        slots = self._slots[rows]
        below = self._below(slots)
        uncovered = self._uncovered - self._below(slots[~self.covered[rows]])
        sets = np.array(
            [below, self._all - below, uncovered + _PRIOR_ROWS * self._even], np.float32
        )
        own, other, ordinary = (sets @ _SPANNED + 0.5) / (sets[..., -1:] + 1)
        nats = own * np.log(own / ordinary) + (1 - own) * np.log((1 - own) / (1 - ordinary))
        nats[(ordinary > 0.65 * own) | np.outer(~self._is_number, _HIGH - _LOW > 1)] = 0
        best = (nats * (1 + (own >= c.COVERAGE))).argmax(
            axis=1
        )  # whole groups before their middles
        at = np.arange(len(best)), best
        low, high = _LOW[best], _HIGH[best]
        even = (self._even[at[0], high] - self._even[at[0], low]).clip(1e-3, 0.999)
        return _Intervals(
            low, high, own[at], other[at], ordinary[at], even, nats[at] * below[:, -1]
        )


def _unbiased_nats(
    inside: np.ndarray, missed: np.ndarray, is_free: np.ndarray, even: np.ndarray
) -> np.ndarray:
    """Each interval's evidence: how the rows that the other intervals choose differ from the rest.

    The arrays are rows × intervals, and `even` is each interval's share of its column's bins.
    """
    present = inside | missed
    chosen = present & (missed.sum(axis=1, keepdims=True) == missed)
    rows, rest = chosen.sum(axis=0), present & is_free & ~chosen
    share = (chosen & inside).sum(axis=0) / np.maximum(rows, 1)
    usual = ((rest & inside).sum(axis=0) + _PRIOR_ROWS * even) / (rest.sum(axis=0) + _PRIOR_ROWS)
    is_tight = share > np.minimum(c.COVERAGE, 2 * np.maximum(usual, even))
    return (
        is_tight
        * (share > usual)
        * rows
        * (rel_entr(share, usual) + rel_entr(1 - share, 1 - usual))
    )
