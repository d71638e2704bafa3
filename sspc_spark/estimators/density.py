"""Density-based subspace clustering of an array or a data frame."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sspc_spark.compute.source import ArraySource, block_rows
from sspc_spark.compute.threads import ThreadSpread
from sspc_spark.model.assign import Assigner
from sspc_spark.model.cores import cores_of, used_columns
from sspc_spark.model.primary import Memberships, memberships_of, primary_clusters, profiles_of
from sspc_spark.model.scaling import fit_scaling
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.registry import find_clusters


class SubspaceClustering(ClusterMixin, BaseEstimator):
    """Find the groups hidden in a few columns, and say which columns.

    The keyword arguments are the options of `sspc cluster`, with underscores. All columns of
    `X` are used; NaN and infinite values are missing.

    Attributes
    ----------
    clusters_ : list of Cluster
        Best first, each with `columns` (names if `X` had them), `rows` and `cores` (positions),
        `eps` and `tau`.
    labels_ : ndarray of shape (n_samples,)
        Each row's primary cluster, -1 for none.
    scaling_ : Scaling
        The fitted scaling, in whose units `eps` is.
    """

    def __init__(
        self,
        *,
        eps: float | None = None,
        tau: int | str | None = None,
        min_size: int | str | None = None,
        scale: str = DensityOptions.scale,
        metric: str = DensityOptions.metric,
        search: str = DensityOptions.search,
        redundancy: float | str = DensityOptions.redundancy,
        subspaces: Any = None,
        time_budget: float | str = DensityOptions.time_budget,
        seed: int = DensityOptions.seed,
    ) -> None:
        self.eps = eps
        self.tau = tau
        self.min_size = min_size
        self.scale = scale
        self.metric = metric
        self.search = search
        self.redundancy = redundancy
        self.subspaces = subspaces
        self.time_budget = time_budget
        self.seed = seed

    def fit(self, X: Any, y: Any = None) -> Self:
        options = DensityOptions(**self.get_params())
        options.require_density()
        values = self._checked(X, reset=True)
        features = list(getattr(X, "columns", range(values.shape[1])))
        self.scaling_ = fit_scaling(ArraySource(values), options.scale)
        scaled = self.scaling_.apply(values)
        clusters = find_clusters(ArraySource(scaled), features, options, ThreadSpread(), Counter())
        subspaces, memberships = memberships_of(clusters)
        scaled = scaled.take(used_columns(subspaces), axis=1)
        cores = cores_of(memberships, subspaces, scaled.__getitem__)
        self._assigner = Assigner(subspaces, options.metric, cores)
        self.clusters_ = [
            replace(cluster, columns=tuple(features[column] for column in cluster.columns))
            for cluster in clusters
        ]
        self.labels_ = self._primary(scaled, memberships)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's primary cluster, -1 for none. A row given to `fit` gets its label back.

        A row joins every cluster that has a core within its `eps`, under the fitted scaling.
        """
        return np.concatenate(
            [self._primary(rows, self._assigner.memberships(rows)) for rows in self._blocks(X)]
        )

    def predict_memberships(self, X: Any) -> sparse.csr_array:
        """Rows × clusters: True for every cluster that a row joins."""
        blocks = []
        for rows in self._blocks(X):
            row, cluster, _, _ = self._assigner.memberships(rows)
            shape = len(rows), len(self.clusters_)
            blocks.append(sparse.csr_array((np.ones(len(row), bool), (row, cluster)), shape=shape))
        return sparse.vstack(blocks, format="csr")

    def _checked(self, X: Any, reset: bool) -> np.ndarray:
        values = validate_data(
            self, X, reset=reset, dtype=np.float64, order="C", ensure_all_finite=False
        )
        return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values

    def _blocks(self, X: Any) -> Iterator[np.ndarray]:
        """The scaled values of the columns that are in some cluster."""
        check_is_fitted(self)
        values, used = self._checked(X, reset=False), self._assigner.used
        step = block_rows(len(used))
        for start in range(0, len(values), step):
            yield self.scaling_.apply(values[start : start + step].take(used, axis=1), used)

    def _primary(self, scaled: np.ndarray, memberships: Memberships) -> np.ndarray:
        used, subspaces = self._assigner.used, self._assigner.subspaces

        def points(rows: np.ndarray, subspace: int) -> np.ndarray:
            return scaled[np.ix_(rows, np.searchsorted(used, subspaces[subspace].columns))]

        return primary_clusters(len(scaled), memberships, profiles_of(self.clusters_), points)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
