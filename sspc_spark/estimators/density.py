"""Density-based subspace clustering of an array or a data frame."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from sspc_spark.engine.interface import LocalEngine
from sspc_spark.estimators.presentation import Presentation, split_outcomes
from sspc_spark.options.density import DensityOptions
from sspc_spark.reading.arrays import Features, encode_array, read_array
from sspc_spark.runs.cores import cores_of_array
from sspc_spark.runs.model import Model
from sspc_spark.search.interface import array_problem
from sspc_spark.search.registry import search_for


def _models_rows(estimator: "SubspaceClustering") -> bool:
    return estimator.search == "concise" and estimator.subspaces is None


class SubspaceClustering(Presentation, ClusterMixin, BaseEstimator):
    """Find the groups hidden in a few columns, and say which columns.

    The keyword arguments are the options of `sspc cluster`, with underscores. Every numeric column
    of `X` is used, and by the concise search its text, booleans and `categories` too. NaN and
    infinite values are missing. A `scipy.sparse` matrix holds items, and is never made dense.

    Attributes
    ----------
    clusters_ : list of Cluster
        Best first, each with `columns` (names if `X` had them), `rows` and `cores` (positions),
        `eps` and `tau`. The last two are None where the cluster is not one of DBSCAN's.
    labels_ : ndarray of shape (n_samples,)
        Each row's primary cluster, -1 for none.
    scaling_ : Scaling
        The fitted scaling, in whose units `eps` is.
    skipped_ : dict
        The columns that are no features, each with the reason.
    model_ : Model
        What `predict` and the other methods ask.
    """

    def __init__(
        self,
        *,
        eps: float | None = None,
        tau: int | str | None = None,
        min_size: int | str | None = None,
        clusters: int | None = None,
        categories: Any = None,
        scale: str = DensityOptions.scale,
        metric: str = DensityOptions.metric,
        search: str = DensityOptions.search,
        redundancy: float | str = DensityOptions.redundancy,
        subspaces: Any = None,
        time_budget: float | str = DensityOptions.time_budget,
        seed: int = DensityOptions.seed,
        describe: Any = None,
        stability: int = 0,
    ) -> None:
        self.eps = eps
        self.tau = tau
        self.min_size = min_size
        self.clusters = clusters
        self.categories = categories
        self.scale = scale
        self.metric = metric
        self.search = search
        self.redundancy = redundancy
        self.subspaces = subspaces
        self.time_budget = time_budget
        self.seed = seed
        self.describe = describe
        self.stability = stability

    def fit(self, X: Any, y: Any = None) -> Self:
        options = DensityOptions.taken_from(self.get_params())
        options.require_density()
        search, engine = search_for(options), LocalEngine()
        _check_cells(X)
        features = read_array(X, self.categories, use_categories=search.takes_categories)
        features, outcomes = split_outcomes(X, features, self.describe)
        validate_data(self, X, skip_check_array=True)
        headings = list(X.columns if hasattr(X, "iloc") else getattr(self, "feature_names_in_", ()))
        headings = headings or list(range(len(features.names)))
        options = replace(options, subspaces=_by_name(options.subspaces, headings, features))
        problem = array_problem(features.values, features.schema, options, engine)
        with engine.deadline(options.time_budget):
            result = search_for(options, features.schema).run(problem, options)
        labels = result.label(features.values)
        cores = cores_of_array(result.labeller, labels.memberships, features.values)
        self.model_ = Model(features.schema, result.labeller, options.metric, cores)
        self.scaling_, self.labels_, self.skipped_ = (
            problem.scaling,
            labels.primary,
            features.skipped,
        )
        clusters = result.clusters(labels)
        self.clusters_ = [
            replace(one, columns=tuple(headings[features.positions[at]] for at in one.columns))
            for one in clusters
        ]
        self._input_names = features.names
        self._describe(features, outcomes, clusters, options, result.notes)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's primary cluster, -1 for none. A row given to `fit` gets its label back."""
        values = self._encoded(X)
        return self.model_.assign(values).primary

    def predict_memberships(self, X: Any) -> sparse.csr_array:
        """Rows × clusters: True for every cluster that a row joins."""
        values = self._encoded(X)
        row, cluster, _, _ = self.model_.assign(values).memberships
        shape = values.shape[0], len(self.clusters_)
        return sparse.csr_array((np.ones(len(row), bool), (row, cluster)), shape=shape)

    @available_if(_models_rows)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Rows × clusters: the probability that a row is in each.

        A row's probabilities add up to less than 1 if it may be in none, and to more if it is in
        clusters of different columns.
        """
        values = self._encoded(X)
        return self.model_.probabilities(values)

    @available_if(_models_rows)
    def score_samples(self, X: Any) -> np.ndarray:
        """Each row's log density under the model: higher is more ordinary."""
        values = self._encoded(X)
        return self.model_.log_density(values)

    def explain(self, X: Any) -> Any:
        """Rows × features: the nats by which each cell speaks for the row's likeliest cluster.

        A data frame, with the features' names, if `X` has names; otherwise an array, which
        is sparse for items.
        """
        values = self._encoded(X)
        parts = self.model_.explain(values)
        if not hasattr(X, "columns") or sparse.issparse(parts):
            return parts
        return pd.DataFrame(parts, getattr(X, "index", None), self.model_.schema.names)

    def _encoded(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if not hasattr(X, "columns"):  # for scikit-learn's own message on the number of columns
            X = check_array(X, dtype=None, ensure_all_finite=False) if np.ndim(X) != 2 else X
            validate_data(self, X, reset=False, skip_check_array=True)
        return encode_array(X, self.model_.schema, self._input_names)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = _models_rows(self)
        return tags


def _check_cells(X: Any) -> None:
    """As scikit-learn's conventions ask."""
    is_mixed = isinstance(X, np.ndarray) and X.dtype == object
    if is_mixed and any(isinstance(cell, dict | list | set | tuple) for cell in X.flat):
        raise TypeError("each cell of the argument must be a string or a number")


def _by_name(subspaces: Any, headings: list[Any], features: Features) -> Any:
    """Columns that are given by their headings or their positions in X, as features' names."""
    names = dict(enumerate(features.names)) | dict(zip(headings, features.names, strict=True))
    return [[names.get(column, column) for column in subspace] for subspace in subspaces]
