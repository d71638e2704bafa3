"""Ids, the choice of features, far-out values, and reading like data again."""

import json
from functools import reduce

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sspc_spark.compute.source import gather
from sspc_spark.engine.ids import id_text
from sspc_spark.engine.rows import LocalRows
from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.columns.profile import ENDS, Questions, survey
from sspc_spark.reading.ids import id_spans, merge_spans
from sspc_spark.reading.raw import Raw, with_positions
from sspc_spark.reading.reading import read_like

ROWS = 200
rng = np.random.default_rng(0)
NOISE = rng.normal(50, 5, ROWS).round(2)


def csv(columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def test_each_column_left_out_has_its_reason(read):
    at = np.arange(ROWS)
    left_out = {
        "": (np.sort(rng.choice(999, ROWS, replace=False)), "a row counter"),
        "line": (rng.permutation(ROWS) * 10 + 10, "a row counter"),
        "customer_id": (rng.choice(10**6, ROWS, replace=False), "an identifier"),
        "city": (["Bonn", "Lyon"] * 100, "text"),
        "joined": ([f"{1 + day % 28}/2/2024" for day in at], "dates or times"),
        "timestamp": (1_700_000_000 + at // 4 * 60, "dates or times"),
        "day": (45_000 + at // 7, "dates or times"),
        "zip": ([f"{code:05}" for code in at * 37 % 91], "codes with leading zeros"),
        "version": ([3] * ROWS, "constant (3)"),
        "spare": ([""] * ROWS, "empty"),
        "remark": (
            ["7", "late", "late", "lost"] * 50,
            "text, such as 'late', with numbers in only 50",
        ),
        "secret": (NOISE, "in --exclude"),
    }
    kept = {"sorted": np.sort(NOISE), "income": rng.choice(10**6, ROWS), "stars": at % 5}
    columns = {name: values for name, (values, _) in left_out.items()} | kept | {"class": at % 2}
    table = read(csv(columns), exclude="secret")
    assert table.features == [*kept, "class"]
    for (name, reason), (_, start) in zip(table.skipped.items(), left_out.values(), strict=True):
        assert reason.startswith(start), name
    assert "labels: class." in table.notes[0]
    assert ": stars." in table.notes[1]


def test_named_columns_are_used_as_typed(read):
    names = ["Sepal.Length", "width (cm)", "cluster", "id", "a`b", "key"]
    columns = dict.fromkeys(names, range(9)) | {"other": NOISE[:9], "key": [0] * 9}
    table = read("\ufeff" + csv(columns).replace("\n", "\r\n"), columns=names)
    assert (table.features, table.skipped) == (names, {"other": "not in --columns"})


def test_repeated_headings_are_told_apart(read):
    assert read("a,a,,a (2)\n1,2,3,4\n5,7,8,9\n").features == ["a", "a (3)", "column3", "a (2)"]


@pytest.mark.parametrize(
    ("cells", "ids"),
    [(["10", "9", "-1"], [-1, 9, 10]), (["10", "009", "NA"], ["009", "10", "NA"])],
)
def test_ids_keep_their_type_and_order_the_rows(read, cells, ids):
    rows = read(csv({"who": cells, "x": [3, 2, 1]}), id="who").rows.collect()
    assert rows["id"].to_pylist() == ids
    assert np.all(np.diff(rows["key"]) > 0)
    assert rows["f0"].to_pylist() == [3 - cells.index(str(one)) for one in ids]


IDS = st.integers(-60, 60) | st.sampled_from([-(2**63), 2**63 - 1])


@given(st.lists(st.lists(IDS, min_size=1, max_size=14), min_size=1, max_size=4))
def test_spans_never_pass_a_repeated_id(batches):
    def spans(batches):
        return reduce(merge_spans, (id_spans([pa.array(batch, pa.int64())]) for batch in batches))

    ids = [one for batch in batches for one in batch]
    assert spans(batches) is None or len(set(ids)) == len(ids)
    in_order = np.unique(ids)
    assert spans(np.array_split(in_order, min(3, len(in_order)))[::-1]) is not None


def test_an_id_of_two_columns(read):
    rows = read("device,t,x\n07,2,1\n07,10,2\n01,2,4\n", id="device,t").rows.collect()
    assert [tuple(one.values()) for one in rows["id"].to_pylist()] == [
        ("01", 2),
        ("07", 2),
        ("07", 10),
    ]
    alike = pa.array([{"a": "x|", "b": "y"}, {"a": "x", "b": "|y"}])
    assert len(id_text(alike).unique()) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"id": "a"}, "the id '1' is repeated"),
        ({"id": "a,t"}, r"'1\|x' is repeated"),
        ({"id": "gap"}, "'gap' is empty in data row 2"),
        ({"label": "gaps"}, "--label: there is no column 'gaps'.*'gap'.*are a, gap, t"),
        ({"columns": "a,t"}, "'t' holds text"),
        ({"columns": "d"}, "2 columns are named 'd'"),
    ],
)
def test_refusals(read, options, cause):
    with pytest.raises(UserError, match=cause):
        read("a,gap,t,d,d\n1,5,x,1,1\n1,,x,2,2\n2,7,y,3,3\n", **options)


def test_the_fingerprint_covers_ids_and_features_but_no_label(read):
    def fingerprint(text):
        return read("who,x,y,kind\n" + text, id="who", label="kind").fingerprint

    first = fingerprint("a,1,2,p\nb,3,4,q\n")
    assert first == fingerprint("b,3.0,4,r\na,1,2,\n")
    for other in (
        "a,3,4,p\nb,1,2,q\n",
        "a,2,1,p\nb,4,3,q\n",
        "a,1,2,p\nc,3,4,q\n",
        "a,-1,2,\nb,-3,4,",
    ):
        assert fingerprint(other) != first


