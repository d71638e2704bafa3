"""Propose clusters on a sample, confirm them on all rows, and keep those that explain most."""

from collections import Counter

import numpy as np

from sspc_spark.density.clusters import Subspace
from sspc_spark.density.concise.profile import profile_of
from sspc_spark.density.concise.propose import propose
from sspc_spark.density.concise.sample import take_sample
from sspc_spark.density.concise.score import choose, claim_of
from sspc_spark.density.concise.terrain import Limits
from sspc_spark.density.distance import is_chebyshev
from sspc_spark.density.plan import Choice, Plan, Query
from sspc_spark.options.density import DensityOptions


def concise_search(
    plan: Plan, options: DensityOptions, counts: Counter[str] | None = None
) -> list[Choice]:
    rows = plan.source.count
    tau = None if options.tau is None else options.tau.of(rows)
    limits = Limits(options.eps, tau, options.fewest_cores(rows), is_chebyshev(options.metric))
    sample = take_sample(plan.source, limits.fewest_cores, options.seed)
    candidates = propose(sample, limits)
    hills = [candidates[at].hill for at in choose(sample, [each.claim for each in candidates])]
    queries = [
        Query(Subspace(h.columns, h.eps, tau or max(1, round(h.height) - 1)), limits.fewest_cores)
        for h in hills
    ]
    order = np.argsort(sample.keys)
    keys = sample.keys[order]
    confirmed = []
    for hill, outlines in zip(hills, plan.outlines(queries, keys), strict=True):
        if outlines:
            seen = [order[np.searchsorted(keys, each.watched_rows)] for each in outlines]
            best = np.argmax(
                [np.isin(s, hill.rows).sum() / (len(s) + len(hill.rows)) for s in seen]
            )
            confirmed.append((outlines[best], claim_of(sample, hill.columns, seen[best])))
    choices = []
    for at in choose(sample, [claim for _, claim in confirmed]):
        outline, claim = confirmed[at]
        values = sample.values[claim.columns]
        members = np.nan_to_num(values[:, claim.rows])
        choices.append(
            Choice(outline, profile_of(members, values, outline.query.subspace.eps / 20))
        )
    return choices
