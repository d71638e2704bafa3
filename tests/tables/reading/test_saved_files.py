"""A file as people save it gives the clean file's table, or a message that names the cause."""

import bz2
import datetime
import gzip
import io

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sspc_spark.compute.source import gather
from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.inputs import workbook
from sspc_spark.reading.reading import read_table

NAMES = ["code", "Größe", "width (cm)", "depth"]
VALUES = [[1.5, -20.25, 3], [2.75, 1234.5, 9], [0.125, 7.5, 4], [8.5, 1.234, 40], [3.25, 6.5, 1]]
ROWS = [[f"00{number}", *values] for number, values in enumerate(VALUES)]


def text(separator=",", cell=str, end="\n", rows=(NAMES, *ROWS)):
    return "".join(separator.join(map(cell, row)) + end for row in rows)


def sheets(**contents):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in contents.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(table):
    pq.write_table(table, file := io.BytesIO())
    return file.getvalue()


def quoted_if_spaced(cell):
    return f'"{cell}"' if " " in str(cell) else str(cell)


def with_comma(cell):
    return str(cell).replace(".", ",")


ARFF = "% it's made up\n@RELATION r\n@attribute code string\n" + "".join(
    f"@attribute '{name}' real\n" for name in NAMES[1:]
)
SAVED = {
    "semicolons and decimal commas": text(";", with_comma),
    "tabs": text("\t"),
    "bars": text("|"),
    "aligned": text("   ", quoted_if_spaced),
    "mark and CRLF": "\ufeff" + text(end="\r\n"),
    "CR": text(end="\r"),
    "title": "Sales, by region\nYear,2024\n\n" + text(),
    "title of as many fields": "Sales, returns, and more, by region\n\n" + text(),
    "NumPy's header": "# " + text(" ", quoted_if_spaced),
    "padded title": "Sales;;;\nExported:;2024;;\n;;;\n" + text(";", with_comma),
    "comments": "# made by a, b, c, d\n# 1,2\n" + text(),
    "separator named": "sep=;\n" + text(";"),
    "empty rows": text(end="\n,,,\n\n  \n"),
    "quoted": text(cell=lambda cell: f'"{with_comma(cell)}"'),
    "single quotes": text(cell=lambda cell: f"'{cell}'"),
    "spaces": text(" , "),
    "trailing separators": text(end=",\n"),
    "one trailing separator": text(rows=[[*NAMES, ""], *ROWS]),
    "some trailing separators": text(rows=[NAMES, [*ROWS[0], "", ""], *ROWS[1:]]),
    "units": text(rows=[NAMES, ["", "m", "cm", "ft"], *ROWS]),
    "header again": text(rows=[NAMES, *ROWS[:2], NAMES, *ROWS[2:]]),
    "total and source": text() + "Total,16.1,1229.5,57\n\nSource: the shop's own books\n",
    "cp1252": text().encode("cp1252"),
    "utf-16": text("\t").encode("utf-16"),
    "gzip": gzip.compress(text().encode()),
    "bzip2": bz2.compress(text().encode()),
    "bzip2 -1": bz2.compress(text().encode(), 1),
    "a byte that cp1252 lacks": b"Report \x81\n" + text().encode("cp1252"),
    "DOS": text(end="\r\n") + "\x1a",
    "arff": ARFF + "@data\n% none is missing\n" + text(rows=ROWS),
    "xlsx": sheets(Data=[NAMES, *ROWS]),
    "xlsx with a cover": sheets(
        Cover=[["Hello"]], Data=[["Title"], [], NAMES, *ROWS, ["Total", 16.125]]
    ),
    "parquet": parquet(pa.table(list(map(list, zip(*ROWS, strict=True))), NAMES)),
}


@pytest.mark.parametrize("way", SAVED)
def test_the_clean_files_table(read, way):
    table = read(SAVED[way], "export", id="code")
    assert table.features == NAMES[1:]
    assert gather(table).values.tolist() == VALUES
    assert table.rows.collect()["id"].to_pylist() == [row[0] for row in ROWS]
    assert table.skipped == {"code": "the id"}
    assert table.fingerprint == read(text(), id="code").fingerprint


def test_rows_that_are_not_read_are_named(read):
    notes = " ".join(read("Q3 report\n" + SAVED["total and source"]).notes)
    assert "'Q3 report'" in notes
    assert "'Total 16.1 1229.5 57' and 1 more" in notes


@pytest.mark.parametrize("separator", [",", ";", " "])
@pytest.mark.parametrize("title", ["", "Readings\n"])
def test_no_header(read, separator, title):
    table = read(title + text(separator, with_comma if separator == ";" else str, rows=VALUES))
    assert table.features == ["column1", "column2", "column3"]
    assert gather(table).values.tolist() == VALUES


@pytest.mark.parametrize("names", [[0, 1, 2], [2021, 2022, 2023]])
def test_numbers_as_names(read, names):
    assert read(text(rows=[names, *VALUES])).features == list(map(str, names))
    assert read(text(rows=[names, *VALUES]), header="no").count == 6


