"""Sample, split the columns into views, group the rows in each, and make one model of it all."""

import operator
from dataclasses import replace
from functools import partial

import numpy as np

from sspc_spark.compute.blas import one_blas_thread
from sspc_spark.compute.sampling import draw_sample
from sspc_spark.compute.source import Block, Source
from sspc_spark.compute.threads import check_time
from sspc_spark.errors import UserError
from sspc_spark.model.mixture.model import Group, MixtureModel
from sspc_spark.model.schema import Schema
from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.groups import Fitted, as_one, cut_into, find_groups
from sspc_spark.search.concise.points import as_points
from sspc_spark.search.concise.rare import Knot, find_knots
from sspc_spark.search.concise.sample import Sample, as_sample, sample_size
from sspc_spark.search.concise.views import find_views

_OUTLIER_STEPS = 1_000


def fit_concise(
    source: Source,
    schema: Schema,
    *,
    clusters: int | None = None,
    min_size: int | None = None,
    seed: int = 0,
) -> MixtureModel:
    """The groups of unscaled rows: as many as there are, or `clusters`; none under `min_size`."""
    notes: list[str] = []
    sample = as_sample(draw_sample(source, sample_size(source.width), seed).values, schema, seed)
    with one_blas_thread():
        fitted = _told(sample, clusters, notes) if clusters else _free(sample, notes)
    fitted.sort(
        key=lambda one: (not one.groups, -sum(len(g.columns) * g.share for g in one.groups))
    )
    groups = [
        group._replace(view=at)
        for at, one in enumerate(fitted)
        for group in sorted(one.groups, key=lambda group: -group.share)
    ]
    held_out = np.sum([one.held_out for one in fitted], axis=0)
    model = MixtureModel(
        tuple(one.view for one in fitted),
        tuple(groups),
        np.quantile(held_out, np.linspace(0, 1, _OUTLIER_STEPS + 1)),
        labels_every_row=clusters is not None,
        saving=sum(one.saving for one in fitted),
        suggested_clusters=None if groups else _suggested_clusters(sample),
        notes=tuple(notes),
    )
    if not clusters and source.count > len(sample):
        model = _with_knots(model, find_knots(source, sample, model), source.count)
    return _without_small_groups(model, source, min_size) if min_size and model.groups else model


def _with_knots(model: MixtureModel, knots: list[Knot], rows: int) -> MixtureModel:
    """Each knot is a view of its own, ahead of the others so that its rows are primarily its."""
    if not knots:
        return model
    knots = sorted(knots, key=lambda knot: -knot.rows)
    groups = [group._replace(view=group.view + len(knots)) for group in model.groups]
    for at, knot in enumerate(knots):
        features = tuple(sorted(knot.features.tolist()))
        groups.append(Group(at, 0, features, knot.rows / rows, knot.separation))
    views = (*(knot.view() for knot in knots), *model.views)
    return replace(model, views=views, groups=tuple(groups), suggested_clusters=None)


def _free(sample: Sample, notes: list[str]) -> list[Fitted]:
    if len(sample) < c.FEWEST_ROWS:
        return [as_one(sample)]
    views, rest = find_views(sample, notes)
    fitted = [as_one(rest)] if rest.width else []
    for columns in views:
        check_time()
        fitted.append(find_groups(columns))
        if len(fitted[-1].groups) == c.MOST_BOXES:
            notes.append(f"The search stopped at its limit of {c.MOST_BOXES} groups in one view.")
    return fitted


def _told(sample: Sample, count: int, notes: list[str]) -> list[Fitted]:
    """Cut the rows in the columns that have any structure, or else in all that vary."""
    patterns = len({row.tobytes() for row in sample.raw})
    if count > min(patterns, c.MOST_CLUSTERS):
        raise UserError(
            f"--clusters {count} is more than the {patterns:,} different rows"
            if count <= c.MOST_CLUSTERS
            else f"--clusters {count} is more than the limit of {c.MOST_CLUSTERS}"
        )
    views = find_views(sample, notes)[0] if len(sample) >= c.FEWEST_ROWS else []
    is_used = np.isin(sample.features, [at for view in views for at in view.sample.features])
    if not is_used.any():
        is_used[np.argsort(sample.distinct < 2, kind="stable")[: c.VIEW_COLUMNS]] = True
    fitted = [cut_into(sample.of(np.flatnonzero(is_used)), count)]
    return fitted if is_used.all() else [*fitted, as_one(sample.of(np.flatnonzero(~is_used)))]


def _suggested_clusters(sample: Sample) -> int | None:
    """Three parts for rows that vary along one main direction, and more for more directions."""
    varied = np.flatnonzero(sample.distinct > 1)[: c.VIEW_COLUMNS // 10]
    if not len(varied) or len(sample) < c.FEWEST_ROWS:
        return None
    points = np.nan_to_num(as_points(sample.of(varied), None))
    spread = np.linalg.eigvalsh(points.T @ points)
    return min(2 + int(np.count_nonzero(spread > spread[-1] / 2)), 6)


def _sizes(model: MixtureModel, block: Block) -> np.ndarray:
    return model.memberships(block.values)[1].sum(axis=0)


def _without_small_groups(model: MixtureModel, source: Source, least: int) -> MixtureModel:
    sizes: np.ndarray = source.fold(partial(_sizes, model), operator.add)
    kept = tuple(group for group, size in zip(model.groups, sizes, strict=True) if size >= least)
    if len(kept) == len(sizes):
        return model
    note = f"Groups of under {least:,} rows are left out: {len(sizes) - len(kept)} of {len(sizes)}."
    return replace(model, groups=kept, notes=(*model.notes, note))
