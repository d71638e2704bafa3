"""From clusters of the sample to exact clusters of all rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sspc_spark.model.clusters import Subspace
from sspc_spark.search.plan import Outline, Plan, Query
from sspc_spark.search.superseded.ground import neat, pair_distances, random_pairs
from sspc_spark.search.superseded.sample import Sample
from sspc_spark.search.superseded.terrain import Hill, Limits

# Counting to tau costs up to tau steps for each row, so large clusters get a smaller eps instead.
_STEPS_FOR_A_CLUSTER = 20_000_000
_ENOUGH_NEIGHBOURS = 100
_FEWEST_NEIGHBOURS = 20
_AMPLE = 0.3  # share of a cluster within eps of a member
_FAITHFUL = (0.97, 0.95, 0.93, 0.9, 0.9)  # F1 with the sample's cluster, round by round
_PROGRESS = 0.005
_STEP = 2.0  # by which tau moves when the cluster is not the one expected


@dataclass
class Attempt:
    """The search for one hill's counterpart on all rows."""

    hill: Hill
    eps: float
    tau: int
    margin: float  # around the hill's box, beyond which rows are ignored
    eps_is_free: bool
    too_low: int = 0  # values of tau that have been ruled out
    too_high: int = 0
    match: float = 0
    outline: Outline | None = None
    rows: np.ndarray | None = None  # the outline's rows in the sample


def confirm(plan: Plan, sample: Sample, hills: Sequence[Hill], limits: Limits) -> list[Attempt]:
    """For each hill, the exact cluster that is most like it, if any was found."""
    attempts = [_first_attempt(sample, hill, limits) for hill in hills]
    by_key = np.argsort(sample.keys)
    keys = sample.keys[by_key]
    waiting = attempts
    for turn, faithful in enumerate(_FAITHFUL):
        if not waiting:
            break
        for attempt in waiting:
            if turn == len(_FAITHFUL) - 1 and attempt.outline is None:
                attempt.margin = np.inf
        queries = [_query(sample, attempt, limits) for attempt in waiting]
        unsettled = []
        for attempt, outlines in zip(waiting, plan.outlines(queries, keys), strict=True):
            seen = [by_key[np.searchsorted(keys, outline.watched_rows)] for outline in outlines]
            if not _settles(sample, attempt, outlines, seen, 0 if limits.tau else faithful):
                unsettled.append(attempt)
        waiting = unsettled
    return attempts


def _first_attempt(sample: Sample, hill: Hill, limits: Limits) -> Attempt:
    """Carry the hill's density over to all rows, at an eps and tau that are cheap to count."""
    eps, height = hill.eps, hill.height
    steps = _STEPS_FOR_A_CLUSTER * (5 if len(hill.columns) <= 3 else 1)  # trees do well in few
    affordable = float(max(_ENOUGH_NEIGHBOURS, steps / (len(hill.rows) * sample.weight)))
    is_coded = not sample.is_measured(hill.columns)
    if limits.tau is None and (height > affordable or (is_coded and sample.weight > 2)):
        points = sample.values[list(hill.columns)]
        distances = np.sort(pair_distances(points, hill.rows, random_pairs(), limits.chebyshev))
        least = limits.eps or _least_eps(points, hill)
        # No more reach than it needs: rows too rare to be sampled would lead it to other crowds.
        excess = max(1.0, np.count_nonzero(distances <= eps) / (_AMPLE * len(distances) + 1))
        if hill.alone and not is_coded:
            eps, height = _smaller_eps(distances, eps, height, 1 / excess, least)
            height = min(height, _FEWEST_NEIGHBOURS + 4 * _noise_height(sample, points, hill, eps))
        elif hill.alone and (usual := np.median(distances) if len(distances) else 0):
            eps, height = _smaller_eps(distances, eps, height, 1 / excess, limits.eps or usual)
        if hill.touches:  # at a much smaller eps, a thin bridge is as dense as the cluster's rim
            least = max(least, hill.eps / 3)
        eps, height = _smaller_eps(distances, eps, height, affordable / height, least)
    tau = limits.tau or max(1, round(height) - 1)
    return Attempt(hill, eps, tau, 3 * eps + hill.eps / 2, limits.eps is None)


def _noise_height(sample: Sample, points: np.ndarray, hill: Hill, eps: float) -> float:
    """The count that other rows reach around a hill, judged by how near the nearest are."""
    centre = np.nanmedian(points[:, hill.rows], axis=1, keepdims=True)
    with np.errstate(over="ignore", divide="ignore"):
        distances = np.sqrt(((points[:, sample.others([hill.rows])] - centre) ** 2).sum(axis=0))
        nearest = np.sort(distances[distances == distances])[:20]
        counts = np.arange(1, len(nearest) + 1) * (eps / nearest) ** len(points)
    return sample.weight * counts.max(initial=0)


