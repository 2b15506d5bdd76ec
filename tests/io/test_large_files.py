"""A file that is read in chunks gives the graph that it gives when it is read whole."""

import gzip
from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hopstack import InputError, read_graph
from hopstack.io import chunks
from hopstack.runtime.messages import collecting_notes
from hopstack.runtime.store import budget
from hopstack.schema.schema import Schema

NODES, EDGES = 900, 6000


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "BYTES_IN_A_CHUNK", 8192)
    monkeypatch.setattr(chunks, "CELLS_IN_A_CHUNK", 1024)
    monkeypatch.setattr(budget, "_SMALL", 0)


def tables(text_ids=False, weighted=False, strays=0):
    random = np.random.default_rng(0)
    ends = random.integers(NODES + strays, size=(2, EDGES))
    edges = pl.DataFrame({"source": ends[0], "target": ends[1]})
    nodes = pl.DataFrame(
        {
            "id": random.permutation(NODES),
            "label": random.choice(["a", "b", ""], NODES),
            "size": random.normal(size=NODES),
            "count": random.integers(9, size=NODES),
            "city": random.choice(["Oslo", "Lima, Perú"], NODES),
        }
    )
    nodes = nodes.with_columns(
        pl.col("label").replace("", None), late=pl.when(pl.int_range(NODES) > 700).then("count")
    )
    if weighted:
        edges = edges.with_columns(weight=random.integers(5, size=EDGES) / 2)
    if text_ids:
        edges = edges.with_columns(pl.col("source", "target").cast(pl.String) + "-node")
        nodes = nodes.with_columns(pl.col("id").cast(pl.String) + "-node")
    return edges, nodes


