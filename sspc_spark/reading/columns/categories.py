"""Which columns are categories, and their codes. The same rule for files, Spark and memory."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sspc_spark.errors import UserError
from sspc_spark.reading.columns.numbers import NO_VALUE, is_numeric

MOST_CATEGORIES = 64  # the commonest; all other values share one code
MOST_COUNTED = 10_000  # distinct values of a column; with more it is no category
FEW_VALUES = 12  # grades such as 2, 3, 4, 5more are this few, and measurements are not
_COMMON_ROWS, _COMMON_SHARE = 5, 0.05  # a repeated value is rare if it falls short of both

# "none" is an answer, as in "garage: none".
_BLANKS = tuple(word for word in NO_VALUE if word not in ("none", "nil", "inf"))
_SPELLINGS = (r"^(-?\d+)\.0+$", r"\1"), (r"\p{Zs}+", " "), ("[‘’]", "'"), ("[–—]", "-")
DATE = re.compile(
    r"(?i)\d{1,4}([-/.])\d{1,2}\1\d{1,4}(\b|T)|\d{4}-(0\d|1[0-2])\b|\d{1,2}:\d\d\b"
    r"|(\d{1,2}[-. ]*)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-., ]+\d"
)

Counts = Counter[str] | None  # rows for each value; None for over MOST_COUNTED values


def reads_as_text(words: int, spelling: Collection[str]) -> bool:
    """Whether a column holds words, only true and false, or codes such as 007."""
    is_code = "padded" in spelling and not ("point" in spelling or "comma" in spelling)
    return bool(words) or is_code or set(spelling) == {"state"}


def _spelled(values: pa.Array, missing: Sequence[str]) -> pa.Array:
    """One spelling for a value however it was stored (2, 2.0, " 2"), and null for a blank."""
    if is_numeric(values.type) and not pa.types.is_boolean(values.type):
        values = pa.array([None if v is None else str(v + 0) for v in values.to_pylist()], "string")
    text = pc.utf8_trim_whitespace(values.cast(pa.string()))
    for pattern, plain in _SPELLINGS:
        text = pc.replace_substring_regex(text, pattern, plain)
    lower = pc.utf8_lower(text)
    text = pc.if_else(pc.is_in(lower, pa.array(["true", "false"])), lower, text)
    blanks = pa.array([*_BLANKS, *(word.lower() for word in missing)])
    return pc.if_else(pc.is_in(lower, blanks), None, text)


def count_values(cells: pa.Array, missing: Sequence[str] = ()) -> Counts:
    values, rows = cells.value_counts().flatten()
    if len(values) > 10 * MOST_COUNTED:  # more than other spellings of fewer values explain
        return None
    text = _spelled(values, missing)
    if pc.count_distinct(text).as_py() > MOST_COUNTED:
        return None
    counts: Counter[str] = Counter()
    for value, count in zip(text.to_pylist(), rows.to_pylist(), strict=True):
        if value is not None:
            counts[value] += count
    return counts


def merge_counts(a: Counts, b: Counts) -> Counts:
    return None if a is None or b is None or len(a.keys() | b.keys()) > MOST_COUNTED else a + b


def common_values(counts: Counts) -> tuple[str, ...]:
    """The values that get a code of their own, in alphabetical order."""
    if not counts:
        return ()
    fewest = max(2, min(_COMMON_ROWS, _COMMON_SHARE * counts.total()))
    common = sorted((-rows, value) for value, rows in counts.items() if rows >= fewest)
    return tuple(sorted(value for _, value in common[:MOST_CATEGORIES]))


def why_no_category(counts: Counts) -> str | None:
    if counts is None:
        return f"free text, names or ids (over {MOST_COUNTED:,} different values)"
    if len(counts) <= 1:
        return f"constant ({next(iter(counts))[:40]})" if counts else "empty"
    if 2 * sum(rows for value, rows in counts.items() if DATE.match(value)) > counts.total():
        return "dates or times"
    if 2 * sum(counts[value] for value in common_values(counts)) < counts.total():
        return f"free text, names or ids ({len(counts):,} different values)"
    return None


def are_grades(counts: Counts, words: int) -> bool:
    """Whether numbers with `words` other cells among them are a few grades, not a typing slip."""
    if counts is None or len(counts) > FEW_VALUES:
        return False
    return words > counts.total() - sum(counts[value] for value in common_values(counts))


def named_categories(name: str, counts: Counts) -> tuple[str, ...]:
    """The values of a column that the user calls a category."""
    if not (values := common_values(counts)):
        raise UserError(f"column {name!r} cannot be a category: it is {why_no_category(counts)}")
    return values


def category_codes(
    cells: pa.Array, categories: Sequence[str], missing: Sequence[str] = ()
) -> np.ndarray:
    """float64: the position in `categories`, their number for any other value, NaN for a blank."""
    encoded = cells.dictionary_encode(null_encoding="encode")
    text = _spelled(encoded.dictionary, missing)
    codes = pc.index_in(text, pa.array(categories, pa.string())).fill_null(len(categories))
    codes = pc.if_else(text.is_valid(), codes.cast(pa.float64()), np.nan)
    return codes.to_numpy()[encoded.indices.to_numpy()]
