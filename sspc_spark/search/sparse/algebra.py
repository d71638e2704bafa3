"""Dot products and a growing Cholesky factor, for systems too small to be worth a BLAS call."""

import numpy as np

from sspc_spark.compute.jit import kernel

# An atom whose squared distance from the span of the others is below this adds only rounding.
DEPENDENT = 1e-13

# Without reference counting, which would cost more than these functions' own work.
small_kernel = kernel(fastmath={"reassoc", "contract"}, _nrt=False)


@small_kernel
def dot(left: np.ndarray, left_row: int, right: np.ndarray, right_row: int) -> float:
    total = 0.0
    for column in range(left.shape[1]):
        total += left[left_row, column] * right[right_row, column]
    return total


@small_kernel
def solve_lower(factor: np.ndarray, size: int, vector: np.ndarray) -> None:
    """vector ← L⁻¹ vector, where L is factor[:size, :size]."""
    for row in range(size):
        total = 0.0
        for column in range(row):
            total += factor[row, column] * vector[column]
        vector[row] = (vector[row] - total) / factor[row, row]


@small_kernel
def solve(factor: np.ndarray, size: int, vector: np.ndarray) -> None:
    """vector ← (L Lᵀ)⁻¹ vector."""
    solve_lower(factor, size, vector)
    for row in range(size - 1, -1, -1):
        solved = vector[row] = vector[row] / factor[row, row]
        for column in range(row):
            vector[column] -= factor[row, column] * solved


@small_kernel
def extend(factor: np.ndarray, size: int, diagonal: float) -> bool:
    """Add an atom whose products with the others are in factor[size], unless it depends on them."""
    solve_lower(factor, size, factor[size])
    for column in range(size):
        diagonal -= factor[size, column] ** 2
    if diagonal <= DEPENDENT:
        return False
    factor[size, size] = np.sqrt(diagonal)
    return True


@small_kernel
def remove(factor: np.ndarray, size: int, position: int) -> None:
    """Take out one atom, and restore the triangle by Givens rotations."""
    for row in range(position, size - 1):
        for column in range(row + 2):
            factor[row, column] = factor[row + 1, column]
    for column in range(position, size - 1):
        length = np.hypot(factor[column, column], factor[column, column + 1])
        cosine, sine = factor[column, column] / length, factor[column, column + 1] / length
        for row in range(column, size - 1):
            left, right = factor[row, column], factor[row, column + 1]
            factor[row, column] = cosine * left + sine * right
            factor[row, column + 1] = cosine * right - sine * left
