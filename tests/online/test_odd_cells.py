"""A few rows are read as they would be among all the others, or are refused by their field."""

from pathlib import Path

import polars as pl
import pytest
import tills
from polars.testing import assert_frame_equal

import hopstack
from hopstack.online.cells import FieldError

EXAMPLES = Path(__file__).parents[2] / "examples" / "data"
SPEND = {"id": "customer_id", "time": "date", "horizon": "15d"}
SPEND |= {"outcome": "sum(price)", "where": "quantity > 1 and not returned"}
ROW = {"customer_id": "c1", "product_id": "p1", "date": "2023-04-20", "quantity": 2}
ROW |= {"channel": "web", "price": 9.5, "returned": False, "invoice": 5000}


def assert_alike(found, wanted):
    assert_frame_equal(found, wanted, rel_tol=1e-5, abs_tol=1e-5)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """A file, so that each column is text. One invoice in 100 is not a number."""
    path, row = tmp_path_factory.mktemp("log") / "log.csv", pl.int_range(pl.len())
    tills.tables("log", 1)["events"].with_columns(
        pl.col("date").dt.date(),
        price=(row % 17 + 1) * 1.5,
        returned=row % 9 == 0,
        invoice=pl.when(row % 100 == 0).then(pl.lit("C7")).otherwise((row * 1.5).cast(str)),
    ).write_csv(path)
    model = hopstack.NodeRegressor(effort="quick").fit(hopstack.read_graph(events=path, **SPEND))
    return model, path


@pytest.mark.parametrize(
    "cells",
    [{"quantity": None}, {"price": None}, {"price": "NA"}, {"returned": None}, {"invoice": "C8"}],
    ids=str,
)
def test_a_lone_row_with_a_gap_is_answered_as_the_batch_does(log, cells, tmp_path):
    model, path = log
    scorer = model.online(events=path)
    assert "invoice" in scorer.tables["log"]
    scorer.add("log", ROW | cells)
    frames = pl.read_csv(path, infer_schema=False), pl.DataFrame([ROW | cells])
    pl.concat(frames, how="diagonal_relaxed").write_csv(whole := tmp_path / "log.csv")
    wanted = model.predict_frame(hopstack.read_graph(events=whole, schema=model.schema_))
    assert_alike(scorer.predict(wanted["id"]), wanted)


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("quantity", True),
        ("quantity", "12 or so"),
        ("price", "2023-01-01"),
        ("returned", 1),
        ("date", -1),
        ("customer_id", {"id": "c1"}),
    ],
)
def test_a_bad_cell_among_good_ones_is_refused_and_does_not_spoil_a_later_model(log, column, cell):
    model, path = log
    scorer = model.online(events=path)
    before = scorer.predict("c1")
    for rows in ([ROW | {column: cell}], [ROW, ROW, ROW | {column: cell}]):
        with pytest.raises(FieldError) as refusal:
            scorer.add("log", rows)
        assert refusal.value.field == f"rows.log.{column}"
    scorer.refresh()
    assert_alike(scorer.predict("c1"), before)


def test_each_row_needs_the_columns_and_not_just_the_first(log):
    model, path = log
    with pytest.raises(FieldError, match="needs 'price'"):
        model.online(events=path).add("log", [ROW, {k: v for k, v in ROW.items() if k != "price"}])


def test_a_row_of_labels_moves_the_default_date_to_its_own():
    early, _ = tills.parted(tills.tables("labels", 1), 80)
    scorer = tills.fitted("labels", early).online(**tills.data("labels", early))
    rows = {"labels": {"customer_id": "c1", "date": "2023-06-01"}}
    unkept = scorer.predict(rows=rows)
    scorer.add(rows)
    assert_alike(scorer.predict("c1"), unkept)


def test_a_new_source_gets_a_list_though_its_rows_are_not_links():
    path = EXAMPLES / "library" / "loans.csv"
    options = {"id": "reader", "target": "book", "time": "date", "horizon": "28d"}
    graph = hopstack.read_graph(events=path, task="links", where="action = 'borrowed'", **options)
    scorer = hopstack.LinkPredictor(effort="quick", top=3).fit(graph).online(events=path)
    scorer.add("loans", {"date": "2025-06-30", "reader": "new", "book": "b1", "action": "viewed"})
    assert scorer.predict("new")["rank"].to_list() == [1, 2, 3]
    # Its reasons take a refresh, which is then kept.
    scorer.add("loans", {"date": "2025-06-30", "reader": "two", "book": "b1", "action": "borrowed"})
    explained = scorer.predict("two", reasons=1)
    assert not scorer.is_behind
    assert_alike(scorer.predict("two"), explained.drop("because_of", "reason_1"))


def test_a_model_of_molecules_replaces_and_is_replaced_by_only_its_own_kind(log):
    pytest.importorskip("rdkit")
    table = pl.read_csv(EXAMPLES / "lab" / "compounds.csv")[:60]
    plain, wider = (
        hopstack.GraphClassifier(effort="quick").fit(
            hopstack.read_graphs(molecules=each, label="active")
        )
        for each in (table.drop("batch"), table)
    )
    club = hopstack.read_graph(
        *(EXAMPLES / "club" / f"{k}.csv" for k in ("edges", "nodes")), label="interest"
    )
    scorer, rows = plain.online(), {"molecules": table[:2]}
    scorer.refresh(wider._fitted())
    with pytest.raises(hopstack.InputError):
        scorer.refresh(hopstack.NodeClassifier(effort="quick").fit(club)._fitted())
    assert_alike(scorer.predict(rows=rows), wider.online().predict(rows=rows))
    with pytest.raises(hopstack.InputError, match="fitted on molecules"):
        log[0].online(events=log[1]).refresh(plain._fitted())