def _least_eps(points: np.ndarray, hill: Hill) -> float:
    """Near the step between a column's values, a cluster falls apart into slices."""
    gaps = [np.diff(np.unique(line[line == line])) for line in points[:, hill.rows]]
    return 3 * max((float(np.median(gap)) for gap in gaps if len(gap)), default=np.inf)


def _smaller_eps(
    distances: np.ndarray, eps: float, height: float, share: float, least: float
) -> tuple[float, float]:
    """An eps at which members have about this share of their neighbours, and the same density."""
    within = int(np.searchsorted(distances, eps, "right"))
    if not within or share >= 1:
        return eps, height
    smaller = neat(max(distances[min(within - 1, max(30, int(share * within)))], least))
    if not 1e-149 < smaller < eps:
        return eps, height
    return smaller, height * np.searchsorted(distances, smaller, "right") / within


def _query(sample: Sample, attempt: Attempt, limits: Limits) -> Query:
    subspace = Subspace(attempt.hill.columns, attempt.eps, attempt.tau)
    if attempt.margin == np.inf:
        return Query(subspace, limits.fewest_cores)
    points = sample.values[np.array(subspace.columns)[:, None], attempt.hill.rows]
    low = np.fmin.reduce(points, axis=1) - attempt.margin
    high = np.fmax.reduce(points, axis=1) + attempt.margin
    return Query(subspace, limits.fewest_cores, (tuple(low.tolist()), tuple(high.tolist())))


def is_exact(outline: Outline) -> bool:
    """Whether the window held all neighbours of the cores' neighbours, so that it hid nothing."""
    if outline.query.window is None:
        return True
    low, high = outline.query.window
    reach = 2.001 * outline.query.subspace.eps
    return bool((outline.low - low > reach).all() and (high - outline.high > reach).all())


def _settles(
    sample: Sample,
    attempt: Attempt,
    outlines: list[Outline],
    seen: list[np.ndarray],
    faithful: float,
) -> bool:
    """Keep the best outline so far, and either be content or set up the next attempt."""
    expected = attempt.hill.rows
    matches = [sample.match(expected, rows) for rows in seen]
    match, too_large = max(matches, default=0), False
    is_stuck = attempt.too_high and not attempt.too_low and match < attempt.match + _PROGRESS
    if match:
        outline, rows = outlines[matches.index(match)], seen[matches.index(match)]
        # A crowd that only grazes the group says that its own cluster has vanished.
        holds_it = match * (len(rows) + len(expected)) > len(expected)
        too_large = holds_it and len(rows) > len(expected)
        if not is_exact(outline):
            if match >= faithful:
                attempt.margin *= 3
                return False
        elif match > attempt.match:
            attempt.match, attempt.outline, attempt.rows = match, outline, np.sort(rows)
    if attempt.match >= faithful:
        return True
    has_gap = attempt.hill.alone or (
        attempt.too_low and not sample.is_measured(attempt.hill.columns)
    )
    if too_large and match < 0.5 and has_gap and attempt.eps_is_free:
        attempt.eps = neat(0.85 * attempt.eps)  # it has reached across a gap, which tau won't mend
        attempt.hill = attempt.hill._replace(eps=attempt.eps)
        attempt.tau, attempt.too_low = attempt.too_low // 2 or attempt.tau, 0
        return False
    if is_stuck and not too_large and attempt.eps < attempt.hill.eps:
        # Repeated or rounded values leave gaps that a smaller eps cannot cross at any tau.
        attempt.eps, attempt.tau = attempt.hill.eps, max(1, round(attempt.hill.height) - 1)
        attempt.margin, attempt.too_high = max(attempt.margin, 3.5 * attempt.eps), 0
        return False
    tau = attempt.tau
    if too_large:
        attempt.too_low = tau
    else:
        attempt.too_high = tau
    if attempt.too_low and attempt.too_high:
        attempt.tau = round((attempt.too_low * attempt.too_high) ** 0.5)
    else:
        attempt.tau = max(1, round(tau * _STEP if too_large else tau / _STEP))
    if attempt.tau not in (attempt.too_low, attempt.too_high):
        return False
    hidden = attempt.outline is None and attempt.margin < np.inf
    attempt.margin = np.inf
    return not hidden
