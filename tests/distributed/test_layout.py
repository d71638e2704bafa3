"""What bounds a task's memory and the traffic between tasks. No Spark runs here."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as tried
from hypothesis import strategies as st

from sspc_spark.compute.source import Block
from sspc_spark.engine.partitioned import mail, steps
from sspc_spark.engine.partitioned.layout import Room, Sample, lay_out
from sspc_spark.engine.partitioned.mail import Kind, parcels_of, receive_visitors
from sspc_spark.model.clusters import Subspace
from sspc_spark.search.plan import Query
from tests.reference import brute_neighbours


def laid_out(points, eps, tau, block_rows, every=1):
    keys, columns = np.arange(len(points)), list(range(points.shape[1]))
    sample = Sample(Block(keys[::every], points[::every]), columns, every)
    query = Query(Subspace(tuple(columns), eps, tau), 1)
    layout = lay_out([query], sample, len(points), Room(block_rows, 2), 0)
    return layout, dict(layout.tilings[0].divide(keys, points))


@pytest.mark.parametrize("equal_share", [0, 0.9, 1])
def test_no_task_gets_much_more_than_a_block(equal_share):
    random = np.random.default_rng(0)
    points = random.lognormal(0, 3, (200_000, 3))
    points[random.random(len(points)) < equal_share] = 1
    layout, rows = laid_out(points, 0.1, 5, 10_000, every=40)
    held = Counter()
    for block, positions in rows.items():
        held[layout.bin_of[block]] += len(positions)
    assert held.total() == len(points)
    assert max(held.values()) < 13_000


@tried(max_examples=40)
@given(
    st.integers(0, 2**32),
    st.integers(1, 4),
    st.sampled_from(["euclidean", "chebyshev"]),
    st.sampled_from([(0, 0.1), (5e6, 0.1), (0, 1e-150), (0, 1e149), (1e300, 1e149)]),
)
def test_every_neighbour_in_another_block_is_visited(seed, width, metric, scale):
    offset, step = scale
    random = np.random.default_rng(seed)
    points = offset + step * random.integers(-6, 7, (80, width))
    eps = step * random.choice([1, 2, 3, 5])
    layout, rows = laid_out(points, eps, 1, 7)
    tiling, near = layout.tilings[0], brute_neighbours(points, points, eps, metric)
    for block, own in rows.items():
        visits, rim = (
            dict(tiling.visits(block, points[own], metric)),
            tiling.on_rim(block, points[own]),
        )
        for other in rows.keys() - {block}:
            needed = np.flatnonzero(near[np.ix_(own, rows[other])].any(axis=1))
            assert set(needed) <= set(visits.get(other, ()))
            assert rim[needed].all()


def test_few_rows_of_a_dense_spot_travel_though_all_are_near_other_blocks():
    points = np.random.default_rng(0).random((40_000, 4))
    layout, rows = laid_out(points, 0.6, 20, 10_000)
    job = steps.Job(layout, "euclidean", np.empty(0, np.int64))
    sent = [p for b, own in rows.items() for p in parcels_of(b, Kind.RESIDENTS, own, points[own])]
    travelled = 0
    for step in (steps.count_at_home, steps.count_for_visitors, steps.link_at_home):
        sent = list(step(job, iter(sorted(sent, key=lambda parcel: parcel.kind))))
        travelled += sum(len(parcel.content[0]) for parcel in sent if parcel.kind == Kind.VISITORS)
    assert len(rows) >= 4
    assert 0 < travelled < len(points) / 10


def test_visitors_are_served_in_groups_of_bounded_size(monkeypatch):
    monkeypatch.setattr(mail, "_VISITOR_BYTES", 800)
    groups = defaultdict(list)

    def host(block, arrays):
        groups[block].append(arrays[0])
        return iter([])

    sent = (p for n in range(100) for p in parcels_of(n % 2, Kind.VISITORS, np.full(10, n)))
    assert list(receive_visitors(sent, host)) == []
    assert max(len(group) for group in groups[0] + groups[1]) <= 100
    assert sorted(np.concatenate(groups[1])) == sorted(np.repeat(np.arange(1, 100, 2), 10))
