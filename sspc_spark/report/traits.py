"""Where a cluster lies in each of its columns, in words, and which columns tell most."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sspc_spark.report.findings import ClusterFinding, Findings
from sspc_spark.report.wording import percent, span

_COLUMNS_WEIGHED = 300  # a sparse run's clusters hold every column, perhaps thousands
_FEWEST_SAMPLED = 20  # members, for anything to be said beyond their range


@dataclass(frozen=True)
class Trait:
    """Reads as "{name} {inside} against {overall}"."""

    findings: Findings
    cluster: ClusterFinding
    position: int  # among the cluster's columns

    @property
    def name(self) -> str:
        return self.cluster.columns[self.position]

    @property
    def members(self) -> np.ndarray:
        return self.cluster.sample[:, self.position]

    @property
    def everyone(self) -> np.ndarray:
        return self.findings.sample[self.name]

    @property
    def inside(self) -> str:
        return self._words[0]

    @property
    def overall(self) -> str:
        return self._words[1]

    @cached_property
    def _words(self) -> tuple[str, str]:
        """The two ranges, and more where they alone would say little."""
        low, high = self.cluster.low[self.position], self.cluster.high[self.position]
        least, most = self.findings.ranges[self.name]
        inside, overall = span(low, high), span(least, most)
        rows = self.findings.rows
        present = rows - self.findings.missing.get(self.name, 0)
        if 2 * present < rows:
            return inside, f"{overall} in the {percent(present, rows)} of all rows that have it"
        members, everyone = np.sort(self.members), self.everyone[~np.isnan(self.everyone)]
        if len(members) < _FEWEST_SAMPLED or not len(everyone) or least == most:
            return inside, f"{overall} overall"
        first, median, last = members[np.array([1, 5, 9]) * len(members) // 10]
        if np.isin(np.append(members, everyone), [least, most]).all():  # on or off
            share = "all" if low == high else _share(members == median, self.cluster.size)
            among_all = _share(everyone == median, present)
            return f"is {span(median, median)} for {share}", f"{among_all} overall"
        if low == least == np.median(everyone) == 0 < median:  # amounts of what few have
            share = _share(members > 0, self.cluster.size)
            return f"{inside}, above 0 for {share}", f"{_share(everyone > 0, present)} overall"
        width, whole = high / 2 - low / 2, most / 2 - least / 2  # halves cannot overflow
        if last / 2 - first / 2 < width / 2 and width > whole / 2:
            return f"{inside} (mostly {span(first, last)})", f"{overall} overall"
        if width > 0.9 * whole:
            quartiles = (np.quantile(v, [0.25, 0.75], method="lower") for v in (members, everyone))
            half, of_all = (span(*ends) for ends in quartiles)
            return f"{inside} (middle half {half})", f"{overall} ({of_all}) overall"
        return inside, f"{overall} overall"


def traits_of(findings: Findings, cluster: ClusterFinding) -> list[Trait]:
    """For each of the cluster's columns, those that set it furthest apart first."""
    every = [Trait(findings, cluster, position) for position in range(len(cluster.columns))]
    contrast = np.full(len(every), -1.0)
    for trait in every[:: 1 + (len(every) - 1) // _COLUMNS_WEIGHED]:
        contrast[trait.position] = _contrast(trait.members, trait.everyone)
    return [every[position] for position in np.argsort(-contrast, kind="stable")]


def _share(sampled: np.ndarray, population: int) -> str:
    """Of something that some of the population have, and some do not."""
    count = int(sampled.sum())
    if len(sampled) >= population:
        return percent(count, population)
    if not 0.01 <= count / len(sampled) <= 0.99:
        return "about 1% or less" if 2 * count < len(sampled) else "nearly all"
    return f"about {percent(count, len(sampled))}"


def _contrast(members: np.ndarray, everyone: np.ndarray) -> float:
    """The most by which any interval's share of the members exceeds its share of all rows."""
    if not len(members) or not len(everyone):
        return 0.0
    members, everyone = np.sort(members), np.sort(everyone)  # NaN sorts last, as one more value
    below, up_to = (
        members.searchsorted(members, side) / len(members)
        - everyone.searchsorted(members, side) / len(everyone)
        for side in ("left", "right")
    )
    return float(np.max(up_to - np.minimum.accumulate(below)))
