"""A table saved in any ordinary way gives what the clean file gives."""

import bz2
import csv
import gzip
import io
import lzma

import polars as pl
import pytest
import xlsxwriter
from reading import PATH, content_of, edges_of, labels_of, read, write

from hopstack.io import read_graph
from hopstack.runtime.messages import InputError

EDGES = [["source", "target", "weight"], ["zoë", "007", 1.5], ["007", "7", 2], ["7", "al b", 0.25]]
NODES = [
    ["id", "topic", "size", "bio"],
    ["zoë", "café", 1.5, "Runs, swims; bikes"],
    ["007", "sport", -2, 'Says "hi"'],
    ["7", "", 1250.25, "Plain"],
    ["al b", "sport", 4, "Two\nlines"],
]
CLEAN = (
    ["zoë", "007", "7", "al b"],
    {("007", "zoë"): 1.5, ("007", "7"): 2, ("7", "al b"): 0.25},
    ["café", "sport", None, "sport"],
    {"size": [1.5, -2, 1250.25, 4], "bio": [row[3] for row in NODES[1:]]},
)


def text(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return stream.getvalue()


def decimal_commas(rows):
    return [[str(c).replace(".", ",") if isinstance(c, float) else c for c in row] for row in rows]


def workbook(sheets, corner=(0, 0)):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(corner[0] + number, corner[1], row)
    return stream.getvalue()


def parquet(rows):
    stream = io.BytesIO()
    pl.read_csv(text(rows).encode(), infer_schema=False).write_parquet(stream)
    return stream.getvalue()


WAYS = {
    "clean": text,
    "tabs": lambda rows: text(rows, delimiter="\t"),
    "bars": lambda rows: text(rows, delimiter="|"),
    "semicolons and decimal commas": lambda rows: text(decimal_commas(rows), delimiter=";"),
    "quoted decimal commas": lambda rows: text(decimal_commas(rows)),
    "spaces": lambda rows: text(rows, delimiter=" ", quoting=csv.QUOTE_NONNUMERIC),
    "all quoted": lambda rows: text(rows, quoting=csv.QUOTE_ALL),
    "CRLF": lambda rows: text(rows).replace("\n", "\r\n"),
    "CR": lambda rows: text(rows).replace("\n", "\r"),
    "no last line end": lambda rows: text(rows).rstrip(),
    "byte-order mark": lambda rows: text(rows).encode("utf-8-sig"),
    "UTF-16": lambda rows: text(rows, delimiter="\t").encode("utf-16"),
    "Windows-1252": lambda rows: text(rows).encode("cp1252"),
    "gzip": lambda rows: gzip.compress(text(rows).encode()),
    "bzip2": lambda rows: bz2.compress(text(rows).encode()),
    "xz": lambda rows: lzma.compress(text(rows).encode()),
    "comments": lambda rows: f'# made by "us, today\n% two\n{text(rows[:2])}# 3\n{text(rows[2:])}',
    "commented header": lambda rows: "# " + text(rows),
    "title": lambda rows: "Our network, from source to sink\n\n" + text(rows),
    "padded title": lambda rows: text([["Report", "", ""], [""] * 3, *rows]),
    "metadata": lambda rows: text([["Source", "Survey"], ["Date", "2024-01-01"], [], *rows]),
    "sep line": lambda rows: "sep=;\n" + text(rows, delimiter=";"),
    "empty rows": lambda rows: text([rows[0], [], [" "], *rows[1:], ["", "", ""], []]),
    "last separator": lambda rows: text([[*row, ""] for row in rows]),
    "capitals": lambda rows: text([[f" {name.upper()} " for name in rows[0]], *rows[1:]]),
    "columns reversed": lambda rows: text([row[::-1] for row in rows]),
    "pandas index": lambda rows: text([[n - 1 if n else "", *row] for n, row in enumerate(rows)]),
    "header repeated": lambda rows: text([*rows[:3], rows[0], *rows[3:]]),
    "totals": lambda rows: text([*rows, ["Total", "", 3.75]]),
    "Parquet": parquet,
    "xlsx": lambda rows: workbook({"Sheet1": rows}),
    "xlsx with a title": lambda rows: workbook({"Sheet1": [["Our data"], [], *rows]}, (1, 2)),
    "xlsx after notes": lambda rows: workbook({"About": [["Read me"]], "Data": rows}),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_ordinary_way_of_saving(tmp_path, way):
    graph, _ = read(tmp_path, WAYS[way](EDGES), WAYS[way](NODES), label="topic")
    assert content_of(graph) == CLEAN


@pytest.mark.parametrize(
    "edges",
    [
        "1 2\n2 3\n",
        "  1   2\n2\t3  \n",
        "1, 2\n2, 3\n",
        "1\t\t2\n2\t3\n",
        "# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n",
        "#glued comment\n1 2\n2 3\n",
        "Links of our small network\n1 2\n2 3\n",
        "Edge list\n\nsource target\n1 2\n2 3\n",
        "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n1 2\n2 3\n",
        "follower followed\n1 2\n2 3\n",
        "Exported data\nfollower followed\n1 2\n2 3\n",
        "My graph, version 2\n\n1,2\n2,3\n",
        '"from" "to"\n"1" 1 2\n"2" 2 3\n',
        "source|target\n---|---\n1|2\n2|3\n(2 rows)\n",
    ],
)
def test_plain_edge_lists(tmp_path, edges):
    graph, _ = read(tmp_path, edges, suffix=".txt")
    assert edges_of(graph) == {("1", "2"): 1, ("2", "3"): 1}
    assert graph.num_nodes == 3


def test_a_first_row_of_words_is_data_if_they_come_back(tmp_path):
    graph, _ = read(tmp_path, "ann,bo\ncy,di\n", "ann,x\nbo,y\ncy,z\ndi,y\n")
    assert edges_of(graph) == {("ann", "bo"): 1, ("cy", "di"): 1}
    assert labels_of(graph) == ["x", "y", "z", "y"]
    assert read(tmp_path, "u1,u2\nu3,u4\n")[0].num_edges == 2


def test_nodes_that_are_called_like_columns(tmp_path):
    graph, _ = read(tmp_path, "head,to\nname,to\n", "name,x\nhead,y\nto,x\n")
    assert edges_of(graph) == {("head", "to"): 1, ("name", "to"): 1}
    assert labels_of(graph) == ["x", "y", "x"]


def test_columns_that_are_called_like_patterns(tmp_path):
    graph, _ = read(tmp_path, nodes="id,*,^x$\na,1,b\n")
    assert graph.columns.rows(named=True) == [{"*_": 1, "^x$_": "b"}]


def test_a_commented_header_above_words(tmp_path):
    graph, _ = read(tmp_path, "# target,source\nann,bo\n", directed=True)
    assert edges_of(graph) == {("bo", "ann"): 1}


def test_a_header_that_is_one_name_short_is_said(tmp_path):
    assert "one name short" in read(tmp_path, nodes="id size\nr1 a 5\nr2 b 6\n")[1]


def test_a_header_that_could_be_data_is_said(tmp_path):
    graph, said = read(tmp_path, "buyer,seller\nann,bo\n")
    assert graph.num_edges == 1
    assert "'buyer, seller', as its header" in said


@pytest.mark.parametrize("header", ["", "node label\n"])
def test_rows_whose_label_was_deleted(tmp_path, header):
    graph, said = read(tmp_path, "1 2\n3 4\n", header + "1\n2 \n3 x\n4\n5 y\n", suffix=".txt")
    assert labels_of(graph) == [None, None, "x", None, "y"]
    assert "3 short rows" in said


def test_one_column_of_ids_with_spaces(tmp_path):
    graph, _ = read(tmp_path, nodes="id\nNew York\nSan Jose\nOslo\n")
    assert graph.ids.to_list() == ["New York", "San Jose", "Oslo"]


def test_a_node_called_total_is_a_node(tmp_path):
    graph, _ = read(tmp_path, "source,target\na,Total\n", "id,size\na,1\nb,2\nTotal,3\n")
    assert graph.ids.to_list() == ["a", "b", "Total"]


def test_a_no_break_space_among_spaces_is_said(tmp_path):
    assert "Line 2 of" in read(tmp_path, "1 2\n2 3\u00a04\n", suffix=".txt")[1]


def test_stray_quotes_are_text(tmp_path):
    nodes = 'id\tname\na\t"Big" Al\nb\t5" disk\n'
    graph, _ = read(tmp_path, nodes=nodes, label=False)
    assert graph.columns["name"].to_list() == ['"Big" Al', '5" disk']


def test_quotes_after_a_space(tmp_path):
    graph, _ = read(tmp_path, nodes='id, name\na, "Li, Bo"\nb, Al\n', label=False)
    assert graph.columns["name"].to_list() == ["Li, Bo", "Al"]


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("id,name\na,x\nb,Li, Bo\nc,y\n", "Row 3 .* has 3 cells"),
        ("id,size\na,1,5\nb,2,5\nc,3,5\n", "Row 2 .* has 3 cells"),
        ('id,name\na,"open\nb,y\n', "Row 2 .* quote"),
        ("id,size,size\na,1,2\n", "2 columns called 'size'"),
        ("id,size\n", "no nodes"),
        (b"id,size\na,\0\0\n", "contains NUL bytes"),
        (gzip.compress(b"id,size\na,1\n")[:-6], "Cannot decompress"),
        (parquet(NODES)[:-20], "as Parquet"),
        (workbook({"Sheet1": NODES})[:-200], "as an xlsx workbook"),
        (b"\x80\x04\x95", "pickle"),
        ('{"a": [1]}', "JSON"),
        ('<?xml version="1.0"?><graphml/>', "`graph`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_broken_table_is_refused_with_the_cause(tmp_path, nodes, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, PATH, nodes)


def test_one_workbook_can_hold_both_tables(tmp_path):
    path = write(tmp_path, "all.xlsx", workbook({"Nodes": NODES, "Edges": EDGES}))
    assert content_of(read_graph(path, path, label="topic")) == CLEAN


def test_numbers_in_a_sheet_keep_every_digit(tmp_path):
    rows = [["id", "size"], [12, 1e-12], [123456789012345, 0.1234567890123]]
    graph, _ = read(tmp_path, nodes=workbook({"Sheet1": rows}), label=False)
    assert graph.ids.to_list() == ["12", "123456789012345"]
    assert graph.columns["size"].to_list() == [1e-12, 0.1234567890123]


def test_typed_parquet(tmp_path):
    frame = {"id": [1, 2], "topic": [0.0, None], "vector": [[1.0, 2.0], None], "tags": [["a"], []]}
    pl.DataFrame(frame).write_parquet(tmp_path / "nodes.parquet")
    graph = read_graph(nodes=tmp_path / "nodes.parquet", label="topic")
    columns = {"vector[0]": [1, None], "vector[1]": [2, None], "tags": ["a", ""]}
    assert content_of(graph) == (["1", "2"], {}, ["0", None], columns)
