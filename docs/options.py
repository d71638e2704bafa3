"""Write options.md from the options' declarations: python docs/options.py"""

from dataclasses import fields
from importlib import import_module
from pathlib import Path

from sspc_spark.cli.main import COMMANDS
from sspc_spark.options.common import CommonOptions
from sspc_spark.options.declare import flag

OPENING = """# Options

`python docs/options.py` writes this page from the options' declarations. A `--config` file and the
[Python estimators](python.md) use the same names.
"""


def line(option):
    about, default = option.metadata, option.default
    value = about["metavar"] or "|".join(getattr(about["parse"], "choices", ())) or "VALUE"
    typed = flag(option.name) + ("" if default is False else f" {value}")
    shown = "" if default is None or default is False or default == () else f"`{default}`"
    return (
        "| "
        + " | ".join(c.replace("|", "\\|") for c in (f"`{typed}`", shown, about["help"]))
        + " |"
    )


def page():
    users = {}
    for name in COMMANDS:
        for group in import_module(f"sspc_spark.cli.{name}").OPTIONS:
            for option in fields(group):
                users.setdefault(option, []).append(name)
    tables = {"Every command": list(fields(CommonOptions))}
    for option, names in users.items():
        tables.setdefault(", ".join(f"`{name}`" for name in dict.fromkeys(names)), []).append(
            option
        )
    head = "| option | default | meaning |\n|---|---|---|\n"
    parts = [
        f"## {who}\n\n{head}" + "\n".join(map(line, own)) + "\n" for who, own in tables.items()
    ]
    return "\n".join([OPENING, *parts])


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
