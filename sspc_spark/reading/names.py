"""Finding columns by the names that users type, and naming them in messages."""

import difflib
import unicodedata
from collections.abc import Sequence

from sspc_spark.errors import UserError


def _loose(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def find_names(
    wanted: Sequence[str], names: Sequence[str], asked_by: str, kind: str = "column"
) -> list[int]:
    """Positions in `names`. Case and spacing may differ where only one name is then meant."""
    exact = {name: position for position, name in enumerate(names)}
    found = []
    for name in wanted:
        if name in exact:
            found.append(exact[name])
            continue
        alike = [position for position, other in enumerate(names) if _loose(other) == _loose(name)]
        if len(alike) != 1:
            close = difflib.get_close_matches(name, names, 1)
            hint = f" (did you mean {close[0]!r}?)" if close else ""
            raise UserError(
                f"{asked_by}: there is no {kind} {name!r}{hint}. The {kind}s are {listed(names)}"
            )
        found += alike
    return list(dict.fromkeys(found))


def listed(names: Sequence[str], most: int = 20) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + rest


def quoted(text: str) -> str:
    """A user's text, short enough for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
