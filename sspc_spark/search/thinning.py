"""Settings for a sample that ask for the density that the given ones ask for on all rows."""

from dataclasses import replace

from sspc_spark.options.density import DensityOptions
from sspc_spark.options.values import Amount, amount


def shrunk_count(given: Amount, rows: int, sample_rows: int) -> int:
    """Rounded up, as a share is."""
    return given.of(sample_rows) if given.is_share else -(-given.of(rows) * sample_rows // rows)


def shrunk(options: DensityOptions, rows: int, sample_rows: int) -> DensityOptions:
    tau, min_size = (
        given and amount(shrunk_count(given, rows, sample_rows))
        for given in (options.tau, options.min_size)
    )
    return replace(options, tau=tau, min_size=min_size)
