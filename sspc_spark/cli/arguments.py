"""From a command line and a config file to the values of a command's options."""

import argparse
import difflib
import re
import tomllib
from collections.abc import Sequence
from dataclasses import Field, fields
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from sspc_spark import __version__
from sspc_spark.errors import UserError
from sspc_spark.options.common import CommonOptions
from sspc_spark.options.declare import flag


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, argument_default=argparse.SUPPRESS, **settings)
        # argparse takes only a plain negative number as a value, not `-9999,NA` or `-1e3`.
        self._negative_number_matcher = re.compile(r"-\.?\d|-inf")

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see {self.prog} --help)")


def parse_command(names: Sequence[str], words: Sequence[str]) -> tuple[ModuleType, dict[str, Any]]:
    """The command's module, and the values given for its arguments and options. Flags win."""
    parser = _Parser(prog="sspc", description="Find the groups hidden in a few columns of a table.")
    parser.add_argument("--version", action="version", version=__version__)
    choices = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands = {name: import_module(f"sspc_spark.cli.{name}") for name in names}
    for name, command in commands.items():
        _declare(choices.add_parser(name, help=command.SUMMARY), command)
    values = vars(parser.parse_args(words))
    name = values.pop("command")
    if "config" in values:
        values = _read_config(values.pop("config"), name, commands) | values
    for argument in commands[name].ARGUMENTS:
        if not isinstance(values.get(argument), str):
            raise UserError(f"{argument.upper()} is needed (see sspc {name} --help)")
    return commands[name], values


def _declared(command: ModuleType) -> dict[str, Field]:
    return {f.name: f for group in (*command.OPTIONS, CommonOptions) for f in fields(group)}


def _declare(parser: argparse.ArgumentParser, command: ModuleType) -> None:
    parser.description = command.SUMMARY
    for argument, meaning in command.ARGUMENTS.items():
        parser.add_argument(argument, nargs="?", metavar=argument.upper(), help=meaning)
    for name, declared in _declared(command).items():
        about, default = declared.metadata, declared.default
        shows_default = default is not None and default is not False and default != ()
        meaning = about["help"] + (f" (default: {default})" if shows_default else "")
        settings = {"dest": name, "help": meaning.replace("%", "%%")}
        if default is False:
            parser.add_argument(flag(name), action="store_true", **settings)
        else:
            metavar = about["metavar"] or "|".join(getattr(about["parse"], "choices", ())) or None
            action = "append" if about["repeatable"] else "store"
            parser.add_argument(flag(name), action=action, metavar=metavar, **settings)
    parser.add_argument("--config", metavar="FILE", help="options in a TOML file; flags win")


def _read_config(path: str, name: str, commands: dict[str, ModuleType]) -> dict[str, Any]:
    """Top-level keys serve every command that has them; a table named for a command, only it."""
    try:
        config = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read --config {path}: {error}") from None
    keys = {each: _keys(command) for each, command in commands.items()}
    own = {each: config.pop(each) for each in commands if isinstance(config.get(each), dict)}
    anywhere = {key: field for known in keys.values() for key, field in known.items()}
    values = {}
    for section, known in ((config, anywhere), (own.get(name, {}), keys[name])):
        for key, value in section.items():
            if key not in known:
                nearest = "".join(
                    f"; is {n} meant?" for n in difflib.get_close_matches(key, known, 1)
                )
                raise UserError(f"{path} sets {key}, which is no option of sspc {name}{nearest}")
            if key in keys[name]:
                values[known[key]] = list(_settings(value)) if isinstance(value, dict) else value
    return values


def _keys(command: ModuleType) -> dict[str, str]:
    """Each spelling that a config file may use, with the option that it means."""
    names = [*command.ARGUMENTS, *_declared(command)]
    return {key: name for name in names for key in (name, flag(name).removeprefix("--"))}


def _settings(table: dict[str, Any], prefix: str = "") -> Any:
    """A `[conf]` table as KEY=VALUE. TOML reads an unquoted dotted key as nested tables."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}={str(value).lower() if isinstance(value, bool) else value}"
