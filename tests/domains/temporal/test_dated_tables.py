"""Dated tables as people have them, at the fit and in a later copy."""

from datetime import timedelta

import market
import numpy as np
import polars as pl
import pytest
from market import said_by

import hopstack
from hopstack.graph.leaks.check import without_leaks
from hopstack.pipeline.supervision import supervise
from hopstack.runtime.messages import InputError

FRAMES = market.tables()
QUESTIONS, PAYMENTS = FRAMES["questions"], FRAMES["payments"]
DATED = {"label": "state", "time": "date", "horizon": market.HORIZON}
EDGES = market.with_labels_apart(FRAMES)["edges"]


def asking(questions, *layout, **more):
    return market.read(FRAMES | {"questions": questions}, *layout, **more)


def test_a_link_does_not_tell_that_a_later_row_shares_its_value():
    rows = market.as_own_rows(FRAMES)["nodes"].with_columns(card=pl.int_range(pl.len()) % 300)
    graphs = [
        hopstack.Graph.from_frames(nodes=each, id="id", link_by="card", **DATED)
        for each in (rows, rows.head(300))
    ]
    encoder = market.Fitted(graphs[0])
    np.testing.assert_array_equal(*(encoder.transform(each).features[:300] for each in graphs))


def test_labels_that_are_also_a_table_of_the_database_are_no_events():
    database = market.as_database(FRAMES)["edges"] | {
        "checks": QUESTIONS.tail(-1).with_columns(pl.col("calls") + 1)
    }
    graph, said = said_by(market.read, FRAMES, market.as_database, edges=database)
    checked, more = said_by(without_leaks, graph)
    assert checked.dataset.node_types["checks"].columns.columns == ["calls"]
    assert "'checks.state', which repeats the labels" in more
    assert "Each row of 'receipts' takes its date from the rows that it refers to" in said


def test_a_column_of_events_may_have_the_labels_name():
    frames = FRAMES | {"payments": PAYMENTS.with_columns(state=pl.lit("done"))}
    assert "repeats the labels" not in said_by(market.read, frames, market.as_database)[1]


@pytest.mark.parametrize(
    ("early", "late"),
    [(pl.int_range(360) % 3, pl.int_range(360) / 7), ("state", pl.lit("bad;good"))],
)
def test_later_labels_do_not_decide_the_kind_of_label(early, late):
    questions = QUESTIONS.with_columns(state=pl.when(pl.col("state").is_not_null()).then(early))
    later = QUESTIONS.with_columns(date=pl.lit(market.LAST + timedelta(1)), state=late).head(99)
    both = pl.concat([questions, later], how="vertical_relaxed")
    first, second = (supervise(asking(each)).train for each in (questions, both))
    assert type(first.target) is type(second.target)
    np.testing.assert_array_equal(first.values, second.values)


def test_at_holds_the_fit_back_even_beside_later_open_questions():
    graph = market.read(FRAMES, at=market.START + timedelta(3 * market.STEP))
    assert graph.task.trainable.sum() == 2 * market.ACCOUNTS


def test_a_gap_that_holds_the_fit_back_is_named():
    state = pl.when(pl.int_range(pl.len()) != market.ACCOUNTS).then("state")
    graph = asking(QUESTIONS.drop_nulls().with_columns(state))
    assert (
        "just missing, and are not rows to predict, remove those rows"
        in said_by(supervise, graph)[1]
    )
    assert "gaps" not in said_by(supervise, market.read(FRAMES))[1]


def test_a_row_sees_the_history_of_a_customer_that_has_a_date():
    database = market.as_database(FRAMES)["edges"] | {"checks": QUESTIONS}
    looks = market.Fitted(
        hopstack.Graph.from_frames(database, "checks", **DATED)
    ).history.aggregations
    assert {"the payments of its account", "earlier labels of those that share its account"} <= {
        *looks
    }


def test_rows_that_begin_with_what_links_them_are_each_asked_about_once():
    rows = QUESTIONS.drop_nulls()
    graph = hopstack.Graph.from_frames(nodes=rows, link_by="account_id", **DATED)
    assert graph.task.dated.own_rows
    assert graph.num_nodes == len(rows)


def test_a_label_of_the_fit_stays_off_another_row_of_its_number():
    def read(rows):
        return hopstack.Graph.from_frames(nodes=rows, link_by="account_id", **DATED)

    encoder = market.Fitted(read(QUESTIONS))
    inputs, said = said_by(encoder.transform, read(QUESTIONS.tail(market.ACCOUNTS)))
    shared = [name.startswith("earlier labels of those") for name in encoder.history.names]
    assert not np.ptp(inputs.features[:, shared], axis=0).any()
    assert "will seem to have no earlier history" in said


