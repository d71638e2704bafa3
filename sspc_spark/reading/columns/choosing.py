"""Giving every column its part: id, label, feature, outcome, or left out for a stated reason."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.columns import categories, judging
from sspc_spark.reading.columns.marks import likely_marks, settle_marks
from sspc_spark.reading.columns.numbers import why_unreadable
from sspc_spark.reading.columns.profile import Profile, Questions, Survey, count_columns, survey
from sspc_spark.reading.columns.stand_ins import find_stand_ins, stand_ins_of, suspects
from sspc_spark.reading.names import listed
from sspc_spark.reading.raw import Raw, cell_field


class Feature(NamedTuple):
    """How a column's cells become values."""

    column: int
    missing: int  # how many rows have no value
    mark: str = "point"
    stand_ins: Sequence[float] = ()
    categories: tuple[str, ...] = ()  # none for a number


class Roles(NamedTuple):
    ids: list[int]
    label: int | None
    features: dict[str, Feature]
    outcomes: dict[str, Feature]  # those of --describe
    skipped: dict[str, str]
    asked: Questions
    found: Survey
    notes: list[str]


def choose(
    raw: Raw, options: ReadingOptions, named: Sequence[str] = (), use_categories: bool = False
) -> Roles:
    """Pick the features, or check those of --columns. `named` are features in either case."""
    ids, label = naming_columns(raw, options)
    outcomes = raw.find(options.describe, "--describe")
    coded = raw.find(options.categories, "--categories")
    required = {*raw.find(options.columns, "--columns"), *raw.find(named, "--subspace")}
    required |= set(coded) - set(outcomes)
    if not use_categories and required.intersection(coded):
        raise UserError("--categories are features only in the concise search")
    for column in required.intersection([label, *outcomes]):
        part = "the --label" if column == label else "in --describe"
        raise UserError(f"{raw.names[column]!r} is {part}, so it cannot be a feature")
    why = dict.fromkeys(range(len(raw.names)) if options.columns else (), "not in --columns")
    why |= dict.fromkeys(ids, "the id")
    why = {column: reason for column, reason in why.items() if column not in required}
    why |= dict.fromkeys(raw.find(options.exclude, "--exclude"), "in --exclude")
    why |= dict.fromkeys(outcomes, "in --describe") | (
        {} if label is None else {label: "the label"}
    )
    required = required - why.keys() | set(outcomes)
    refuse_other_types(raw, sorted(required))
    other_types = _of_other_types(raw, range(len(raw.names)))
    why = other_types | why

    candidates = [c for c in range(len(raw.names)) if c not in why or c in outcomes]
    asked = questions(raw, options, likely_marks(raw, candidates, options.decimal))
    found = survey(raw, asked)
    eligible = candidates if use_categories else outcomes
    read, reasons = _categories(raw, asked, found, eligible, coded, required)
    for column in set(candidates) - required - read.keys():
        reason = judging.why_no_numbers(raw.names[column], found.profiles[column])
        if reason := reasons.get(column) or reason:
            why[column] = reason
    numeric = [c for c in candidates if c not in read and (c not in why or c in outcomes)]
    known = dict.fromkeys(numeric, options.decimal) if options.decimal else {}
    marks, found = checked_numbers(raw, asked, found, numeric, known)

    unread = set(range(len(raw.names))) - {*candidates, *other_types, *ids, label}
    profiles = {column: found.profiles[column] for column in numeric}
    stand_ins = _stand_ins(raw, options, list(profiles.values()), sorted(unread))
    for column, profile in profiles.items():
        read[column] = _number(column, marks[column], stand_ins_of(profile, stand_ins), found)
    real = {column: _without(profiles[column], read[column].stand_ins) for column in numeric}
    why |= _no_measurements(raw, real, required, found.rows)

    # A separator at the end of each line makes a column that nobody meant.
    skipped = {raw.names[c]: why[c] for c in sorted(why) if raw.headings[c] or why[c] != "empty"}
    chosen = [column for column in sorted(read) if column not in why]
    if not chosen:
        left_out = listed([f"{name} ({reason})" for name, reason in skipped.items()])
        kind = "column" if use_categories else "numeric column"
        raise UserError(f"there is no {kind} to cluster. Left out: {left_out}")
    notes = _stand_in_notes(raw, [read[column] for column in numeric], found)
    notes += judging.doubts(
        {raw.names[c]: real[c] for c in chosen if c in real and c not in required}
    )
    features, described = ({raw.names[c]: read[c] for c in own} for own in (chosen, outcomes))
    return Roles(ids, label, features, described, skipped, asked, found, notes)


def record_of(features: Mapping[str, Feature]) -> dict[str, Any]:
    """What `choose_again` needs, as JSON."""
    return {
        "marks": {name: f.mark for name, f in features.items() if f.mark != "point"},
        "far_values": {name: list(f.stand_ins) for name, f in features.items() if f.stand_ins},
        "levels": {name: list(f.categories) for name, f in features.items() if f.categories},
    }


