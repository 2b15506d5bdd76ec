from datetime import timedelta

import market
import numpy as np
import polars as pl
import pytest
from market import said_by

import hopstack
from hopstack.analysis import describe
from hopstack.domains.temporal.splitter import periods_of
from hopstack.pipeline.domains import splitter_for
from hopstack.runtime.messages import InputError
from hopstack.targets.examples import Supervision


@pytest.mark.parametrize("layout", market.LAYOUTS[:3])
def test_numbers_are_predicted_from_the_history(layout):
    frames = market.tables()
    loss = (pl.col("state") == "bad") * 50 + pl.int_range(pl.len()) % 7 / 3
    frames["questions"] = frames["questions"].with_columns(state=loss)
    model = hopstack.NodeRegressor(effort="quick", metric="r2").fit(market.read(frames, layout))
    assert model.estimate_["value"] > 0.6


def test_a_queue_is_filled_from_the_open_questions():
    graph = market.read(market.tables())
    model = hopstack.NodeClassifier(effort="quick", positive="bad", flag_top=5).fit(graph)
    flagged = model.predict_frame(graph).filter("flagged")
    assert flagged["time", "prediction"].rows() == [(market.LAST, "bad")] * 5


def test_folds_train_only_on_what_was_known_before_their_period():
    graph = market.read(market.tables(), horizon=f"{market.STEP}d")
    examples, history = graph.labels.examples(graph.labels.known), graph.task.dated
    trials = splitter_for(graph.task, examples.rows).trials(Supervision.only(examples), 5, 0)
    assert len(trials) == 5
    for seen, held in trials:
        gap = history.times[held.rows].min() - history.times[seen.train.rows].max()
        assert gap == history.horizon


def test_periods_are_distinct_where_most_labels_share_a_date():
    times = np.append(np.arange(8.0), np.full(100, 8.0))
    assert periods_of(times, 3, 0).tolist() == [6, 7, 8]


def test_with_no_question_left_every_node_is_asked_about_at_the_end():
    frames = market.tables()
    graph = market.read(frames | {"questions": frames["questions"].drop_nulls()})
    end = frames["payments"]["date"].max() + timedelta(1)
    asked = pl.from_epoch(pl.Series(graph.task.dated.times[~graph.labels.known]).cast(int))
    assert asked.dt.date().to_list() == [end] * market.ACCOUNTS


def test_rows_without_a_date_are_counted():
    frames = market.tables()
    for name, count in (("payments", 3), ("questions", 2)):
        late = pl.when(pl.int_range(pl.len()) >= count).then("date")
        frames[name] = frames[name].with_columns(late)
    graph, said = said_by(market.read, frames)
    assert "3 rows" in said
    assert "2 rows with no date" in said
    assert not graph.labels.known[:2].any()


def test_repeated_ids_with_dates_point_to_time():
    with pytest.raises(InputError, match="`time='date'`"):
        hopstack.Graph.from_frames(
            nodes=market.tables()["questions"], id="account_id", label="calls"
        )


def test_every_dated_edge_counts_even_with_a_weight_of_zero():
    frames = market.tables()
    frames["payments"] = frames["payments"].with_columns(pl.col("amount") // 10)
    assert describe(market.read(frames, weight="amount"))["edges"] == len(frames["payments"])
