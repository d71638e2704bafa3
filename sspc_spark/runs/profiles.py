"""A run's `profiles` table: each cluster's means, medians and shares beside those of all rows."""

import numpy as np
import pyarrow as pa

from sspc_spark.model.description.describe import Description
from sspc_spark.model.description.profiles import ALL_ROWS
from sspc_spark.model.schema import RARE, Kind

_FIGURES = ("mean", "median", "share")


def profiles_table(description: Description, item_column: str = "item") -> pa.Table:
    """An item is a `value` of `item_column`, as a category is of its own column."""
    profiles, names, values, parts = description.profiles, [], [], []
    blank = np.full(len(profiles.mean), np.nan)
    for at, column in enumerate(description.schema.columns):
        lines: list[tuple[str | None, tuple[np.ndarray, ...]]]
        if column.kind == Kind.CATEGORY:
            shares = zip([*column.categories, RARE], profiles.shares[at].T, strict=True)
            lines = [(text, (blank, blank, share)) for text, share in shares if share[ALL_ROWS] > 0]
        else:
            is_item = column.kind == Kind.ITEM
            share = profiles.nonzero[:, at] if is_item else blank
            figures = profiles.mean[:, at], profiles.median[:, at], share
            lines = [(column.name if is_item else None, figures)]
        names += [item_column if column.kind == Kind.ITEM else column.name] * len(lines)
        values += [value for value, _ in lines]
        parts += [figures for _, figures in lines]
    by_line = np.reshape(parts, (len(parts), len(_FIGURES), len(blank)))
    clusters = description.groups.clusters
    group, line = np.divmod(np.arange(len(clusters) * len(parts)), max(1, len(parts)))
    group = np.argsort(clusters)[group]
    table = {
        "cluster": pa.array(clusters[group], pa.int64()),
        "column": pa.array(names, pa.string()).take(line),
        "value": pa.array(values, pa.string()).take(line),
    }
    for prefix, whose in ("", group), ("overall_", ALL_ROWS):
        for at, name in enumerate(_FIGURES):
            own = by_line[line, at, whose]
            table[prefix + name] = pa.array(own, mask=np.isnan(own))
    return pa.table(table)
