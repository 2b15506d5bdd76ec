"""A question sees what comes with its own row, and else only what is dated strictly before it."""

from datetime import timedelta

import market
import numpy as np
import polars as pl
import pytest

import hopstack
from hopstack.domains.temporal.events import Events
from hopstack.domains.temporal.narrow import Wide
from hopstack.domains.temporal.point_in_time import PointInTimeJoin
from hopstack.graph.entities import DatedNodes

layouts = pytest.mark.parametrize("layout", market.LAYOUTS)
WATCHED = [f"a{k}" for k in range(0, market.ACCOUNTS, 2)]
KEYS = ("account_id", "payment_id", "date")


def tampered(frames, moment, seed, asked=WATCHED):
    """Rows from the moment on are removed, rewritten and added, but for those that are asked.

    So are labels that are not yet known. The new rows come first, so that all the others move.
    """
    random, changed = np.random.default_rng(seed), {}
    for name, frame in frames.items():
        past = pl.col("date") < moment
        if name == "questions":
            past |= (pl.col("date") == moment) & pl.col("account_id").is_in(asked)
        later = frame.filter(~past).sample(fraction=0.6, seed=seed)
        added = frame.sample(30, seed=seed).with_columns(
            date=pl.Series([moment + timedelta(int(k)) for k in random.integers(3, size=30)])
        )
        key = "payment_id" if name == "payments" else "account_id"
        added = added.with_columns(pl.format("new{}", pl.int_range(30)).alias(key))
        changed[name] = pl.concat(
            [rewritten(pl.concat([added, later]), random), frame.filter(past)]
        )
    questions = changed["questions"]
    unknown = pl.col("state").is_not_null() & (pl.col("date") + market.HORIZON >= moment)
    states = pl.Series(random.choice(["bad", "good"], len(questions)))
    changed["questions"] = questions.with_columns(
        state=pl.when(unknown).then(states).otherwise("state")
    )
    return changed


def rewritten(frame, random):
    """With wild numbers, and new categories, classes and nodes."""
    columns = [
        each * 1000 - 7
        if each.dtype.is_numeric()
        else pl.Series(each.name, random.choice([*each.drop_nulls(), *["odd"] * 20], len(each)))
        for each in frame.drop(KEYS, strict=False)
    ]
    return frame.with_columns(columns)


def rows_of(graph, moment, asked=WATCHED):
    """Those of the questions that were asked at the moment, by account."""
    times = market.days([0]).dt.epoch("s")[0] + (moment - market.START).total_seconds()
    accounts = graph.ids.str.extract(r"^(\w+)").to_numpy()
    rows = np.flatnonzero((graph.task.dated.times == times) & np.isin(accounts, asked))
    assert len(rows) == len(asked)
    return rows[np.argsort(accounts[rows])]


def check_features(layout, seed):
    """Of a model that was fitted early, for questions of a later date."""
    frames = market.tables(seed)
    moment = market.START + timedelta(market.STEP * (5 + seed % 4))
    early = {"at": market.START + timedelta(3 * market.STEP + 1)}
    questions = frames["questions"].filter(pl.col("date") < early["at"])
    encoder = market.Fitted(market.read(frames | {"questions": questions}, layout, **early))
    before, after = (market.read(each, layout) for each in (frames, tampered(frames, moment, seed)))
    features = [encoder.transform(each).features[rows_of(each, moment)] for each in (before, after)]
    assert np.ptp(features[0], axis=0).any()
    np.testing.assert_array_equal(*features)


def check_model(layout, seed):
    frames, everyone = market.tables(seed), [f"a{k}" for k in range(market.ACCOUNTS)]
    graphs = [
        market.read(each, layout)
        for each in (frames, tampered(frames, market.LAST, seed, everyone))
    ]
    first, second = (hopstack.NodeClassifier(effort="quick").fit(each) for each in graphs)
    asked = [rows_of(each, market.LAST, everyone) for each in graphs]
    np.testing.assert_array_equal(
        first.predict_proba(graphs[0])[asked[0]], second.predict_proba(graphs[1])[asked[1]]
    )
    other = market.read(market.tables(seed + 1), layout)
    np.testing.assert_array_equal(first.predict_proba(other), second.predict_proba(other))
    assert first.estimate_ == second.estimate_


@layouts
@pytest.mark.parametrize("seed", range(4))
def test_nothing_from_its_date_on_changes_a_questions_features(layout, seed):
    check_features(layout, seed)


@layouts
def test_nor_the_model_and_its_answers(layout):
    check_model(layout, 0)


def see_ties(patch):
    find = Events.last_before
    patch.setattr(Events, "last_before", lambda self, nodes, times: find(self, nodes, times + 1))


def forget_the_horizon(patch):
    stream = PointInTimeJoin.stream_of

    def hasty(self, look):
        with patch.context() as within:
            within.setattr(DatedNodes, "lag", -1.0)
            return stream(self, look)

    patch.setattr(PointInTimeJoin, "stream_of", hasty)


def scale_by_all_rows(patch):
    fit = Wide.fit

    def greedy(name, table, rows, *more):
        return fit(name, table, np.arange(len(table)), *more)

    patch.setattr(Wide, "fit", greedy)


@pytest.mark.parametrize(
    ("leak", "check"),
    [
        (see_ties, check_features),
        (forget_the_horizon, check_features),
        (scale_by_all_rows, check_model),
    ],
)
def test_a_planted_leak_is_caught(leak, check, monkeypatch):
    leak(monkeypatch)
    with pytest.raises(AssertionError, match="Arrays are not equal"):
        check(market.with_labels_apart, 0)


@pytest.mark.parametrize(("horizon", "seen"), [(market.STEP, True), (market.STEP + 1, False)])
def test_a_label_is_seen_only_once_its_horizon_has_passed(horizon, seen):
    frames, previous = market.tables(), market.LAST - timedelta(market.STEP)
    state = pl.when(pl.col("date") == previous).then(pl.lit("bad")).otherwise("state")
    graphs = [
        market.read(frames | {"questions": each}, horizon=f"{horizon}d")
        for each in (frames["questions"], frames["questions"].with_columns(state=state))
    ]
    before, after = (market.Fitted(each).transform(each).features[-1] for each in graphs)
    assert np.array_equal(before, after) != seen
