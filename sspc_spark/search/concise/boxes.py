"""Groups that each keep to an interval in columns of their own, and are ordinary in the others.

Each grows from a crowded window in a pair of columns (as in P3C and STATPC), and they may nest and
overlap. They are the answer only if columns are independent within each: a latent class model.
"""

import numpy as np
from scipy.special import rel_entr

from sspc_spark.compute.threads import check_time
from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.box_growing import BINS, Box, Grid
from sspc_spark.search.concise.dependence import Pairs, dependent_pairs, originals, random_ranks
from sspc_spark.search.concise.sample import Sample, column_quantiles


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
        if boxes and _depth(boxes) <= 2 * c.BOXES_A_ROW:
            boxes = _needed(_regrown(sample, grid, boxes), sample)
        if not boxes or _depth(boxes) > 2 * c.BOXES_A_ROW:
            return []
        was, (left, unexplained) = unexplained, _dependence_left(sample, boxes, pairs, rng)
        if unexplained > 0.7 * was or len(boxes) >= c.MOST_BOXES:
            break
    grid.cover(_covers(boxes, sample) > 0)
    fits = unexplained <= c.UNEXPLAINED and _depth(boxes) <= c.BOXES_A_ROW
    return boxes if boxes and fits and _leave_something_out(boxes, grid) else []


def _dependence_left(
    sample: Sample, boxes: list[Box], pairs: Pairs, rng: np.random.Generator
) -> tuple[Pairs, float]:
    """The pairs that still depend on each other, and their share of what `pairs` had."""
    left = dependent_pairs(_ranks_within(sample, boxes, rng))
    excess = np.zeros((sample.width,) * 2)
    excess[left.first, left.second] = left.excess
    share = np.minimum(excess[pairs.first, pairs.second] / pairs.excess, 1).mean()
    # Two groups in one box leave little beside what separate groups gave, but in many pairs.
    share = max(share, (len(left.first) - 3) / len(pairs.first) / 8)
    # A few groups that were missed show best among the rows that are not even a box's tails.
    outside = sample.raw[np.all([box.inside.mean(axis=1) < 0.5 for box in boxes], axis=0)]
    if share <= c.UNEXPLAINED and len(outside) >= c.FEWEST_ROWS:
        left = dependent_pairs(random_ranks(outside, rng))
        share = max(share, len(left.first) / len(pairs.first) / 4)
    return left, share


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
            if _depth(boxes) > 2 * c.BOXES_A_ROW:
                boxes = _needed(boxes, sample)
                if _depth(boxes) > 2 * c.BOXES_A_ROW:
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
