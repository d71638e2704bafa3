"""How well each cluster recurs when the search is repeated on halves of the rows (Hennig 2007)."""

from functools import partial
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.sampling import lots
from sspc_spark.compute.threads import Spread, ThreadSpread
from sspc_spark.errors import BudgetError, UserError
from sspc_spark.measures.recurrence import best_jaccards
from sspc_spark.model.description.labelled import Labelled, LabelledBlock, chosen_rows
from sspc_spark.model.schema import Schema
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.interface import array_problem
from sspc_spark.search.registry import search_for, takes_amounts
from sspc_spark.search.thinning import shrunk

_POOL_ROWS, _POOL_CELLS = 40_000, 20_000_000  # of a larger table, a sample is halved
_POOL_ROWS_OF_ITEMS = 6000  # such rows cost several times as much to search
_FEWEST_POOLED = 60  # of a cluster's rows; half as many say little of a cluster of thousands


class _Trial(NamedTuple):
    pool: LabelledBlock
    table_rows: int
    clusters: int
    schema: Schema
    options: DensityOptions


def stabilities(
    labelled: Labelled,
    schema: Schema,
    options: DensityOptions,
    repeats: int,
    spread: Spread,
) -> list[float | None]:
    """By cluster: its Jaccard index with the most similar cluster of a repeat, on average.

    Of a split's two halves the worse counts, since a cluster that recurs is in both. A plain mean
    flatters it, because each half is part of the rows in which it was found.
    None for a cluster with too few rows among those searched again.
    """
    is_sparse = takes_amounts(options, schema)
    most = _POOL_ROWS_OF_ITEMS if is_sparse else min(_POOL_ROWS, _POOL_CELLS // len(schema.columns))
    share = most / labelled.count
    pool = chosen_rows(labelled, partial(_is_pooled, share, options.seed))
    pooled = np.bincount(pool.labels + 1)[1:]
    if not len(pooled) or len(pool.keys) < 2:
        return []
    trial = _Trial(pool, labelled.count, len(pooled), schema, options)
    by_half = np.array(spread(_repeat, trial, range(repeats)))
    jaccards = np.ma.masked_invalid(np.fmin.reduceat(by_half, range(0, repeats, 2)))
    too_few = (pooled < _FEWEST_POOLED) & (share < 1 / 2)
    return np.ma.masked_where(too_few, jaccards.mean(axis=0).round(4)).tolist()


def _is_pooled(share: float, seed: int, keys: np.ndarray, _: np.ndarray) -> np.ndarray:
    return lots(keys, ~seed) / 2.0**64 <= share


def _repeat(trial: _Trial, number: int) -> np.ndarray:
    """Repeats 0 and 1 take the two halves of one split, 2 and 3 of another, and so on."""
    keys, values, labels = trial.pool
    shuffled = np.argsort(lots(keys, ((trial.options.seed + 1) << 20) + number // 2))
    half = np.sort(shuffled[number % 2 :: 2])
    options = shrunk(trial.options, trial.table_rows, len(half))
    try:
        problem = array_problem(values[half], trial.schema, options, ThreadSpread())
        again = (
            search_for(options, trial.schema)
            .run_without_cores(problem, options)
            .label(values[half])
            .primary
        )
    except BudgetError:
        raise
    except UserError:  # such as fewer rows than clusters
        return np.full(trial.clusters, np.nan)
    return best_jaccards(labels[half], again, trial.clusters)
