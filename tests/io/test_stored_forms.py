"""Tables as other programs store them: packed, quoted, in sheets, in parts and in lakes."""

import bz2
import csv
import io
import json
import os
import uuid
from dataclasses import replace
from datetime import UTC, datetime

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import write

from hopstack import InputError, read_graph
from hopstack.io import delimited, header
from hopstack.io.files import File
from hopstack.io.tables import Source, read_sources, read_workbook
from hopstack.runtime.messages import collecting_notes
from hopstack.schema.roles import Roles
from hopstack.schema.schema import Schema

NODES = [["id", "kind", "x"], *([f"u{k}", "ab"[k % 2], k % 3] for k in range(6))]
IDS = [row[0] for row in NODES[1:]]


def table_at(path, role="nodes", **roles):
    [(_, table)] = read_sources([Source(role, path)], Roles(**roles), plain=True)
    return table.frame


def workbook(path, hidden=(), **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(place, 0, row)
            sheet.hide() if name in hidden else sheet.activate()
    return path


@pytest.mark.parametrize("level", [1, 5, 9])
def test_bzip2_at_any_level(tmp_path, level):
    path = write(tmp_path, "n.csv.bz2", bz2.compress(b"id,x\na,1\n", level))
    assert table_at(path).rows() == [("a", "1")]


@settings(deadline=None, derandomize=True, max_examples=60)
@given(
    st.lists(st.lists(st.text('aé,;"\n '), min_size=1, max_size=4), max_size=6),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([3, 1 << 20]),
    st.booleans(),
)
def test_quoted_text_is_split_as_it_was_written(rows, quoting, block, ends_its_line):
    rows = [['"'], *(["r", *row] for row in rows)]
    csv.writer(text := io.StringIO(), quoting=quoting, lineterminator="\n").writerows(rows)
    data = text.getvalue().encode()[: None if ends_its_line else -1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK_BYTES", block)
        grid = delimited.read_grid(File("f", ".csv", data), ",")
    assert grid.cells.to_list() == [cell if cell.strip() else None for row in rows for cell in row]
    assert grid.counts.tolist() == [*map(len, rows)]
    heights = [1 + "".join(row).count("\n") for row in rows]
    assert grid.lines.tolist() == [1 + sum(heights[:k]) for k in range(len(rows))]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('"' + "w " * 70_000 + '"', "w " * 70_000),
        (r'"5\" disk"', '5" disk'),
        ('5" disk', '5" disk'),
    ],
    ids=["long", "escaped", "stray"],
)
@pytest.mark.parametrize("other", ['"plain"', 'a 7" disk'])
def test_one_odd_cell_does_not_leave_a_tsv_its_quotes(tmp_path, written, meant, other):
    path = write(tmp_path, "n.tsv", f'id\tnote\n"a"\t{other}\n"b"\t{written}\n')
    assert table_at(path).rows() == [("a", other.strip('"')), ("b", meant)]
    assert csv.field_size_limit() == 131_072


def test_a_hidden_sheet_is_passed_over_except_by_an_older_model(tmp_path):
    path = workbook(tmp_path / "b.xlsx", ["Old nodes"], **{"Old nodes": NODES[:3]}, Data=NODES)
    assert table_at(path)["id"].to_list() == IDS
    assert table_at(path, schema=replace(Schema(), rules=[]))["id"].to_list() == IDS[:2]


@pytest.mark.parametrize("name", ["Links", "my_edges", "AllEdges", "EDGELIST"])
def test_a_role_starts_a_word_of_its_sheet(tmp_path, name):
    sheets = {"Knowledge": [["who", "what"], ["A", "b"]], name: [["source", "target"], IDS[:2]]}
    assert table_at(workbook(tmp_path / "b.xlsx", **sheets), "edges").rows() == [("u0", "u1")]


def test_a_workbook_has_a_table_for_each_sheet_that_shows_and_has_cells(tmp_path):
    orders = [["Orders of May"], [], ["order_id", "id"], [1, "u0"], [2, "u0"]]
    path = workbook(tmp_path / "b.xlsx", ["old"], old=NODES, people=NODES, empty=[], orders=orders)
    tables = read_workbook(path, Roles())
    assert {name: each.frame.shape for name, each in tables.items()} == {
        "people": (6, 3),
        "orders": (2, 2),
    }


MOMENT, UUID = datetime(2024, 1, 1, 20, tzinfo=UTC), uuid.UUID(int=77 << 100)


