"""The elastic net and basis pursuit, on a small working set of atoms for each row.

A row x gets the c that minimises ½‖x − cX‖² + λ‖c‖₁ + ½μ‖c‖². The solution is piecewise linear
in λ, so it is followed exactly from c = 0 downwards; basis pursuit is the end of that path. The
atoms outside the working set that break the optimality condition |atom · residual| ≤ λ are then
added, until there are none (the active set of You, Li, Robinson and Vidal, 2016).
"""

from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.search.sparse.algebra import dot, extend, remove, small_kernel, solve
from sspc_spark.search.sparse.dictionary import Dictionary
from sspc_spark.search.sparse.omp import NEGLIGIBLE, Codes
from sspc_spark.search.sparse.search import most_correlated

_PATH_END = 1e-9  # basis pursuit is checked at this λ, and its last piece is extended to 0
_ROUNDING = 1e-14
_TINY = 1e-10
_STEPS_PER_ATOM = 20  # a guard against cycling among exact ties


class Penalty(NamedTuple):
    gamma: float  # λ is the row's largest product with an atom, over this; infinite for BP
    ridge: float  # μ / λ
    nonzeros: int  # the path also ends where it would need more atoms than this


class _Path(NamedTuple):
    """Scratch space for one row. Candidates are numbered by their place in the working set."""

    correlations: np.ndarray  # with the residual, for each candidate
    rates: np.ndarray  # how fast those fall as λ does
    free: np.ndarray  # whether the candidate may enter
    used: np.ndarray  # whether it ever reached the bound
    active: np.ndarray  # candidates; the rest is by place in this list
    signs: np.ndarray
    weights: np.ndarray
    direction: np.ndarray
    products: np.ndarray  # active × candidates
    factor: np.ndarray


def follow_paths(
    dictionary: Dictionary, rows: np.ndarray, own: np.ndarray, penalty: Penalty
) -> Codes:
    """Represent unit `rows`. Row i may not use atom own[i]."""
    count, atoms = len(rows), dictionary.atoms
    most = min(penalty.nonzeros, len(atoms))
    codes = Codes(np.full((count, most), -1), np.zeros((count, most)))
    wanted = min(most, 2 * atoms.shape[1]) + 4
    unfinished, residuals, floors = np.arange(count), rows, np.full(count, NEGLIGIBLE)
    # Atoms that a path has used stay in the working set, so no round can undo an earlier one.
    kept = np.empty((count, 0), np.int64)
    while True:
        barred = np.column_stack([own[unfinished], kept])
        added = most_correlated(dictionary, residuals, barred, floors, wanted)
        wrong = added[:, 0] >= 0
        if not wrong.any():
            return codes
        unfinished, working = unfinished[wrong], np.hstack([kept, added])[wrong]
        before = (kept[wrong] >= 0).sum(axis=1)
        residuals, floors = rows[unfinished], np.empty(len(unfinished))
        solved = Codes(codes.atoms[unfinished], codes.weights[unfinished])
        _solve_rows(atoms, working, before, penalty, solved, residuals, floors)
        codes.atoms[unfinished], codes.weights[unfinished] = solved
        after = (working >= 0).sum(axis=1)
        floors[after == before] = np.finfo(np.float32).max  # only rounding can leave it unchanged
        kept = working[:, : after.max()]


@kernel
def _solve_rows(
    atoms: np.ndarray,
    working: np.ndarray,
    kept: np.ndarray,
    penalty: Penalty,
    codes: Codes,
    residuals: np.ndarray,
    floors: np.ndarray,
) -> None:
    """Turn rows into residuals, and drop unused atoms from `working`, past its first `kept`."""
    room, most = working.shape[1], codes.atoms.shape[1]
    path = _Path(
        np.empty(room),
        np.empty(room),
        np.empty(room, np.bool_),
        np.empty(room, np.bool_),
        np.empty(most, np.int64),
        np.empty(most),
        np.empty(most),
        np.empty(most),
        np.empty((most, room)),
        np.empty((most, most)),
    )
    for row in range(len(working)):
        candidates = working[row, : _compact(working[row])]
        for place, atom in enumerate(candidates):
            path.correlations[place] = dot(atoms, atom, residuals, row)
        size, level = _follow(atoms, candidates, penalty, path)
        # Solve afresh, so that the steps' rounding does not add up.
        for place in range(size):
            product = dot(atoms, candidates[path.active[place]], residuals, row)
            path.weights[place] = product - level * path.signs[place]
        solve(path.factor, size, path.weights)
        for place in range(most):
            codes.atoms[row, place], codes.weights[row, place] = -1, 0
        for place in range(size):
            atom, weight = candidates[path.active[place]], path.weights[place]
            for column in range(atoms.shape[1]):
                residuals[row, column] -= weight * atoms[atom, column]
            if level == _PATH_END:
                weight += level * path.direction[place]
            if weight * path.signs[place] > _TINY:
                codes.atoms[row, place], codes.weights[row, place] = atom, weight
        floors[row] = level + _ROUNDING
        for place in range(kept[row], len(candidates)):
            if not path.used[place]:
                candidates[place] = -1
        _compact(candidates)


