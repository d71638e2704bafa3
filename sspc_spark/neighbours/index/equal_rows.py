"""Collapsing equal rows into one row with a weight."""

import math
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel

SAMPLED_ABOVE = 20_000  # rows


class Distinct(NamedTuple):
    points: np.ndarray  # in order of first appearance
    of_row: np.ndarray | None  # for each row, its position in `points`; None if nothing collapsed

    def by_row(self, by_point: np.ndarray) -> np.ndarray:
        return by_point if self.of_row is None else by_point[self.of_row]

    def weights(self, of_rows: np.ndarray | None = None) -> np.ndarray | None:
        """The points' weights, given the rows'. None stands for all ones."""
        if self.of_row is None:
            return of_rows
        totals = np.zeros(len(self.points), np.int64)
        np.add.at(totals, self.of_row, 1 if of_rows is None else of_rows)
        return totals


@kernel
def row_hashes(words: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(words), np.uint64)
    for row in range(len(words)):
        mixed = np.uint64(0)
        for column in range(words.shape[1]):
            mixed ^= words[row, column]
            mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
        hashes[row] = mixed
    return hashes


@kernel
def _number_rows(words: np.ndarray, size_bits: int, of_row: np.ndarray) -> np.ndarray:
    """Fill `of_row` by open addressing, and return the first row of each kind."""
    hashes = row_hashes(words)
    table = np.zeros(1 << size_bits, np.uint32)  # a first row + 1
    firsts = np.empty(len(words), np.int64)
    kinds = 0
    for row in range(len(words)):
        place = np.int64(hashes[row] >> np.uint64(64 - size_bits))
        while table[place]:
            first = np.int64(table[place]) - 1
            equal = hashes[first] == hashes[row]
            if equal:
                for column in range(words.shape[1]):
                    equal &= words[first, column] == words[row, column]
            if equal:
                of_row[row] = of_row[first]
                break
            place = (place + 1) & (len(table) - 1)
        else:
            table[place], firsts[kinds], of_row[row] = row + 1, row, kinds
            kinds += 1
    return firsts[:kinds]


def _collapse(points: np.ndarray) -> Distinct:
    of_row = np.empty(len(points), np.int64)
    firsts = _number_rows(points.view(np.uint64), (3 * len(points) + 1).bit_length(), of_row)
    if len(firsts) == len(points):
        return Distinct(points, None)
    return Distinct(points.take(firsts, axis=0), of_row)


def _repeats_are_rare(points: np.ndarray) -> bool:
    """A sample of 16√n rows holds some 128 equal pairs if each row has one twin."""
    drawn = np.random.default_rng(0).choice(len(points), 16 * math.isqrt(len(points)), False)
    return len(drawn) - len(_collapse(points.take(drawn, axis=0)).points) < 12


def collapse_equal_rows(points: np.ndarray) -> Distinct:
    """Only for speed: a few equal rows may stay apart, as 0.0 and -0.0 do."""
    points = np.require(points, np.float64, ["C", "W", "A"])
    if len(points) > SAMPLED_ABOVE and _repeats_are_rare(points):
        return Distinct(points, None)
    return _collapse(points)
