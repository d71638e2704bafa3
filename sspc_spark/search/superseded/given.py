"""Making clusters of the groups that were found, at an eps or tau that the user has fixed."""

import numpy as np

from sspc_spark.search.superseded.propose import ALIKE
from sspc_spark.search.superseded.sample import Sample
from sspc_spark.search.superseded.settle import Finding
from sspc_spark.search.superseded.terrain import ANY_CUT, Hill, Limits, Terrain

RECOGNISABLE = 0.6  # F1 between a group and a cluster that stands for it

_SHRINK = 0.8


def refitted(sample: Sample, finding: Finding, limits: Limits) -> Finding | None:
    """The cluster most like a finding, in as many of its columns as the given eps allows."""
    rows = finding.rows if finding.is_rest else finding.hill.rows
    own = np.array(finding.hill.columns)
    columns = own[np.argsort(-contrasts(sample, own, rows), kind="stable")].tolist()
    best: Hill | None = None
    while columns and not (best and (best.match > ALIKE or limits.eps is None)):
        hills = Terrain(sample, tuple(sorted(columns)), rows, limits).hills(ANY_CUT)
        if hills and (best is None or hills[0].match > best.match):
            best = hills[0]
        if hills and len(hills[0].rows) > 2 * len(rows):
            break  # with fewer columns it would only spread further
        columns = columns[: int(_SHRINK * len(columns))]
    if sample.weight > 2 and not (best and best.match >= RECOGNISABLE):
        # The sample is too thin to tell, so all rows must.
        eps = limits.eps or finding.hill.eps
        height = finding.hill.height * min(1, eps / finding.hill.eps) ** len(finding.hill.columns)
        best = finding.hill._replace(eps=eps, height=max(5, height), match=1.0, alone=False)
    return None if best is None or best.match < RECOGNISABLE else Finding(best, finding.rows)


def contrasts(sample: Sample, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """How far off all rows lie in each column, compared with the group's own."""
    places = sample.places(columns)
    squares = (places - places[:, rows].mean(axis=1, keepdims=True)) ** 2
    return squares.mean(axis=1) / (squares[:, rows].mean(axis=1) + 1e-4)