def as_parts(frame, path):
    path.mkdir()
    for number, part in enumerate(frame.iter_slices(len(frame) // 3 + 1)):
        part.select(part.columns[:: -1 if number else 1]).write_csv(path / f"part-{number}.csv")


WRITERS = {
    "parquet": lambda frame, path: frame.write_parquet(path, row_group_size=700),
    "csv": lambda frame, path: frame.write_csv(path),
    "tsv": lambda frame, path: frame.write_csv(path, separator="\t"),
    "csv.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode())),
    "quoted.csv": lambda frame, path: frame.write_csv(path, quote_style="always"),
    "excel.csv": lambda frame, path: frame.write_csv(
        path, separator=";", decimal_comma=True, include_bom=True, line_terminator="\r\n"
    ),
    "pandas.csv": lambda frame, path: frame.to_pandas().to_csv(path),
    "parts": as_parts,
}


def small_default():
    """Unlike a budget that was given, it lets a file be read whole after all."""
    return patch.object(budget.MemoryBudget, "budget", lambda _: 1000)


def both_ways(*files, in_files=True, **options):
    """The graph read in chunks, and the notes on it, once it is known to be the whole one."""
    whole = read_graph(*files, **options)
    with collecting_notes() as notes, small_default():
        graph = read_graph(*files, **options)
    assert graph.origin.in_files == in_files
    assert graph.ids.equals(whole.ids)
    assert graph.adjacency.has_canonical_format
    assert graph.adjacency.dtype == whole.adjacency.dtype
    assert (graph.adjacency != whole.adjacency).nnz == 0
    assert_frame_equal(graph.columns, whole.columns)
    if whole.labels is not None:
        np.testing.assert_array_equal(graph.labels.classes, whole.labels.classes)
        np.testing.assert_array_equal(graph.labels.values, whole.labels.values)
    return graph, {each.text: each.count for each in notes}


@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize("hard", [False, True])
def test_every_form_of_file(tmp_path, form, hard):
    files = [tmp_path / f"{name}.{form}" for name in ("edges", "nodes")]
    for frame, path in zip(tables(hard, hard, 30 * hard), files, strict=True):
        WRITERS[form](frame, path)
    graph, _ = both_ways(*files, directed=hard)
    assert graph.num_nodes == NODES + 30 * hard


def test_edges_alone_and_beside_a_matrix_that_counts_from_one(tmp_path):
    edges = tables()[0] + 1
    edges.write_csv(path := tmp_path / "edges.txt", separator=" ", include_header=False)
    path.write_text("# Made by a program\n# FromNodeId ToNodeId\n" + path.read_text())
    assert both_ways(path)[0].ids[0] == str(edges[0, 0])
    np.save(tmp_path / "x.npy", np.ones((NODES, 2)))
    assert both_ways(path, features=tmp_path / "x.npy")[0].ids[0] == "1"


@pytest.mark.parametrize("varies_from", [0, EDGES - 100])
def test_a_budget_drops_no_column_of_the_edges(tmp_path, varies_from):
    row = pl.int_range(EDGES)
    tables()[0].with_columns(fee=(row >= varies_from) * row % 7).write_csv(
        path := tmp_path / "e.csv"
    )
    assert both_ways(path, in_files=False)[0].relations[0].columns.columns == ["fee"]
    assert not both_ways(path, ignore="fee")[0].relations


def test_repairs_are_counted_over_all_the_chunks(tmp_path):
    lines = tables()[0].write_csv().splitlines()
    for place in (5000, 3000, 1000):
        lines[place:place] = ["7,", "8,8", lines[0]]
    (path := tmp_path / "edges.csv").write_text("\n".join([*lines, "(6009 rows)"]))
    with collecting_notes() as notes:
        read_graph(path)
    _, said = both_ways(path)
    assert sorted(said.values()) == sorted(each.count for each in notes)
    assert any("such as row 1001. The same is true of 2 more" in text for text in said)


def test_a_refusal_names_the_line_in_the_file(tmp_path):
    lines = tables(weighted=True)[0].write_csv().splitlines()
    for line, cause in (
        ("1,2,heavy", "the weight 'heavy'"),
        ('1,"2"x,3', "a quote"),
        ("1,2,3,4", "4 cells"),
    ):
        (path := tmp_path / "edges.csv").write_text("\n".join([*lines[:4000], line, *lines[4000:]]))
        with pytest.raises(InputError, match=f"Row 4001 of .*edges.csv has {cause}"):
            read_graph(path, memory="1k")


def test_a_column_is_typed_by_all_its_cells(tmp_path):
    edges, nodes = tables()
    row = pl.int_range(NODES)
    nodes = nodes.with_columns(
        code=pl.when(row == 800).then(pl.lit("007")).otherwise(row.cast(pl.String)),
        price=pl.when(row == 800).then(pl.lit("0.5")).otherwise(row.cast(pl.String)),
        gap=pl.when(row == 800).then(pl.lit("NA")).otherwise(row.cast(pl.String)),
        story=pl.lit('Line one,\n"two"\n\nand three'),
        empty=pl.lit(None, pl.String),
    )
    edges.write_csv(tmp_path / "edges.csv")
    nodes.write_csv(tmp_path / "nodes.csv")
    columns = both_ways(tmp_path / "edges.csv", tmp_path / "nodes.csv")[0].columns
    assert columns.select("code", "price", "gap").dtypes == [pl.String, pl.Float64, pl.Int64]


def test_an_index_that_pandas_only_describes(tmp_path):
    edges, nodes = tables()
    frame = nodes.drop("id").to_pandas().set_index(pd.RangeIndex(1, NODES + 1, name="id"))
    frame.to_parquet(tmp_path / "nodes.parquet")
    (edges + 1).write_parquet(tmp_path / "edges.parquet")
    assert both_ways(tmp_path / "edges.parquet", tmp_path / "nodes.parquet")[0].ids[-1] == "900"


@pytest.mark.parametrize("above", [f"{NODES} {EDGES}\n", "Who knows whom, as of May\n\nfrom to\n"])
def test_a_file_that_is_not_rows_from_top_to_bottom_is_read_whole(tmp_path, above):
    text = (tables()[0] + 1).write_csv(separator=" ", include_header=False)
    (path := tmp_path / "edges.txt").write_text(above + text)
    graph, said = both_ways(path, in_files=False)
    assert graph.num_nodes == NODES
    assert any("The data must be read into memory all at once" in text for text in said)


@pytest.mark.parametrize(
    ("late", "header", "reason"),
    [
        (["-1"], True, "negative weights"),
        (["1,250", "0,5"], True, "a decimal mark"),
        (["0.5"], False, "look like weights"),
    ],
)
def test_late_weights_that_belie_the_first_have_the_file_read_whole(tmp_path, late, header, reason):
    weights = np.repeat(["1", *late], EDGES // (1 + len(late)))
    edges = tables()[0].with_columns(weight=weights)
    edges.write_csv(path := tmp_path / "edges.tsv", separator="\t", include_header=header)
    said = both_ways(path, in_files=False)[1]
    assert any(reason in text and "That may take about" in text for text in said)


@pytest.mark.parametrize(
    ("spelling", "in_files"), [("{}", True), ("+44{}", True), ("1501.{:04}", False)]
)
def test_ids_in_a_later_column_keep_their_spelling(tmp_path, spelling, in_files):
    edges, nodes = tables()
    spelt = pl.all().map_elements(spelling.format, return_dtype=pl.String)
    edges.select(spelt).write_csv(tmp_path / "edges.csv")
    paper = nodes.select("id").select(spelt)["id"]
    nodes.select("size", "label", paper=paper).write_csv(tmp_path / "nodes.csv")
    graph, _ = both_ways(tmp_path / "edges.csv", tmp_path / "nodes.csv", in_files=in_files)
    assert graph.ids.equals(paper)


def test_a_doubtful_number_is_settled_by_the_whole_column(tmp_path):
    edges, nodes = tables()
    edges.write_csv(tmp_path / "edges.csv")
    nodes = nodes.select("id", "label", price=np.repeat(["1", "1,250", "0,5"], NODES // 3))
    nodes.write_csv(tmp_path / "nodes.tsv", separator="\t")
    graph, _ = both_ways(tmp_path / "edges.csv", tmp_path / "nodes.tsv")
    assert graph.columns["price"].max() == 1.25


@pytest.mark.parametrize("odd", ["20000", "NA", None])
def test_one_late_cell_shows_that_a_third_column_holds_no_weights(tmp_path, odd):
    third = pl.when(pl.int_range(EDGES) == 5000).then(pl.lit(odd)).otherwise(pl.lit("0.5"))
    edges = tables()[0].with_columns(third=third, note=pl.lit("x"))
    edges.write_csv(path := tmp_path / "edges.csv", include_header=False)
    assert 0.5 not in both_ways(path, in_files=False, ignore=["column_4"])[0].adjacency.data


def test_a_late_decimal_comma_settles_the_earlier_points(tmp_path):
    edges, nodes = tables()
    edges.write_csv(tmp_path / "edges.csv")
    nodes = nodes.select("id", "label", price=np.repeat(["1.250", "1.250", "0,5"], NODES // 3))
    nodes.write_csv(tmp_path / "nodes.tsv", separator="\t")
    graph, _ = both_ways(tmp_path / "edges.csv", tmp_path / "nodes.tsv")
    assert set(graph.columns["price"]) == {1250, 0.5}


def test_a_small_table_above_a_large_one_is_read_as_that_is(tmp_path):
    edges, nodes = tables()
    edges.write_csv(tmp_path / "edges.csv")
    nodes = nodes.select("id", "label", price=pl.lit("1.250,5"), size="size")
    files = [tmp_path / "few.csv", tmp_path / "many.csv"]
    nodes[:10].write_csv(files[0])
    nodes[10:].write_csv(files[1])
    graph, _ = both_ways(tmp_path / "edges.csv", files, in_files=False)
    assert set(graph.columns["price"]) == {1250.5}


@pytest.mark.parametrize(("classes", "in_files"), [(["+1", "-1"], False), (["0", "1"], True)])
def test_a_guessed_label_keeps_its_spelling(tmp_path, classes, in_files):
    edges, nodes = tables()
    edges.write_csv(tmp_path / "edges.csv")
    labels = nodes.select("id", note=pl.lit("some words"), vote=np.tile(classes, NODES // 2))
    labels.write_csv(path := tmp_path / "labels.csv")
    graph, _ = both_ways(tmp_path / "edges.csv", labels=path, ignore=["note"], in_files=in_files)
    assert set(graph.labels.classes) == set(classes)


def test_empty_ends_that_were_sorted_to_the_top_are_skipped(tmp_path):
    edges = tables()[0].with_columns(target=pl.when(pl.int_range(EDGES) > 200).then("target"))
    edges.write_csv(path := tmp_path / "edges.csv")
    assert 201 in both_ways(path, in_files=False)[1].values()


def test_what_is_read_whole_is_warned_of_by_its_size_in_memory(tmp_path):
    edges, nodes = tables()
    edges[:20].write_csv(tmp_path / "edges.csv")
    nodes.write_csv(tmp_path / "nodes.csv")
    np.savez_compressed(tmp_path / "x.npz", x=np.zeros((NODES, 200)))

    def warnings(**files):
        with collecting_notes() as notes, small_default():
            read_graph(**files)
        return [
            each.text
            for each in notes
            if "The data must be read into memory all at once" in each.text
        ]

    files = {"edges": tmp_path / "edges.csv", "nodes": tmp_path / "nodes.csv"}
    assert not warnings(**files)
    assert "x.npz" in warnings(**files, features=tmp_path / "x.npz")[0]
    assert "cut into parts" in warnings(database=tmp_path, nodes="nodes", label="label")[0]
    for more in (
        {**files, "features": tmp_path / "x.npz"},
        {"database": tmp_path, "nodes": "nodes"},
    ):
        with pytest.raises(
            InputError, match=r"The data must be read into memory all at once.*Raise `memory`"
        ):
            read_graph(**more, memory="1k")


def test_a_column_that_was_fitted_as_a_category_stays_one(tmp_path):
    edges, nodes = tables()
    edges.write_csv(tmp_path / "edges.csv")
    nodes = nodes.select("id", "label", code=np.tile(["250.10", "250.1"], NODES // 2))
    nodes.write_csv(tmp_path / "nodes.csv")
    schema = Schema().with_options(type=["code=category"])
    graph = read_graph(tmp_path / "edges.csv", tmp_path / "nodes.csv", schema=schema, memory="1k")
    assert graph.origin.in_files
    assert set(graph.columns["code"]) == {"250.10", "250.1"}


def test_an_empty_part_is_passed_over(tmp_path):
    as_parts(tables()[0], folder := tmp_path / "edges")
    (folder / "part-9.csv").touch()
    both_ways(folder)


def test_reading_leaves_no_file_behind(tmp_path):
    tables()[0].write_csv(path := tmp_path / "edges.csv")
    graph = read_graph(path, memory="1k", work_folder=tmp_path / "work")
    assert graph.origin.in_files
    assert not [each for each in (tmp_path / "work").rglob("*") if each.suffix != ".lock"]
    assert graph.adjacency.sum() >= graph.adjacency.nnz > EDGES
