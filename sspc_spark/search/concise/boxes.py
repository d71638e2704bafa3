"""Groups that each keep to an interval in columns of their own, and are ordinary in the others.

Each grows from a crowded window in a pair of columns (as in P3C and STATPC), and they may nest and
overlap. They are the answer only if columns are independent within each: a latent class model.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import entr, rel_entr

from sspc_spark.compute.threads import check_time
from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.dependence import Pairs, dependent_pairs, originals, random_ranks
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


def find_boxes(sample: Sample) -> list[Box]:
    """The boxes, or none if they do not account for the columns' dependence."""
    # A near copy would be a second witness to whatever its original says.
    kept, place = np.unique(originals(sample.raw, sample.random()), return_inverse=True)
    boxes = []
    for box in _among_originals(sample.of(kept)):
        columns = np.flatnonzero(np.isin(place, box.columns))
        inside = box.inside[:, box.columns.searchsorted(place[columns])]
        boxes.append(box._replace(columns=columns, inside=inside))
    return boxes


def _among_originals(sample: Sample) -> list[Box]:
    grid, rng = Grid(sample), sample.random()
    pairs = dependent_pairs(random_ranks(sample.raw, rng))
    boxes: list[Box] = []
    left, unexplained = pairs, 1.0
    while len(left.first) and unexplained > c.UNEXPLAINED / 10:
        boxes = _more_boxes(sample, grid, boxes, left)
        if not boxes or _depth(boxes) > 2 * c.BOXES_A_ROW:
            return []
        boxes = _needed(_regrown(sample, grid, boxes), sample)
        if not boxes:
            return []
        left, was = dependent_pairs(_ranks_within(sample, boxes, rng)), unexplained
        excess = np.zeros((sample.width,) * 2)
        excess[left.first, left.second] = left.excess
        unexplained = np.minimum(excess[pairs.first, pairs.second] / pairs.excess, 1).mean()
        # Two groups in one box leave little beside what separate groups gave, but in many pairs.
        unexplained = max(unexplained, (len(left.first) - 3) / len(pairs.first) / 8)
        # Rows in most of a box's intervals are its tails.
        outside = sample.raw[np.all([box.inside.mean(axis=1) < 0.5 for box in boxes], axis=0)]
        if unexplained <= c.UNEXPLAINED and len(outside) >= c.FEWEST_ROWS:
            # A few groups that were missed show best among the rows that no box holds.
            left = dependent_pairs(random_ranks(outside, rng))
            unexplained = max(unexplained, len(left.first) / len(pairs.first) / 4)
        if unexplained > 0.7 * was or len(boxes) >= c.MOST_BOXES:
            break
    grid.cover(_covers(boxes, sample) > 0)
    fits = unexplained <= c.UNEXPLAINED and _depth(boxes) <= c.BOXES_A_ROW
    return boxes if boxes and fits and _leave_something_out(boxes, grid) else []


def _leave_something_out(boxes: list[Box], grid: Grid) -> bool:
    """Columns in which a box's rows are like any others, or rows that are spread widely.

    Otherwise the graph does better, since it sets no limit to a group's width.
    """
    ranks = random_ranks(np.where(grid.covered, np.nan, grid.cells), np.random.default_rng(0))
    ordinary = unusual = 0
    for box in boxes:
        free = (~grid.covered[box.rows]).sum(axis=0)
        is_shared = (free > box.rows.sum() / 4) & (free < 0.9 * (~grid.covered).sum(axis=0))
        shift = np.abs(ranks[is_shared][:, box.rows].mean(axis=1) - 0.5)
        ordinary, unusual = ordinary + np.sum(shift < 0.1), unusual + np.sum(shift >= 0.1)
    if ordinary - 3 * unusual > c.ORDINARY_COLUMNS * len(boxes) * len(ranks):
        return True
    rest = grid.cells[~np.any([box.rows for box in boxes], axis=0)]
    if len(rest) < 0.05 * len(grid.cells):
        return False
    low, high = column_quantiles(np.where(rest < BINS, rest, np.nan), [0.25, 0.75])
    return bool(np.median(high - low) > BINS / 3)


def _depth(boxes: list[Box]) -> float:
    """How many boxes hold a row that any holds, on average."""
    held = np.sum([box.rows for box in boxes], axis=0)
    return held.sum() / max(1, np.count_nonzero(held))


def _more_boxes(sample: Sample, grid: Grid, boxes: list[Box], pairs: Pairs) -> list[Box]:
    """Seed in each pair's cells that no box covers, until seeds keep failing."""
    boxes, rng, everyone = list(boxes), sample.random(), np.ones(len(sample), bool)
    grid.cover(_covers(boxes, sample) > 0)
    tries, tried = 0, set()
    for pair in np.transpose(pairs[:2])[: c.SEED_PAIRS]:
        windows = _crowded_windows(grid.cells[:, pair], grid.covered[:, pair].sum(axis=1) == 0)
        seeds = [(rows, everyone) for rows in windows]
        while seeds:
            check_time()
            tries += 1
            if tries > c.BOX_TRIES + 4 * len(boxes) or len(boxes) >= c.MOST_BOXES:
                return boxes
            box = grid.grown(*seeds.pop(), loose_turns=3)
            if (
                not box
                or _novelty(box, grid.covered) < c.NOVELTY / 3
                or box.rows.tobytes() in tried
            ):
                continue
            tried.add(box.rows.tobytes())
            seeds += [(rows, rows) for rows in box.hints]
            if _has_independent_columns(sample, box, rng):
                boxes.append(box)
                grid.cover(grid.covered | (_covers([box], sample) > 0))
                if _depth(boxes) > 2 * c.BOXES_A_ROW < _depth(boxes := _needed(boxes, sample)):
                    return boxes
    return boxes


