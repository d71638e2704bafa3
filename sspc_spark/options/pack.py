"""The options of the pack job."""

import sys
from dataclasses import dataclass

from sspc_spark.options.declare import Options, option
from sspc_spark.options.values import switch


@dataclass(frozen=True)
class PackOptions(Options):
    python: str = option(
        f"python{sys.version_info.major}.{sys.version_info.minor}",
        "the workers' Python, which must be of this one's version",
        metavar="PATH",
    )
    zip_only: bool = option(False, "leave out the libraries, for workers that have them", switch)
