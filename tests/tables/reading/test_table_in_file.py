"""Where the table lies among titles, comments, extra header lines, totals and legends."""

import itertools
import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sspc_spark.compute.source import gather
from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.inputs import delimited
from sspc_spark.reading.reading import read_like, read_table

PROSE = [
    "Monthly means, from the hill station",
    "Made on 5 May 2024 by the office; it's a draft",
    "Values of -1 were filled in later on, and may change",
    "See https://example.org/a?b=1 for terms",
]
ABOVE = {
    "nothing": [],
    "title": [[PROSE[0]], []],
    "comments": [f"# {line}" for line in PROSE],
    "many comments": [f"#{line} {n}" for n in range(60) for line in PROSE],
    "prose": [[line] for line in PROSE] + [[]],
    "settings": [
        ["Station", "Hill"],
        ["Height", "340"],
        ["Gain", "1.5"],
        ["Made", "2024-05-01"],
        [],
    ],
    "logger": [["TOA5", "Hill", "CR1000", "1204", "Std.27", "CPU:a.CR1", "2231", "Hourly"]],
}
BELOW = {
    "nothing": [],
    "legend": [[], ["Special value"], [":", "not available"], ["e", "estimated"]],
    "source": [["Source: the office's own books, 2024"]],
    "notes": [[], ["Notes"], *([f"({n}) {line}"] for n in range(7) for line in PROSE)],
    "comment": ["# end of 12 rows"],
    "empty": [[]] * 300,
}
KEYS = {
    "none": None,
    "time": lambda n: f"2024-01-{1 + n % 28:02} 10:00:00",
    "name": lambda n: ["Bo Li", "Ann", "Lee, Jo"][n % 3],
}


def written(rows, separator, width):
    """Lists are cells, padded to `width`. A string is a line as it stands."""

    def cell(text):
        return f'"{text}"' if (separator.strip(" ") or " ") in text else text

    def line(row):
        return separator.join(map(cell, row + [""] * (width - len(row))))

    return "".join((row if isinstance(row, str) else line(row)) + "\n" for row in rows)


def saved_table(seed, above, below):
    pick = random.Random(seed).choice
    separator, key = pick([",", ", ", ";", "\t", "|", " ", "   "]), KEYS[pick(list(KEYS))]
    values = np.random.default_rng(seed).normal(20, 9, (pick([12, 60]), pick([3, 4, 7]))).round(2)
    names = [f"m{column}" for column in range(values.shape[1])]
    extra = [["Deg C", "%", "m/s", "W/m2", "V", "mm", "s"], ["Avg"] * 7][: pick([0, 0, 1, 2])]
    mark = pick(".,") if separator in ";\t" else "."
    rows = [names, *(line[: len(names)] for line in extra)]
    rows += [[f"{value:.2f}".replace(".", mark) for value in row] for row in values]
    if key:
        firsts = ["key", *["TS", "UTC"][: len(extra)], *map(key, range(len(values)))]
        rows = [[first, *row] for first, row in zip(firsts, rows, strict=True)]
    width = len(rows[0]) if separator.strip(" ") and pick([True, False]) else 0
    return written([*above, *rows, *below], separator, width), names, values


@pytest.mark.parametrize(("above", "below"), list(itertools.product(ABOVE, BELOW)))
def test_the_table_is_found(read, above, below):
    for seed in range(4):
        text, names, values = saved_table(
            len(above + below) * 100 + seed, ABOVE[above], BELOW[below]
        )
        table = read(text)
        assert table.features == names, text
        assert_array_equal(gather(table).values, values, text)


@pytest.mark.parametrize("hole", [",", "NA,NA", "NA", "# paused", "# paused,", "# a, b, c"])
@pytest.mark.parametrize("at", [0, 1, 4])
def test_a_record_without_values_keeps_its_id(read, saved, hole, at):
    lines = ["1.5,2", "3,4", "5,7", "9,1", "2,2"]
    if at or "#" not in hole:  # a comment right under the header is part of the header
        lines.insert(at, hole)
    text = "\n".join(["x,y", *lines])
    expected = pd.read_csv(saved(text), usecols=[0, 1]).apply(pd.to_numeric, errors="coerce")
    assert_array_equal(gather(read(text)).values, expected)


def test_what_is_dropped_is_counted(read):
    table = read("k,x\na,1\n,\n# paused\nk,x\nb,2\nc,4\n,\n,\n", id="k")
    assert table.count == 3
    assert table.notes == [
        "Not read as data, below the table: 2 empty rows.",
        "Repeats of the header, which were left out: 1.",
        "Empty rows and remarks among the data, which were left out: 2.",
    ]


def test_a_run_of_format_1_finds_its_rows_again(read, saved, no_spark):
    run = read("k,x\na,1\nb,2\nc,4\n")
    stored = {name: value for name, value in run.reading.items() if name != "levels"}
    path = saved("k,x\na,1\n,\nb,2\nc,4\nTotal,99\n")
    again = read_like(path, stored, ReadingOptions(), no_spark, same_file=True)
    assert again.fingerprint == run.fingerprint