@small_kernel
def _compact(listed: np.ndarray) -> int:
    """Move the entries other than -1 to the front, and count them."""
    count = 0
    for place in range(len(listed)):
        atom, listed[place] = listed[place], -1
        listed[count] = atom
        count += atom >= 0
    return count


@small_kernel
def _follow(
    atoms: np.ndarray, candidates: np.ndarray, penalty: Penalty, path: _Path
) -> tuple[int, float]:
    """Lower λ from one breakpoint to the next. Returns the number of active atoms, and λ."""
    count, size, level = len(candidates), 0, 0.0
    for place in range(count):
        level = max(level, abs(path.correlations[place]))
        path.free[place], path.used[place] = True, False
    end = max(level / penalty.gamma, _PATH_END)
    for _ in range(_STEPS_PER_ATOM * count):
        _set_direction(path, size, count)
        entering, enters_at = _next_entry(path, count, level)
        leaving, leaves_at = _next_exit(path, size)
        step = min(enters_at, leaves_at, level - end)
        for place in range(size):
            path.weights[place] += step * path.direction[place]
        for place in range(count):
            path.correlations[place] -= step * path.rates[place]
        if step == level - end:
            return size, end
        level -= step
        if step == leaves_at:
            _leave(path, size, count, leaving)
            size -= 1
            continue
        path.free[entering], path.used[entering] = False, True
        if size == len(path.active):
            break
        size += _enter(atoms, candidates, path, size, entering, penalty.ridge * end)
    return size, level


@small_kernel
def _set_direction(path: _Path, size: int, count: int) -> None:
    for place in range(size):
        path.direction[place] = path.signs[place]
    solve(path.factor, size, path.direction)
    for candidate in range(count):
        path.rates[candidate] = 0
    for place in range(size):
        speed = path.direction[place]
        for candidate in range(count):
            path.rates[candidate] += speed * path.products[place, candidate]


@small_kernel
def _next_entry(path: _Path, count: int, level: float) -> tuple[int, float]:
    """The free candidate whose correlation first meets ±λ, and how far λ falls until then."""
    first, soonest = -1, 2.0
    for candidate in range(count):
        for sign in (1.0, -1.0):
            gap = level - sign * path.correlations[candidate]
            closing = 1 - sign * path.rates[candidate]
            if (gap < soonest * closing) & (closing > _TINY) & path.free[candidate]:
                first, soonest = candidate, max(gap, 0.0) / closing
    return first, soonest


@small_kernel
def _next_exit(path: _Path, size: int) -> tuple[int, float]:
    """The active atom whose weight first reaches 0, and how far λ falls until then."""
    first, soonest = -1, 2.0
    for place in range(size):
        gap = path.signs[place] * path.weights[place]
        closing = -path.signs[place] * path.direction[place]
        if closing > _TINY and gap < soonest * closing:
            first, soonest = place, max(gap, 0.0) / closing
    return first, soonest


@small_kernel
def _enter(
    atoms: np.ndarray, candidates: np.ndarray, path: _Path, size: int, entering: int, ridge: float
) -> bool:
    for candidate, atom in enumerate(candidates):
        path.products[size, candidate] = dot(atoms, candidates[entering], atoms, atom)
    for place in range(size):
        path.factor[size, place] = path.products[size, path.active[place]]
    path.active[size], path.weights[size] = entering, 0
    path.signs[size] = np.copysign(1.0, path.correlations[entering])
    # An active atom's correlation is kept net of the ridge's pull, ready for when it leaves.
    path.products[size, entering] += ridge
    return extend(path.factor, size, path.products[size, entering])


@small_kernel
def _leave(path: _Path, size: int, count: int, leaving: int) -> None:
    remove(path.factor, size, leaving)
    for place in range(leaving, size - 1):
        path.active[place], path.signs[place] = path.active[place + 1], path.signs[place + 1]
        path.weights[place] = path.weights[place + 1]
        for candidate in range(count):
            path.products[place, candidate] = path.products[place + 1, candidate]
    # Candidates that were turned away as dependent may not be so any longer.
    for candidate in range(count):
        path.free[candidate] = True
    for place in range(size - 1):
        path.free[path.active[place]] = False
