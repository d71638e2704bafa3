import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.sparse_reference import union_of_subspaces, unit
from sspc_spark.search.sparse.dictionary import arrange
from sspc_spark.search.sparse.search import most_correlated


def brute_force(atoms, vectors, barred, floors, wanted):
    sizes = np.abs(vectors @ atoms.T)
    for row, listed in enumerate(barred):
        sizes[row, listed[listed >= 0]] = 0
    sizes = np.pad(sizes, ((0, 0), (0, wanted)))
    best = np.argsort(-sizes, axis=1, kind="stable")[:, :wanted]
    return np.where(np.take_along_axis(sizes, best, 1) > floors[:, None], best, -1)


@settings(max_examples=40)
@given(
    count=st.sampled_from([1, 2, 31, 64, 65, 700, 3000]),
    width=st.sampled_from([2, 3, 9, 70]),
    wanted=st.sampled_from([1, 7]),
    floor=st.sampled_from([1e-9, 0.5]),
    seed=st.integers(0, 1000),
)
def test_equals_brute_force(count, width, wanted, floor, seed):
    random = np.random.default_rng(seed)
    atoms = unit(random.normal(size=(count, width)))
    vectors = random.normal(size=(300, width)) * 10.0 ** random.integers(-3, 2, (300, 1))
    barred, floors = random.integers(-1, count, (300, 3)), np.full(300, floor)
    found = most_correlated(arrange(atoms), vectors, barred, floors, wanted)
    assert np.array_equal(found, brute_force(atoms, vectors, barred, floors, wanted))


@pytest.mark.parametrize("spread", [1e-3, 1e-4])
def test_differences_below_float32_are_decided_in_float64(spread):
    random = np.random.default_rng(1)
    centres = random.normal(size=(4, 6))
    atoms = unit(np.repeat(centres, 300, axis=0) + spread * random.normal(size=(1200, 6)))
    own, floors = np.arange(1200)[:, None], np.full(1200, 1e-9)
    found = most_correlated(arrange(atoms), atoms, own, floors, 1)
    assert np.array_equal(found, brute_force(atoms, atoms, own, floors, 1))


def test_ties_go_to_the_first_atom_and_a_zero_vector_gets_none():
    atoms = np.tile(np.vstack([np.eye(3), -np.eye(3)]), (50, 1))
    vectors = np.array([[0.0, 2, 0], [0, 0, 0]])
    found = most_correlated(arrange(atoms), vectors, np.array([[1], [-1]]), np.full(2, 1e-9), 3)
    assert found.tolist() == [[4, 7, 10], [-1, -1, -1]]


def test_every_atom_is_in_one_leaf_and_inside_its_cone():
    atoms = unit(union_of_subspaces(333)[0])
    dictionary = arrange(atoms)
    members = dictionary.members
    assert np.array_equal(np.sort(members[members >= 0]), np.arange(len(atoms)))
    closeness = np.abs(np.einsum("lac,lc->la", atoms[members], dictionary.centres))
    assert np.all((closeness >= dictionary.cosines[:, None] - 1e-6) | (members < 0))
