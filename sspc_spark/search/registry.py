"""The searches by name. A new search is one more entry."""

from importlib import import_module

from sspc_spark.options.density import DensityOptions
from sspc_spark.search.interface import Search

# Each is imported when it is used: loading kernels is much of a small run's time.
_SEARCHES = {
    "concise": "concise_entry.ConciseSearch",
    "exhaustive": "exhaustive.entry.ExhaustiveSearch",
    "subspace": "named.NamedSearch",
}


def search_for(options: DensityOptions) -> Search:
    module, _, name = _SEARCHES[options.kind].rpartition(".")
    return getattr(import_module(f"sspc_spark.search.{module}"), name)()
