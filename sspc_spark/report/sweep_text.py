"""A sweep in words and plain tables, from what its sweep.json holds."""

from collections.abc import Callable
from itertools import product
from types import SimpleNamespace
from typing import Any

from sspc_spark.report.summary import about_the_input
from sspc_spark.report.wording import counted, duration, printable

Sweep = dict[str, Any]
Entry = dict[str, Any]


_TITLES = {"asked_clusters": "clusters", "eps": "eps", "tau": "tau"}


def cell_of(entry: Entry) -> tuple[Any, ...]:
    return tuple(entry[axis] for axis in _TITLES)


def swept(sweep: Sweep) -> list[str]:
    """The axes of the grid. A table has the first across, and the others down."""
    return [axis for axis in _TITLES if sweep["grid"][axis] != [None]]


def title(axes: list[str]) -> str:
    return ", ".join(_TITLES[axis] for axis in axes)


def tick(sweep: Sweep, cell: Entry, axes: list[str]) -> str:
    def shown(axis: str) -> str:
        if axis == "tau":
            return sweep["grid"]["tau_given"][sweep["grid"]["tau"].index(cell["tau"])]
        return "as found" if cell[axis] is None else f"{cell[axis]:g}"

    return ", ".join(map(shown, axes))


def by_cell(sweep: Sweep, entries: list[Entry]) -> list[list[Entry]]:
    """The lines of a table of the grid."""
    axes = swept(sweep)
    placed = {tuple(entry[axis] for axis in axes): entry for entry in entries}
    across, *down = (sweep["grid"][axis] for axis in axes)
    return [[placed[first, *rest] for first in across] for rest in product(*down)]


def at_size(sweep: Sweep, size: int) -> list[Entry]:
    return [cell for cell in sweep["cells"] if cell["sample_rows"] == size]


def setting(sweep: Sweep, cell: Entry, axes: list[str] | None = None) -> str:
    named = swept(sweep) if axes is None else axes
    return ", ".join(f"{_TITLES[axis]} {tick(sweep, cell, [axis])}" for axis in named)


def score(cell: Entry, with_spread: bool = False) -> str:
    if cell["mean"] is None:
        return "skipped" if cell["skipped"] else "undefined"
    spread = f" ± {cell['deviation']:.3f}" if with_spread and cell["deviation"] else ""
    return f"{cell['mean']:.3f}{spread}"


def pearson(pair: Entry) -> str:
    return "undefined" if pair["pearson"] is None else f"{pair['pearson']:.2f}"


def outcome(sweep: Sweep) -> str:
    best, size = sweep["best"], sweep["best"]["sample_rows"]
    where = f"all {size:,} rows"
    if size < sweep["rows"]:
        where = f"{counted(sweep['trials'], 'sample')} of {size:,} of the {sweep['rows']:,} rows"
    return (
        f"The best cell is {setting(sweep, best)}: {sweep['measure']} {score(best, True)} on "
        f"{where}, with {counted(round(best['clusters']), 'cluster')}."
    )


def sureness(sweep: Sweep) -> str:
    """How often the best cell wins, on the largest samples that differ from trial to trial."""
    sizes = [size for size in sweep["sample_rows"] if size < sweep["rows"]]
    cells = [cell for cell in at_size(sweep, max(sizes, default=0)) if cell["wins"] is not None]
    if len(sweep["predictions"]) == 1:
        return "It was the only cell."
    own = [cell for cell in cells if cell_of(cell) == cell_of(sweep["best"])]
    if sweep["trials"] == 1 or not own:
        return "How sure that is was not measured: that takes several --trials of a --sample."
    wins, trials = own[0]["wins"], sweep["trials"]
    rival = max(cells, key=lambda cell: (cell is not own[0], cell["wins"], -cell["rank"]))
    verdict = "sure" if wins == trials else "likely" if 2 * wins > trials else "not sure"
    said = f"The choice is {verdict}: it wins on {wins} of {trials} samples of {max(sizes):,} rows"
    if rival is own[0] or not rival["wins"]:
        return f"{said}."
    verb = "ties" if wins == trials else "wins"
    return f"{said}, and {setting(sweep, rival)} {verb} on {rival['wins']}."


def _table(sweep: Sweep, entries: list[Entry], show: Callable[[Entry], str]) -> list[str]:
    axes, cells = swept(sweep), by_cell(sweep, entries)
    lines = [["", *(setting(sweep, cell, axes[:1]) for cell in cells[0])]]
    lines += [[setting(sweep, line[0], axes[1:]), *map(show, line)] for line in cells]
    if len(lines) == 2:  # a single line is easier to read down the page
        lines = [list(pair) for pair in zip(*lines, strict=True)][1:]
    width = 2 + max(len(word) for line in lines for word in line)
    return ["".join(word.rjust(width) for word in line) for line in lines]


def _joined(sweep: Sweep, paragraphs: list[list[str]]) -> str:
    facts = SimpleNamespace(**{name: sweep[name] for name in ("skipped", "missing", "notes")})
    paragraphs = [*paragraphs, about_the_input(facts)]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines)


def sweep_text(sweep: Sweep) -> str:
    cells = at_size(sweep, sweep["best"]["sample_rows"])
    table = _table(sweep, cells, lambda cell: "*" * (cell["rank"] == 0) + score(cell))
    reasons = sorted({cell["skipped"] for cell in cells if cell["skipped"]})
    agreement = [
        "Pearson r between {:,} and {:,} rows: ".format(*pair["sample_rows"]) + pearson(pair)
        for pair in sweep["correlations"]
    ]
    repeat = (
        []
        if sweep["settings"]["apply"]
        else ["To run it on all rows:", f"  {sweep['best']['command']}"]
    )
    skipped = [f"Skipped: {reason}." for reason in reasons]
    return _joined(
        sweep, [[outcome(sweep), sureness(sweep)], [*table, *skipped], agreement, repeat]
    )


def plan_text(sweep: Sweep) -> str:
    sizes = " and ".join(f"{size:,}" for size in sweep["sample_rows"])
    opening = (
        f"The sweep would run {counted(sweep['trials'], 'trial')} on samples of {sizes} of the "
        f"{sweep['rows']:,} rows, and choose by {sweep['measure']}. Predicted time of each cell "
        f"on all rows and {counted(sweep['slots'], 'core')}:"
    )
    table = _table(
        sweep,
        sweep["predictions"],
        lambda one: "skipped" if one["skipped"] else duration(one["seconds"]),
    )
    return _joined(sweep, [[opening], table, ["This was a dry run: nothing was written."]])
