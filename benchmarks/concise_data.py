"""The public sets and the one call that the concise search's benchmarks share."""

import json

import numpy as np
import pandas as pd
from sklearn import datasets

from benchmarks.generators import Group, Planted
from benchmarks.harness import SHARED_DATA

SYNTHETIC = ["D05", "D10", "D20", "D75", "S1500", "S5500", "N30", "N70"]
REAL = ["pendigits", "wdbc", "biodeg", "glass", "vowel", "shape", "diabetes"]
HELD_OUT = ["iris", "wine", "digits"]  # shipped with scikit-learn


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


def real(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Values and classes."""
    if name in HELD_OUT:
        return getattr(datasets, f"load_{name}")(return_X_y=True)
    frame = pd.read_csv(next(SHARED_DATA.glob(f"*/{name}.csv")))
    return frame.drop(columns="label").to_numpy(float), pd.factorize(frame["label"], sort=True)[0]
