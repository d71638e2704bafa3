"""One figure that can be given for every group: a typical value, or a share of its rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from sspc_spark.model.description.describe import Description
from sspc_spark.model.description.profiles import ALL_ROWS
from sspc_spark.model.schema import RARE, Column, Kind
from sspc_spark.report.wording import number, percent, printable, shortened

_ANSWERS = ("yes", "no"), ("true", "false"), ("y", "n"), ("t", "f"), ("1", "0")
_NAME_WIDTH = 40


class Form(Enum):
    MEDIAN = auto()
    MEAN = auto()
    NONZERO = auto()  # the share of rows that hold an item, or whose value is not 0
    CATEGORY = auto()  # the share of rows that have one code


@dataclass(frozen=True)
class Figure:
    description: Description
    position: int  # of its column
    form: Form
    code: int = 0

    @property
    def column(self) -> Column:
        return self.description.schema.columns[self.position]

    @property
    def name(self) -> str:
        return shortened(printable(self.column.name), _NAME_WIDTH)

    @property
    def category(self) -> str:
        return shortened(printable([*self.column.categories, RARE][self.code]), _NAME_WIDTH)

    @property
    def is_share(self) -> bool:
        return self.form in (Form.NONZERO, Form.CATEGORY)

    @property
    def label(self) -> str:
        if self.form == Form.CATEGORY:
            return f"{self.name} = {self.category}"
        if self.form == Form.MEAN:
            return f"mean {self.name}"
        if self.form == Form.MEDIAN:
            return self.name
        if self.column.kind == Kind.ITEM:
            return f"has {self.name}"
        return f"{self.name} {'= 1' if is_flag(self.description, self.position) else 'is not 0'}"

    def value(self, group: int) -> float:
        profiles = self.description.profiles
        if self.form == Form.CATEGORY:
            return float(profiles.shares[self.position][group, self.code])
        table = {Form.MEDIAN: profiles.median, Form.MEAN: profiles.mean}
        return float(table.get(self.form, profiles.nonzero)[group, self.position])

    def text(self, group: int, decimals: int = 0) -> str:
        value = self.value(group)
        if math.isnan(value):
            return "blank"
        return percent(value, 1, decimals) if self.is_share else self._number(value)

    def middle_half(self, group: int) -> str | None:
        """`12 to 40`, where half of the group's rows lie; None if that would add nothing."""
        low, high = self._quartiles(group)
        if self.form != Form.MEDIAN or not low < high or self._number(low) == self._number(high):
            return None
        return f"{self._number(low)} to {self._number(high)}"

    def _quartiles(self, group: int) -> tuple[float, float]:
        profiles, cell = self.description.profiles, (group, self.position)
        return float(profiles.lower_quartile[cell]), float(profiles.upper_quartile[cell])

    def _number(self, value: float) -> str:
        """All of a column's values are rounded alike, so rounding keeps their order."""
        low, high = self._quartiles(ALL_ROWS)
        text = number(value, high / 2 - low / 2)
        return text.replace(",", "") if 1900 <= low <= high < 2100 else text  # years


def is_flag(description: Description, column: int) -> bool:
    """Whether a number is only ever 0 or 1."""
    values = description.sample.values[:, column]
    return bool(np.all((values == 0) | (values == 1) | np.isnan(values)))


def figure_for(
    description: Description, column: int, groups: Sequence[int], code: int | None = None
) -> Figure:
    """What shows how `groups` differ in a column. For a category, `code` or the most uneven."""
    kind, profiles = description.schema.columns[column].kind, description.profiles
    if kind == Kind.CATEGORY:
        if code is None:
            shares = np.nan_to_num(profiles.shares[column][list(groups)])
            code = _affirmative(description.schema.columns[column])
            code = int(np.ptp(shares, axis=0).round(9).argmax()) if code is None else code
        return Figure(description, column, Form.CATEGORY, code)
    says_nothing = not np.nan_to_num(profiles.median[list(groups), column]).any()
    is_share = kind == Kind.ITEM or says_nothing or is_flag(description, column)
    return Figure(description, column, Form.NONZERO if is_share else Form.MEDIAN)


def outcome_figure(description: Description, position: int, group: int) -> Figure:
    """The same for every group, but for many classes: there it is the group's commonest."""
    column, profiles = description.schema.columns[position], description.profiles
    if column.kind != Kind.CATEGORY:
        if is_flag(description, position):
            return Figure(description, position, Form.NONZERO)
        is_level = len(np.unique(profiles.median[:, position].round(12))) <= 1
        return Figure(description, position, Form.MEAN if is_level else Form.MEDIAN)
    shares = np.nan_to_num(profiles.shares[position])
    if len(column.categories) != 2:
        return Figure(description, position, Form.CATEGORY, int(shares[group].argmax()))
    code = _affirmative(column)
    rarer = int(shares[ALL_ROWS, :2].argmin())
    return Figure(description, position, Form.CATEGORY, rarer if code is None else code)


def _affirmative(column: Column) -> int | None:
    return yes_code(column) if len(column.categories) == 2 else None


def yes_code(column: Column) -> int | None:
    """Where a column's categories include both a yes and a no."""
    texts = [text.lower() for text in column.categories]
    return next((texts.index(yes) for yes, no in _ANSWERS if {yes, no} <= set(texts)), None)
