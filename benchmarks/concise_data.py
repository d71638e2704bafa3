"""The public sets that the concise search's benchmarks share."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.generators import Group, Planted
from benchmarks.harness import SHARED_DATA

SYNTHETIC = ["D05", "D10", "D20", "D75", "S1500", "S5500", "N30", "N70"]
_OLDER = ["pendigits", "wdbc", "biodeg", "glass", "vowel", "shape", "diabetes"]


def synthetic(name: str, seed: int = 0) -> Planted:
    """An OpenSubspace set, shuffled."""
    frame = pd.read_csv(SHARED_DATA / "opensubspace" / f"{name}.csv")
    order = np.random.default_rng(seed).permutation(len(frame))
    moved_to = np.argsort(order)
    lines = (SHARED_DATA / "opensubspace" / f"{name}.truth.jsonl").read_text().splitlines()
    truth = [
        Group(tuple(map(frame.columns.get_loc, true["columns"])), np.sort(moved_to[true["rows"]]))
        for true in map(json.loads, lines)
    ]
    return Planted(frame.to_numpy(float)[order], truth)


def real_tables() -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    """Each table's name, its features and its classes."""
    older = [next(SHARED_DATA.glob(f"*/{name}.csv")) for name in _OLDER]
    for path in sorted(SHARED_DATA.glob("real/*.csv.gz")) + older:
        table = pd.read_csv(path)
        yield path.name.split(".")[0], table.drop(columns="label"), table["label"]


def as_numbers(table: pd.DataFrame) -> np.ndarray:
    """For a peer: categories one-hot, columns scaled to their range, and blanks at the median."""
    table = pd.get_dummies(table).astype(float)
    table = (table - table.min()) / (table.max() - table.min())
    return table.fillna(table.median()).fillna(0).to_numpy()
