"""The schema is inferred once. Scoring applies it and guesses nothing, by whichever way."""

import pickle
from datetime import date

import market
import networkx as nx
import numpy as np
import polars as pl
import pytest
import shop
from polars.testing import assert_frame_equal
from reading import edges_of

from hopstack import Graph, InputError, NodeClassifier, load, read_graph
from hopstack.cli import main
from hopstack.io import chunks
from hopstack.runtime.messages import collecting_notes
from hopstack.runtime.store import budget
from hopstack.schema.schema import ANY_TABLE, ColumnType, Schema, TableSchema

COUNT = 48
ROWS = np.arange(COUNT)
IDS = [f"n{k}" for k in ROWS]
# Only the rows after the first four show how the last three columns are to be read.
NODES = pl.DataFrame(
    {
        "id": IDS,
        "label": [None] * 4 + ["a", "b"] * (COUNT // 2 - 2),
        "joined": [f"{1 + k % 28:02}/{1 + k * 5 % 12:02}/2024" for k in ROWS],
        "price": ["1.234", "2.345", "1.100", "3.000"] + [f"{k * 70},5" for k in ROWS[4:]],
        "code": ["10", "1.10", "1.1", "10"] + ["10", "1.10", "1.1", "x"] * (COUNT // 4 - 1),
    }
)
EDGES = pl.DataFrame({"source": IDS[:-2], "target": IDS[2:]})
BATCH = {"nodes": NODES[:4].drop("label"), "edges": EDGES[:2]}


def saved(folder, tables):
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")
    return {name: folder / f"{name}.csv" for name in tables}


def fitted(graph):
    return NodeClassifier(model="gcn", settings={"epochs": 3}, random_state=0).fit(graph)


def said_by(action, *arguments, **options):
    """The result, and the guesses and warnings."""
    with collecting_notes() as notes:
        result = action(*arguments, **options)
    return result, [each.text for each in notes if each.kind != "repaired"]


def cells_of(graph):
    return graph.columns.to_dict(as_series=False)


def later_in_python(files, tables, schema):
    return read_graph(**files).read_by(schema)


def told_in_python(files, tables, schema):
    return read_graph(**files, schema=schema)


def later_of_frames(files, tables, schema):
    return Graph.from_frames(**tables).read_by(schema)


def told_of_frames(files, tables, schema):
    return Graph.from_frames(**tables, schema=schema)


@pytest.fixture(params=[later_in_python, told_in_python, later_of_frames, told_of_frames])
def scored(request, tmp_path):
    """A batch as it is read for a model of some other tables."""

    def read(tables, batch, **options):
        schema = read_graph(**saved(tmp_path / "fit", tables), **options).schema
        return request.param(saved(tmp_path / "batch", batch), batch, schema)

    return read


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fitted(
        read_graph(**saved(tmp_path_factory.mktemp("fit"), {"nodes": NODES, "edges": EDGES}))
    )


def predicted_by_the_command(model, folder, files):
    model.save(folder / "model.safetensors")
    flags = [text for name, path in files.items() for text in (f"--{name}", str(path))]
    with pytest.raises(SystemExit) as ended:
        main(["predict", str(folder / "model.safetensors"), *flags, "--out", str(folder / "p.csv")])
    assert not ended.value.code
    return pl.read_csv(folder / "p.csv")


@pytest.mark.parametrize("rows", [4, 1])
def test_a_batch_is_read_as_its_rows_were_in_the_fit(scored, rows):
    batch = {"nodes": BATCH["nodes"][:rows], "edges": EDGES[: rows // 2]}
    assert cells_of(scored({"nodes": NODES, "edges": EDGES}, batch)) == {
        "joined": [date(2024, 1, 1), date(2024, 6, 2), date(2024, 11, 3), date(2024, 4, 4)][:rows],
        "price": [1234, 2345, 1100, 3000][:rows],
        "code": ["10", "1.10", "1.1", "10"][:rows],
    }


def test_a_batch_that_is_read_in_chunks_keeps_the_types_too(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "BYTES_IN_A_CHUNK", 8192)
    monkeypatch.setattr(budget, "_SMALL", 0)
    rows = BATCH["nodes"].select(pl.all().gather(np.arange(4000) % 4))
    edges = pl.DataFrame({"source": np.arange(3999), "target": np.arange(1, 4000)})
    files = saved(tmp_path, {"nodes": rows.with_columns(id=pl.int_range(4000)), "edges": edges})
    schema = Graph.from_frames(nodes=NODES).schema
    graph = read_graph(**files, schema=schema, memory="1k")
    assert graph.origin.in_files
    assert cells_of(graph) == cells_of(read_graph(**files, schema=schema))
    assert graph.columns.row(1)[1:] == (2345, "1.10")


def test_a_weight_keeps_its_decimal_mark(scored):
    edges = pl.DataFrame({"source": [*"ab"], "target": [*"bc"], "weight": ["1.234", "2,5"]})
    assert edges_of(scored({"edges": edges}, {"edges": edges[:1]})) == {("a", "b"): 1234}


def test_alone_that_batch_would_be_read_otherwise():
    columns = Graph.from_frames(**BATCH, label=False).columns
    assert columns.row(1) == ("02/06/2024", 2.345, 1.1)


def test_the_types_of_an_older_model_file_hold_for_any_table():
    schema = Schema(tables={ANY_TABLE: TableSchema(columns={"code": ColumnType("text")})})
    graph = Graph.from_frames(**BATCH, label=False).read_by(schema)
    assert cells_of(graph)["code"] == NODES["code"][:4].to_list()


@pytest.mark.parametrize(("cell", "numbers"), [("1 2", (1, 2)), (None, (None, None))])
def test_a_column_of_vectors_stays_one(scored, cell, numbers):
    nodes = pl.DataFrame({"id": ["a", "b", "c"], "place": [cell, "0.5 1", "2 2.5"]})
    graph = scored({"nodes": nodes}, {"nodes": nodes[:1]}, label=False)
    assert (graph.columns.columns, graph.columns.row(0)) == (["place[0]", "place[1]"], numbers)


def test_a_vector_of_another_length_is_refused(scored):
    nodes = pl.DataFrame({"id": ["a", "b"], "place": ["[1, 2]", "[3, 4]"]})
    batch = nodes.with_columns(place=pl.lit("[1, 2, 3]"))
    with pytest.raises(InputError, match="held 2 numbers"):
        scored({"nodes": nodes}, {"nodes": batch}, label=False)


def test_month_first_is_kept_too(scored):
    nodes = pl.DataFrame({"id": ["a", "b"], "day": ["01/02/2024", "01/31/2024"]})
    graph = scored({"nodes": nodes}, {"nodes": nodes[:1]}, label=False)
    assert cells_of(graph) == {"day": [date(2024, 1, 2)]}


def test_the_id_is_the_fits_where_another_column_would_be_guessed(scored):
    nodes = pl.DataFrame({"town": ["x", "y", "x", "x"], "who": [*"abcd"]})
    edges = pl.DataFrame({"source": [*"abc"], "target": [*"bcd"]})
    assert Graph.from_frames(nodes=nodes[:2], label=False).ids.to_list() == ["x", "y"]
    graph = scored({"nodes": nodes, "edges": edges}, {"nodes": nodes[:2]}, label=False)
    assert (graph.ids.to_list(), cells_of(graph)) == (["a", "b"], {"town": ["x", "y"]})


def test_rows_that_were_numbered_get_no_id_from_a_column_that_happens_not_to_repeat(scored):
    nodes = pl.DataFrame({"town": ["x", "y", "x", "x"], "age": [1.5, 2.5, 3.5, 4.5]})
    graph = scored({"nodes": nodes}, {"nodes": nodes[:2]}, label=False)
    assert (graph.ids.to_list(), graph.columns.columns) == (["0", "1"], ["town", "age"])


def test_the_ends_are_the_fits_in_whatever_order_the_columns_come(scored):
    edges = pl.DataFrame({"payer": [*"ab"], "payee": [*"bc"]})
    graph = scored({"edges": edges}, {"edges": edges.select("payee", "payer")}, directed=True)
    assert edges_of(graph) == {("a", "b"): 1, ("b", "c"): 1}


@pytest.mark.parametrize(("then", "now", "weight"), [("0.5", "2", 2), ("2", "0.5", 1)])
def test_a_third_column_is_the_weight_if_it_was_in_the_fit(tmp_path, then, now, weight):
    for name, cell in (("fit", then), ("batch", now)):
        (tmp_path / name).write_text(f"1 2 {cell}\n2 3 {cell}\n")
    schema = read_graph(tmp_path / "fit").schema
    assert set(read_graph(tmp_path / "batch").adjacency.data) != {weight}
    assert set(read_graph(tmp_path / "batch").read_by(schema).adjacency.data) == {weight}
    assert set(read_graph(tmp_path / "batch", schema=schema).adjacency.data) == {weight}


def test_a_feature_whose_cells_happen_to_read_like_a_split_stays_a_feature(scored):
    nodes = pl.DataFrame({"id": [*"abcde"], "by": ["train", "test", "bus", "car", "foot"]})
    graph = scored({"nodes": nodes}, {"nodes": nodes[:2]}, label=False)
    assert (cells_of(graph), graph.splits) == ({"by": ["train", "test"]}, ())


def test_options_need_not_be_repeated(scored):
    tables = {"nodes": NODES, "edges": EDGES.with_columns(w=2.0)}
    options = {"link_by": "code", "directed": True, "weight": "w", "ignore": "price"}
    graph, same = scored(tables, tables, **options), Graph.from_frames(**tables, **options)
    assert (graph.directed, graph.sizes["code"]) == (True, 4)
    assert (edges_of(graph), cells_of(graph)) == (edges_of(same), cells_of(same))


def test_undirected_networkx_edges_go_both_ways_for_a_directed_model():
    given = nx.path_graph(3)
    directed = Graph.from_networkx(given, directed=True)
    assert len(edges_of(directed)) == 4
    assert edges_of(Graph.from_networkx(given).read_by(directed.schema)) == edges_of(directed)


@pytest.mark.parametrize("in_files", [True, False])
def test_the_keys_of_a_database_need_not_be_repeated(tmp_path, in_files):
    tables, _ = shop.frames()
    tables["orders"] = tables["orders"].rename({"customer_id": "who"})
    given = {"database": shop.write_folder(tmp_path, tables) if in_files else tables}
    graph = read_graph(**given, nodes="customers", label="status", key="orders.who=customers")
    later = read_graph(**given, nodes="customers", label="status")
    assert not later.relations
    tables.clear()
    again, said = said_by(later.read_by, graph.schema)
    assert (again.sizes, said) == (graph.sizes, [])


def test_the_time_of_dated_rows_keeps_its_format(tmp_path):
    def nodes(*days):
        return pl.DataFrame({"id": IDS[: len(days)], "day": days, "label": ["a", "b"][: len(days)]})

    graph = Graph.from_frames(nodes=nodes("01/02/2024", "31/01/2024"), time="day", horizon="1d")
    batch = Graph.from_frames(nodes=nodes("01/02/2024"), schema=graph.schema)
    assert batch.task.dated.times.tolist() == graph.task.dated.times[:1].tolist()
    assert batch.task.dated.horizon == graph.task.dated.horizon


@pytest.mark.parametrize("rows", [4, 1])
def test_python_and_the_command_predict_alike(model, tmp_path, rows):
    batch = {"nodes": BATCH["nodes"][:rows], "edges": EDGES[: rows // 2]}
    files = saved(tmp_path, batch)
    expected = predicted_by_the_command(model, tmp_path, files)
    meant = Graph.from_frames(EDGES, NODES).subgraph(ROWS[:rows])
    for each in (model, load(tmp_path / "model.safetensors")):
        for graph in (
            meant,
            read_graph(**files),
            read_graph(**files, schema=each.schema_),
            Graph.from_frames(**batch),
            pickle.loads(pickle.dumps(Graph.from_frames(**batch))),
        ):
            assert_frame_equal(
                each.predict_frame(graph), expected, check_dtypes=False, abs_tol=1e-4
            )


@pytest.mark.parametrize("bad", ["soon", "31/02/2024"])
def test_a_cell_that_is_no_date_spoils_no_other_row(model, bad):
    nodes = BATCH["nodes"].with_columns(joined=pl.Series([*NODES["joined"][:3], bad]))
    emptied = nodes.with_columns(pl.col("joined").replace(bad, None))
    found, expected = (
        model.predict_proba(Graph.from_frames(EDGES[:2], x)) for x in (nodes, emptied)
    )
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("cells", "warned"),
    [(["01/02/2024", "01/31/2024"], True), (["2024-01-02", "2024-01-31"], False)],
)
def test_dates_that_only_another_format_reads(model, cells, warned):
    nodes = BATCH["nodes"][:2].with_columns(joined=pl.Series(cells))
    graph, said = said_by(Graph.from_frames, nodes=nodes, schema=model.schema_)
    assert cells_of(graph)["joined"] == [date(2024, 1, 2), date(2024, 1, 31)]
    assert ["'01/02/2024'" in text for text in said] == [True] * warned


def test_files_that_changed_after_reading_are_not_read_again(model, tmp_path):
    nodes = BATCH["nodes"].with_columns(joined=pl.lit("2024-01-31"))
    graph = read_graph(**saved(tmp_path, BATCH | {"nodes": nodes}))
    saved(tmp_path, {"nodes": NODES, "edges": EDGES})
    frame, said = said_by(model.predict_frame, graph)
    assert frame["id"].to_list() == IDS[:4]
    assert any("changed" in text and "schema=model.schema_" in text for text in said)


def test_files_that_are_gone_are_not_missed_if_they_were_read_as_in_the_fit(model, tmp_path):
    files = saved(tmp_path, {"nodes": NODES, "edges": EDGES})
    graph = read_graph(**files)
    for path in files.values():
        path.unlink()
    assert said_by(model.predict, graph)[1] == []


def test_nothing_is_guessed_of_the_fits_own_layout(tmp_path, capsys):
    nodes = NODES.rename({"id": "who", "label": "class"}).with_columns(
        pl.col("price").str.replace(",5", ",000")
    )
    nodes = nodes.with_columns(split=pl.Series(["train", "train", "val", "test"] * (COUNT // 4)))
    edges = EDGES.rename({"source": "from", "target": "to"}).with_columns(weight=0.5, memo=1)
    files = saved(tmp_path, {"nodes": nodes, "edges": edges})
    graph, guesses = said_by(read_graph, **files)
    assert len(guesses) >= 3
    model = fitted(graph)
    assert said_by(model.predict, graph)[1] == []
    assert said_by(read_graph, **files, schema=model.schema_)[1] == []
    capsys.readouterr()
    predicted_by_the_command(model, tmp_path, files)
    assert "Guessed" not in capsys.readouterr().err


def test_nor_of_a_database_or_of_dated_tables():
    given = {"database": shop.frames()[0] | {"apart": EDGES}, "nodes": "customers"}
    schema = read_graph(**given, label="status").schema
    assert said_by(read_graph, **given, schema=schema)[1] == []
    accounts, payments, labels = market.tables().values()
    given = {"database": {"accounts": accounts, "payments": payments}, "labels": labels}
    schema = Graph.from_frames(
        **given, nodes="accounts", label="state", time="date", horizon=0
    ).schema
    assert said_by(Graph.from_frames, **given, schema=schema)[1] == []


def test_data_that_was_read_by_a_schema_hands_it_on_to_the_next_fit():
    tables = {"nodes": NODES.rename({"id": "who"}), "edges": EDGES.with_columns(w=2.0)}
    schema = Graph.from_frames(**tables, weight="w", ignore="code").schema
    assert Graph.from_frames(**tables, schema=schema).schema == schema


def test_decimal_points_are_read_as_such_after_a_fit_on_commas(scored):
    batch = {"nodes": BATCH["nodes"][:2].with_columns(price=pl.Series(["1.581", "0.35"]))}
    assert cells_of(scored({"nodes": NODES}, batch))["price"] == [1.581, 0.35]


def test_a_subgraph_is_read_by_the_schema_from_any_working_folder(model, tmp_path, monkeypatch):
    files = saved(tmp_path, BATCH)
    monkeypatch.chdir(tmp_path)
    graph = read_graph(**{name: path.name for name, path in files.items()})
    monkeypatch.chdir(tmp_path.parent)
    part = graph.subgraph([3, 1]).read_by(model.schema_)
    assert cells_of(part)["price"] == [3000, 2345]


@pytest.mark.parametrize(
    "options",
    [
        {"nodes": NODES.with_columns(ssn=pl.lit("SECRET")), "ignore": "ssn"},
        {"database": {"a": NODES.with_columns(ssn=pl.lit("SECRET"))}, "ignore": "a.ssn"},
        {"database": {"a": NODES, "b": NODES.with_columns(code=pl.lit("SECRET"))}, "ignore": "b"},
    ],
)
def test_what_is_ignored_is_not_kept_for_reading_again(options):
    graph = Graph.from_frames(**{"nodes": "a"} | options)
    assert b"SECRET" not in pickle.dumps(graph)
    assert cells_of(graph.reader(graph.schema)) == cells_of(graph)
