import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sspc_spark.compute.source import gather
from sspc_spark.errors import UserError
from sspc_spark.reading.columns.numbers import read_numbers


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[("1,5", 1.5), ("1.234,5", 1234.5), ("1,234.5", 1234.5), ("1\xa0234,5", 1234.5)],
        *[("1'234.5", 1234.5), ("12,34,567", 1234567), ("−2", -2), ("(12.5)", -12.5)],
        *[("12-", -12), ("-$1,000.25", -1000.25), ("3,5 €", 3.5), ("5%", 5), (" +.5 ", 0.5)],
        *[("1,5E-3", 0.0015), ("TRUE", 1), ("off", 0)],
    ],
)
def test_spellings(text, number):
    values, words, _ = read_numbers(pa.array([text]))
    assert (values.tolist(), len(words)) == ([number], 0)


@pytest.mark.parametrize("text", ["-", "1.2.3", "01.02.2024", "12 kg", "(5", "--5", "1,23,4", "<5"])
def test_words(text):
    assert read_numbers(pa.array(["1", text])).words.tolist() == [1]


@given(
    st.lists(st.text("0123456789.,+-e", min_size=1, max_size=7), min_size=1, max_size=3)
    | st.lists(st.from_regex(r"-?[0-9]{1,4}(,[0-9]{2,4})?", fullmatch=True), min_size=1),
    st.sampled_from(["point", "comma"]),
)
def test_a_cell_reads_the_same_whatever_shares_its_batch(cells, mark):
    alone = read_numbers(pa.array(cells), mark)
    with_a_word = read_numbers(pa.array([*cells, "word"]), mark)
    np.testing.assert_array_equal(alone.values, with_a_word.values[:-1])
    assert alone.words.tolist() == with_a_word.words[:-1].tolist()


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_every_float_comes_back_exactly(number):
    for text in (repr(number), repr(number).replace(".", ",")):
        mark = "comma" if "," in text else "point"
        assert read_numbers(pa.array([text, "n/a"]), mark).values[0] == number


@pytest.mark.parametrize(
    ("text", "options", "first"),
    [
        ("a;b\n1.234;0,5\n2.500;1\n", {}, 1234),
        ("a;b\n1.234;0.5\n2.500;1\n", {}, 1.234),
        ("a;b\n1,234;0,5\n2,500;1\n", {}, 1.234),
        ('a,b\n"1,234",0.5\n"2,500",1\n', {}, 1234),
        ("a,b\n1.234,5\n2.500,1\n", {}, 1.234),
        ("a;b\n1,234;5\n2,500;1\n", {"decimal": "comma"}, 1.234),
        ("a;b\n1,234;5\n2,500;1\n", {"decimal": "point"}, 1234),
        ("a\n1,5\n2,25\n", {"decimal": "comma"}, 1.5),
        ("a;b\n1,234;5\n" + "7;6\n" * 300 + "0,5;1\n", {}, 1.234),
    ],
)
def test_an_unclear_mark_is_settled_by_the_rest(read, text, options, first):
    assert gather(read(text, **options)).values[0, 0] == first


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a;b\n1,234;5\n2,500;1\n", "'1,234'.*--decimal"),
        ("a;b\n1.234;5\n2.500;1\n", "'1.234'.*--decimal"),
        ("a;b\n1,5;5\n2.5;1\n", "mixes decimal marks"),
        ("a,b\n5%,5\n0.05,1\n", "mixes units"),
        ("a,b\n$5,5\n€6,1\n", "mixes units"),
        ("a\n1,5\n2,25\n3,5\n", "--decimal comma"),
        ("a,b\n1,5,2,5\n2,25,3,1\n", "decimal marks"),
        ("a,b\n1,2\n3,pending\n5,6\n", "'b'.*'pending' in data row 2.*--missing"),
        ("a,b\nx,2\n3,4\n5,6\n", "'a'.*'x' in data row 1"),
    ],
)
def test_what_is_ambiguous_is_refused_by_cause(read, text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)


def test_missing_values_are_counted_and_never_zero(read):
    cells = ["0", "NaN", "Infinity", "", "N/A", "#DIV/0!", "Pending", "-1", "-1.0", "2"]
    table = read("x,y\n" + "".join(f"7,{c}\n" for c in cells), columns="x,y", missing="pending,-1")
    assert table.missing == {"y": 8}
    np.testing.assert_array_equal(gather(table).values[:, 1], [0, *[np.nan] * 8, 2])
