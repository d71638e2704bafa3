import pytest

from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.reading import read_table


def _no_spark():
    raise AssertionError("Spark was asked for")


@pytest.fixture
def no_spark():
    return _no_spark


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes under a name, and give the path."""

    def save(content, name="input.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return save


@pytest.fixture
def read(saved):
    """Read text or bytes as a file, without Spark."""

    def read_it(content, name="input.csv", **options):
        return read_table(saved(content, name), ReadingOptions(**options), _no_spark)

    return read_it