def test_a_later_table_of_nodes_and_dates_may_have_another_name(tmp_path):
    for name in ("may", "june"):
        QUESTIONS.write_csv(tmp_path / f"{name}.csv")
    graphs = [hopstack.read_graph(nodes=tmp_path / f"{n}.csv", **DATED) for n in ("may", "june")]
    encoder = market.Fitted(graphs[0])
    np.testing.assert_array_equal(*(encoder.transform(each).features for each in graphs))


def test_dated_nodes_stay_nodes_beside_a_later_table_of_nodes_and_dates(tmp_path):
    market.write(tmp_path, FRAMES)
    files = [tmp_path / "nodes.csv", tmp_path / "labels.csv"]
    first = hopstack.read_graph(nodes=files, **DATED)
    later = hopstack.read_graph(nodes=files, schema=first.schema)
    assert later.sizes == first.sizes
    np.testing.assert_array_equal(later.task.dated.times, first.task.dated.times)


def test_a_file_for_each_date_makes_one_table():
    graph = hopstack.Graph.from_frames(nodes=QUESTIONS.partition_by("date"), **DATED)
    assert graph.ids.to_list() == QUESTIONS["account_id"].to_list()


@pytest.mark.parametrize("flag", ["nodes", "features"])
def test_a_second_table_of_the_nodes_keeps_its_own_dates(flag, tmp_path):
    market.write(tmp_path, FRAMES)
    closed = FRAMES["accounts"].select("account_id", date=pl.lit(market.LAST), debt=1.5)
    closed.write_csv(tmp_path / "closed.csv")
    files = {"nodes": [tmp_path / "nodes.csv"], "features": []}
    files[flag].append(tmp_path / "closed.csv")
    graph = hopstack.read_graph(**files, labels=tmp_path / "labels.csv", **DATED)
    assert graph.dataset.nodes.columns.columns == ["region"]
    assert (graph.dataset.dates("earlier rows") == graph.task.dated.times.max()).all()


def test_later_edges_are_matched_to_those_of_the_fit():
    def read(edges, **more):
        return market.read(FRAMES, edges=edges, edge_type="method", **more)

    encoder = market.Fitted(read(EDGES))
    with pytest.raises(InputError, match="the edges 'cash', which this data lacks"):
        encoder.transform(read(EDGES.filter(method="card")))
    with pytest.raises(InputError, match="a date for each of the edges"):
        encoder.transform(read(EDGES.drop("date"), nodes=FRAMES["accounts"].drop("date")))
    more = pl.concat([EDGES, EDGES.head(1).with_columns(method=pl.lit("gift"))])
    assert "Ignored the edges 'gift'" in said_by(encoder.transform, read(more))[1]


def test_a_question_from_before_the_fits_labels_draws_a_warning():
    encoder, words = market.Fitted(graph := market.read(FRAMES)), "became known after the date of"
    assert words not in said_by(encoder.transform, graph)[1]
    early = market.read(FRAMES, at=market.START + timedelta(50))
    assert f"{words} 40 unlabelled rows" in said_by(encoder.transform, early)[1]


def test_decimal_commas_and_a_format_for_one_of_two_files(tmp_path):
    (tmp_path / "e.csv").write_text(
        "source;target;date;amount;fee\na;b;2024-01-01;1.250;0,5\nb;a;2024-01-02;950;1\n"
    )
    (tmp_path / "l.csv").write_text("id,date,state\na,01/02/2024,bad\nb,01/02/2024,good\n")
    files = {"edges": tmp_path / "e.csv", "labels": tmp_path / "l.csv", "edge_features": True}
    graph = hopstack.read_graph(**files, **DATED | {"time": "date=%d/%m/%Y"})
    assert graph.relations[0].columns["amount"].cast(float).to_list() == [1250, 950]
    assert graph.task.dated.times[0] - graph.dataset.period[0] == timedelta(31).total_seconds()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"labels": QUESTIONS.clear()}, "no rows in"),
        ({"labels": QUESTIONS, "at": "01/07/2023"}, "written as 2024-01-31"),
        ({"nodes": QUESTIONS.rename({"account_id": "who"})}, "`id='who'` if each row"),
        ({"nodes": QUESTIONS, "link_by": "calls"}, "needs one value for each node"),
    ],
)
def test_what_cannot_be_read_gets_a_remedy(options, words):
    with pytest.raises(InputError, match=words):
        hopstack.Graph.from_frames(EDGES, **options, **DATED)
