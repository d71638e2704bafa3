"""Last touches to the chosen clusters, which need to know what the others hold."""

from typing import NamedTuple

import numpy as np

from sspc_spark.model.profile import describes, profile_of
from sspc_spark.search.superseded.propose import ALIKE, Candidate, is_plain
from sspc_spark.search.superseded.sample import Sample
from sspc_spark.search.superseded.score import claim_of
from sspc_spark.search.superseded.terrain import ANY_CUT, Hill, Limits, Terrain
from sspc_spark.search.superseded.traits import columns_of, inside, traits_of

_ROUNDS = 4
_BROADER = 2.5
_CROWD = 0.4  # share of the rows
_FRINGE = 0.2  # share of the rows in no cluster
_RECOGNISABLE = 0.75
_ENOUGH_COLUMNS = 3
_FEWEST_IN_BACKGROUND = 30
_RECALL = 0.6
_RECALL_OF_THE_REST = 0.95


class Finding(NamedTuple):
    """A cluster of the sample, and the rows that it is reported for."""

    hill: Hill
    rows: np.ndarray
    is_rest: bool = False


def settle(sample: Sample, chosen: list[Candidate], limits: Limits) -> list[Finding]:
    chosen = [each for each in chosen if not _is_background(sample, each, chosen)]
    if not chosen:
        return []
    left = sample.others(hill.rows for hill, _ in chosen)
    background = left if len(left) >= _FEWEST_IN_BACKGROUND else np.arange(sample.rows)
    checked = [(one, _against(sample, one, background, chosen, limits)) for one in chosen]
    chosen, hills = [one for one, hill in checked if hill], [hill for _, hill in checked if hill]
    findings = [Finding(hill, hill.rows) for hill in hills]
    if not all(map(is_plain, chosen)):
        *groups, left = _shared_out(sample, hills, left)
        findings = [
            finding if claim.shaped else _extended(sample, finding.hill, rows, limits)
            for finding, rows, (_, claim) in zip(findings, groups, chosen, strict=True)
        ]
    # Beside clear clusters, a much broader crowd is only their background.
    widths = [claim.traits.usual_width(claim.columns) for _, claim in chosen]
    broadest = (
        _BROADER * max(widths)
        if all(claim.is_plain for _, claim in chosen) and max(widths)
        else np.inf
    )
    rest = _rest(sample, hills[0], left, broadest, limits)
    if not rest and not is_plain(chosen[0]):
        rest = _rest(sample, hills[0], _beyond_fringe(sample, hills[0], left), broadest, limits)
    return [*findings, rest] if rest else findings


def _beyond_fringe(sample: Sample, hill: Hill, rows: np.ndarray) -> np.ndarray:
    """Without those most like a blurred cluster, which would hide what the others share."""
    places = sample.places(np.array(hill.columns))
    odds = describes(profile_of(places, hill.rows), places[:, rows].T)
    return np.sort(rows[np.argsort(-odds, kind="stable")[int(_FRINGE * len(rows)) :]])


def _is_background(sample: Sample, candidate: Candidate, chosen: list[Candidate]) -> bool:
    """Whether it is a broad crowd of other clusters' rows, which are just ordinary here."""
    hill, claim = candidate
    if len(hill.rows) < _CROWD * sample.rows:
        return False
    if (
        claim.shaped
        and np.linalg.det(np.corrcoef(sample.places(claim.columns)[:, hill.rows])) > 0.1
    ):
        return False
    unclaimed = sample.others(other.hill.rows for other in chosen if other is not candidate)
    return (claim.shaped or claim.traits.width[claim.columns].mean() > 0.25) and np.isin(
        hill.rows, unclaimed
    ).mean() < 0.6


