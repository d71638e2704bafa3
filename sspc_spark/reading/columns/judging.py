"""Which columns hold measurements, why the others do not, and which deserve a second look."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from sspc_spark.errors import UserError
from sspc_spark.reading.columns.categories import DATE, FEW_VALUES
from sspc_spark.reading.columns.profile import ENDS, Profile
from sspc_spark.reading.names import listed, quoted

IDENTIFIER = "an identifier (--id would name rows by it)"

_INDEX = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|index|level_0|#|_c0")
_ID_WORDS = {"id", "key", "no", "nr", "number", "serial", "index", "idx", "row", "uid"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "epoch", "day", "t"}
_CODE_WORDS = {"id", "code", "zip", "zipcode", "postcode", "sku", "phone", "invoice", "ticket"}
_LABEL_WORDS = {"label", "class", "target", "cluster", "category", "segment", "group", "type"}
_FEWEST_COUNTED = 5
_LOWEST_SERIAL = 1000
_DAY_NUMBERS = 25_569, 54_789  # 1970 to 2050


def _words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def why_no_numbers(name: str, profile: Profile) -> str | None:
    """Why the column is text. One that is mostly numbers is not, and `refuse_words` stops it."""
    if profile.first_word is None:
        return None
    if profile.numbers >= profile.words:
        is_code = "padded" in profile.spelling or _CODE_WORDS.intersection(_words_of(name))
        return "codes with letters" if is_code and profile.whole else None
    if DATE.match(profile.first_word.text):
        return "dates or times"
    if profile.numbers:
        return (
            f"text, such as {quoted(profile.first_word.text)}, with numbers in only "
            f"{profile.numbers:,} of {profile.numbers + profile.words:,} cells"
        )
    return "text"


def refuse_words(name: str, profile: Profile) -> None:
    if (word := profile.first_word) is None:
        return
    if not profile.numbers:
        raise UserError(f"column {name!r} holds text, such as {quoted(word.text)}, not numbers")
    more = f", and {profile.words - 1:,} more cells are no numbers" if profile.words > 1 else ""
    raise UserError(
        f"column {name!r} holds numbers, but has {quoted(word.text)}{word.place}{more}. Correct "
        "that, or list it in --missing if it means 'no value', or --exclude the column"
    )


def why_no_measurement(heading: str, profile: Profile, rows: int) -> str | None:
    """Why a column of numbers says nothing about its rows."""
    if len(profile.ends) <= 1:
        return f"constant ({profile.ends[0]:.10g})" if len(profile.ends) else "empty"
    if profile.whole and "padded" in profile.spelling:
        return "codes with leading zeros"
    words = _words_of(heading)
    is_unique = profile.numbers == rows >= _FEWEST_COUNTED and profile.repeats.max() == 1
    is_even = is_unique and _is_evenly_spaced(profile)
    if _TIME_WORDS.intersection(words) and (is_even or _is_in_our_era(profile, words)):
        return "dates or times"
    if not profile.whole:
        return None
    if is_even or (heading and _INDEX.fullmatch(heading) and profile.ends[0] >= 0):
        return "a row counter"
    could_be_distinct = profile.ends[-1] - profile.ends[0] >= rows - 1
    if is_unique and could_be_distinct and _ID_WORDS.intersection(words[-1:]):
        return IDENTIFIER
    return None


def is_unnamed_id(first: Profile, others: Iterable[Profile], rows: int) -> bool:
    """Whether a first column without a name holds serial numbers, of a size that no other has."""
    if not (first.whole and first.numbers == rows >= _FEWEST_COUNTED):
        return False
    highest = max((abs(other.ends).max(initial=0) for other in others), default=np.inf)
    return np.median(first.repeats) == 1 and first.ends[0] > max(highest, _LOWEST_SERIAL)


def _is_evenly_spaced(profile: Profile) -> bool:
    step = (profile.ends[-1] / 2 - profile.ends[0] / 2) / (profile.numbers - 1) * 2
    steps = np.concatenate([np.diff(profile.ends[:ENDS]), np.diff(profile.ends[-ENDS:])])
    return np.allclose(steps, step, rtol=1e-6, atol=0)


def _is_in_our_era(profile: Profile, words: list[str]) -> bool:
    """Seconds since 1970 or their thousandths, 20240131, or a spreadsheet's day number."""
    spans = [(6e8 * 1000**power, 4e9 * 1000**power) for power in range(4)]
    is_date = words == ["day"] or not {"date", "datetime", "timestamp"}.isdisjoint(words)
    spans += [(19000101, 21001231)] + [_DAY_NUMBERS] * is_date  # not "sales per day"
    return any(_lies_within(profile, span) for span in spans)


def _lies_within(profile: Profile, span: tuple[float, float]) -> bool:
    return span[0] <= profile.ends[0] and profile.ends[-1] <= span[1]


def doubts(features: Mapping[str, Profile]) -> list[str]:
    """Sentences on the features that look like labels or codes."""
    labels, codes, days = [], [], []
    for name, profile in features.items():
        distinct, words = len(profile.ends), set(_words_of(name)[-1:])
        if not profile.whole or distinct < 2:
            continue
        if distinct < 2 * ENDS and words & _LABEL_WORDS:
            labels.append(name)
        elif words & (_CODE_WORDS | _LABEL_WORDS) or distinct <= min(
            FEW_VALUES, profile.numbers / 4
        ):
            codes.append(name)
        elif _lies_within(profile, _DAY_NUMBERS):
            days.append(name)
    sentences = {
        "Used as features, but named like labels: {}. --label keeps one out, and scores by it.": (
            labels
        ),
        "Used as features, but they look like codes, labels or on/off states (whole numbers, few "
        "or so named): {}. --exclude leaves them out, and --categories ignores their order.": codes,
        "Used as features, but they could be dates as a spreadsheet's day numbers: {}.": days,
    }
    return [sentence.format(listed(names)) for sentence, names in sentences.items() if names]
