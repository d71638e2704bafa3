"""Write a list of customers as a German spreadsheet exports it, with three segments in it.

python -m examples.spreadsheet FOLDER
"""

import argparse
import datetime
import json
from pathlib import Path

import numpy as np

# Each column's lowest and highest usual value, and its decimals.
COLUMNS = {
    "Age": (18, 80, 0),
    "Income (€)": (14_000, 120_000, 2),
    "Visits a month": (0, 30, 1),
    "Basket (€)": (5, 250, 2),
    "Discount share": (0, 1, 3),
    "Distance (km)": (0, 60, 1),
    "Days since last visit": (0, 365, 0),
    "Returns share": (0, 0.4, 3),
}
# A segment's share of the customers, and its typical values. Its other columns are like anyone's.
SEGMENTS = [
    (0.25, {"Age": 24, "Income (€)": 21_000, "Basket (€)": 22, "Discount share": 0.7}),
    (0.20, {"Visits a month": 22, "Distance (km)": 4, "Days since last visit": 20}),
    (0.15, {"Income (€)": 98_000, "Basket (€)": 205, "Distance (km)": 41, "Returns share": 0.3}),
]


def german(number: float, decimals: int) -> str:
    return f"{number:,.{decimals}f}".translate(str.maketrans(",.", ".,"))


def write(folder: Path, rows: int = 3000, seed: int = 0) -> None:
    rng = np.random.default_rng(seed)
    shares = [share for share, _ in SEGMENTS]
    segment = rng.choice(len(SEGMENTS) + 1, rows, p=[*shares, 1 - sum(shares)])
    customers = np.array([f"{number:06}" for number in rng.choice(200_000, rows, replace=False)])
    joined = (
        datetime.date(2020, 1, 1) + datetime.timedelta(n)
        for n in rng.integers(0, 1500, rows).tolist()
    )
    table = {
        "": list(map(str, range(rows))),
        "Customer": customers,
        "Joined": [f"{day:%d.%m.%Y}" for day in joined],
        "Town": rng.choice(["Köln", "Bonn", "Düren", "Aachen"], rows),
        "Tax rate": ["0,19"] * rows,
        "Branch code": rng.integers(1, 7, rows).astype(str),
    }
    for name, (low, high, decimals) in COLUMNS.items():
        values = rng.uniform(low, high, rows)
        for number, (_, typical) in enumerate(SEGMENTS):
            if name in typical:
                members = segment == number
                values[members] = rng.normal(typical[name], 0.02 * (high - low), members.sum())
        table[name] = [
            "" if rng.random() < 0.003 else german(v, decimals) for v in values.clip(low)
        ]

    lines = ["Customers of all branches", "", ";".join(table)]
    lines += (";".join(row) for row in zip(*table.values(), strict=True))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "customers.csv").write_text("\n".join(lines) + "\n", "utf-8-sig", newline="\r\n")
    with (folder / "truth.jsonl").open("w") as truth:
        for number, (_, typical) in enumerate(SEGMENTS):
            members = customers[segment == number].tolist()
            print(json.dumps({"columns": list(typical), "rows": members}), file=truth)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    write(**vars(parser.parse_args()))
