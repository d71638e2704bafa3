"""Open a page in headless Chromium."""

import os
import shutil
import subprocess
import tempfile

import pytest

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--enable-logging=stderr",
    "--virtual-time-budget=60000",
]


def rendered(path, screenshot=None, size=(1200, 2000)):
    """The page's DOM once its scripts have run. Fails if the page logs an error or a warning."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("no chromium on PATH")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [chromium, *FLAGS, f"--user-data-dir={profile}", "--dump-dom"]
        command.append("--window-size={},{}".format(*size))
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            command.append("--no-sandbox")  # Chromium does not start as root otherwise
        if screenshot:
            command.append(f"--screenshot={screenshot}")
        done = subprocess.run(
            [*command, path.resolve().as_uri()], capture_output=True, encoding="utf-8", timeout=180
        )
    assert done.returncode == 0, done.stderr
    assert not [line for line in done.stderr.splitlines() if ":CONSOLE" in line]
    return done.stdout
