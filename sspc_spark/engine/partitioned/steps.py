"""What a task does with its blocks: count neighbours, link cores, and meet other blocks' rows.

A block settles what it can alone, and only the rows that it cannot settle travel. So a dense
spot, where every row lies within eps of other blocks, costs little more than a sparse one.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sspc_spark.compute.source import Block
from sspc_spark.engine.partitioned.layout import Box, Layout, Tiling
from sspc_spark.engine.partitioned.mail import (
    Arrays,
    Kind,
    Parcel,
    Parcels,
    parcels_of,
    receive_visitors,
    take_residents,
)
from sspc_spark.engine.partitioned.pieces import (
    PIECES_PER_BLOCK,
    Memberships,
    post_pieces,
    tabulate_pieces,
)
from sspc_spark.engine.rows import Batches
from sspc_spark.neighbours.dbscan import dbscan
from sspc_spark.neighbours.points import count_neighbours, link, touching

# `piece` touches `other`, which is another piece, or the key of a border row.
CONTACTS = pa.schema(
    {"piece": pa.int64(), "other": pa.int64(), "is_border": pa.bool_(), "watched": pa.bool_()}
)

_PROBE_CANDIDATES = 4096
_PROBES_PER_BLOCK = 128
_BORDER = -1  # in place of a visitor's piece


class Job(NamedTuple):
    layout: Layout
    metric: str
    watched: np.ndarray  # distinct keys


def main_piece(block: int) -> int:
    """The piece with the most cores on the block's rim."""
    return block * PIECES_PER_BLOCK


def count_at_home(job: Job, parcels: Parcels) -> Parcels:
    """Count each row's neighbours in its own block. Rim rows with too few ask the next blocks."""
    residents, _ = take_residents(parcels)
    while residents:
        block, (keys, points) = residents.popitem()
        # In key order, a task that is run again gives its rows and pieces the same numbers.
        order = np.argsort(keys, kind="stable")
        keys, points = keys[order], points.take(order, 0)
        tiling = job.layout.tiling_of[block]
        if tiling.whole:
            yield from _cluster_whole(job, tiling, Block(keys, points))
            continue
        _, eps, tau = tiling.query.subspace
        counts = count_neighbours(points, points, eps, job.metric, tau + 1) - 1
        rim = tiling.on_rim(block, points)
        if not (matter := rim | (counts > 0)).all():
            keys, points, counts, rim = keys[matter], points[matter], counts[matter], rim[matter]
        yield from parcels_of(block, Kind.RESIDENTS, keys, points, counts.astype(np.int32))
        asking = np.flatnonzero(rim & (counts < tau))
        for other, near in tiling.visits(block, points[asking], job.metric):
            rows = asking[near]
            yield from parcels_of(other, Kind.VISITORS, points[rows], main_piece(block) + rows)


def _cluster_whole(job: Job, tiling: Tiling, block: Block) -> Parcels:
    (_, eps, tau), min_size, _ = tiling.query
    clusters = dbscan(block.values, eps, tau, job.metric, min_size)
    if not clusters:
        return
    number = tiling.blocks.start
    pieces = main_piece(number) + np.arange(len(clusters))
    members, cores = (
        Memberships(np.concatenate(rows), np.repeat(pieces, list(map(len, rows))))
        for rows in zip(*clusters, strict=True)
    )
    borders = members.where(~np.isin(members.rows, cores.rows, kind="table"))
    yield from post_pieces(number, tabulate_pieces(number, block, cores, borders, job.watched))


def count_for_visitors(job: Job, parcels: Parcels) -> Parcels:
    """Tell each visitor's block how many neighbours it has here."""
    residents, visitors = take_residents(parcels)
    rims = {}
    while residents:
        block, arrays = residents.popitem()
        yield from parcels_of(block, Kind.RESIDENTS, *arrays)
        rims[block] = arrays[1][job.layout.tiling_of[block].on_rim(block, arrays[1])]

    def answer(block: int, arrays: Arrays) -> Parcels:
        if block not in rims:
            return
        points, addresses = arrays
        _, eps, tau = job.layout.tiling_of[block].query.subspace
        counts = count_neighbours(points, rims[block], eps, job.metric, tau)
        homes, rows = np.divmod(addresses[counts > 0], PIECES_PER_BLOCK)
        counts = counts[counts > 0]
        for home in np.unique(homes):
            theirs = homes == home
            yield from parcels_of(int(home), Kind.COUNTS, rows[theirs], counts[theirs])

    yield from receive_visitors(visitors, answer)


def link_at_home(job: Job, parcels: Parcels) -> Parcels:
    """Add up the counts, which settles who is a core, and find each block's pieces."""
    residents, answers = take_residents(parcels)
    abroad = {block: np.zeros(len(arrays[0]), np.int64) for block, arrays in residents.items()}
    for parcel in answers:
        if parcel.kind == Kind.COUNTS:
            np.add.at(abroad[parcel.block], *parcel.content)
        else:
            yield parcel
    while residents:
        block, (keys, points, at_home) = residents.popitem()
        yield from _link_block(job, block, Block(keys, points), at_home, abroad.pop(block))


