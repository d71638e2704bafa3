"""Giving every column its part: id, label, feature, or left out for a stated reason."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.columns import judging
from sspc_spark.reading.columns.far_values import expected_codes, far_values, is_code
from sspc_spark.reading.columns.marks import likely_marks, settle_marks
from sspc_spark.reading.columns.numbers import missing_numbers, why_unreadable
from sspc_spark.reading.columns.profile import Profile, Questions, Survey, survey
from sspc_spark.reading.names import listed
from sspc_spark.reading.raw import Raw, cell_field


class Feature(NamedTuple):
    column: int
    mark: str
    blanks: list[float]  # the numbers that stand for no value
    missing: int  # how many rows have none


@dataclass(frozen=True)
class Roles:
    ids: list[int]
    label: int | None
    features: dict[str, Feature]
    skipped: dict[str, str]
    asked: Questions
    found: Survey
    notes: list[str] = field(default_factory=list)


class Earlier(NamedTuple):
    """How a stored run read its features."""

    features: Sequence[str]
    marks: Mapping[str, str]
    far_values: Mapping[str, Sequence[float]]


def choose(raw: Raw, options: ReadingOptions, named: Sequence[str] = ()) -> Roles:
    """Pick the features, or check those of --columns. `named` are features in either case."""
    ids, label = naming_columns(raw, options)
    required = {*raw.find(options.columns, "--columns"), *raw.find(named, "--subspace")}
    excluded = raw.find(options.exclude, "--exclude")
    if label in required:
        raise UserError(f"{options.label!r} is the --label, so it cannot be a feature")
    why = dict.fromkeys(range(len(raw.names)) if options.columns else (), "not in --columns")
    why |= dict.fromkeys(ids, "the id")
    why = {column: reason for column, reason in why.items() if column not in required}
    why |= dict.fromkeys(excluded, "in --exclude")
    why |= {} if label is None else {label: "the label"}
    refuse_other_types(raw, sorted(required - why.keys()))
    why = _of_other_types(raw, range(len(raw.names))) | why

    candidates = [column for column in range(len(raw.names)) if column not in why]
    asked = questions(raw, options, likely_marks(raw, candidates, options.decimal))
    found = survey(raw, asked)
    for column in set(candidates) - required:
        if reason := judging.why_no_numbers(raw.names[column], found.profiles[column]):
            why[column] = reason
    numeric = [column for column in candidates if column not in why]
    known = dict.fromkeys(numeric, options.decimal) if options.decimal else {}
    marks, found = checked_numbers(raw, asked, found, numeric, known)

    far = {
        column: {} if options.keep_far_values else far_values(profile, column in required)
        for column, profile in found.profiles.items()
        if column in marks
    }
    real = {column: _without(found.profiles[column], list(far[column])) for column in numeric}
    for column in set(numeric) - required:
        heading = "index" if _is_unnamed_index(raw, column) else raw.headings[column]
        if reason := judging.why_no_measurement(heading, real[column], found.rows):
            why[column] = reason

    # A separator at the end of each line makes a column that nobody meant.
    skipped = {raw.names[c]: why[c] for c in sorted(why) if raw.headings[c] or why[c] != "empty"}
    chosen = [column for column in numeric if column not in why]
    if not chosen:
        reasons = listed([f"{name} ({reason})" for name, reason in skipped.items()])
        raise UserError(f"there is no numeric column to cluster. Left out: {reasons}")
    codes = {value for values in far.values() for value in values if is_code(value)}
    features = {}
    for column in chosen:
        blanks = sorted({*far[column], *expected_codes(codes, found.profiles[column])})
        features[raw.names[column]] = _feature(column, marks[column], blanks, found)
    notes = _far_notes({raw.names[column]: far[column] for column in numeric})
    notes += judging.doubts({raw.names[c]: real[c] for c in chosen if c not in required})
    return Roles(ids, label, features, skipped, asked, found, notes)


def choose_again(raw: Raw, options: ReadingOptions, earlier: Earlier) -> Roles:
    """Find a stored run's features by name, and read them as it did."""
    ids, label = naming_columns(raw, options)
    columns = raw.find(earlier.features, "the run needs all its features")
    names = dict(zip(columns, earlier.features, strict=True))
    refuse_other_types(raw, columns)
    known = {c: options.decimal or earlier.marks.get(name, "point") for c, name in names.items()}
    asked = questions(raw, options, known)
    marks, found = checked_numbers(raw, asked, survey(raw, asked), columns, known)
    features = {
        name: _feature(column, marks[column], list(earlier.far_values.get(name, ())), found)
        for column, name in names.items()
    }
    return Roles(ids, label, features, {}, asked, found)