def _against(
    sample: Sample,
    candidate: Candidate,
    background: np.ndarray,
    chosen: list[Candidate],
    limits: Limits,
) -> Hill | None:
    """The cluster in just the columns that tell it from the background.

    A place that it shares with many other rows is a trait if those are other clusters, but not if
    it is simply where the column's values usually are. None if only such columns told it from a
    larger cluster.
    """
    hill, claim = candidate
    if claim.shaped:
        return hill
    traits = traits_of(sample, hill.rows, shared_too=True)
    width = claim.traits.usual_width(claim.columns)
    narrow = (traits.saving > 0) & (traits.width > 0) & (traits.width < 1.5 * width)
    narrow |= (traits.saving > 0) & (traits.width == 0) & (traits.held > ALIKE)
    had = np.bincount(claim.columns, minlength=len(narrow)) > 0
    columns = (narrow | had).nonzero()[0]
    usual = inside(sample, traits, columns)[:, background].mean(axis=1)
    held, shared = traits.held[columns], traits.shared[columns]
    telling = (usual < held / 2) | (shared < held / 3)
    if claim.clear:
        telling &= (traits.width[columns] < _BROADER * width) | (usual < held / 3)
    coded = traits.width[columns] == 0
    telling[coded] = ((usual < 0.75 * held) | had[columns])[coded]
    if telling.sum() < _ENOUGH_COLUMNS:
        telling |= claim.traits.saving[columns] > 0
    if (own := tuple(columns[telling].tolist())) == hill.columns:
        return hill
    for other, _ in chosen:
        holds_it = len(other.rows) > len(hill.rows) and set(own) <= set(other.columns) < set(
            hill.columns
        )
        if holds_it and np.isin(hill.rows, other.rows).mean() > ALIKE:
            return None
    hills = Terrain(sample, own, hill.rows, limits).hills()
    return hills[0] if hills and hills[0].match > ALIKE else hill


def _shared_out(sample: Sample, hills: list[Hill], left: np.ndarray) -> list[np.ndarray]:
    """Give each row to the cluster that describes it best; the last group is what remains."""
    columns = sorted({column for hill in hills for column in hill.columns})
    places = sample.places(np.array(columns))
    views = [places[np.searchsorted(columns, hill.columns)] for hill in hills] + [places]
    open_to = [np.union1d(hill.rows, left) for hill in hills] + [np.arange(sample.rows)]
    groups = [hill.rows for hill in hills] + [left]
    for _ in range(_ROUNDS):
        odds = np.full((len(groups), sample.rows), -np.inf)
        for line, view, rows, allowed in zip(odds, views, groups, open_to, strict=True):
            if len(rows):
                line[allowed] = describes(profile_of(view, rows), view[:, allowed].T)
        best = odds.argmax(axis=0)
        groups = [np.flatnonzero(best == number) for number in range(len(groups))]
    return groups


def _extended(sample: Sample, hill: Hill, rows: np.ndarray, limits: Limits) -> Finding:
    """The hill, cut lower if that takes in more of the rows that it describes."""
    if len(rows) < 2:
        return Finding(hill, hill.rows)
    wanted = np.union1d(rows, hill.rows)
    if len(wanted) > 1.03 * len(hill.rows):
        for wider in Terrain(sample, hill.columns, wanted, limits).hills(ANY_CUT, _RECALL)[:1]:
            hits = len(np.intersect1d(wider.rows, wanted, assume_unique=True))
            if hits > len(hill.rows) and wider.match > _RECOGNISABLE:
                hill = wider
    return Finding(hill, rows)


def _rest(
    sample: Sample, first: Hill, rows: np.ndarray, broadest: float, limits: Limits
) -> Finding | None:
    """The rows that no cluster describes, if they too are a group and not just background."""
    if len(rows) < max(5, limits.fewest_cores / sample.weight):
        return None
    traits = traits_of(sample, rows)
    columns = columns_of(traits)
    if broadest < np.inf and not (columns and traits.usual_width(columns) < broadest):
        return None
    if columns and claim_of(sample, columns, rows, traits).worth > 0:
        # Thin outskirts are a cluster only together with the dense ones that they surround.
        terrain = Terrain(sample, columns, rows, limits)
        around = [hill for hill in terrain.hills() if hill.match > ALIKE]
        around = around or terrain.hills(ANY_CUT, _RECALL_OF_THE_REST)
        return Finding(around[0], rows, True) if around else None
    if len(rows) < len(first.rows) or not sample.is_measured(first.columns):
        return None
    # With nothing to say for itself, it must be the other side of the first cluster's valley.
    for hill in Terrain(sample, first.columns, rows, limits).hills()[:1]:
        if hill.match > ALIKE and not np.isin(first.rows, hill.rows).any():
            return Finding(hill, rows, True)
    return None
