"""Cluster generated sensor data and photograph its report, for docs/images/report.png."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import ROOT, SSPC
from tests.browser import chromium, opened

CHANNELS = {
    "pressure": (1, 10),
    "flow": (20, 400),
    "inlet_temp": (5, 45),
    "outlet_temp": (30, 120),
    "speed": (600, 3000),
    "torque": (40, 260),
    "vibration": (0.2, 9),
    "current": (4, 60),
    "valve": (0, 100),
    "humidity": (20, 90),
}
# Each mode's rows, and where it lies in its channels' ranges.
MODES = [
    (2600, {"pressure": 0.25, "flow": 0.8, "speed": 0.7, "valve": 0.9}),
    (1900, {"outlet_temp": 0.9, "torque": 0.85, "vibration": 0.75, "current": 0.9}),
    (1500, {"flow": 0.1, "speed": 0.1, "current": 0.12}),
    (1000, {"pressure": 0.85, "inlet_temp": 0.2, "valve": 0.1}),
]


def sensor_log(rows=10_000):
    random = np.random.default_rng(0)
    shares = pd.DataFrame(random.beta(1.5, 1.5, (rows, len(CHANNELS))), columns=list(CHANNELS))
    start = 0
    for size, centres in MODES:
        for name, centre in centres.items():
            shares.loc[start : start + size - 1, name] = random.normal(centre, 0.02, size)
        start += size
    low, high = np.array(list(CHANNELS.values())).T
    return (low + shares * (high - low)).round(2).sample(frac=1, random_state=0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sensor_log().to_csv(Path(folder, "pump.csv"), index=False)
        subprocess.run([*SSPC, "cluster", "pump.csv", "--output", "run"], cwd=folder, check=True)
        with chromium() as browser, opened(browser, Path(folder, "run/report.html"), 1160) as page:
            top = {"x": 0, "y": 0, "width": 1160, "height": 1650}
            page.screenshot(path=ROOT / "docs/images/report.png", full_page=True, clip=top)