def naming_columns(raw: Raw, options: ReadingOptions) -> tuple[list[int], int | None]:
    """The columns of the id, and of the label."""
    ids = raw.find(options.pivot[:1], "--pivot") if options.pivot else raw.find(options.id, "--id")
    labels = raw.find(None if options.label is None else [options.label], "--label")
    for column in (*ids, *labels):
        if pa.types.is_nested(kind := raw.rows.schema.field(cell_field(column)).type):
            raise UserError(f"column {raw.names[column]!r} cannot name rows: it holds {kind}")
    return ids, labels[0] if labels else None


def questions(raw: Raw, options: ReadingOptions, marks: Mapping[int, str]) -> Questions:
    ids, label = naming_columns(raw, options)
    naming = [column for column in (*ids, label) if column is not None and column in raw.untyped]
    return Questions(marks, options.missing or (), ids, naming)


def checked_numbers(
    raw: Raw, asked: Questions, found: Survey, columns: Sequence[int], known: Mapping[int, str]
) -> tuple[dict[int, str], Survey]:
    for column in columns:
        judging.refuse_words(raw.names[column], found.profiles[column])
    return settle_marks(raw, asked, found, columns, known)


def refuse_other_types(raw: Raw, columns: Sequence[int]) -> None:
    for column, reason in _of_other_types(raw, columns).items():
        raise UserError(f"column {raw.names[column]!r} must hold numbers, but is {reason}")


def _of_other_types(raw: Raw, columns: Sequence[int]) -> dict[int, str]:
    """Why, for those that are stored as neither numbers nor text."""
    schema = raw.rows.schema
    reasons = {column: why_unreadable(schema.field(cell_field(column)).type) for column in columns}
    return {column: reason for column, reason in reasons.items() if reason}


def _is_unnamed_index(raw: Raw, column: int) -> bool:
    return column == 0 and not raw.headings[0] and any(raw.headings)


def _without(profile: Profile, values: Sequence[float]) -> Profile:
    kept = ~np.isin(profile.ends, values)
    numbers = profile.numbers - int(profile.repeats[~kept].sum())
    return profile._replace(numbers=numbers, ends=profile.ends[kept], repeats=profile.repeats[kept])


def _feature(column: int, mark: str, blanks: list[float], found: Survey) -> Feature:
    present = _without(found.profiles[column], blanks).numbers
    return Feature(column, mark, blanks, found.rows - present)


def all_blanks(feature: Feature, missing: Sequence[str]) -> list[float]:
    return [*feature.blanks, *missing_numbers(missing)]


def _far_notes(far: Mapping[str, Mapping[float, int]]) -> list[str]:
    by_value: dict[float, dict[str, int]] = defaultdict(dict)
    for name, values in far.items():
        for value, repeats in values.items():
            by_value[value][name] = repeats
    return [
        f"{value:.10g} lies far from all other values, so it was read as 'no value' in "
        f"{sum(columns.values()):,} cells of {listed(list(columns), 8)}. "
        "--keep-far-values takes it as real."
        for value, columns in sorted(by_value.items())
    ]
