"""Photograph the report of the customers' guide, for docs/images/report.png."""

import gzip
import subprocess
import tempfile
from pathlib import Path

from benchmarks.harness import ROOT, SHARED_DATA, SSPC
from tests.browser import chromium, opened

OPTIONS = ["--id", "customerID", "--label", "Churn", "--clusters", "5", "--output", "run"]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        packed = (SHARED_DATA / "customers" / "telco.csv.gz").read_bytes()
        Path(folder, "telco.csv").write_bytes(gzip.decompress(packed))
        subprocess.run([*SSPC, "cluster", "telco.csv", *OPTIONS], cwd=folder, check=True)
        with chromium() as browser, opened(browser, Path(folder, "run/report.html"), 1160) as page:
            bottom = page.locator("section").nth(2).bounding_box()["y"] - 8
            top = {"x": 0, "y": 0, "width": 1160, "height": bottom}
            page.screenshot(path=ROOT / "docs/images/report.png", full_page=True, clip=top)
