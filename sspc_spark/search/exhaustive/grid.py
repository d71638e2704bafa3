"""The exhaustive search at many settings of eps and tau, in few passes over the lattice."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.threads import Spread
from sspc_spark.model.clusters import Cluster
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.exhaustive.records import clusters_from
from sspc_spark.search.exhaustive.rounds import DoesNotFit, search_in_rounds
from sspc_spark.search.exhaustive.space import MOST_CELLS, Distinct, collapse, space_of
from sspc_spark.search.exhaustive.walk import get_ready

Setting = tuple[float, int]  # eps and tau

_MOST_TAUS = 10  # in one pass, so that it has room for several radii


class Answer(NamedTuple):
    setting: Setting
    clusters: list[Cluster] | None  # None if the search cannot fit
    seconds: float  # with an equal part of the pass's


def passes_of(settings: Sequence[Setting]) -> list[list[Setting]]:
    """Blocks of neighbouring settings that one pass can serve, each with its loosest first."""
    radii = sorted({eps for eps, _ in settings}, reverse=True)
    taus = sorted({tau for _, tau in settings})
    across = min(len(taus), _MOST_TAUS)
    blocks: dict[tuple[int, int], list[Setting]] = {}
    for eps, tau in sorted(settings, key=lambda setting: (-setting[0], setting[1])):
        block = radii.index(eps) // (MOST_CELLS // across), taus.index(tau) // across
        blocks.setdefault(block, []).append((eps, tau))
    return list(blocks.values())


def search_grid(
    points: np.ndarray, options: DensityOptions, settings: Sequence[Setting], spread: Spread
) -> Iterator[Answer]:
    """What `exhaustive_search` gives at each setting, in any order and one at a time."""
    distinct = collapse(points)
    for block in passes_of(settings):
        yield from _search_block(distinct, options, block, spread)


def _search_block(
    distinct: Distinct, options: DensityOptions, block: list[Setting], spread: Spread
) -> Iterator[Answer]:
    radii = sorted({eps for eps, _ in block}, reverse=True)
    taus = sorted({tau for _, tau in block})
    cells = [radii.index(eps) * len(taus) + taus.index(tau) for eps, tau in block]
    space = space_of(distinct, options, radii, taus)
    get_ready(space)
    started = time.perf_counter()
    try:
        wanted = sum(1 << cell for cell in cells)
        pieces = search_in_rounds(space, spread, options.time_budget, wanted).pieces
    except DoesNotFit:
        if len(block) == 1:
            yield Answer(block[0], None, 0.0)
        else:  # together they are too much, which need not be true of each
            for half in block[: len(block) // 2], block[len(block) // 2 :]:
                yield from _search_block(distinct, options, half, spread)
        return
    shared = (time.perf_counter() - started) / len(block)
    for setting, cell in zip(block, cells, strict=True):
        started = time.perf_counter()
        clusters = clusters_from(pieces, distinct, space, cell)
        yield Answer(setting, clusters, shared + time.perf_counter() - started)
