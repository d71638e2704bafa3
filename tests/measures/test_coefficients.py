import json

import numpy as np
import pytest
from scipy import sparse

from sspc_spark.errors import UserError
from sspc_spark.measures.coefficients import score_coefficients


def test_the_published_example_in_both_orientations(shared):
    case = json.loads((shared / "cases/sparse-example.json").read_text())
    expected, matrix = case["expected"], np.array(case["coefficients"])
    for given, represented in ((matrix, "columns"), (sparse.csr_matrix(matrix.T), "rows")):
        got = score_coefficients(given, case["labels"], represented=represented)
        for name, value in expected.items():
            assert getattr(got, name) == pytest.approx(value, abs=1e-4)
    transposed = score_coefficients(matrix, case["labels"], represented="rows")
    assert transposed.representation_error != pytest.approx(0.2635, abs=1e-3)


def test_small_weights_count_as_error_but_not_against_preserving():
    matrix = [[0, 0.9991, -0.0009], [0.999, 0, -0.001], [0, 0, 0]]
    got = score_coefficients(matrix, ["a", "a", "b"], represented="rows")
    assert got.preserving_by_row.tolist() == [True, False, False]
    np.testing.assert_allclose(got.error_by_row, [0.0009, 0.001, np.nan])
    assert (got.preserving, got.representation_error) == pytest.approx((0.5, 0.00095))


def test_unlabelled_rows_are_left_out_on_both_sides():
    got = score_coefficients(1 - np.eye(3), [1, 1, None], represented="rows")
    assert (got.preserving, got.representation_error) == (1, 0)
    assert score_coefficients(np.zeros((2, 2)), [1, 1], represented="rows").preserving is None


@pytest.mark.parametrize(
    ("matrix", "represented", "cause"),
    [
        (np.ones((2, 3)), "rows", "square"),
        (np.ones((3, 3)), "rows", "2 labels for 3"),
        (np.full((2, 2), np.nan), "rows", "NaN"),
        (np.ones((2, 2)), "row", "choose from"),
    ],
)
def test_mistakes_are_refused(matrix, represented, cause):
    with pytest.raises(UserError, match=cause):
        score_coefficients(matrix, [1, 2], represented=represented)
