"""Settling whether 1,234 is a little over one or over a thousand, from the rest of the input."""

from collections.abc import Mapping, Sequence

from sspc_spark.errors import UserError
from sspc_spark.reading.columns.profile import Profile, Questions, Survey, survey
from sspc_spark.reading.names import quoted
from sspc_spark.reading.raw import Raw

_MARKS = ("point", "comma")
_NO_UNITS = {*_MARKS, "unclear", "padded", "state"}


def likely_marks(raw: Raw, columns: Sequence[int], given: str | None) -> dict[int, str]:
    """A first guess, which only spares a second pass if it is right."""
    return dict.fromkeys(columns, given or ("comma" if raw.delimiter == ";" else "point"))


def settle_marks(
    raw: Raw, asked: Questions, found: Survey, features: Sequence[int], known: Mapping[int, str]
) -> tuple[dict[int, str], Survey]:
    """Each feature's decimal mark, and the survey as it is under those marks.

    `known` is what --decimal or an earlier run says. A column that shows its own mark keeps it.
    """
    shown = {mark for c in features for mark in _MARKS if mark in found.profiles[c].spelling}
    marks, again = {}, {}
    for column in features:
        profile = found.profiles[column]
        _refuse_mixtures(raw.names[column], profile)
        own = [mark for mark in _MARKS if mark in profile.spelling]
        unclear = profile.spelling.get("unclear")
        if own or column in known or not unclear:
            marks[column] = own[0] if own else known.get(column, _usual(shown))
        else:
            marks[column] = _from_other_columns(raw, column, unclear, shown)
        if unclear and marks[column] != asked.marks[column]:
            again[column] = marks[column]
    if again:
        profiles = survey(raw, asked._replace(marks=again)).profiles
        found = found._replace(profiles=found.profiles | profiles)
    return marks, found


def _usual(shown: set[str]) -> str:
    return "comma" if shown == {"comma"} else "point"


def _from_other_columns(raw: Raw, column: int, example: str, shown: set[str]) -> str:
    if "." in example and raw.delimiter != ";":  # where a point is what programs write
        shown = shown | {"point"}
    if len(shown) == 1:
        return next(iter(shown))
    raise UserError(
        f"column {raw.names[column]!r} holds {quoted(example)}, whose mark could set off "
        "decimals or thousands: give --decimal point or --decimal comma"
    )


def _refuse_mixtures(name: str, profile: Profile) -> None:
    units = sorted(profile.spelling.keys() - _NO_UNITS)
    if "%" not in units:  # an amount may go without its currency sign, but 5% is not 5
        units = [unit for unit in units if unit != "plain"]
    marks = [mark for mark in _MARKS if mark in profile.spelling]
    for kind, facts in (("decimal marks", marks), ("units", units)):
        if len(facts) > 1:
            first, second = (quoted(profile.spelling[fact]) for fact in facts[:2])
            raise UserError(
                f"column {name!r} mixes {kind}, as in {first} and {second}: "
                "write its numbers in one way, or leave it out with --exclude"
            )