@given(st.lists(st.none() | st.integers(-40, 40), min_size=1, max_size=150), st.integers(1, 40))
def test_a_profile_is_exact_however_rows_are_split(cells, step):
    table = with_positions(pa.table({"c0": pa.array(cells, pa.int64())})).table
    whole, split = (
        survey(Raw(LocalRows(rows), ["x"]), Questions({0: "point"}))
        for rows in (table, pa.Table.from_batches(table.to_batches(step)))
    )
    values, repeats = np.unique([cell for cell in cells if cell is not None], return_counts=True)
    kept = [at for at in range(len(values)) if at < ENDS or at >= len(values) - ENDS]
    assert split.profiles[0].ends.tolist() == values[kept].tolist()
    assert split.profiles[0].repeats.tolist() == repeats[kept].tolist()
    assert split.fingerprint([0]) == whole.fingerprint([0])


def spoiled(values, *stand_ins):
    values = np.array(values, float)
    for number, stand_in in enumerate(stand_ins):
        values[number::10] = stand_in
    return values


@pytest.mark.parametrize(
    ("values", "stand_ins"),
    [
        (NOISE, [-9999]),
        (NOISE, [-9999, -999, 65535]),
        (NOISE * 4000, [-9999]),
        (NOISE > 50, [-9999]),
        (NOISE, [3.4028235e38]),
        (NOISE, [-5000]),
    ],
)
def test_a_repeated_far_out_value_is_missing_and_named(read, values, stand_ins):
    text = csv({"x": spoiled(values, *stand_ins)})
    table = read(text)
    np.testing.assert_array_equal(
        gather(table).values[:, 0], spoiled(values, *[np.nan] * len(stand_ins))
    )
    assert table.missing == {"x": 20 * len(stand_ins)}
    assert all(any(note.startswith(f"{v:.10g} ") for note in table.notes) for v in stand_ins)
    assert read(text, keep_far_values=True).missing == {}


@pytest.mark.parametrize(
    "values",
    [
        spoiled(NOISE + 10**5, 0),
        (NOISE > 55) * 5000,
        spoiled(NOISE * 12, 999),
        spoiled(NOISE / 10, 100),
        spoiled((NOISE - 50) * 2000, -9999),
        NOISE * 1e33,
    ],
)
def test_a_real_heavy_value_stays(read, values):
    assert read(csv({"x": values})).missing == {}


@pytest.mark.parametrize("columns", [None, "wide,inside"])
def test_a_stand_in_holds_for_the_whole_file(read, columns):
    inside = spoiled((NOISE - 50) * 100, -200)
    text = csv({"x": spoiled(NOISE, -200), "wide": spoiled(NOISE * 900, -200), "inside": inside})
    table = read(text, columns=columns)
    assert table.missing == {name: 20 for name in table.features if name != "inside"}
    assert f"in {sum(table.missing.values())} cells of " in table.notes[0]


@pytest.mark.parametrize(
    ("stand_in", "share", "scale"),
    [(-7999, 0.75, 1), (77777, 0.5, 400), (-99, 0.1, 1), (-500, 0.9, 1), (99999.9, 0.6, 1)],
)
def test_a_stand_in_may_fill_most_of_a_column(read, stand_in, share, scale):
    values = np.where(np.arange(ROWS) < share * ROWS, stand_in, (NOISE - 30) * scale)
    assert read(csv({"x": values.round(2)})).missing == {"x": share * ROWS}


def test_codes_and_serial_numbers_are_no_measurements(read):
    table = read("dept;x\n01;1.5\n19;2.5\n2A;1\n21;7\n")
    assert table.skipped == {"dept": "codes with letters"}
    serials = rng.choice(10**6, ROWS) + 10**5
    table = read(csv({"a": serials, "b": NOISE}).partition("\n")[2])
    assert table.features == ["column2"]
    table = read(csv({"a": serials, "b": serials[::-1]}).partition("\n")[2])
    assert table.features == ["column1", "column2"]


@pytest.mark.parametrize("sign", ["***", "..", ":", ".", "--"])
def test_signs_for_no_value(read, sign):
    assert read(f"x,y\n1,2\n3,{sign}\n4,7\n9,1\n").missing == {"y": 1}


def test_a_dead_channel_is_left_out(read):
    table = read(csv({"x": NOISE, "stuck": spoiled([4] * ROWS, -9999), "dead": [-9999] * ROWS}))
    assert table.skipped == {"stuck": "constant (4)", "dead": "constant (-9999)"}


def test_like_data_is_read_as_the_run_read_its_own(read, saved, no_spark):
    columns = {"who": range(ROWS), "x": spoiled(NOISE, -9999), "y": NOISE, "note": ["a"] * ROWS}
    first = read(csv(columns), id="who", missing="lost")
    reading = json.loads(json.dumps(first.reading))

    def again(text):
        return read_like(saved(text), reading, ReadingOptions(), no_spark)

    assert again(csv(columns)).fingerprint == first.fingerprint
    later = again("extra,y,x,who\n5,-9999,1,8\n6,lost,-9999,9\n")
    assert (later.features, later.missing) == (["x", "y"], {"x": 1, "y": 2})
    assert later.rows.collect()["id"].to_pylist() == [8, 9]
    assert again("x,y\n1,1\n").rows.collect()["id"].to_pylist() == [0]
    with pytest.raises(UserError, match="no column 'y'"):
        again("who,x\n1,2\n")
