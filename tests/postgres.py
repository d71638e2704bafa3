"""A PostgreSQL server of the tests' own, which listens only on a socket in a private folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def postgres():
    """Gives a function from a script to the lines that it prints."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    if found[0] is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("no PostgreSQL: run .ci/install-deployment-tools")
    programs = Path(found[0]).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # it does not run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *words, **more):
            command = [programs / program, *words]
            return subprocess.check_output(command, user=user, cwd=folder, text=True, **more)

        call("initdb", "-D", "data", "--no-sync", "-U", "tests", "-E", "UTF8", "--locale=C")
        options = f"-c listen_addresses= -k {folder}"
        call("pg_ctl", "-D", "data", "-l", "log", "-o", options, "--wait", "start")
        connect = "-h", folder, "-U", "tests", "-d", "postgres", "-XqAt", "-v", "ON_ERROR_STOP=1"
        try:
            yield lambda script: call("psql", *connect, input=script).splitlines()
        finally:
            call("pg_ctl", "-D", "data", "-m", "immediate", "stop")
