"""Roughly how long the search takes."""

from sspc_spark.search.concise.sample import sample_size

# Seconds of one core, from benchmarks/concise_speed.py.
_FIXED = 0.05
_FOR_A_SAMPLED_ROW = 7e-5
_FOR_A_SAMPLED_CELL = 8e-7
_FOR_A_PAIR_OF_COLUMNS = 2e-7
_FOR_A_ROW = 1.5e-6
_FOR_A_CELL = 1.2e-7


def predict_seconds(rows: int, width: int, slots: int) -> float:
    """From the table's shape alone, whatever its groups."""
    sampled = min(rows, sample_size(width))
    on_sample = sampled * (_FOR_A_SAMPLED_ROW + _FOR_A_SAMPLED_CELL * width)
    on_sample += _FIXED + _FOR_A_PAIR_OF_COLUMNS * width * width / 2
    return on_sample + rows * (_FOR_A_ROW + _FOR_A_CELL * width) / slots
