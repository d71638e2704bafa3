"""How many rows the search samples, and roughly how long it takes."""

_USUAL_ROWS = 8_000
_MOST_ROWS = 40_000
_MOST_CELLS = 16_000_000
_ROWS_IN_SMALLEST_CLUSTER = 40

# Seconds of one core.
_FOR_A_SAMPLED_ROW = 2e-4
_FOR_A_PAIR_OF_CELLS = 2e-9
_FOR_A_PAIR_OF_COLUMNS = 8e-6
_FOR_A_CONFIRMED_ROW = 3e-6
_FOR_A_CELL = 1e-8


def sample_size(rows: int, width: int, fewest_cores: int) -> int:
    wanted = max(_USUAL_ROWS, _ROWS_IN_SMALLEST_CLUSTER * rows // fewest_cores)
    return min(rows, wanted, _MOST_ROWS, max(1_000, _MOST_CELLS // width))


def predict_seconds(rows: int, width: int, slots: int) -> float:
    """From the table's shape alone, so a guide to the order of magnitude and no more."""
    sampled = sample_size(rows, max(1, width), max(1, rows // 100))
    proposing = sampled * (_FOR_A_SAMPLED_ROW + _FOR_A_PAIR_OF_CELLS * width * width / 2)
    proposing += _FOR_A_PAIR_OF_COLUMNS * width * width / 2
    return proposing + rows * (_FOR_A_CONFIRMED_ROW + _FOR_A_CELL * width) / slots