def _regrown(sample: Sample, grid: Grid, boxes: list[Box]) -> list[Box]:
    """Grow each again, now that the others show which cells are ordinary."""
    grid.cover(_covers(boxes, sample) > 0)
    rng, everyone = sample.random(), np.ones(len(sample), bool)
    # The last group of a table has no other rows to stand out from, so the rest are a seed too.
    seeds = [*(box.rows for box in boxes), ~np.any([box.rows for box in boxes], axis=0)]
    again = (grid.grown(rows, everyone, loose_turns=0) for rows in seeds)
    return [box for box in again if box and _has_independent_columns(sample, box, rng)]


def _has_independent_columns(sample: Sample, box: Box, rng: np.random.Generator) -> bool:
    """Whether, among its rows, half of a box's columns do not closely follow an earlier one."""
    correlation = np.corrcoef(random_ranks(sample.raw[box.rows][:, box.columns], rng))
    independent = np.count_nonzero(np.abs(np.triu(correlation, 1)).max(axis=0) < 0.6)
    return bool(independent >= max(2, len(box.columns) / 2))


def _crowded_windows(cells: np.ndarray, free: np.ndarray) -> list[np.ndarray]:
    """The free rows in the window of two columns that most exceeds independence, if it is clear.

    A group that dominates both columns hardly exceeds it, so the fullest window is a seed too.
    """
    one, other = cells.T // 2
    side = BINS // 2
    table = np.bincount((one * (side + 1) + other)[free], minlength=(side + 1) ** 2)
    below = np.zeros((side + 1, side + 1))
    below[1:, 1:] = table.reshape(side + 1, -1)[:-1, :-1].cumsum(axis=0).cumsum(axis=1)
    most, windows = np.log(side**2 / c.FALSE_ALARM), [(0, 0, 0)] * 2
    for span in (2, 4, 8):
        strips = below[span:] - below[:-span]
        seen = strips[:, span:] - strips[:, :-span]
        expected = np.outer(strips[:, -1], below[-1, span:] - below[-1, :-span])
        expected /= max(1, below[-1, -1])
        nats = np.where(seen > expected, rel_entr(seen, expected) - seen + expected, 0)
        if nats.max() > most:
            most, windows[1] = nats.max(), (*divmod(int(nats.argmax()), len(nats)), span)
        if span == 4 and seen.max() > below[-1, -1] / 4:
            windows[0] = (*divmod(int(seen.argmax()), len(seen)), span)
    return [
        free & (one >= x) & (one < x + span) & (other >= y) & (other < y + span)
        for x, y, span in windows
        if span
    ]


def _covers(boxes: list[Box], sample: Sample) -> np.ndarray:
    """How many boxes cover each cell."""
    covers = np.zeros(sample.raw.shape, np.int16)
    for box in boxes:
        covers[np.ix_(box.rows, box.columns)] += 1
    return covers


def _novelty(box: Box, covered: np.ndarray) -> float:
    return 1 - float((covered[box.rows][:, box.columns] > 0).mean())


def _needed(boxes: list[Box], sample: Sample) -> list[Box]:
    """Without those whose cells the others cover: unions and intersections of real groups."""
    boxes, covers = list(boxes), _covers(boxes, sample)
    while boxes:
        is_shared = covers > 1
        novelty = [(_novelty(box, is_shared), box.gain) for box in boxes]
        if min(novelty)[0] >= c.NOVELTY:
            break
        gone = boxes.pop(novelty.index(min(novelty)))
        covers[np.ix_(gone.rows, gone.columns)] -= 1
    return boxes


def _ranks_within(sample: Sample, boxes: list[Box], rng: np.random.Generator) -> np.ndarray:
    """Each cell's rank among the cells of its column that the same box, or none, covers."""
    owner = np.full(sample.raw.shape, -1)
    for at in np.argsort([-box.rows.sum() for box in boxes], kind="stable"):
        owner[np.ix_(boxes[at].rows, boxes[at].columns)] = at
    ranks = random_ranks(np.where(owner < 0, sample.raw, np.nan), rng)
    for at, box in enumerate(boxes):
        cells = np.ix_(box.rows, box.columns)
        own = random_ranks(np.where(owner[cells] == at, sample.raw[cells], np.nan), rng)
        ranks.T[cells] = np.where(owner[cells] == at, own.T, ranks.T[cells])
    return ranks
