"""Density-based subspace clustering of an array or a data frame."""

from collections import Counter
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import validate_data

from sspc_spark.compute.source import ArraySource
from sspc_spark.compute.threads import ThreadSpread
from sspc_spark.density.primary import primary_labels
from sspc_spark.density.scaling import fit_scaling
from sspc_spark.density.search import find_clusters
from sspc_spark.options.density import DensityOptions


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
        values = validate_data(self, X, dtype=np.float64, order="C", ensure_all_finite=False)
        if np.isinf(values).any():
            values = np.where(np.isinf(values), np.nan, values)
        features = list(getattr(X, "columns", range(values.shape[1])))
        self.scaling_ = fit_scaling(ArraySource(values), options.scale)
        scaled = self.scaling_.apply(values)
        clusters = find_clusters(ArraySource(scaled), features, options, ThreadSpread(), Counter())
        self.labels_ = primary_labels(clusters, scaled)
        self.clusters_ = [
            replace(cluster, columns=tuple(features[column] for column in cluster.columns))
            for cluster in clusters
        ]
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
