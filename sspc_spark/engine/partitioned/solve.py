"""The chain of Spark stages that turns routed rows into the parts of clusters."""

import logging
from collections import Counter, defaultdict
from functools import partial

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sspc_spark.engine.components import connected_components, label_nodes
from sspc_spark.engine.partitioned import steps
from sspc_spark.engine.partitioned.layout import Box
from sspc_spark.engine.partitioned.mail import Kind, Mail, Parcel
from sspc_spark.engine.partitioned.pieces import PIECES, PIECES_PER_BLOCK, unpack_pieces
from sspc_spark.engine.partitioned.solution import broadcast_if_few
from sspc_spark.engine.pinning import Pins

log = logging.getLogger(__name__)


def solve(job: steps.Job, rows: Mail, pins: Pins, work: Counter[str]) -> DataFrame:
    """Kept PIECES, with `component` for `piece`. No key is twice in one component."""
    count_at_home = partial(steps.count_at_home, job)
    if job.layout.whole:
        pieces = rows.delivered().unpacked(lambda sent: unpack_pieces(count_at_home(sent)), PIECES)
        return pins.snapshot(pieces.withColumnRenamed("piece", "component"))

    counted = rows.delivered().then(count_at_home)
    answered = counted.delivered().then(partial(steps.count_for_visitors, job))
    linking = answered.delivered().then(partial(steps.link_at_home, job))
    linked = Mail(pins.snapshot(linking.envelopes), rows.bin_of)

    def meet(mail: Mail) -> DataFrame:
        contacts = mail.delivered().unpacked(partial(steps.meet, job), steps.CONTACTS)
        return pins.snapshot(contacts)

    mains = linked.only(Kind.MAIN).collect()
    log.info("Linking clusters across blocks")
    meetings = [meet(linked.only(Kind.RESIDENTS, Kind.VISITORS, Kind.SHARED))]
    edges = _edges(meetings[0])
    if unlinked := _unlinked(job, mains, edges):
        send = partial(steps.send_unlinked, job, unlinked)
        meetings.append(meet(linked.only(Kind.RESIDENTS).then(send)))
        work.update(partitioned_second_meetings=1)
        edges = edges.union(_edges(meetings[1]))
    components = connected_components(edges, pins)
    work.update(partitioned_edges=components.edges[0], partitioned_rounds=components.rounds)

    labels = components.labels.withColumnRenamed("node", "piece")
    labels = broadcast_if_few(labels, 2 * components.edges[0])

    def relabelled(frame: DataFrame) -> DataFrame:
        joined = frame.join(labels, "piece", "left")
        return joined.withColumn("component", F.coalesce("component", "piece")).drop("piece")

    pieces = relabelled(linked.only(Kind.PIECES).unpacked(unpack_pieces, PIECES))
    shared = _shared_borders(relabelled(meetings[0].where("is_border")))
    parts = pins.snapshot(pieces.unionByName(shared, allowMissingColumns=True))
    pins.release(components.labels, *reversed(meetings), linked.envelopes)
    return parts


def _edges(contacts: DataFrame) -> DataFrame:
    return contacts.where("not is_border").selectExpr("piece as src", "other as dst")


def _shared_borders(contacts: DataFrame) -> DataFrame:
    """Each border row once for each component, as a part with no cores."""
    once = contacts.select("component", "other", "watched").distinct()
    return once.selectExpr(
        "component",
        "0L as cores",
        "array(other) as keys",
        "if(watched, array(other), null) as watched_rows",
    )


def _unlinked(job: steps.Job, mains: list[Parcel], edges: DataFrame) -> dict[int, dict[int, Box]]:
    """For each block, the blocks whose main pieces are in reach of its own but not yet linked."""
    between_mains = edges.where(f"src % {PIECES_PER_BLOCK} = 0 and dst % {PIECES_PER_BLOCK} = 0")
    src, dst = np.array(between_mains.collect(), np.int64).reshape(-1, 2).T // PIECES_PER_BLOCK
    group_of = dict(zip(*label_nodes(src, dst), strict=True)) if len(src) else {}
    boxes = {parcel.block: parcel.content for parcel in mains}
    unlinked: dict[int, dict[int, Box]] = defaultdict(dict)
    for tiling in job.layout.tilings:
        blocks = [block for block in tiling.blocks if block in boxes]
        if not blocks:
            continue
        groups = np.array([group_of.get(block, block) for block in blocks])
        every_box = Box(*map(np.array, zip(*(boxes[block] for block in blocks), strict=True)))
        for block, group in zip(blocks, groups, strict=True):
            near = boxes[block].near(every_box, tiling.query.subspace.eps, job.metric)
            for place in near[groups[near] != group]:
                unlinked[block][blocks[place]] = boxes[blocks[place]]
    return dict(unlinked)
