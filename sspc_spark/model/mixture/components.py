"""Mixture components: a factor-analytic Gaussian on the numbers, times shares of categories."""

import math
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel

_LOG_2PI = math.log(2 * math.pi)


class Components(NamedTuple):
    """K components. A covariance is D (I + W Wᵀ) D, with D = diag(`deviation`)."""

    log_weight: np.ndarray  # (K,)
    mean: np.ndarray  # (K, numbers)
    deviation: np.ndarray  # (K, numbers): what the factors leave
    loadings: np.ndarray  # (K, numbers, factors): W, whose columns are orthogonal
    log_share: np.ndarray  # (K, categories, values)
    # (K,): a cell never costs more than this many nats over the column's standard normal. It
    # lets a member stray in one column, and is infinite for a component that has factors.
    slip: np.ndarray

    def log_joint(self, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Rows × K: log(weight × density) of the cells that each row has. Blank codes are -1."""
        joint = np.empty((len(numbers), len(self.log_weight)))
        lengths = (self.loadings**2).sum(axis=1)
        fixed = self.log_weight - 0.5 * np.log1p(lengths).sum(axis=1)
        arrays = self.mean, 1 / self.deviation, np.log(self.deviation), self._whitened()
        _log_joint(np.ascontiguousarray(numbers), *arrays, fixed, self.slip, joint)
        for at, line in enumerate(codes.T):
            joint += np.where(line >= 0, self.log_share[:, at, line], 0).T
        return joint

    def log_marginals(self, k: int, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Rows × (numbers + categories): each cell's log density by itself, 0 for a blank."""
        variance = self.deviation[k] ** 2 * (1 + (self.loadings[k] ** 2).sum(axis=1))
        gaussian = -0.5 * ((numbers - self.mean[k]) ** 2 / variance + np.log(variance) + _LOG_2PI)
        strayed = -0.5 * (numbers**2 + _LOG_2PI) - self.slip[k]
        return np.c_[np.nan_to_num(np.maximum(gaussian, strayed)), self._log_shares(k, codes)]

    def surprises(self, k: int, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Rows × (numbers + categories): nats by which each cell misses what the others predict."""
        basis = self._whitened()[k]
        residual = np.nan_to_num((numbers - self.mean[k]) / self.deviation[k])
        blanks = np.isnan(numbers)
        for row in np.flatnonzero(blanks.any(axis=1)) if basis.size else ():
            lacking = basis[blanks[row]]
            seen = np.eye(basis.shape[1]) - lacking.T @ lacking
            residual[row, blanks[row]] = lacking @ np.linalg.solve(seen, residual[row] @ basis)
        residual -= residual @ basis @ basis.T
        nats = np.where(blanks, 0, 0.5 * residual**2 / (1 - (basis**2).sum(axis=1)))
        usual = np.where(codes >= 0, self.log_share[k].max(axis=1, initial=-np.inf), 0)
        return np.c_[nats, usual - self._log_shares(k, codes)]

    def _log_shares(self, k: int, codes: np.ndarray) -> np.ndarray:
        return np.where(codes >= 0, self.log_share[k, np.arange(codes.shape[1]), codes], 0)

    def _whitened(self) -> np.ndarray:
        """C, such that the inverse of I + W Wᵀ is I − C Cᵀ."""
        return self.loadings / np.sqrt(1 + (self.loadings**2).sum(axis=1, keepdims=True))


def joined(*parts: Components) -> Components:
    """One after another. Those with fewer factors get loadings of 0."""
    factors = max(part.loadings.shape[2] for part in parts)
    padded = [
        part._replace(
            loadings=np.pad(part.loadings, [(0, 0), (0, 0), (0, factors - part.loadings.shape[2])])
        )
        for part in parts
    ]
    return Components(*map(np.concatenate, zip(*padded, strict=True)))


@kernel
def _log_joint(
    numbers: np.ndarray,
    mean: np.ndarray,
    precision: np.ndarray,
    log_deviation: np.ndarray,
    basis: np.ndarray,
    fixed: np.ndarray,
    slip: np.ndarray,
    joint: np.ndarray,
) -> None:
    """Rows go through in lanes, side by side, so a row's result never depends on its batch."""
    rows, width = numbers.shape
    factors, lanes = basis.shape[2], 64
    cells, scores = np.zeros((width, lanes)), np.empty((factors, lanes))
    residual, nats, seen = np.empty(lanes), np.empty(lanes), np.empty((factors, factors))
    blanks, blank_count = np.empty((lanes, width), np.int64), np.empty(lanes, np.int64)
    for start in range(0, rows, lanes):
        used = min(lanes, rows - start)
        for i in range(used):
            blank_count[i] = 0
            for j in range(width):
                cells[j, i] = numbers[start + i, j]
                if cells[j, i] != cells[j, i]:
                    blanks[i, blank_count[i]] = j
                    blank_count[i] += 1
        for k in range(len(fixed)):
            scores.fill(0)
            nats.fill(0)
            most = slip[k]
            for j in range(width):
                middle, sharpness, size = mean[k, j], precision[k, j], log_deviation[k, j]
                for i in range(lanes):
                    cell = cells[j, i]
                    gap = (cell - middle) * sharpness
                    cost = min(0.5 * gap * gap + size, 0.5 * cell * cell + most) + 0.5 * _LOG_2PI
                    residual[i] = gap if cell == cell else 0.0
                    nats[i] += cost if cell == cell else 0.0
                for f in range(factors):
                    loading = basis[k, j, f]
                    for i in range(lanes):
                        scores[f, i] += loading * residual[i]
            for i in range(used):
                total = fixed[k] - nats[i]
                if blank_count[i]:
                    # Marginalise the blanks: factorise I − CᵀC over their rows of C (Cholesky).
                    volume = 1.0
                    for f in range(factors):
                        for g in range(f + 1):
                            entry = 1.0 if f == g else 0.0
                            for b in range(blank_count[i]):
                                entry -= basis[k, blanks[i, b], f] * basis[k, blanks[i, b], g]
                            for h in range(g):
                                entry -= seen[f, h] * seen[g, h]
                            seen[f, g] = entry / seen[g, g] if g < f else max(entry, 1e-14) ** 0.5
                        for g in range(f):
                            scores[f, i] -= seen[f, g] * scores[g, i]
                        scores[f, i] /= seen[f, f]
                        volume *= seen[f, f]
                    total -= math.log(volume)
                for f in range(factors):
                    total += 0.5 * scores[f, i] * scores[f, i]
                joint[start + i, k] = total