@pytest.mark.parametrize("with_arrow_schema", [True, False])
@pytest.mark.parametrize(
    ("kind", "stored", "meant"),
    [
        (pa.map_(pa.string(), pa.int64()), [("a", 1), ("b", None)], ["a=1", "b"]),
        (pa.map_(pa.string(), pa.list_(pa.int64())), [("a", [1])], ["a"]),
        (pa.json_(), '{"a": 1}', '{"a": 1}'),
        (pa.uuid(), UUID.bytes, str(UUID)),
        (pa.binary(), "sixteen bytes é".encode(), "sixteen bytes é"),
        (pa.timestamp("us", "+05:30"), MOMENT, MOMENT),
        (pa.bool8(), 1, 1),
    ],
    ids=str,
)
def test_logical_types_of_parquet(tmp_path, kind, stored, meant, with_arrow_schema):
    table = pa.table({"id": ["a", "b"], "more": pa.array([stored, None], kind)})
    pq.write_table(table, path := tmp_path / "n.parquet", store_schema=with_arrow_schema)
    assert table_at(path)["more"].to_list() == [meant, None]
    assert read_graph(nodes=path, label=False).num_nodes == 2


def delta(folder, *commits, first=0):
    """Each part has one row, whose id is the part's name."""
    (log := folder / "_delta_log").mkdir(exist_ok=True)
    for part in ("a", "b", "day=1 May/c"):
        (folder / part).parent.mkdir(exist_ok=True)
        pl.DataFrame({"id": [part[-1]]}).write_parquet(folder / f"{part}.parquet")
    for version, actions in enumerate(commits, first):
        (log / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)) + "\n")
    return folder


A, B, C = ({"path": f"{name}.parquet"} for name in ("a", "b", "day=1%20May/c"))


def test_a_delta_table_is_the_files_that_its_log_keeps(tmp_path):
    folder = delta(tmp_path, [{"add": A}, {"add": B}], [{"remove": A}])
    assert table_at(folder).rows() == [("b",)]
    delta(tmp_path, [{"remove": B}, {"add": C}], first=2)
    assert table_at(folder).rows() == [("c", "1 May")]


def test_a_delta_table_inside_the_folder_that_is_named_follows_its_log_too(tmp_path):
    (tmp_path / "inner").mkdir()
    delta(tmp_path / "inner", [{"add": A}, {"add": B}], [{"remove": A}])
    assert table_at(tmp_path).rows() == [("b",)]


def test_a_struct_may_hold_logical_types(tmp_path):
    kind = pa.struct([("tags", pa.map_(pa.string(), pa.int32())), ("name", pa.binary())])
    cells = pa.array([{"tags": [("a", 1)], "name": b"ann"}], kind)
    pq.write_table(pa.table({"id": [1], "s": cells}), path := tmp_path / "nodes.parquet")
    assert read_graph(nodes=path, label=False).columns.rows() == [("a=1", "ann")]


def test_a_delta_log_starts_at_its_last_checkpoint(tmp_path):
    folder = delta(tmp_path, [{"add": C}], [{"add": B}], first=10)
    checkpoint = pl.DataFrame({"add": [A, None], "remove": [None, C]})
    checkpoint.write_parquet(folder / "_delta_log" / f"{10:020}.checkpoint.parquet")
    assert table_at(folder)["id"].to_list() == ["a", "b"]


@pytest.mark.parametrize(
    ("action", "first", "cause"),
    [
        ({"add": A | {"deletionVector": {"cardinality": 1}}}, 0, "deletion vectors"),
        ({"metaData": {"schemaString": "delta.columnMapping.physicalName"}}, 0, "column mapping"),
        ({"add": {"path": "gone.parquet"}}, 0, "lacks its part gone.parquet"),
        ({"add": A | {"partitionValues": {"day": "1"}}}, 0, "random prefixes"),
        ({"add": A}, 3, "version 0 is missing"),
    ],
)
def test_a_delta_log_that_cannot_be_followed_is_refused(tmp_path, action, first, cause):
    with pytest.raises(InputError, match=cause):
        table_at(delta(tmp_path, [action], first=first))


def test_an_iceberg_table_is_refused_by_name(tmp_path):
    (tmp_path / "metadata").mkdir()
    write(tmp_path / "metadata", "v1.metadata.json", "{}")
    with pytest.raises(InputError, match="an Iceberg table"):
        table_at(tmp_path)