@pytest.mark.parametrize(
    ("last", "rows"),
    [
        ("Total,8.5,13", 3),
        ("Grand total,9,", 3),
        ("Total,8.5,13\nMean,2.83,4.33", 3),
        (",,\nAverage,2.83,4.33", 3),
        ("Total,2,5", 4),
        ("Total,,", 4),
        ("Sum 41,3,2", 4),
    ],
)
def test_a_total_is_a_row_that_sums(read, last, rows):
    assert read(f"name,a,b\nShell,1.5,2\nEni,3,4\nBP,4,7\n{last}\n").count == rows


@pytest.mark.parametrize(
    "head",
    [
        "#a b c\n#m m/s kg\n",
        "% made by me\n% on 3 4\na b c\n",
        "a b c\n--- --- ---\n",
        "a b c\n5s 14n 14n\n",
        "lat lon height\n52.5 13.4 38\n\na b c\n",
    ],
)
@pytest.mark.parametrize(("separator", "mark"), [(" ", "."), (" ", ","), ("\t", ".")])
def test_more_kinds_of_header(read, head, separator, mark):
    values = np.random.default_rng(0).normal(size=(9, 3)).round(2)
    rows = "".join(" ".join(map(str, row)).replace(".", mark) + "\n" for row in values)
    table = read((head + rows).replace(" ", separator))
    assert [name.lstrip("#") for name in table.features] == ["a", "b", "c"]
    assert_array_equal(gather(table).values, values)


def test_last_records_are_no_legend(read):
    text = "n,a,b\nAnn,1,2\nBo,3,5\nCy,7,1\nDi,2,2\n"
    assert read(text + "Mary Jo Lee,,\n,,\nEd,,3\n").count == 7
    assert read(text + "#7,,\n", id="n").count == 5
    assert read("n,town,a\nAnn,Rome,1\nBo,Oslo,3\nCy,Rome,7\nMary Jo Lee,Oslo,\n").count == 4
    with pytest.raises(UserError, match="has 'lost'"):
        read(text + "Ed,lost,lost\n")
    with pytest.raises(UserError, match="'Ed,1', does not have the 3 fields"):
        read(text + "Ed,1")


def test_skip_rows_overrules(read):
    text = "a,b\n1,2\n3,5\n\nx,y\n7,8\n9,1\n4,4\n"
    table = read(text, skip_rows=4)
    assert (table.features, table.count) == (["x", "y"], 3)
    assert read("run 1\n1,2\n3,5\n4,1\n", skip_rows=2).count == 2


def test_a_tab_after_aligned_numbers(read):
    rows = [f'{n * 1.5 + 9}   {n % 3 + 4}   {n * n}.5\t"model {n} coupe"\n' for n in range(9)]
    assert read("mpg cylinders\tsize\tname\n" + "".join(rows)).features[1:] == ["cylinders", "size"]


def test_comments_name_the_columns_only_if_they_fit(read):
    rows = "1 2.5 3\n4 1.5 9\n2 7.5 1\n"
    assert read("# made by me\n# a b c\n" + rows).features == ["a", "b", "c"]
    assert read("% fat\n1.5\n3\n7\n").features == ["% fat"]
    assert read("# made by me today\n# a b\n" + rows).features[0] == "column1"


def test_categories_without_a_header(saved, no_spark):
    path = saved("p,x,s\ne,x,y\ne,b,s\np,b,y\np,x,y\n")
    assert read_table(path, ReadingOptions(), no_spark, use_categories=True).count == 5


@pytest.mark.parametrize("items", [["milk", "rye bread", "jam", "tea", "ink"], "12345"])
@pytest.mark.parametrize(("separator", "width"), [(",", 0), (" ", 0), (",", 5)])
def test_baskets_are_told_how_to_come(read, items, separator, width):
    pick = random.Random(0)
    baskets = [pick.sample(list(items), pick.randint(1, 5)) for _ in range(40)]
    if width and items == "12345":  # these could as well be measurements
        assert read(written(baskets, separator, width), header="no").count == 40
        return
    with pytest.raises(UserError, match="--pivot basket,item"):
        read(written(baskets, separator, width))


def test_pieces_never_end_inside_quotes(read, monkeypatch):
    text = "note,x\n" + "".join(f'"a\n{n}, ""b""\n",{n * n}\n"p, {n}",{n}.5\n' for n in range(40))
    whole = read(text, id="note").fingerprint
    for size in range(100, 130, 3):
        monkeypatch.setattr(delimited, "PIECE_SIZE", size)
        assert read(text, id="note").fingerprint == whole


@pytest.mark.parametrize(
    ("name", "rows", "features", "missing"),
    [
        ("toa5.dat", 12, 6, 0),
        ("hash_comments.txt", 12, 2, 0),
        ("r_write_table_dates.txt", 8, 2, 0),
        ("spaces_then_tab.data", 12, 4, 0),
        ("stray_bytes.csv", 14, 2, 0),
        ("code_with_letter.csv", 10, 2, 0),
        ("stars_missing.csv", 12, 2, 1),
        ("legend_below.csv", 12, 2, 0),
        ("minus200.csv", 400, 4, 80),
        ("minus7999_mostly.csv", 400, 2, 300),
        ("plus77777.csv", 400, 2, 200),
        ("headerless_id.data", 40, 2, 0),
        ("one_name_short.csv", 12, 3, 0),
    ],
)
def test_kinds_of_public_file(shared, no_spark, name, rows, features, missing):
    table = read_table(str(shared / "cases/files" / name), ReadingOptions(), no_spark)
    assert (table.count, table.width, sum(table.missing.values())) == (rows, features, missing)