def _link_block(
    job: Job, number: int, block: Block, at_home: np.ndarray, abroad: np.ndarray
) -> Parcels:
    tiling = job.layout.tiling_of[number]
    (_, eps, tau), min_size, _ = tiling.query
    keys, points = block
    is_core = at_home + abroad >= tau
    rows = np.flatnonzero(is_core)
    inside = points.take(rows, 0)
    labels = link(inside, eps, job.metric)
    on_rim = tiling.on_rim(number, inside)
    rim_cores = np.bincount(labels[on_rim], minlength=len(rows) + 1)
    pieces = main_piece(number) + np.where(labels == rim_cores.argmax(), 0, labels + 1)
    cores = Memberships(rows, pieces)
    yield from _send_rim(job, number, block, cores.where(on_rim))

    travels = ~is_core & (abroad > 0)
    travellers = np.flatnonzero(travels)
    borders = Memberships(travellers, np.full(len(travellers), _BORDER))
    yield from _send_visitors(job, number, block, borders)

    # A piece that stays clear of the rim is a whole cluster already.
    kept = (rim_cores[labels] > 0) | (np.bincount(labels)[labels] >= min_size)
    if not kept.any():
        return
    if not kept.all():
        cores, inside = cores.where(kept), inside[kept]
    others = np.flatnonzero(~is_core & (at_home > 0))
    found, touched = touching(points[others], inside, cores.pieces, eps, job.metric)
    borders = Memberships(others[found], touched)
    shared = travels[borders.rows] | (np.bincount(found)[found] > 1)
    yield from parcels_of(number, Kind.SHARED, touched[shared], keys[borders.rows[shared]])
    table = tabulate_pieces(tiling.blocks.start, block, cores, borders.where(~shared), job.watched)
    yield from post_pieces(number, table)


def _send_rim(job: Job, number: int, block: Block, rim: Memberships) -> Parcels:
    """Rim cores wait for visitors. Those of the main piece send only a few probes; the rest go."""
    if not len(rim.rows):
        return
    points = block.values.take(rim.rows, 0)
    yield from parcels_of(number, Kind.RESIDENTS, points, rim.pieces)
    is_main = rim.pieces == main_piece(number)
    main = points[is_main]
    yield Parcel(number, Kind.MAIN, Box(main.min(axis=0), main.max(axis=0)))
    yield from _send_visitors(job, number, block, rim.where(~is_main))
    candidates = main[:: 1 + len(main) // _PROBE_CANDIDATES]
    for other, near in job.layout.tiling_of[number].visits(number, candidates, job.metric):
        yield from _send_main(number, other, candidates[near[:_PROBES_PER_BLOCK]])


def _send_visitors(job: Job, number: int, block: Block, visitors: Memberships) -> Parcels:
    if not len(visitors.rows):
        return
    keys, points = block.keys[visitors.rows], block.values[visitors.rows]
    for other, near in job.layout.tiling_of[number].visits(number, points, job.metric):
        yield from parcels_of(other, Kind.VISITORS, points[near], visitors.pieces[near], keys[near])


def _send_main(number: int, other: int, points: np.ndarray) -> Parcels:
    pieces = np.full(len(points), main_piece(number))
    return parcels_of(other, Kind.VISITORS, points, pieces, np.zeros_like(pieces))


def send_unlinked(job: Job, unlinked: dict[int, dict[int, Box]], parcels: Parcels) -> Parcels:
    """Where the probes did not link two main pieces, bring together all the cores that might."""
    for number, _, (points, pieces), _ in parcels:
        if number not in unlinked:
            continue
        eps = job.layout.tiling_of[number].query.subspace.eps
        main = points[pieces == main_piece(number)]
        waits = np.zeros(len(main), bool)
        for other, box in unlinked[number].items():
            near = box.near(Box(main, main), eps, job.metric)
            if other < number:
                yield from _send_main(number, other, main[near])
            else:
                waits[near] = True
        pieces = np.full(waits.sum(), main_piece(number))
        yield from parcels_of(number, Kind.RESIDENTS, main[waits], pieces)


def meet(job: Job, parcels: Parcels) -> Batches:
    """Which pieces the visiting cores and border rows touch, as CONTACTS."""
    hosts, visitors = take_residents(parcels)

    def introduce(block: int, arrays: Arrays) -> Parcels:
        if block not in hosts:
            return
        points, pieces, keys = arrays
        eps = job.layout.tiling_of[block].query.subspace.eps
        cores, their_pieces = hosts[block]
        found, touched = touching(points, cores, their_pieces, eps, job.metric)
        is_border = pieces[found] == _BORDER
        yield from parcels_of(block, Kind.SHARED, touched[is_border], keys[found[is_border]])
        edges = np.unique(np.stack([touched, pieces[found]], axis=1)[~is_border], axis=0)
        yield from parcels_of(block, Kind.EDGES, *edges.T)

    for _, kind, (pieces, others), _ in receive_visitors(visitors, introduce):
        is_border = np.full(len(pieces), kind == Kind.SHARED)
        watched = is_border & np.isin(others, job.watched)
        yield pa.record_batch([pieces, others, is_border, watched], CONTACTS)
