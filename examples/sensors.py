"""Write two logs of a plant's 120 channels: a history, and a later day with a new fault in it.

python -m examples.sensors FOLDER
"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

READINGS, COPIES, SWITCHES, CONSTANTS = 90, 10, 10, 10
CHANNELS = [f"ch{number:03}" for number in range(READINGS + COPIES + SWITCHES + CONSTANTS)]
DEVICES = ["007", "008", "012", "031"]
MODE_SHARES = [0.35, 0.3, 0.2, 0.1]  # in the rest of the rows the plant is between modes
NO_READING = -9999


class Plant(NamedTuple):
    level: np.ndarray  # of each reading
    swing: np.ndarray
    modes: list[dict[int, float]]  # the channels that a mode holds steady: how many swings off


def build_plant(rng: np.random.Generator) -> Plant:
    level = 10 ** rng.uniform(0.5, 3, READINGS)
    modes = []
    for _ in MODE_SHARES:
        channels = np.sort(rng.choice(READINGS, rng.integers(5, 10), replace=False))
        offsets = rng.choice([-1, 1], len(channels)) * rng.uniform(1, 4, len(channels))
        modes.append(dict(zip(channels.tolist(), offsets, strict=True)))
    return Plant(level, level * rng.uniform(0.02, 0.1, READINGS), modes)


def log(plant: Plant, mode: np.ndarray, start: str, rng: np.random.Generator) -> pa.Table:
    """A row for each entry of `mode`; one beyond the plant's modes holds nothing steady."""
    rows = len(mode)
    swings = rng.normal(size=(rows, READINGS))
    for number, held in enumerate(plant.modes):
        during = np.flatnonzero(mode == number)
        steady = rng.normal(list(held.values()), 0.15, (len(during), len(held)))
        swings[np.ix_(during, list(held))] = steady
    readings = plant.level + plant.swing * swings
    copies = readings[:, :COPIES] + plant.swing[:COPIES] * rng.normal(0, 0.02, (rows, COPIES))
    switches = rng.random((rows, SWITCHES)) < np.linspace(0.1, 0.9, SWITCHES)
    values = np.c_[readings, copies, switches, np.tile(np.arange(CONSTANTS), (rows, 1))].round(3)

    measured = values[:, : READINGS + COPIES]
    measured[rng.random(measured.shape) < 0.002] = np.nan
    measured[rng.random(rows) < 0.03, ::12] = NO_READING  # one bus drops out
    minutes = np.datetime64(start, "s") + np.arange(rows) // len(DEVICES) * 60
    columns = {"device": np.resize(DEVICES, rows), "time": minutes}
    for name, channel in zip(CHANNELS, values.T, strict=True):
        columns[name] = pa.array(channel, mask=np.isnan(channel))
    return pa.table(columns)


def write(folder: Path, rows: int = 20_000, seed: int = 0) -> None:
    rng = np.random.default_rng(seed)
    plant, modes = build_plant(rng), len(MODE_SHARES)
    mode = rng.choice(modes + 1, rows, p=[*MODE_SHARES, 1 - sum(MODE_SHARES)])
    history = log(plant, mode, "2025-03-01", rng)
    later = rng.choice(modes, 1000)
    later[801 :: len(DEVICES)] = modes  # from 03:20, device 008 fits no mode

    folder.mkdir(parents=True, exist_ok=True)
    plain = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(history, folder / "history.csv", plain)
    pyarrow.csv.write_csv(log(plant, later, "2025-06-01", rng), folder / "today.csv", plain)
    ids = np.array(
        [[row["device"], str(row["time"])] for row in history.select([0, 1]).to_pylist()]
    )
    with (folder / "truth.jsonl").open("w") as truth:
        for number, held in enumerate(plant.modes):
            channels = [*held, *(READINGS + channel for channel in held if channel < COPIES)]
            columns = [CHANNELS[channel] for channel in channels]
            print(
                json.dumps({"columns": columns, "rows": ids[mode == number].tolist()}), file=truth
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    write(**vars(parser.parse_args()))
