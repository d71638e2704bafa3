"""A sample's values as small codes, so that a column's distribution is one histogram."""

from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.model.description.sample import Sample
from sspc_spark.model.schema import Kind, Schema

MOST_GROUPS = 100  # each brings two cuts
BLANK = 0  # the code of a missing value; the others rise with the value

_QUANTILES = 50


class Bins(NamedTuple):
    codes: np.ndarray  # uint8, rows × columns
    cuts: list[np.ndarray]  # code c holds values up to cuts[c − 1]; the last code, all above
    is_category: np.ndarray
    code_counts: np.ndarray  # of each column, with BLANK

    def select(self, columns: np.ndarray) -> "Bins":
        codes, cuts = self.codes.take(columns, axis=1), [self.cuts[at] for at in columns]
        return Bins(codes, cuts, self.is_category[columns], self.code_counts[columns])

    def histograms(self, weights: np.ndarray) -> np.ndarray:
        """Columns × codes: the sum of the rows' weights."""
        return sum_by_code(self.codes, weights, self.code_counts.max())


def binned(sample: Sample, schema: Schema) -> Bins:
    """Numbers are cut at quantiles, and at each group's ends, so that no gap is inside a bin."""
    values = np.ascontiguousarray(sample.values[:, : len(schema.columns)].T)
    marks = [np.sort(values)[:, np.linspace(0, values.shape[1] - 1, _QUANTILES).astype(int)].T]
    for group in np.unique(sample.groups):
        own = values[:, sample.groups == group]
        with np.errstate(over="ignore"):
            marks += [np.nextafter(np.fmin.reduce(own, 1), -np.inf), np.fmax.reduce(own, 1)]
    codes, cuts = np.empty(values.shape, np.uint8), []
    for at, (column, marked) in enumerate(zip(schema.columns, np.vstack(marks).T, strict=True)):
        is_category = column.kind == Kind.CATEGORY
        own = np.arange(len(column.categories)) if is_category else marked[marked == marked]
        cuts.append(np.unique(own).astype(float))
        codes[at] = np.where(np.isnan(values[at]), BLANK, 1 + cuts[at].searchsorted(values[at]))
    kinds = np.array([column.kind == Kind.CATEGORY for column in schema.columns])
    return Bins(np.ascontiguousarray(codes.T), cuts, kinds, np.array([len(c) + 2 for c in cuts]))


@kernel
def sum_by_code(codes: np.ndarray, weights: np.ndarray, code_count: int) -> np.ndarray:
    sums = np.zeros((codes.shape[1], code_count))
    for row in range(len(codes)):
        weight = weights[row]
        if weight != 0:
            for column in range(codes.shape[1]):
                sums[column, codes[row, column]] += weight
    return sums