def choose_again(raw: Raw, options: ReadingOptions, record: Mapping[str, Any]) -> Roles:
    """Find a stored run's features by name, and read them as it did."""
    ids, label = naming_columns(raw, options)
    columns = raw.find(record["features"], "the run needs all its features")
    names = dict(zip(columns, record["features"], strict=True))
    refuse_other_types(raw, columns)
    known = {c: options.decimal or record["marks"].get(name, "point") for c, name in names.items()}
    asked, levels = questions(raw, options, known), record.get("levels", {})
    numeric = [column for column in columns if names[column] not in levels]
    marks, found = checked_numbers(raw, asked, survey(raw, asked), numeric, known)
    read = {c: _number(c, marks[c], record["far_values"].get(names[c], ()), found) for c in numeric}
    notes = _stand_in_notes(raw, read.values(), found, advice="")
    coded = [column for column in columns if column not in read]
    for column, counts in count_columns(raw, coded, asked.missing).items():
        read[column] = _category(column, tuple(levels[names[column]]), counts, found)
    return Roles(ids, label, {names[c]: read[c] for c in columns}, {}, {}, asked, found, notes)


def _categories(
    raw: Raw,
    asked: Questions,
    found: Survey,
    eligible: Sequence[int],
    coded: Collection[int],
    required: Collection[int],
) -> tuple[dict[int, Feature], dict[int, str]]:
    """The categories among the `eligible` columns, and why other text is none."""
    profiles, chosen, reasons = found.profiles, {}, {}
    texts = [
        column
        for column in eligible
        if column in coded
        or categories.reads_as_text(profiles[column].words, profiles[column].spelling)
    ]
    for column, counts in count_columns(raw, texts, asked.missing).items():
        name, profile = raw.names[column], profiles[column]
        has_slips = profile.words and not judging.why_no_numbers(name, profile)
        if column not in coded and has_slips and not categories.are_grades(counts, profile.words):
            continue  # numbers, whose words are refused later
        reason = categories.why_no_category(counts)
        if column in coded or not reason or (column in required and not profile.numbers):
            values = categories.named_categories(name, counts)
            chosen[column] = _category(column, values, counts, found)
        elif not profile.numbers and judging.why_no_numbers(name, profile) == "text":
            reasons[column] = reason
    return chosen, reasons


def _stand_ins(
    raw: Raw, options: ReadingOptions, profiles: Sequence[Profile], unread: Sequence[int]
) -> set[float]:
    """Those of the whole input. Columns that are not wanted are read only to settle a doubt."""
    if options.keep_far_values:
        return set()
    stand_ins = find_stand_ins(profiles)
    if unread and (doubtful := suspects(profiles) - stand_ins):
        asked = Questions(likely_marks(raw, unread, options.decimal), options.missing or ())
        stand_ins |= doubtful & find_stand_ins(survey(raw, asked).profiles.values())
    return stand_ins


def _no_measurements(
    raw: Raw, profiles: Mapping[int, Profile], required: Collection[int], rows: int
) -> dict[int, str]:
    why = {}
    for column in profiles.keys() - required:
        is_unnamed = column == 0 and not raw.headings[0]
        heading = "index" if is_unnamed and any(raw.headings) else raw.headings[column]
        others = (profile for other, profile in profiles.items() if other != column)
        if reason := judging.why_no_measurement(heading, profiles[column], rows):
            why[column] = reason
        elif is_unnamed and judging.is_unnamed_id(profiles[column], others, rows):
            why[column] = judging.IDENTIFIER
    return why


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


def _without(profile: Profile, values: Sequence[float]) -> Profile:
    kept = ~np.isin(profile.ends, values)
    numbers = profile.numbers - int(profile.repeats[~kept].sum())
    return profile._replace(numbers=numbers, ends=profile.ends[kept], repeats=profile.repeats[kept])


def _number(column: int, mark: str, stand_ins: Sequence[float], found: Survey) -> Feature:
    present = _without(found.profiles[column], stand_ins).numbers
    return Feature(column, found.rows - present, mark, stand_ins)


def _category(
    column: int, values: tuple[str, ...], counts: categories.Counts, found: Survey
) -> Feature:
    profile = found.profiles[column]
    present = profile.numbers + profile.words if counts is None else counts.total()
    return Feature(column, found.rows - present, categories=values)


def _stand_in_notes(
    raw: Raw,
    features: Collection[Feature],
    found: Survey,
    advice: str = " --keep-far-values takes it as real.",
) -> list[str]:
    cells: dict[float, dict[str, int]] = defaultdict(dict)
    for feature in features:
        profile = found.profiles[feature.column]
        for value, repeats in zip(profile.ends.tolist(), profile.repeats.tolist(), strict=True):
            if value in feature.stand_ins:
                cells[value][raw.names[feature.column]] = repeats
    return [
        f"{value:.10g} lies far from all other values, so it was read as 'no value' in "
        f"{sum(columns.values()):,} cells of {listed(list(columns), 8)}.{advice}"
        for value, columns in sorted(cells.items())
    ]
