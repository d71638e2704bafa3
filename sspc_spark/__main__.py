import sys

from sspc_spark.cli.main import main

sys.exit(main())
