"""How an option is declared. The command, config files and estimators all read these fields."""

import csv
import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from sspc_spark.errors import UserError


def option(
    default: Any,
    help: str,
    parse: Callable[[Any], Any] = str,
    *,
    metavar: str | None = None,
    repeatable: bool = False,
) -> Any:
    """A field of an `Options` class. A `False` default makes a switch.

    `parse` takes text, a Python value or its own result, and raises ValueError with what it
    expected. A repeatable option becomes a tuple, parsed item by item.
    """
    metadata = {"help": help, "parse": parse, "metavar": metavar, "repeatable": repeatable}
    return field(default=default, metadata=metadata)


def flag(name: str) -> str:
    """An option's name on the command line, where each subspace is given by its own flag."""
    return "--subspace" if name == "subspaces" else "--" + name.replace("_", "-")


def flag_with(name: str, value: str) -> list[str]:
    """The words that give an option its value, joined where the value would pass for a flag."""
    return [f"{flag(name)}={value}"] if value.startswith("-") else [flag(name), value]


@dataclass(frozen=True)
class Options:
    """Parses and checks its fields on construction. None stands for the default."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            value = getattr(self, declared.name)
            if value is None:
                value = declared.default
            if value is not None:
                value = _parsed(declared.name, value, declared.metadata)
            object.__setattr__(self, declared.name, value)
        self.check()

    def check(self) -> None:
        """Refuse options that contradict each other."""

    @classmethod
    def taken_from(cls, values: Mapping[str, Any]) -> Self:
        """From those of `values` that are this class's options."""
        return cls(**{f.name: values[f.name] for f in fields(cls) if f.name in values})

    def as_json(self) -> dict[str, Any]:
        """The options as plain values, from which the class builds an equal object."""
        return {f.name: _plain(getattr(self, f.name)) for f in fields(self)}

    def given(self) -> frozenset[str]:
        """The names of the options that differ from their defaults."""
        return frozenset(
            one.name
            for one in fields(self)
            if getattr(self, one.name)
            != (None if one.default is None else _parsed(one.name, one.default, one.metadata))
        )

    def as_flags(self) -> list[str]:
        """The command-line words for the options that were given."""
        words, given = [], self.given()
        for declared in (one for one in fields(self) if one.name in given):
            name, value = declared.name, getattr(self, declared.name)
            for item in value if declared.metadata["repeatable"] else [value]:
                words += [flag(name)] if item is True else flag_with(name, _word(item))
        return words


def _parsed(name: str, value: Any, metadata: Mapping[str, Any]) -> Any:
    parse = metadata["parse"]
    try:
        if metadata["repeatable"]:
            return tuple(parse(item) for item in ([value] if isinstance(value, str) else value))
        return parse(value)
    except (ValueError, TypeError, ArithmeticError, csv.Error) as error:
        raise UserError(f"{flag(name)} cannot be {value!r}: {error}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value if isinstance(value, bool | int | float | None) else str(value)


def _word(value: Any) -> str:
    if not isinstance(value, tuple):
        return str(value)
    line = io.StringIO()
    csv.writer(line).writerow(value)
    return line.getvalue().removesuffix("\r\n")
