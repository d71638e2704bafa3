"""Finding values, such as -9999, that a logger writes where it has no reading.

A value that lies far off all others in any one column is a stand-in for the whole input. It is
then missing in every column whose other values it lies outside of.
"""

import re
from collections.abc import Collection, Iterable

from sspc_spark.reading.columns.profile import ENDS, Profile

_LIMITS_OF_TYPES = {
    *(-(2**15), 1 - 2**15, 2**15 - 1, 2**16 - 1),
    *(-(2**31), 1 - 2**31, 2**31 - 1, 2**32 - 1),
}
_FILLS = 1e20, 3.5e38  # climate models fill with 1e20, and others up to the largest 32-bit float
_CODE = re.compile(r"-?(9{3,}(\.9+|[78])?|7{4,}|8{4,})|-\d999|-99(\.9+)?|-999\.25")

# Distances from a column's other values, in multiples of their range.
_OUTSIDE = 0.1
_CODE_GAP = 2  # a repeated code, or -100 or less among values that hardly go below zero
_LONE_CODE_GAP = 10
_OTHER_GAP = 50
_OTHER_REPEATS = 5


def _is_code(value: float) -> bool:
    """Whether it is spelled as loggers spell "no reading"."""
    spelled = f"{value:.0f}" if value % 1 == 0 else f"{value:.7g}"
    is_fill = _FILLS[0] <= abs(value) <= _FILLS[1]
    return is_fill or value in _LIMITS_OF_TYPES or bool(_CODE.fullmatch(spelled))


def _lies_off(value: float, others: list[float], ranges: float) -> bool:
    """`others` ascend."""
    low, high = others[0], others[-1]
    gap = max(low - value, value - high)
    return gap > ranges * (high - low) and gap > _OUTSIDE * abs(value)


def _is_outside(value: float, others: list[float]) -> bool:
    return bool(others) and (value < 4 * min(others[0], 0) or _lies_off(value, others, _OUTSIDE))


def _is_far(value: float, repeats: int, others: list[float], numbers: int) -> bool:
    if _is_code(value):
        if value <= -999 and repeats > 1 and value < 4 * min(others[0], 0):
            return True  # however widely the others spread above zero
        gap = _CODE_GAP if repeats > 1 else _LONE_CODE_GAP
        return (value < 0 or len(others) > 1) and _lies_off(value, others, gap)
    # Any other value must stand apart from a true spread: a setting or a state is no stand-in.
    if value == 0 or repeats < _OTHER_REPEATS or len(others) <= ENDS:
        return False
    if value <= min(-100, 10 * others[0]) and value % 1 == 0:
        return _lies_off(value, others, _CODE_GAP)
    return 2 * repeats < numbers and _lies_off(value, others, _OTHER_GAP)


def _extremes(profile: Profile) -> Iterable[tuple[float, int, list[float]]]:
    """Each value at either end, with its repeats and the values that it is compared with."""
    ends, repeats = profile.ends.tolist(), profile.repeats.tolist()
    # Codes are peeled off first, so that -9999 and -999 do not hide each other.
    low, high = 0, len(ends) - 1
    while low < high and ends[low] < 0 and _is_code(ends[low]):
        low += 1
    while low < high and ends[high] > 0 and _is_code(ends[high]):
        high -= 1
    for at in {*range(low + 1), *range(max(high, 0), len(ends))} if ends else ():
        if others := [ends[other] for other in range(low, high + 1) if other != at]:
            yield ends[at], repeats[at], others


def find_stand_ins(profiles: Iterable[Profile]) -> set[float]:
    return {
        value
        for profile in profiles
        for value, repeats, others in _extremes(profile)
        if _is_far(value, repeats, others, profile.numbers)
    }


def suspects(profiles: Iterable[Profile]) -> set[float]:
    """Repeated values that would be missing here, should another column show them stand-ins."""
    return {
        value
        for profile in profiles
        for value, repeats, others in _extremes(profile)
        if value and repeats > 1 and len(others) > ENDS and _is_outside(value, others)
    }


def stand_ins_of(profile: Profile, stand_ins: Collection[float]) -> list[float]:
    """Those that hold in this column, whether or not it has any of them yet."""
    others = [value for value in profile.ends.tolist() if value not in stand_ins]
    return sorted(value for value in stand_ins if _is_outside(value, others))