@pytest.mark.parametrize("name", ["", "*.csv", "day [1], a=b.csv"])
def test_a_folder_with_brackets_is_no_pattern(tmp_path, name):
    (folder := tmp_path / "exports [2024], v=2").mkdir()
    write(folder, "day [1], a=b.csv", "id,x\na,1\n")
    assert table_at(folder / name).rows() == [("a", "1")]


def test_parts_like_the_first_are_not_examined_again(tmp_path, monkeypatch):
    looks = []
    for module, name in ((delimited, "_separator"), (header, "_starts_with_header")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, real=real: looks.append(real) or real(*a))
    for day in range(20):
        write(tmp_path, f"{day}.csv", f"id,x\nu{day},1\nv{day},2\n")
    assert len(table_at(tmp_path)) == 40
    assert len(looks) == 2


@pytest.mark.parametrize(
    "odd",
    [
        "id;x\nc;3\nd;4\n",
        "x,id\n3,c\n4,d\n",
        "c,3\nd,4\n",
        "Report of May\n\nid,x\nc,3\nd,4\n",
        'id,x\n"c",3\nid,x\nd,4\nTotal,7\n',
        "id,x\r\nc,3\r\nd,4".encode("utf-16"),
    ],
    ids=range(6),
)
def test_a_part_that_differs_from_the_first(tmp_path, odd):
    for day, content in enumerate(["id,x\na,1\nb,2\n", odd, "id,x\ne,5\nf,6\n"]):
        write(tmp_path, f"{day}.csv", content)
    assert table_at(tmp_path).rows() == [*zip("abcdef", "123456", strict=True)]


def test_each_part_may_have_the_same_title(tmp_path):
    for day in range(3):
        write(tmp_path, f"{day}.csv", f"Daily report\n\nid,x\nu{day},1\nv{day},2\n")
    assert table_at(tmp_path)["id"].to_list() == ["u0", "v0", "u1", "v1", "u2", "v2"]


@pytest.mark.parametrize(
    ("before", "second", "after"),
    [("", ",,kg\n", ""), ("", ",,-\n", ""), ("```csv\n", "", "```\n")],
    ids=["units", "no unit", "fence"],
)
def test_a_row_of_units_or_a_fence_is_no_node(tmp_path, before, second, after):
    header, *rows = (",".join(map(str, row)) + "\n" for row in NODES)
    path = write(tmp_path, "n.csv", "".join([before, header, second, *rows, after]))
    assert table_at(path)["id"].to_list() == IDS


@pytest.mark.parametrize(("second", "rules"), [(",a,NA", None), (",,3", None), (",,kg", [])])
def test_a_row_that_only_lacks_its_id_stays_and_so_do_units_for_an_older_model(
    tmp_path, second, rules
):
    header, *rows = (",".join(map(str, row)) for row in NODES)
    path = write(tmp_path, "n.csv", "\n".join([header, second, *rows]))
    assert len(table_at(path, schema=None if rules is None else Schema(rules=rules))) == 7


def test_an_interval_is_refused_without_a_panic_and_no_switch_stays_set(tmp_path, capfd):
    duckdb, path, before = pytest.importorskip("duckdb"), tmp_path / "n.parquet", {*os.environ}
    duckdb.sql("SELECT 1 AS id, INTERVAL 3 DAY AS span").write_parquet(str(path))
    with pytest.raises(InputError, match=r"Column 'span' .* is an INTERVAL"):
        read_graph(nodes=path, label=False)
    assert "panic" not in capfd.readouterr().err
    assert not [name for name in {*os.environ} - before if name.startswith("POLARS")]
    assert "POLARS_IGNORE_TIMEZONE_PARSE_ERROR" not in os.environ


def test_later_parts_may_gain_columns(tmp_path):
    days = ["id,age\na,1\nb,2\n", "id,town,age\nc,x,3\n", "id,town,age,size\nd,y,4,9\n"]
    for day, text in enumerate(days):
        (tmp_path / f"{day}.csv").write_text(text)
    with collecting_notes() as notes:
        frame = table_at(tmp_path)
    assert frame["age"].to_list() == [*"1234"]
    assert frame["town"].to_list() == [None, None, "x", "y"]
    assert frame["size"].to_list() == [None, None, None, "9"]
    assert "2.csv, so it is empty in 2 earlier parts" in notes[-1].text
    (tmp_path / "3.csv").write_text("id,colour\ne,red\n")
    with pytest.raises(InputError, match="must have the same columns"):
        table_at(tmp_path)
