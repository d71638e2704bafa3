"""Propose clusters on a sample, keep those that explain most, and confirm them on all rows."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain

import numpy as np

from sspc_spark.compute.sampling import draw_sample
from sspc_spark.compute.source import Block
from sspc_spark.model.profile import in_units, profile_of
from sspc_spark.neighbours.distance import is_chebyshev
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.plan import Choice, Outline, Plan
from sspc_spark.search.superseded.confirm import confirm
from sspc_spark.search.superseded.given import refitted
from sspc_spark.search.superseded.propose import ALIKE, propose
from sspc_spark.search.superseded.reshape import JUDGED_ROWS, Reshaper, can_judge
from sspc_spark.search.superseded.sample import Sample, take_sample
from sspc_spark.search.superseded.score import Claim, claim_of, rank
from sspc_spark.search.superseded.settle import Finding, settle
from sspc_spark.search.superseded.terrain import Limits

log = logging.getLogger(__name__)


def concise_search(
    plan: Plan, options: DensityOptions, counts: Counter[str] | None = None
) -> list[Choice]:
    """The clusters that explain the table, the one that explains most first."""
    tau = None if options.tau is None else options.tau.of(plan.source.count)
    return concise_cells(plan, options, [(options.eps, tau)], counts)[0]


def concise_cells(
    plan: Plan,
    options: DensityOptions,
    cells: Sequence[tuple[float | None, int | None]],
    counts: Counter[str] | None = None,
) -> list[list[Choice]]:
    """`concise_search` at each (eps, tau). The groups are found once, whatever the cells."""
    counts = Counter() if counts is None else counts
    rows, chebyshev = plan.source.count, is_chebyshev(options.metric)
    asked = Limits(options.fewest_cores(rows), chebyshev)
    # A large least size must drop small groups, not make them merge.
    free = Limits(min(asked.fewest_cores, DensityOptions().fewest_cores(rows)), chebyshev)
    sample = take_sample(plan.source, free.fewest_cores, options.seed)
    log.info("looking for groups in %s rows", f"{sample.rows:,}")
    every = settle(sample, propose(sample, free, options.time_budget, counts), free)
    findings = [
        one for one in every if len(one.hill.rows) * sample.weight >= ALIKE * asked.fewest_cores
    ]
    counts["dropped_below_min_size"] += len(every) - len(findings)
    log.info("confirming %d clusters on all rows", len(findings))
    size = min(rows, max(JUDGED_ROWS, sample.drawn))
    judged, share = cache(lambda: draw_sample(plan.source, size, options.seed)), size / rows
    results = []
    for eps, tau in cells:
        limits = asked._replace(eps=eps, tau=tau)
        fitted = findings if limits == asked else _fitted(sample, findings, limits, judged, share)
        results.append(_confirmed(plan, sample, fitted, limits))
        counts["dropped_when_checked_on_all_rows"] += max(0, len(findings) - len(results[-1]))
    return results


def _fitted(
    sample: Sample,
    findings: list[Finding],
    limits: Limits,
    judged: Callable[[], Block],
    share: float,
) -> list[Finding]:
    refits = [refitted(sample, finding, limits) for finding in findings]
    if limits.eps is None or limits.tau is None or not (findings and can_judge(limits.tau, share)):
        return [refit for refit in refits if refit]
    reshaper = Reshaper(sample, judged(), share, limits)
    return list(chain.from_iterable(map(reshaper.reshaped, findings, refits)))


def _confirmed(plan: Plan, sample: Sample, findings: list[Finding], limits: Limits) -> list[Choice]:
    attempts = confirm(plan, sample, [finding.hill for finding in findings], limits)
    choices: list[Choice] = []
    claims: list[Claim] = []
    for finding, attempt in zip(findings, attempts, strict=True):
        if attempt.outline is None or attempt.rows is None:
            continue
        claim = claim_of(sample, finding.hill.columns, attempt.rows)
        faithful = attempt.match > 0.5 and (finding.is_rest or finding.hill.match > 0.5)
        if (faithful or claim.worth > 0) and not any(_repeats(sample, claim, c) for c in claims):
            choices.append(_choice(sample, attempt.outline, finding.rows))
            claims.append(claim)
    return [choices[at] for at in rank(sample, claims)]


def _choice(sample: Sample, outline: Outline, described: np.ndarray) -> Choice:
    columns = np.array(outline.query.subspace.columns)
    profile = profile_of(sample.places(columns), described)
    return Choice(outline, in_units(profile, sample.bins.least[columns], sample.bins.span[columns]))


def _repeats(sample: Sample, claim: Claim, other: Claim) -> bool:
    """Two groups can turn out to be one cluster on all rows."""
    shared = len(set(claim.columns.tolist()) & set(other.columns.tolist()))
    return 2 * shared > len(claim.columns) and sample.match(claim.rows, other.rows) > ALIKE
