import os
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of the tests on Spark, `make test` runs the engine's contract."""
    for item in items:
        words = getattr(getattr(item, "callspec", None), "id", "")
        on_spark = "spark" in item.fixturenames or re.search("broadcast|partitioned|spark", words)
        if on_spark and item.path.parent.name != "engine":
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def shared():
    """The public data and cases, which are kept beside the checkout and not in it."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("no ../shared beside the checkout")
    return folder


@pytest.fixture(scope="session")
def spark():
    """Classic Spark, or with SSPC_TEST_CONNECT=1 a client of Spark Connect."""
    from sspc_spark.engine.session import start_spark

    conf = {"spark.sql.shuffle.partitions": "2", "spark.ui.enabled": "false"}
    if os.environ.get("SSPC_TEST_CONNECT"):
        conf |= {"spark.remote": "local[2]", "spark.driver.host": "127.0.0.1"}
        session = start_spark(None, conf | {"spark.connect.grpc.binding.address": "127.0.0.1"})
    else:
        session = start_spark("local[2]", conf, light=True)
    yield session
    session.stop()


@pytest.fixture
def sspc(request, capsys, monkeypatch):
    """Run the command in this process: (status, stdout, stderr).

    A test that names `spark` runs on Spark. Any other starts no JVM until a command needs one,
    and then gets the shared session.
    """
    from sspc_spark.cli.main import main
    from sspc_spark.engine import session

    on_spark = "spark" in request.fixturenames
    monkeypatch.setattr(session, "spark_is_expected", lambda: on_spark)
    monkeypatch.setattr(session, "active_session", lambda: request.getfixturevalue("spark"))

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
