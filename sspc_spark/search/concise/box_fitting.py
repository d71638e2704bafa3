"""From boxes to a mixture: each component is the background but in its box's columns."""

import numpy as np

from sspc_spark.model.mixture.components import Components, joined
from sspc_spark.model.mixture.view import MixtureView, log_sum
from sspc_spark.search.concise.box_growing import Box
from sspc_spark.search.concise.fitting import Cells, as_view, background, calibrated, log_shares
from sspc_spark.search.concise.sample import Sample

_EM_STEPS = 3
_STRAY = 3.5  # deviations from the mean, past which a member's cell has slipped


def box_view(sample: Sample, boxes: list[Box]) -> tuple[MixtureView, np.ndarray]:
    """The view, and each row's log density. EM gives the boxes back the tails that they cut."""
    table, numbers, codes = Cells.of(sample, fill=False), sample.numbers(), sample.codes()
    is_own = np.array([np.isin(np.arange(sample.width), box.columns) for box in boxes])
    own_numbers, own_codes = is_own[:, sample.is_number], is_own[:, ~sample.is_number, None]
    rest = background(table, 1, 1)
    components = joined(*[rest] * (len(boxes) + 1))
    for k, box in enumerate(boxes):
        cells = numbers[np.ix_(box.rows, own_numbers[k])]
        inside = box.inside[np.ix_(box.rows, sample.is_number[box.columns])]
        _set_moments(components, k, own_numbers[k], cells, inside, np.ones(len(cells)))
    weights = np.array(
        [*(box.rows for box in boxes), ~np.any([box.rows for box in boxes], 0)], float
    )
    for step in range(_EM_STEPS + 1):
        components.log_weight[:] = np.log(
            (weights.sum(axis=1) + 1) / (weights.sum() + len(weights))
        )
        shares = log_shares(table, weights[:-1])
        components.log_share[:-1] = np.where(own_codes, shares, rest.log_share)
        if step == _EM_STEPS:
            break
        joint = components.log_joint(numbers, codes)
        weights = np.exp(joint - log_sum(joint)[:, None]).T
        for k, own in enumerate(own_numbers):
            held = weights[k] > 0.01
            cells = numbers[np.ix_(held, own)]
            near = np.abs(cells - components.mean[k, own]) < _STRAY * components.deviation[k, own]
            _set_moments(components, k, own, cells, near, weights[k, held])
    # A further membership is weighed against all other rows, not against the background alone.
    share = np.array([box.rows.mean() for box in boxes])
    odds = components.log_weight[:-1] - components.log_weight[-1] - np.log(share / (1 - share))
    view = as_view(sample, components, np.r_[np.arange(len(boxes)), -1])
    view = view._replace(overlap_odds=np.r_[odds, np.inf])
    return calibrated(view, sample, log_sum(components.log_joint(table.numbers, codes)))


def _set_moments(
    components: Components,
    k: int,
    own: np.ndarray,
    cells: np.ndarray,
    inside: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Fit component k's `own` numbers to the members' `cells` that have not slipped."""
    inside = inside & ~np.isnan(cells)
    size = weights @ inside
    if not len(size) or size.min() < 2:
        return
    mean = weights @ np.where(inside, cells, 0) / size
    variance = weights @ np.where(inside, cells - mean, 0) ** 2 / (size - 1)
    components.mean[k, own], components.deviation[k, own] = mean, np.sqrt(variance) + 1e-6
    present = (weights @ (cells == cells)).sum()
    components.slip[k] = -np.log((present - size.sum() + 0.5) / present)
