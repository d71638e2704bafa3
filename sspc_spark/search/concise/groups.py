"""The groups of one view, by the method that suits it, and the mixture fitted to them."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from sspc_spark.model.mixture.model import Group
from sspc_spark.model.mixture.view import MixtureView, log_sum
from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.box_fitting import box_view
from sspc_spark.search.concise.box_growing import Box
from sspc_spark.search.concise.boxes import find_boxes
from sspc_spark.search.concise.communities import communities
from sspc_spark.search.concise.describing import separations, telling_columns
from sspc_spark.search.concise.fitting import Cells, fit_pieces, fit_view, saving
from sspc_spark.search.concise.grouping import Grouping, indicators, renumbered
from sspc_spark.search.concise.points import as_points, filled, leading_components
from sspc_spark.search.concise.population import departs_from_copula, has_modes
from sspc_spark.search.concise.sample import Sample
from sspc_spark.search.concise.shapes import shapes
from sspc_spark.search.concise.valleys import Border, blob_of
from sspc_spark.search.concise.views import Columns


class Fitted(NamedTuple):
    view: MixtureView
    held_out: np.ndarray  # each sampled row's log density, under a fit that did not see it
    groups: list[Group]
    saving: float = 0.0


def as_one(sample: Sample, factors: int = 0) -> Fitted:
    everyone = Grouping(np.ones((1, len(sample))), np.array([-1]))
    return Fitted(*fit_view(sample, everyone, factors), [])


def find_groups(columns: Columns) -> Fitted:
    sample, straight = columns.sample, columns.sample.straightened()
    may_be_one = not (columns.has_modes or departs_from_copula(sample, columns.pairs))
    is_tiled = _is_tiled(points := as_points(straight))
    if is_tiled and may_be_one:
        return as_one(sample, c.FACTORS)
    boxes = [] if may_be_one else find_boxes(straight)
    if boxes and (_lie_amid_noise(sample, boxes) if is_tiled else _are_decisive(boxes)):
        return _of_boxes(straight, boxes)
    if is_tiled:
        return _of_grouping(
            straight, filled(points), _several(_tiled(straight, points), columns.has_modes)
        )
    points = filled(as_points(sample, light=c.LIGHT_DITHER))
    grouping = _several(communities(sample, points, None))
    if may_be_one and not _has_clear_valley(points, grouping):
        grouping = grouping.ungrouped()
    return _of_grouping(sample, points, grouping)


def cut_into(sample: Sample, count: int) -> Fitted:
    """Exactly `count` groups, whether or not there are so many."""
    straight = sample.straightened()
    if _is_tiled(points := as_points(straight)):
        grouping = _tiled(straight, points)
        if grouping.count == count:
            return _of_grouping(
                straight, filled(points), _with_every_group(straight, grouping, count)
            )
    points = filled(as_points(sample, light=c.TOLD_DITHER))
    grouping = Grouping(np.ones((1, len(sample))), np.array([0]))
    if count > 1:
        grouping = communities(sample, points, count)
    return _of_grouping(sample, points, _with_every_group(sample, grouping, count))


def _with_every_group(sample: Sample, grouping: Grouping, count: int) -> Grouping:
    """The model may give a group no row, if only dither set it apart. Another is then halved."""
    cells, points = Cells.of(sample, fill=True), filled(as_points(sample, None))
    for _ in range(2 * count):
        joint = fit_pieces(cells, grouping.weights, c.FACTORS).log_joint(cells.numbers, cells.codes)
        by_group = [log_sum(joint[:, grouping.group == at]) for at in range(grouping.count)]
        labels = renumbered(np.argmax(by_group, axis=0))
        if labels.max() + 1 == count:
            break
        spread = [np.var(points[labels == at], axis=0).sum() for at in range(labels.max() + 1)]
        rows = np.flatnonzero(labels == np.argmax(spread * np.bincount(labels)))
        side = leading_components(points[rows] - points[rows].mean(axis=0), 1)[:, 0] > 0
        labels[rows[side]] = labels.max() + 1
        held, pieces = np.unique(joint.argmax(axis=1) * count + labels, return_inverse=True)
        grouping = Grouping(indicators(pieces), renumbered(held % count))
    return grouping


def _several(grouping: Grouping, may_be_alone: bool = False) -> Grouping:
    """Without groups of a few stray rows, and with none if one holds nearly all rows."""
    size = grouping.group_weights().sum(axis=1)
    is_kept = (size >= min(c.FEWEST_ROWS, size.sum() / 10))[grouping.group]
    kept = Grouping(grouping.weights[is_kept], renumbered(grouping.group[is_kept]))
    is_amid_noise = size.sum() < (1 - c.MOST_NOISE / 2) * np.count_nonzero(grouping.weights.any(0))
    return kept if kept.count > 1 or (may_be_alone and is_amid_noise) else grouping.ungrouped()


def _are_decisive(boxes: list[Box]) -> bool:
    return sum(box.gain - c.DECISIVE * box.rows.sum() for box in boxes) > 0


def _lie_amid_noise(sample: Sample, boxes: list[Box]) -> bool:
    """Tiles follow shapes better, but they take a heavy background for one more group."""
    rest = sample.raw.copy()
    for box in boxes:
        # A column is judged by the rows that the box's other intervals rule out, tails and all.
        is_near = box.inside.sum(axis=1, keepdims=True) > box.inside
        rest[:, box.columns] = np.where(is_near, np.nan, rest[:, box.columns])
    noise = 1 - np.any([box.rows for box in boxes], axis=0).mean()
    return bool(noise > c.HEAVY_NOISE and not has_modes(sample.with_rows(rest)).any())


def _is_tiled(points: np.ndarray) -> bool:
    complete = int(np.count_nonzero(~np.isnan(points).any(axis=1)))
    return points.shape[1] <= c.FEW_COLUMNS and complete >= c.FEWEST_ROWS


def _tiled(sample: Sample, points: np.ndarray) -> Grouping:
    complete = ~np.isnan(points).any(axis=1)
    found = shapes(points[complete], sample.random())
    weights = np.zeros((len(found.weights), len(sample)))
    weights[:, complete] = found.weights
    return Grouping(weights, found.group)


def _has_clear_valley(points: np.ndarray, grouping: Grouping) -> bool:
    """Whether the groups fall into two sets with a clear valley between every two across."""
    blobs = [blob_of(points, line) for line in grouping.group_weights()]
    is_shallow = np.zeros((len(blobs),) * 2, bool)
    for a, b in zip(*np.triu_indices(len(blobs), 1), strict=True):
        is_shallow[a, b] = Border(points, blobs[a], blobs[b]).z(0.8) < c.CLEAR_VALLEY
    return connected_components(is_shallow, directed=False)[0] > 1


def _of_boxes(sample: Sample, boxes: list[Box]) -> Fitted:
    groups = [_group(sample, at, box.columns, box.rows, box.purity) for at, box in enumerate(boxes)]
    return Fitted(*box_view(sample, boxes), groups, sum(box.gain for box in boxes) / len(sample))


def _of_grouping(sample: Sample, points: np.ndarray, grouping: Grouping) -> Fitted:
    fitted = Fitted(*fit_view(sample, grouping, c.FACTORS), [])
    if not grouping.count:
        return fitted
    weights = grouping.group_weights()
    traits = zip(
        telling_columns(sample, weights), weights, separations(points, weights), strict=True
    )
    groups = [_group(sample, at, *own) for at, own in enumerate(traits)]
    return fitted._replace(groups=groups, saving=saving(sample, weights))


def _group(
    sample: Sample, number: int, columns: np.ndarray, weights: np.ndarray, separation: float
) -> Group:
    features = tuple(sorted(sample.features[columns].tolist()))
    return Group(0, number, features, float(weights.mean()), float(separation))
