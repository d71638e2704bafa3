"""Numbers and users' text as people read them, on a terminal or a page."""

import math
import unicodedata
from collections.abc import Sequence

# Control characters, line and paragraph separators, and halves of surrogate pairs.
_UNPRINTABLE = {"Cc", "Zl", "Zp", "Cs"}
_REORDERING = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def printable(text: object) -> str:
    """With what could move a cursor or reorder a line written out, as `\\x1b` or `\\n`."""
    text = str(text)
    return text if text.isprintable() else "".join(map(_shown, text))


def _shown(character: str) -> str:
    if (
        unicodedata.category(character) in _UNPRINTABLE
        or unicodedata.bidirectional(character) in _REORDERING
    ):
        return character.encode("unicode_escape").decode()
    return character


def shortened(text: str, longest: int = 60) -> str:
    """Cut in the middle, since long names tend to differ at their ends."""
    if len(text) <= longest:
        return text
    return text[: longest // 2] + "…" + text[len(text) - (longest - 1) // 2 :]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(part: float, whole: float, decimals: int = 0) -> str:
    """Never 0% for some, nor 100% for less than all."""
    share = 100 * part / whole if whole else 0
    if 0 < share < 0.1:
        return "under 0.1%"
    if 99.9 < share < 100:
        return "over 99.9%"
    return f"{share:.1f}%" if 0 < share < 1 or 99 < share < 100 else f"{share:.{decimals}f}%"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def number(value: float, spread: float = math.inf) -> str:
    """Three digits, or as many more as show a tenth of `spread`. Whole digits are never dropped."""
    if not value or not math.isfinite(value):
        return f"{value + 0.0:g}"
    size = math.floor(math.log10(abs(value)))
    place = size - 2  # of the last digit shown
    if 0 < spread < math.inf:
        place = max(size - 15, min(place, math.floor(math.log10(spread)) - 1))
    if not -4 <= size < 15:
        return f"{value:.{size - place + 1}g}"
    text = f"{value:,.{max(0, -place)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def listed(items: Sequence[str], most: int, noun: str = "") -> str:
    """`a, b and c`, or `a, b and 7 more columns`."""
    shown = list(items[:most])
    if (more := len(items) - most) > 0:
        shown.append(counted(more, f"more {noun}") if noun else f"{more:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
