"""--where: a Spark SQL test on the input's own column names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from sspc_spark.engine.relational import chosen_by_spark
from sspc_spark.engine.rows import GetSpark, Rows
from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.columns.marks import likely_marks, settle_marks
from sspc_spark.reading.columns.numbers import blanked, missing_numbers, read_numbers
from sspc_spark.reading.columns.profile import Questions, survey
from sspc_spark.reading.names import listed
from sspc_spark.reading.raw import POSITION, Raw, cell_field

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_OURS = "\N{INVISIBLE SEPARATOR}"  # starts our fields' names while the user's are beside them


def filtered(raw: Raw, options: ReadingOptions, get_spark: GetSpark) -> Raw:
    """The rows that meet the test. They keep the positions that they have in the whole input."""
    assert options.where is not None
    text = options.where.casefold().replace("``", "`")
    mentioned = [column for column, name in enumerate(raw.names) if name.casefold() in text]
    marks = _marks_of_numbers(raw, [c for c in mentioned if c in raw.untyped], options)
    shown = {f"n{c}" if c in marks else cell_field(c): raw.names[c] for c in mentioned}

    def choose(rows: Rows) -> "DataFrame":
        spark = get_spark()  # before any use of its functions, which need a JVM
        from pyspark.sql.functions import col

        kept = rows.schema.names
        if marks:
            schema = pa.schema([*rows.schema, *((f"n{column}", pa.float64()) for column in marks)])
            rows = rows.map(partial(_with_numbers, marks, options.missing or ()), schema)
        theirs = (col(field).alias(name) for field, name in shown.items())
        both = rows.frame(spark).select(*theirs, *(col(f).alias(_OURS + f) for f in kept))
        met = meeting(both, str(options.where), raw.names)
        return met.select(*(col(_OURS + field).alias(field) for field in kept))

    needed = list(map(cell_field, mentioned))
    return replace(raw, rows=chosen_by_spark(raw.rows, POSITION, needed, choose))


def meeting(data: "DataFrame", condition: str, names: Sequence[str]) -> "DataFrame":
    from pyspark.errors import AnalysisException
    from pyspark.sql.functions import expr

    try:
        met = data.where(condition)
        # Spark takes no random test as that of a join. This one is analysed, and never run.
        _ = data.join(data.sparkSession.range(1).select(), expr(condition)).schema
    except AnalysisException as error:
        if "NON_DETERMINISTIC" in str(error):
            raise UserError(
                "--where must choose the same rows every time: for a sample, write "
                "pmod(hash(some_column), 10) = 0"
            ) from None
        reason = str(error).strip().partition("\n")[0].partition(" Did you mean")[0]
        raise UserError(
            f"--where is no test of these rows: {reason.partition(' SQLSTATE')[0]} Put odd names "
            f"in `backticks` and text in 'quotes'. The columns are {listed(names)}"
        ) from None
    if met.isEmpty():
        raise UserError(f"no row meets --where {condition}")
    return met


def _marks_of_numbers(raw: Raw, columns: Sequence[int], options: ReadingOptions) -> dict[int, str]:
    """The text columns that the test should see as numbers, with their decimal marks."""
    if not columns:
        return {}
    asked = Questions(likely_marks(raw, columns, options.decimal), options.missing or ())
    found = survey(raw, asked)
    numeric = [
        column
        for column, profile in found.profiles.items()
        if profile.numbers and not profile.words and abs(profile.ends).max() < 2**53
        if not (profile.whole and "padded" in profile.spelling)
    ]
    known = dict.fromkeys(numeric, options.decimal) if options.decimal else {}
    return settle_marks(raw, asked, found, numeric, known)[0]


def _with_numbers(
    marks: Mapping[int, str], missing: Sequence[str], batch: pa.RecordBatch
) -> pa.RecordBatch:
    for column, mark in marks.items():
        values = read_numbers(batch[cell_field(column)], mark, missing).values
        values = blanked(values, missing_numbers(missing))
        # Null, since Spark takes NaN to be greater than every number.
        batch = batch.append_column(f"n{column}", pa.array(values, mask=values != values))
    return batch
