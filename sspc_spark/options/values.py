"""The kinds of value that options take."""

import csv
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any


@dataclass(frozen=True)
class Amount:
    """A number of rows: a count, or a percentage of all rows."""

    number: Decimal
    is_share: bool

    def of(self, rows: int) -> int:
        """As a count: a share is computed exactly and rounded up."""
        return math.ceil(Fraction(self.number) * rows / 100) if self.is_share else int(self.number)

    def __str__(self) -> str:
        return f"{self.number:f}{'%' if self.is_share else ''}"


def amount(value: Any) -> Amount:
    match = re.fullmatch(r"(\d*\.?\d+)\s*(%?)", str(value).strip())
    if match:
        number, is_share = Decimal(match[1]), bool(match[2])
        if 0 < number <= 100 if is_share else 1 <= number < 2**62 and number == int(number):
            return Amount(number if is_share else Decimal(int(number)), is_share)
    raise ValueError("give a count of 1 or more, such as 20, or a share up to 100%, such as 2%")


def number_between(low: float, high: float) -> Callable[[Any], float]:
    def parse(value: Any) -> float:
        try:
            if low <= float(value) <= high and not isinstance(value, bool):
                return float(value)
        except ValueError:
            pass
        raise ValueError(f"give a number from {low:g} to {high:g}")

    return parse


# Outside these, eps*eps underflows or overflows and the deciding test means nothing.
radius = number_between(1e-150, 1e150)


def whole_number(least: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        if not re.fullmatch(r"-?\d{1,18}", str(value).strip()) or int(value) < least:
            raise ValueError(f"give a whole number, {least} or more")
        return int(value)

    return parse


def one_of(*choices: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if value not in choices:
            raise ValueError(f"choose from {', '.join(choices)}")
        return str(value)

    parse.choices = choices  # type: ignore[attr-defined]  # shown by --help
    return parse


def switch(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError("give true or false")
    return bool(value)


def seconds(value: Any) -> float:
    match = re.fullmatch(r"(\d*\.?\d+(?:e[-+]?\d+)?)\s*([smh]?)", str(value).strip())
    if not match or not 0 < float(match[1]) < math.inf:
        raise ValueError("give a time such as 90s, 30m or 2h")
    return float(match[1]) * {"": 1, "s": 1, "m": 60, "h": 3600}[match[2]]


def names(value: Any) -> tuple[Any, ...]:
    """A list, or names with commas between; a name that holds a comma goes in double quotes."""
    if isinstance(value, str):
        value = next(csv.reader([value], skipinitialspace=True))
    listed = tuple(item.item() if hasattr(item, "item") else item for item in value)
    if not listed:
        raise ValueError("name at least one column")
    return listed