@pytest.mark.parametrize("last", ["Ann Lee,,", "Flo,,", "Total Foods,1,2"])
def test_a_last_row_of_data_is_no_footer(read, last):
    assert read(f"name,a,b\nBo Li,1,2\nCy,3,4\nDi,4,7\n{last}\n").count == 4


CELLS = st.sampled_from(
    ["1.5", "20", "-3.25", "0.5", "7", "8.75", "9", "41", "", "NA", "lost", "tbd"]
)


@settings(max_examples=300)
@given(
    st.integers(1, 4).flatmap(
        lambda n: st.lists(st.lists(CELLS, min_size=n, max_size=n), max_size=5)
    ),
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from(["", "Report\n", "Report of May\n\n"]),
    st.sampled_from(["", "id"]),
)
def test_no_row_under_a_header_is_lost(read, first_rows, separator, title, first_name):
    width = len(first_rows[0]) if first_rows else 2
    names = [first_name, *"abcd"[:width]]
    body = first_rows + [[n * n + 0.5] * width for n in range(8)]
    content = title + text(
        separator, rows=[names, *([f"r{n}", *row] for n, row in enumerate(body))]
    )
    if {"lost", "tbd"}.intersection(cell for row in first_rows for cell in row):
        with pytest.raises(UserError, match="holds numbers, but has"):
            read(content)
    else:
        table = read(content)
        assert (table.count, table.features) == (len(body), names[1:])


def test_row_names_without_a_heading(read):
    table = read(
        text(" ", rows=[["a", "b", "c"], *([f'"{n + 1}"', *v] for n, v in enumerate(VALUES))])
    )
    assert (table.features, table.skipped) == (["a", "b", "c"], {"column1": "a row counter"})
    assert "'a' is the column that starts with '1.5'" in table.notes[0]
    table = read(text(";", rows=[["a", "b"], *VALUES]))
    assert table.features == ["a", "b", "column3"]
    assert "has 2 names, but the rows have 3 fields" in table.notes[0]


def test_quotes_as_spark_escapes_them(read):
    table = read('note,a\n"say \\"hi\\", then",1\n"x, y",4\n', id="note")
    assert table.rows.collect()["id"].to_pylist() == ['say "hi", then', "x, y"]


def test_a_line_break_in_quotes(read):
    table = read('note,a\n"two\nlines, and ""quotes""",1\n5" pipe,4\n', id="note")
    assert table.rows.collect()["id"].to_pylist() == ['5" pipe', 'two\nlines, and "quotes"']


def test_dates_in_a_sheet(read):
    rows = [[datetime.date(2024, 1, day + 1), *values] for day, values in enumerate(VALUES)]
    assert read(sheets(Data=[NAMES, *rows])).skipped == {"code": "dates or times"}


def test_a_sheet_by_name(read):
    assert read(sheets(May=[NAMES, *ROWS], June=[NAMES, *ROWS[:3]]), sheet="June").count == 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n\n", "is empty"),
        ("a,b\n", "no data rows"),
        ("a,b\nx,y\nz,w\n", r"no numeric column.*a \(text\)"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n9,1,2\n", "row 2, '4,5', does not have the 3 fields"),
        ("a,b\n1,2\n4,5,6\n7,8\n9,1\n", "'4,5,6', does not have the 2"),
        ('a,b\n1,x\n2,"y\n3,z\n4,w\n', "never closed"),
        ('a,b\n1,"x\n2,y\n3,"z"\n4,w\n', "quote left open"),
        (gzip.compress(text().encode())[:-12], "cannot be read"),
        (SAVED["parquet"][:-20], "cannot be read"),
        (SAVED["xlsx"][:-200], "no workbook"),
        (sheets(May=[NAMES, *ROWS], June=[NAMES, *ROWS]), "May, June.*--sheet"),
        (ARFF + "@data\n{1 2}\n", "sparse ARFF"),
        (np.random.default_rng(0).bytes(3000), "neither text"),
        (",".join(["1"] * 25_001), "the limit is 25,000"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_refusals_name_the_cause(read, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)


def test_a_workbook_past_the_limit(read, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_UNPACKED_BYTES", 1000)
    with pytest.raises(UserError, match="Save the sheet as CSV"):
        read(SAVED["xlsx"])


@pytest.mark.parametrize("name", ["gone.csv", "gone*.csv", "."])
def test_what_is_not_there_needs_no_spark(tmp_path, no_spark, name):
    with pytest.raises(UserError, match=r"does not exist|no file matches|empty folder"):
        read_table(str(tmp_path / name), ReadingOptions(), no_spark)


@pytest.mark.parametrize(
    ("published", "label", "clean"),
    [
        ("paper/biodeg-as-published.csv", "experimental class", "paper/biodeg.csv"),
        ("opensubspace/glass.arff", "class", "opensubspace/glass.csv"),
    ],
)
def test_published_files(shared, no_spark, published, label, clean):
    ours = read_table(str(shared / "data" / published), ReadingOptions(label=label), no_spark)
    theirs = read_table(str(shared / "data" / clean), ReadingOptions(label="label"), no_spark)
    assert ours.features == theirs.features
    assert ours.rows.collect()["label"] == theirs.rows.collect()["label"]
    np.testing.assert_allclose(gather(ours).values, gather(theirs).values, atol=1e-4)
