"""What a session that other tests have started would hide."""

import subprocess
import sys

ASKS_FOR_SPARK_FIRST = """
import sys
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.reading import read_table

assert read_table(sys.argv[1], ReadingOptions(), None).count == 2
assert "pyspark" not in sys.modules
read_table(sys.argv[1], ReadingOptions(where="x > 1"), lambda: sys.exit(7))
"""


def test_spark_is_imported_only_when_needed_and_asked_for_before_it_is_used(saved):
    command = [sys.executable, "-c", ASKS_FOR_SPARK_FIRST, saved("x,y\n1,2\n3,5\n")]
    assert subprocess.run(command).returncode == 7
