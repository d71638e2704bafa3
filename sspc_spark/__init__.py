"""Subspace clustering: the groups hidden in a few columns of a wide table."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sspc_spark.estimators.density import SubspaceClustering
    from sspc_spark.estimators.sparse import SparseSubspaceClustering

__version__ = "0.1.0"
__all__ = ["SparseSubspaceClustering", "SubspaceClustering"]

_HOMES = {"SubspaceClustering": "density", "SparseSubspaceClustering": "sparse"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command and Spark's workers do not load scikit-learn.
    if name in _HOMES:
        return getattr(import_module(f"sspc_spark.estimators.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
