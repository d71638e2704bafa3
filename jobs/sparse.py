"""`sspc sparse` for spark-submit, with the same arguments."""

import sys

from sspc_spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["sparse", *sys.argv[1:]], on_spark=True))
