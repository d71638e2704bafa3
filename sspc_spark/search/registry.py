"""The searches by name. A new search is one more entry."""

from importlib import import_module

from sspc_spark.model.schema import Schema
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.interface import Search

# Each is imported when it is used: loading kernels is much of a small run's time.
_SEARCHES = {
    "concise": "concise.entry.ConciseSearch",
    "items": "concise.items.entry.ItemSearch",
    "exhaustive": "exhaustive.entry.ExhaustiveSearch",
    "subspace": "named.NamedSearch",
}


def takes_amounts(options: DensityOptions, schema: Schema) -> bool:
    """Whether the search reads the table as a sparse array of items."""
    return options.kind == "concise" and schema.of_items


def search_for(options: DensityOptions, schema: Schema | None = None) -> Search:
    """Give the schema once the table has been read: items have a concise search of their own."""
    kind = "items" if schema and takes_amounts(options, schema) else options.kind
    module, _, name = _SEARCHES[kind].rpartition(".")
    return getattr(import_module(f"sspc_spark.search.{module}"), name)()
