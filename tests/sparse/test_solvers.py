import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from sklearn.linear_model import ElasticNet, orthogonal_mp

from benchmarks.sparse_reference import union_of_subspaces, unit
from sspc_spark.compute.threads import ThreadSpread, thread_limit
from sspc_spark.options.sparse import SparseOptions
from sspc_spark.search.sparse.directions import directions_of
from sspc_spark.search.sparse.represent import represent

SHAPES = [((6,) * 5, 9, 0.0), ((6,) * 5, 9, 0.05), ((2, 3), 4, 0.0), ((4, 4, 4), 40, 0.02)]


def solve(points, **options):
    return represent(points, SparseOptions(**options), ThreadSpread()).toarray()


def cases(points, coefficients, step=11):
    """For some rows: the other rows, the row, and its weights on the others."""
    assert not coefficients.diagonal().any()
    for row in range(0, len(points), step):
        yield np.delete(points, row, 0), points[row], np.delete(coefficients[row], row)


def lowest_l1(others, target):
    return linprog(np.ones(2 * len(others)), A_eq=np.hstack([others.T, -others.T]), b_eq=target)


@pytest.mark.parametrize("nonzeros", [1, 4, 12])
@pytest.mark.parametrize("shape", SHAPES)
def test_omp_equals_scikit_learn(shape, nonzeros):
    points = unit(union_of_subspaces(60, *shape)[0])
    for others, target, weights in cases(points, solve(points, solver="omp", nonzeros=nonzeros), 3):
        # Past an exact fit we stop, whereas scikit-learn picks more atoms by their rounding errors.
        steps = np.count_nonzero(weights)
        assert steps == nonzeros or np.linalg.norm(target - weights @ others) < 1e-7
        expected = orthogonal_mp(others.T, target, n_nonzero_coefs=steps)
        np.testing.assert_allclose(weights, expected, atol=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
def test_basis_pursuit_equals_linear_programming(shape):
    points = unit(union_of_subspaces(40, *shape)[0])
    for others, target, weights in cases(points, solve(points, solver="bp")):
        parts = lowest_l1(others, target).x.reshape(2, -1)
        np.testing.assert_allclose(weights, parts[0] - parts[1], atol=1e-6)


def test_basis_pursuit_gives_least_squares_where_no_exact_representation_exists():
    points = unit(np.random.default_rng(0).normal(size=(12, 30)))
    for others, target, weights in cases(points, solve(points, solver="bp"), 1):
        np.testing.assert_allclose(weights, np.linalg.lstsq(others.T, target)[0], atol=1e-9)


def test_basis_pursuit_gives_the_worked_example(shared):
    example = json.loads((shared / "cases" / "sparse-example.json").read_text())
    found = solve(unit(np.array(example["points"])), solver="bp")
    np.testing.assert_allclose(found.T, example["coefficients"], atol=2e-4)


@pytest.mark.parametrize(("gamma", "l1_ratio"), [(50, 0.9), (5, 0.3), (20, 1)])
@pytest.mark.parametrize("shape", SHAPES)
def test_elastic_net_equals_coordinate_descent(shape, gamma, l1_ratio):
    points = unit(union_of_subspaces(40, *shape)[0])
    found = solve(points, gamma=gamma, l1_ratio=l1_ratio, nonzeros=200)
    for others, target, weights in cases(points, found, 23):
        alpha = np.abs(others @ target).max() / gamma / l1_ratio / len(target)
        general = ElasticNet(alpha, l1_ratio=l1_ratio, fit_intercept=False, tol=1e-13)
        general.set_params(max_iter=2_000_000).fit(others.T, target)
        np.testing.assert_allclose(weights, general.coef_, atol=1e-5)


def test_a_path_cut_short_by_nonzeros_is_optimal_at_a_larger_penalty():
    points = unit(union_of_subspaces(200, noise=0.05)[0])
    for others, target, weights in cases(points, solve(points, nonzeros=4)):
        smallest = np.abs(others @ target).max() / 50
        pull = others @ (target - weights @ others) - smallest / 9 * weights
        penalty, active = np.abs(pull).max(), weights != 0
        assert active.sum() == 4 and penalty > smallest
        np.testing.assert_allclose(pull[active], penalty * np.sign(weights[active]), atol=1e-12)


@settings(max_examples=30)
@given(width=st.integers(2, 7), low=st.sampled_from([-1, 0]), seed=st.integers(0, 1000))
def test_small_integers_with_many_ties_still_reach_the_optimum(width, low, seed):
    values = np.random.default_rng(seed).integers(low, 2, (60, width)).astype(float)
    points = directions_of(values).atoms
    for others, target, weights in cases(points, solve(points, solver="bp"), 7):
        if (best := lowest_l1(others, target)).success:
            np.testing.assert_allclose(weights @ others, target, atol=1e-8)
            assert np.abs(weights).sum() == pytest.approx(best.fun, abs=1e-6)
    for others, target, weights in cases(points, solve(points, nonzeros=60), 1):
        penalty = np.abs(others @ target).max() / 50
        pull = others @ (target - weights @ others) - penalty / 9 * weights
        assert np.abs(pull).max() <= penalty + 1e-9
        np.testing.assert_allclose(pull * weights, penalty * np.abs(weights), atol=1e-9)


@pytest.mark.parametrize("solver", ["omp", "bp", "elastic-net"])
def test_the_blocks_do_not_change_a_bit(solver):
    points = unit(union_of_subspaces(150, noise=0.02)[0])
    with thread_limit(1):
        alone = solve(points, solver=solver)
    with thread_limit(7):
        assert np.array_equal(solve(points, solver=solver), alone)
