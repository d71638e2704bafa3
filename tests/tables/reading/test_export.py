import csv
import io

import pyarrow as pa

from sspc_spark.engine.rows import LocalRows
from sspc_spark.engine.storage import folder_at
from sspc_spark.reading.export import write_csv


def exported(table, clusters, folder, delimiter=","):
    labels = pa.table({"id": table.rows.collect()["id"], "cluster": clusters})
    name = write_csv(table, LocalRows(labels), folder_at(str(folder), None))
    text = (folder / name).read_bytes().decode()
    assert text.startswith("\ufeff")
    return list(csv.reader(io.StringIO(text[1:], newline=""), delimiter=delimiter))


def test_rows_keep_their_order_spelling_and_separator(read, tmp_path):
    table = read('who;size;Cluster\n09;-1,50;"a;\nb"\n03;2,25;\n', id="who")
    assert exported(table, [-1, 0], tmp_path, ";") == [
        ["who", "size", "Cluster", "sspc_cluster"],
        ["09", "-1,50", "a;\nb", "0"],
        ["03", "2,25", "", "-1"],
    ]


def test_text_stays_text_in_a_spreadsheet(read, tmp_path):
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "x;=1", "-5e3"]
    table = read("=name,x\n" + "".join(f"{cell},{n * n}\n" for n, cell in enumerate(cells)))
    first_column = [row[0] for row in exported(table, [0] * 6, tmp_path)]
    assert first_column == ["'=name", "'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "x;=1", "-5e3"]
    assert '"x;=1"' in (tmp_path / "clustered.csv").read_text()


def test_each_line_of_a_long_table_gets_its_rows_cluster(read, tmp_path):
    table = read("who,what\n2,tea\n1,jam\n,tea\n2,ink\n", pivot="who,what")
    assert [row[-1] for row in exported(table, [5, 6], tmp_path)] == ["cluster", "6", "5", "", "6"]
