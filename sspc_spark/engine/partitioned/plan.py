"""The partitioned plan, as the searches see it."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Protocol, Self

import numpy as np
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from sspc_spark.compute.source import Block, Source
from sspc_spark.engine.engines import spark_engine
from sspc_spark.engine.fields import Layout
from sspc_spark.engine.partitioned.exhaustive import partitioned_exhaustive
from sspc_spark.engine.partitioned.layout import BLOCK_ROWS, Room, Sample, lay_out, row_limit
from sspc_spark.engine.partitioned.mail import Mail
from sspc_spark.engine.partitioned.routing import Reader, route
from sspc_spark.engine.partitioned.solution import Solution, corners, numbers
from sspc_spark.engine.partitioned.solve import solve
from sspc_spark.engine.partitioned.steps import Job
from sspc_spark.engine.pinning import Pins
from sspc_spark.engine.rows import Rows, SparkRows
from sspc_spark.errors import UserError
from sspc_spark.model.scaling import Scaling
from sspc_spark.options.density import DensityOptions
from sspc_spark.options.values import whole_number
from sspc_spark.search.plan import Found, Outline, Query

BLOCK_ROWS_SETTING = "spark.sspc.blockRows"

_SAMPLE_ROWS_PER_BLOCK = 256
_SMALLEST_SAMPLE = 16_384
_MOST_SAMPLE_CELLS = 8_000_000
_NOBODY = np.empty(0, np.int64)

log = logging.getLogger(__name__)


class KeyedRows(Source, Protocol):
    """A table that has been read."""

    @property
    def rows(self) -> Rows: ...

    @property
    def layout(self) -> Layout: ...


class PartitionedPlan:
    """A `Plan`. The DataFrames that it returns are valid until it is closed."""

    def __init__(
        self,
        spark: SparkSession,
        table: KeyedRows,
        scaling: Scaling,
        metric: str,
    ) -> None:
        self.source = scaling.over(table)
        self.spread = spark_engine(spark)
        self.metric = metric
        self.pins = Pins()
        self.work: Counter[str] = Counter()  # blocks, edges between pieces, rounds
        self._spark = spark
        self._table = table
        self._scaling = scaling
        self._frame = table.rows.frame(spark)
        self._block_rows = _block_rows(spark)
        self._sample: Sample | None = None
        self._solutions: list[Solution] = []
        self._components: dict[tuple[Query, int], tuple[int, int]] = {}  # solution, component

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.spread.close()
        self.pins.release()

    def solve(self, queries: Sequence[Query], watched: np.ndarray = _NOBODY) -> Solution:
        """All the queries' clusters, from one pass over the table."""
        columns = sorted({column for query in queries for column in query.subspace.columns})
        widest = max(len(query.subspace.columns) for query in queries)
        rows, room = self._table.count, Room(self._block_rows, self.spread.slots)
        sample = self._sampled(columns, widest) if room.needs_sample(rows, widest) else None
        layout = lay_out(queries, sample, rows, room, first_block=self.work["partitioned_blocks"])
        self.work["partitioned_blocks"] += len(layout.bin_of)
        log.info("Clustering %d subspaces in %d blocks", len(queries), len(layout.bin_of))
        reader = Reader(self._table.layout, self._scaling, columns)
        needed = SparkRows(self._frame.select(*reader.fields))
        routed = Mail.posted(needed, partial(route, reader, layout.tilings), layout.bin_of)
        job = Job(layout, self.metric, np.unique(watched))
        parts = solve(job, routed, self.pins, self.work)
        return Solution({tiling.blocks.start: tiling.query for tiling in layout.tilings}, parts)

    def every_cluster(self, queries: Sequence[Query], counts: Counter[str]) -> Found:
        if not queries:
            return self.members([])
        # Tasks keep the small components too, so that they can be counted.
        every = self.solve([query._replace(min_size=1) for query in queries])
        wanted = every._replace(queries=dict(zip(every.queries, queries, strict=True)))
        found, kept = wanted.ranked(wanted.clusters(), self.pins)
        has_least = any(query.min_size > 1 for query in queries)
        counts["dropped_below_min_size"] += every.clusters().count() - kept if has_least else 0
        return found

    def every_subspace(self, options: DensityOptions) -> Found:
        return partitioned_exhaustive(self, options)

    def outlines(self, queries: Sequence[Query], watched: np.ndarray) -> list[list[Outline]]:
        if not queries:
            return []
        solution = self.solve(queries, watched)
        self._solutions.append(solution)
        size = F.sum(F.size("keys")).alias("size")
        lists = [F.flatten(F.collect_list(n)).alias(n) for n in ("watched_rows", "watched_cores")]
        clusters = SparkRows(solution.clusters(size, *corners(), *lists)).collect()
        clusters = clusters.sort_by("first_core")
        found: dict[int, list[Outline]] = {number: [] for number in solution.queries}
        totals = clusters.select(["query", "component", "first_core", "size", "cores"]).to_pylist()
        arrays = (clusters[name] for name in ("low", "high", "watched_rows", "watched_cores"))
        for total, *listed in zip(totals, *arrays, strict=True):
            number, component, first_core, size, cores = total.values()
            low, high, rows, core_rows = (one.values.to_numpy() for one in listed)
            query = solution.queries[number]
            seen = np.sort(rows), np.sort(core_rows)
            found[number].append(Outline(query, first_core, size, cores, low, high, *seen))
            self._components[query, first_core] = len(self._solutions) - 1, component
        return list(found.values())

    def members(self, wanted: Sequence[Outline | None]) -> Found:
        outlines = [outline for outline in wanted if outline]
        if not outlines:
            schema = "key long, cluster long, subspace int, core boolean"
            return Found([], self._spark.createDataFrame([], schema))
        subspaces = list(dict.fromkeys(outline.query.subspace for outline in outlines))
        places = [self._components[outline.query, outline.first_core] for outline in outlines]
        used = Solution.of_all([self._solutions[n] for n in sorted({n for n, _ in places})])
        ranks = numbers(
            used.parts,
            component=[component for _, component in places],
            cluster=[rank for rank, outline in enumerate(wanted) if outline],
            subspace=[subspaces.index(outline.query.subspace) for outline in outlines],
        )
        return Found(subspaces, used.members(ranks))

    def _sampled(self, columns: list[int], widest: int) -> Sample:
        """A sample of bounded size for the layout. Any rows will do, so the JVM picks them."""
        if self._sample:
            if set(columns) <= set(self._sample.columns):
                return self._sample
            columns = sorted({*columns, *self._sample.columns})
        rows = self._table.count
        wanted = _SAMPLE_ROWS_PER_BLOCK * rows / row_limit(self._block_rows, widest)
        share = min(
            1.0, min(max(wanted, _SMALLEST_SAMPLE), _MOST_SAMPLE_CELLS / len(columns)) / rows
        )
        reader = Reader(self._table.layout, self._scaling, columns)
        drawn = self._frame.select(*reader.fields).sample(fraction=share, seed=0)
        blocks = reader.blocks(iter(SparkRows(drawn).collect().to_batches()))
        keys, values = map(np.concatenate, zip(*blocks, strict=True))
        self._sample = Sample(Block(keys, values), columns, rows / len(keys))
        return self._sample


def _block_rows(spark: SparkSession) -> int:
    given = spark.conf.get(BLOCK_ROWS_SETTING, str(BLOCK_ROWS))
    try:
        return whole_number(1)(given)
    except ValueError as error:
        raise UserError(f"{BLOCK_ROWS_SETTING} cannot be {given!r}: {error}") from None
