"""Sparse subspace clustering of an array or a data frame."""

import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sspc_spark.compute.source import ArraySource
from sspc_spark.compute.threads import ThreadSpread
from sspc_spark.options.sparse import SparseOptions
from sspc_spark.search.sparse.fit import fit


class SparseSubspaceClustering(ClusterMixin, BaseEstimator):
    """Group rows by the linear subspace that they lie on.

    The keyword arguments are the options of `sspc sparse`, with underscores. Rows are scaled to
    unit length; one that is all zeros, or has a NaN or infinite value, stays unclustered.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster, 0 being the largest, or -1.
    n_clusters_ : int
        `clusters`, or its estimate.
    coefficients_ : scipy.sparse.csr_array of shape (n_samples, n_samples)
        Row i holds the weights of the unit rows that represent unit row i. It is empty for a row
        that is unclustered or not among `fitted_rows_`.
    fitted_rows_ : ndarray
        The positions of all rows or, past `fit_rows`, of the sample that was fitted.
    model_ : SparseModel
        The rule that `predict` follows.
    """

    def __init__(
        self,
        *,
        clusters: int | None = None,
        solver: str = SparseOptions.solver,
        nonzeros: int | None = None,
        gamma: float = SparseOptions.gamma,
        l1_ratio: float = SparseOptions.l1_ratio,
        fit_rows: int | None = None,
        seed: int = SparseOptions.seed,
    ) -> None:
        self.clusters = clusters
        self.solver = solver
        self.nonzeros = nonzeros
        self.gamma = gamma
        self.l1_ratio = l1_ratio
        self.fit_rows = fit_rows
        self.seed = seed

    def fit(self, X: Any, y: Any = None) -> Self:
        options = SparseOptions(**self.get_params())
        values = self._checked(X, reset=True)
        fitted = fit(ArraySource(values), options, ThreadSpread())
        for warning in fitted.warnings:
            warnings.warn(warning, stacklevel=2)
        entries, rows = fitted.coefficients.tocoo(), fitted.keys
        self.coefficients_ = sparse.csr_array(
            (entries.data, (rows[entries.row], rows[entries.col])), shape=(len(values),) * 2
        )
        self.fitted_rows_ = rows
        self.n_clusters_ = fitted.clusters
        self.model_ = fitted.model
        self.labels_ = self.model_.assign(values)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of each row, or -1. A row that was given to `fit` gets its label back."""
        check_is_fitted(self)
        return self.model_.assign(self._checked(X, reset=False))

    def _checked(self, X: Any, reset: bool) -> np.ndarray:
        return validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
