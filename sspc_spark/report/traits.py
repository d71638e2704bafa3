"""The columns that set a cluster apart from the other rows, or from another cluster."""

import re
from typing import NamedTuple

import numpy as np

from sspc_spark.model.description.contrast import Contrasts, contrasts
from sspc_spark.model.description.describe import Description
from sspc_spark.model.description.profiles import ALL_ROWS
from sspc_spark.model.schema import Kind
from sspc_spark.report.figures import Figure, figure_for

MOST_TRAITS = 40

_FEWEST_TRAITS = 2
_LEAST_EXCESS = 0.1
_CHANCE_EXCESS = 1.5  # over √rows: about what Kuiper's statistic reaches by chance
_ABSENCE = 0.3  # lacking an item says less than having one
_MIDDLE = 0.8  # and lying in a column's middle says less than lying at an end
_TAIL = 0.08  # an interval with at most this share of all rows beyond it is at that end


class Trait(NamedTuple):
    figure: Figure
    first: int  # of the codes, in the description's bins, that are commoner in the cluster
    last: int
    end: int  # -1 at the low end of a number column, 1 at the high end, else 0

    def holds(self) -> np.ndarray:
        """For each sampled row."""
        codes = self.figure.description.bins.codes[:, self.figure.position]
        return (codes >= self.first) & (codes <= self.last)


def traits_of(description: Description, columns: list[list[str] | None]) -> list[list[Trait]]:
    """For each group, the most telling first, among its `columns` if the search named any."""
    found = [_against_the_rest(description, group) for group in range(len(columns))]
    names = np.array(description.features.names)
    # Of equally telling columns, take the one that serves all clusters, so that they compare.
    overall = sum((one.excess for one in found), np.zeros(len(names))).round(2)
    # And `purchases` reads better than `purchases_frequency`.
    is_stem = np.isin(names, [re.sub(r"[ _.-]?[^ _.-]*$", "", name) for name in names.tolist()])
    traits = []
    for group, (one, named) in enumerate(zip(found, columns, strict=True)):
        ranked = np.lexsort((names, -overall, ~is_stem, -one.excess.round(2)))
        ranked = ranked[np.isin(names[ranked], named)] if named else ranked
        traits.append(_dull_last(group, _telling(description, group, one, ranked[:MOST_TRAITS])))
    return traits


def _against_the_rest(description: Description, group: int) -> Contrasts:
    bins, weights = description.bins, description.sample.weights
    ours = weights * (description.sample.groups == group)
    found = contrasts(bins, bins.histograms(ours), bins.histograms(weights - ours))
    items = description.features.positions(Kind.ITEM)
    if items:  # a sample is too thin for rarely held items, so these go by all rows
        held, sizes = description.profiles.nonzero[:, items], description.groups.sizes
        others = max(1, sizes.sum() - sizes[group]) / sizes.sum()
        excess = np.nan_to_num(held[group] - held[ALL_ROWS]) / others
        found.excess[items] = np.maximum(excess, -_ABSENCE * excess)
        for item, is_held in zip(items, excess > 0, strict=True):
            zero = 1 + description.bins.cuts[item].searchsorted(0)
            found.first[item], found.last[item] = (zero + 1, 255) if is_held else (zero, zero)
    numbers = description.features.positions(Kind.NUMBER)
    found.excess[numbers] *= np.where(_ends(found)[numbers], 1, _MIDDLE)
    return found


def _ends(found: Contrasts) -> np.ndarray:
    return 1 * (found.below >= _TAIL) - (found.above >= _TAIL)


def _telling(
    description: Description, group: int, found: Contrasts, ranked: np.ndarray
) -> list[Trait]:
    sampled = max(1, int(np.count_nonzero(description.sample.groups == group)))
    least = max(_LEAST_EXCESS, _CHANCE_EXCESS / np.sqrt(sampled))
    least = min(least, max(_LEAST_EXCESS, found.excess[ranked].max(initial=0) / 2))
    ends, traits = _ends(found), []
    for rank, at in enumerate(ranked.tolist()):
        if found.excess[at] >= least or rank < _FEWEST_TRAITS:
            first, last = int(found.first[at]), int(found.last[at])
            figure = figure_for(description, at, [group, ALL_ROWS], max(0, last - 1))
            traits.append(Trait(figure, first, last, int(ends[at])))
    return traits


def _dull_last(group: int, traits: list[Trait]) -> list[Trait]:
    """Dull are a median equal to all rows', and a category with an earlier one's rows."""
    first: dict[bytes, Trait] = {}

    def is_dull(trait: Trait) -> bool:
        if trait.figure.column.kind == Kind.CATEGORY:
            return first.setdefault(trait.holds().tobytes(), trait) is not trait
        return trait is not traits[0] and trait.figure.text(group) == trait.figure.text(ALL_ROWS)

    return sorted(traits, key=is_dull)


def differences(description: Description, groups: list[int], columns: list[int]) -> np.ndarray:
    """Groups × groups × columns: how far each column tells two groups apart, from 0 to 1."""
    sample, bins = description.sample, description.bins.select(np.array(columns, int))
    histograms = [bins.histograms(1.0 * (sample.groups == group)) for group in groups]
    apart = np.zeros((len(groups), len(groups), len(columns)))
    for a, b in zip(*np.triu_indices(len(groups), 1), strict=True):
        apart[a, b] = apart[b, a] = contrasts(bins, histograms[a], histograms[b]).excess
    return apart
