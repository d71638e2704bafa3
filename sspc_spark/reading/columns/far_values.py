"""Finding values, such as -9999, that a logger writes where it has no reading."""

import re

import numpy as np

from sspc_spark.reading.columns.profile import ENDS, Profile

_LIMITS_OF_TYPES = {
    *(-(2**15), 1 - 2**15, 2**15 - 1, 2**16 - 1),
    *(-(2**31), 1 - 2**31, 2**31 - 1, 2**32 - 1),
}
_FILLS = 1e30, 3.5e38  # netCDF fills with 9.97e36, and others with the largest 32-bit float
_CODE = re.compile(r"-?9{3,}(\.9+)?|-99\.9+|-999\.25|-8{4,}|-7{4,}")

# How far a value must lie from the other values, in multiples of their whole range.
_CODE_GAP = 2
_LONE_CODE_GAP = 10
_OTHER_GAP = 50
_OTHER_REPEATS = 5


def _is_fill(value: float) -> bool:
    return _FILLS[0] <= abs(value) <= _FILLS[1]


def is_code(value: float) -> bool:
    """Whether loggers are known to write this for "no reading"."""
    spelled = f"{value:.0f}" if value % 1 == 0 else f"{value:.7g}"
    return _is_fill(value) or value in _LIMITS_OF_TYPES or bool(_CODE.fullmatch(spelled))


def far_values(profile: Profile, named: bool) -> dict[float, int]:
    """The column's far-out stand-ins for a missing value, and how often each occurs.

    A column that the user `named` loses only what is beyond doubt.
    """
    ends, repeats = profile.ends.tolist(), profile.repeats.tolist()
    # Peel the suspects off both ends, so that -9999 and -999 do not hide each other.
    low, high = 0, len(ends) - 1
    while low < high and is_code(ends[low]) and ends[low] < 0:
        low += 1
    while low < high and is_code(ends[high]) and ends[high] > 0:
        high -= 1
    found = {
        ends[at]: repeats[at]
        for at in (*range(low), *range(high + 1, len(ends)))
        if _is_far_code(ends[at], repeats[at], ends[low], ends[high])
    }
    if named:
        return {
            code: n for code, n in found.items() if n > 1 and low < high and not 0 < code < 1000
        }
    # Any other value must stand apart from a true spread: a setting or a state is no stand-in.
    if high - low > ENDS:
        for at, first, last in ((low, low + 1, high), (high, low, high - 1)):
            is_common = _OTHER_REPEATS <= repeats[at] < profile.numbers / 2
            if is_common and ends[at] and _lies_off(ends[at], ends[first], ends[last], _OTHER_GAP):
                found[ends[at]] = repeats[at]
    return found


def _lies_off(value: float, low: float, high: float, ranges: float) -> bool:
    return max(low - value, value - high) > ranges * (high - low)


def _is_far_code(value: float, repeats: int, low: float, high: float) -> bool:
    if _is_fill(value):  # unless the column is of that order
        return max(abs(low), abs(high)) < 1e15
    if value < 0 and value < 4 * min(low, 0) and repeats > 1:  # far below zero, however wide
        return True
    return _lies_off(value, low, high, _CODE_GAP if repeats > 1 else _LONE_CODE_GAP) and (
        not np.isclose(value, (low, high), rtol=0.25).any()
    )


def expected_codes(codes: set[float], profile: Profile) -> set[float]:
    """The codes of other columns that would be far out in this one, should new rows hold them."""
    real = [value for value in profile.ends.tolist() if value not in codes]
    unseen = codes - set(profile.ends.tolist())
    return {code for code in unseen if real and _is_far_code(code, 2, real[0], real[-1])}
