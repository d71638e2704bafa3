"""A weighted sample of labelled rows in which small clusters are well represented."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from sspc_spark.compute.sampling import lots
from sspc_spark.model.description.labelled import Labelled, chosen_rows

FEWEST_A_GROUP = 100

_SEED = 0
_UNIFORM_SHARE = 1 / 3  # of a sample; the groups share the rest equally


@dataclass(frozen=True)
class Groups:
    """The clusters that are described, numbered from 0, and then one group of all other rows."""

    clusters: np.ndarray  # each described group's cluster number, largest first
    sizes: np.ndarray  # the rows of each group, with the other rows last
    by_label: np.ndarray  # the group of each cluster number, and last that of -1

    @classmethod
    def largest(cls, cluster_sizes: np.ndarray, rows: int, most: int) -> Self:
        by_size = np.argsort(-cluster_sizes, kind="stable")
        clusters = by_size[: min(most, np.count_nonzero(cluster_sizes))]
        by_label = np.full(len(cluster_sizes) + 1, len(clusters))
        by_label[clusters] = np.arange(len(clusters))
        sizes = cluster_sizes[clusters]
        return cls(clusters, np.append(sizes, rows - sizes.sum()), by_label)


@dataclass(frozen=True)
class Sample:
    values: np.ndarray  # rows × columns
    groups: np.ndarray
    draws: np.ndarray  # each row's random number, from 0 to 1; the lowest are sampled
    sizes: np.ndarray  # of the groups, over all rows
    rates: np.ndarray  # the chance that a row of each group is here

    @cached_property
    def weights(self) -> np.ndarray:
        """How many rows of the table each one stands for."""
        sampled = np.bincount(self.groups, minlength=len(self.sizes))
        return (self.sizes / np.maximum(sampled, 1))[self.groups]

    @property
    def is_uniform(self) -> np.ndarray:
        """Marks the rows that make a sample in which every row had the same chance."""
        return self.draws < self.rates.min()

    def thinned(self, rows: int, columns: np.ndarray | slice = slice(None)) -> "Sample":
        rates = np.minimum(self.rates, _rates(self.sizes, rows))
        kept = self.draws < rates[self.groups]
        values = self.values[kept][:, columns]
        return Sample(values, self.groups[kept], self.draws[kept], self.sizes, rates)


def stratified_sample(labelled: Labelled, groups: Groups, rows: int) -> Sample:
    """About `rows` rows, or all if there are no more. The same under any partitioning."""
    rates = _rates(groups.sizes, rows)
    keys, values, labels = chosen_rows(labelled, partial(_is_drawn, rates[groups.by_label]))
    return Sample(values, groups.by_label[labels], _draws(keys), groups.sizes, rates)


def _rates(sizes: np.ndarray, rows: int) -> np.ndarray:
    if sizes.sum() <= rows:
        return np.ones(len(sizes))
    quota = max(FEWEST_A_GROUP, (1 - _UNIFORM_SHARE) * rows / len(sizes))
    return np.clip(quota / np.maximum(sizes, 1), _UNIFORM_SHARE * rows / sizes.sum(), 1)


def _draws(keys: np.ndarray) -> np.ndarray:
    return (lots(keys, _SEED) >> np.uint64(11)) / 2.0**53


def _is_drawn(rates: np.ndarray, keys: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`rates` are by cluster, with that of -1 last."""
    return _draws(keys) < rates[labels]
