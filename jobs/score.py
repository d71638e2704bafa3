"""`sspc score` for spark-submit, with the same arguments."""

import sys

from sspc_spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["score", *sys.argv[1:]], on_spark=True))
