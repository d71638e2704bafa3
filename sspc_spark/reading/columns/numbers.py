"""Numbers as people and spreadsheets write them: 1.234,5 and $1,234.50 and (12) and 5%."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# In lower case. A lone dash is not here: accountants write it for zero.
NO_VALUE = (
    *("", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "null", "none", "nil", "?", "\\n"),
    *("#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "#nv"),  # a formula that failed
    *(sign + word for sign in ("", "+", "-") for word in ("nan", "inf", "infinity", "∞")),
)
_NO_VALUE_SIGNS = r"^([*.:_?/#]+|--+)$"  # as statistical offices and Fortran write it
_STATES = {"false": 0.0, "true": 1.0, "off": 0.0, "on": 1.0}

_GAP = r"[ \x{a0}\x{202f}\x{2009}]"
_MONEY = r"[A-Z]{0,2}\$|\p{Sc}|USD|EUR|GBP|CHF"
_NUMBER = (
    rf"^(?P<open>[(+\-−–]?)(?:(?P<before>{_MONEY}){_GAP}?(?P<sign>[+\-−(]?))?"
    rf"(?P<digits>[.,]?\d(?:(?:[.,'’]|{_GAP})?\d)*[.,]?)(?P<power>(?:[eE][+\-]?\d+)?)"
    rf"(?:{_GAP}?(?P<after>%|{_MONEY}))?(?P<close>[)\-]?)$"
)
_WITH_MARK = {
    "point": r"^(\d*|[1-9]\d{0,2}((,\d\d)*(,\d{3})+|( \d{3})+))(\.\d*)?$",
    "comma": r"^(\d*|[1-9]\d{0,2}((\.\d{3})+|( \d{3})+))(,\d*)?$",
}
_UNCLEAR = r"^[+\-]?[1-9]\d{0,2}[.,]\d{3}$"
_PADDED = r"^0\d+$"
_PROBE = 32


class Numbers(NamedTuple):
    values: np.ndarray  # float64; NaN where there is no number; may be infinite
    words: np.ndarray  # positions of the cells that hold something other than a number
    # An example of each way of writing that was seen: "point" and "comma" (a number that can
    # only have that decimal mark), "unclear" (1,234), "padded" (007), "state" (true, off), and
    # units: "plain", "%", "$".
    spelling: dict[str, str]


def read_numbers(cells: pa.Array, mark: str = "point", missing: Sequence[str] = ()) -> Numbers:
    """`mark` decides only what could be read both ways. `missing` are further words for none."""
    if pa.types.is_decimal(cells.type):  # through text, which rounds correctly
        cells = cells.cast(pa.string()).cast(pa.float64())
    if not pa.types.is_string(cells.type):
        values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        spelling = {"state": "true"} if pa.types.is_boolean(cells.type) else {}
        return Numbers(values, np.empty(0, np.int64), spelling)
    if plain := _read_plain(cells, mark):
        return plain
    encoded = cells.fill_null("").dictionary_encode()
    distinct = _read_any(pc.utf8_trim_whitespace(encoded.dictionary), mark, missing)
    is_word = np.zeros(len(encoded.dictionary), bool)
    is_word[distinct.words] = True
    codes = encoded.indices.to_numpy()
    return Numbers(distinct.values[codes], np.flatnonzero(is_word[codes]), distinct.spelling)


def missing_numbers(missing: Sequence[str]) -> list[float]:
    """The numbers among `--missing`, also as a column of 32-bit floats would hold them."""
    numbers: set[float] = set()
    for word in missing:
        with suppress(ValueError), np.errstate(over="ignore"):
            number = float(word.replace(",", "."))
            numbers.add(number)
            if number % 1 or abs(number) > 2**63:  # a rounded integer would be another integer
                numbers.add(float(np.float32(number)))
    return sorted(number for number in numbers if np.isfinite(number))


def blanked(values: np.ndarray, missing: Sequence[float]) -> np.ndarray:
    """With NaN for infinite values and those that stand for none."""
    absent = np.isinf(values)
    for number in missing:
        absent |= values == number
    return np.where(absent, np.nan, values) if absent.any() else values


def is_numeric(kind: pa.DataType) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(kind) for test in tests)


def why_unreadable(kind: pa.DataType) -> str | None:
    """Why a column of this type holds neither numbers nor text."""
    if is_numeric(kind) or pa.types.is_string(kind) or pa.types.is_null(kind):
        return None
    name = str(kind).partition("<")[0]
    return "dates or times" if pa.types.is_temporal(kind) else f"of the type {name}"


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(cells, pattern).fill_null(False)
    return found.to_numpy(zero_copy_only=False)


def _characters(cells: pa.Array) -> bytes:
    _, offsets, characters = cells.buffers()
    first, last = np.frombuffer(offsets, np.int32)[[cells.offset, cells.offset + len(cells)]]
    return characters[first:last].to_pybytes() if last > first else b""


def _note(spelling: dict[str, str], fact: str, cells: pa.Array, where: np.ndarray) -> None:
    if where.any():
        spelling[fact] = cells[int(where.argmax())].as_py()


def _read_plain(cells: pa.Array, mark: str) -> Numbers | None:
    """The usual case, some ten times faster: bare digits with one kind of decimal mark."""
    characters = _characters(cells)
    if characters.translate(None, b"0123456789.,+-eE"):
        return None
    seen = "comma" if b"," in characters else "point" if b"." in characters else None
    if seen == "comma" and b"." in characters:
        return None
    pointed = pc.replace_substring(cells, ",", ".") if seen == "comma" else cells
    try:
        pointed[:_PROBE].cast(pa.float64())  # Arrow is slow to fail on many cells, as on dates
        values = pointed.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    spelling: dict[str, str] = {}
    _note(spelling, "plain", cells, np.abs(values) > 0)
    if seen is None:
        _note(spelling, "padded", cells, _matches(cells, _PADDED))
        return Numbers(values, np.empty(0, np.int64), spelling)
    # One clear example settles a column, so the first cells usually spare a look at the rest.
    for part in (cells[:_PROBE], cells) if seen == mark else (cells,):
        unclear = _matches(part, _UNCLEAR)
        _note(spelling, "unclear", part, unclear)
        _note(spelling, seen, part, _matches(part, "[.,]") & ~unclear)
        if seen in spelling:
            break
    if seen != mark and "unclear" in spelling:  # there the mark sets off thousands
        values = np.rint(np.where(unclear, values, 0) * 1000) + np.where(unclear, 0, values)
    return Numbers(values, np.empty(0, np.int64), spelling)


def _read_any(cells: pa.Array, mark: str, missing: Sequence[str]) -> Numbers:
    lower = pc.utf8_lower(cells)
    no_value = pa.array([*NO_VALUE, *(word.lower() for word in missing)])
    absent = pc.is_in(lower, no_value).to_numpy(zero_copy_only=False)
    absent = absent | _matches(cells, _NO_VALUE_SIGNS)
    state = pc.index_in(lower, pa.array(list(_STATES)))
    values = pa.array(list(_STATES.values())).take(state).to_numpy(False, writable=True)
    spelling: dict[str, str] = {}
    _note(spelling, "state", cells, ~np.isnan(values))
    likely = np.flatnonzero(_matches(cells, _NUMBER) & ~absent)
    if len(likely):
        values[likely] = _read_likely(cells.take(likely), mark, spelling)
    values[absent] = np.nan
    return Numbers(values, np.flatnonzero(np.isnan(values) & ~absent), spelling)


def _read_likely(cells: pa.Array, mark: str, spelling: dict[str, str]) -> np.ndarray:
    start, before, sign, digits, power, after, close = pc.extract_regex(cells, _NUMBER).flatten()
    digits = pc.replace_substring_regex(digits, f"['’]|{_GAP}", " ")
    point, comma = (_matches(digits, _WITH_MARK[kind]) for kind in ("point", "comma"))
    is_scientific = point & comma & _matches(power, ".")  # and so has no thousands
    point &= ~(is_scientific & _matches(digits, ","))
    comma &= ~(is_scientific & _matches(digits, r"\."))
    signs = pc.binary_join_element_wise(start, sign, close, "")
    valid = (point | comma) & _matches(signs, r"^([+\-−–]?|\(\))$")

    as_comma = comma & (~point | (mark == "comma"))
    swapped = pc.replace_substring(pc.replace_substring(digits, ".", ""), ",", ".")
    bare = pc.replace_substring_regex(pc.if_else(as_comma, swapped, digits), "[, ]", "")
    text = pc.if_else(valid, pc.binary_join_element_wise(bare, power, ""), "nan")
    values = text.cast(pa.float64()).to_numpy() * np.where(_matches(signs, "[-−–(]"), -1, 1)

    _note(spelling, "point", cells, valid & ~comma)
    _note(spelling, "comma", cells, valid & ~point)
    _note(spelling, "unclear", cells, valid & point & comma & _matches(digits, "[.,]"))
    _note(spelling, "padded", cells, _matches(cells, _PADDED))
    units = pc.binary_join_element_wise(before, after, "")
    for unit in units.unique().to_pylist():
        has_it = pc.equal(units, unit).to_numpy(zero_copy_only=False)
        _note(spelling, unit or "plain", cells, has_it & (np.abs(values) > 0))
    return values
