"""The promise: an eps and a tau at which one DBSCAN cluster of all rows is the group."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sspc_spark.compute.sampling import draw_sample
from sspc_spark.compute.source import Source
from sspc_spark.model.clusters import Subspace
from sspc_spark.model.mixture.model import MixtureModel
from sspc_spark.model.scaling import Scaling
from sspc_spark.model.schema import Kind, Schema
from sspc_spark.search.concise import constants as c
from sspc_spark.search.plan import Outline, Plan, Query

_PROBES, _REFERENCES = 200, 2_000  # members between which distances are measured


def keep_promise(
    plan: Plan,
    source: Source,
    scaling: Scaling,
    model: MixtureModel,
    schema: Schema,
    *,
    eps: float | None = None,
    tau: int | None = None,
    metric: str = "euclidean",
    seed: int = 0,
) -> tuple[MixtureModel, list[Outline | None]]:
    """For each group, the DBSCAN cluster that is the group, or None.

    `plan` holds the rows scaled, and `source` as they came. With `eps` or `tau`, the model comes
    back without the groups that have no such cluster.
    """
    if not model.groups:
        return model, []
    wanted = c.WATCHED_MEMBERS / max(min(group.share for group in model.groups), 1e-9)
    size = int(min(max(wanted, c.SAMPLE_ROWS), max(c.SAMPLE_CELLS // 4 // source.width, 1_000)))
    keys, values = draw_sample(source, size, seed)
    members, weight = model.memberships(values)[1], source.count / len(keys)
    attempts, own_keys = {}, {}
    for rank, group in enumerate(model.groups):
        columns = tuple(at for at in group.columns if schema.columns[at].kind == Kind.NUMBER)
        points = scaling.apply(values[:, list(columns)], columns)
        is_own = members[:, rank] & ~np.isnan(points).any(axis=1)
        if columns and np.count_nonzero(is_own) > 1:
            own_keys[rank] = keys[is_own]
            attempts[rank] = _queries(points, is_own, columns, weight, eps, tau, metric)
    outlines: list[Outline | None] = [None] * len(model.groups)
    while asked := {rank: query for rank, more in attempts.items() if (query := next(more, None))}:
        for rank, found in zip(asked, plan.outlines(list(asked.values()), keys), strict=True):
            for outline in found:
                if is_exact(outline) and _is_the_group(outline, own_keys[rank], weight):
                    outlines[rank] = outline
                    attempts.pop(rank, None)
    if (eps is None and tau is None) or None not in outlines:
        return model, outlines
    kept = tuple(group for group, outline in zip(model.groups, outlines, strict=True) if outline)
    note = (
        f"{len(outlines) - len(kept)} of the {len(outlines)} groups found are left out, because "
        "they are no DBSCAN cluster at the given density."
    )
    smaller = replace(model, groups=kept, labels_every_row=False, notes=(*model.notes, note))
    return smaller, [outline for outline in outlines if outline]


def is_exact(outline: Outline) -> bool:
    """Whether the window held all neighbours of the cores' neighbours, so that it hid nothing."""
    if outline.query.window is None:
        return True
    low, high = outline.query.window
    reach = 2.001 * outline.query.subspace.eps
    return bool((outline.low - low > reach).all() and (high - outline.high > reach).all())


def _queries(
    points: np.ndarray,
    is_own: np.ndarray,
    columns: tuple[int, ...],
    weight: float,
    eps: float | None,
    tau: int | None,
    metric: str,
) -> Iterator[Query]:
    """A low density, which holds a group together; a high one, which parts neighbours; and a
    short reach, which follows a curve."""
    own, rows = points[is_own], np.count_nonzero(is_own) * weight
    references = own[:: -(-len(own) // _REFERENCES)]
    distances = _distances(references[:: -(-len(references) // _PROBES)], references, metric)
    pooled = np.sort(distances[:, 1:], axis=None)
    distances, pair_weight = distances[:, 1:], rows / len(references)
    # Neighbours of a usual member. More columns need more, or the tree prunes nothing.
    ample = min(max(0.1 * rows, 12), 200 * 2.0 ** np.clip(len(columns) - 5, 0, 20))
    tried = set()
    for neighbours, is_strict in (ample, False), (min(ample, 200), True), (min(ample, 24), False):
        neighbours = neighbours if tau is None else tau * (1.2 if is_strict else 4)
        radius = eps or _radius(pooled, neighbours / rows)
        counts = pair_weight * np.count_nonzero(distances <= radius, axis=1)
        dense = np.quantile(counts, 0.4) if pair_weight < 10 else 0.8 * counts.mean()
        least = tau or max(1, int(dense if is_strict else min(counts.mean() / 6, 30)))
        with np.errstate(over="ignore"):
            margin = 3 * radius + np.ptp(own, axis=0) * min(weight - 1, 1) / 3
        window = tuple((own.min(0) - margin).tolist()), tuple((own.max(0) + margin).tolist())
        query = Query(Subspace(columns, radius, least), max(1, int(rows / 50)), window)
        near = weight * np.count_nonzero(query.admits(points) & ~is_own)
        is_affordable = len(columns) < 8 or near * rows * len(columns) < c.PROMISE_STEPS
        if query not in tried and (is_affordable or eps or tau):
            tried.add(query)
            yield query


def _distances(probes: np.ndarray, references: np.ndarray, metric: str) -> np.ndarray:
    """Probes × references, each row ascending, so that a probe's own 0 comes first."""
    total = np.zeros((len(probes), len(references)))
    with np.errstate(over="ignore"):
        for one, other in zip(probes.T, references.T, strict=True):
            gaps = (one[:, None] - other) ** 2
            (np.maximum if metric == "chebyshev" else np.add)(total, gaps, out=total)
    return np.sqrt(np.sort(total, axis=1))


def _radius(distances: np.ndarray, share: float) -> float:
    """Two digits above this quantile of the sorted distances, and above the step between values."""
    at = int(min(max(share * len(distances), 50), len(distances) / 2))
    positive = distances[max(at, np.searchsorted(distances, 0, "right")) :]
    return float(f"{np.clip(1.06 * positive[0] if len(positive) else 1, 1e-149, 1e149):.2g}")


def _is_the_group(outline: Outline, own: np.ndarray, weight: float) -> bool:
    """`own` are the keys of the group's complete rows among the watched, each for `weight` rows."""
    held = np.isin(own, outline.watched_rows)
    are_members = np.isin(outline.watched_cores, own)
    return _is_at_least(held, 0.5, weight) and _is_at_least(are_members, c.PURE_CORES, weight)


def _is_at_least(marks: np.ndarray, share: float, weight: float) -> bool:
    """Whether this share of all rows is marked, by three standard errors if these are a sample."""
    error = np.sqrt(share * (1 - share) * (1 - 1 / weight) / max(1, len(marks)))
    return len(marks) > 0 and bool(marks.mean() >= share + 3 * error)
