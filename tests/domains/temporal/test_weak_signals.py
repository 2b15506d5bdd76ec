"""What held by chance in a few periods does not decide the next."""

import market
import numpy as np
import polars as pl
import pytest

import hopstack
from hopstack.models.selection import model_selection

SIZE = 2400


def parcels(days, late, **columns):
    sent = market.days(np.arange(SIZE) * days // SIZE)
    table = pl.DataFrame({"id": np.arange(SIZE), "sent": sent, "late": late.astype(int)} | columns)
    dated = {"label": "late", "time": "sent", "horizon": "1d"}
    return hopstack.Graph.from_frames(nodes=table, id="id", **dated)


@pytest.mark.parametrize(("days", "seen"), [(250, False), (750, True)])
def test_a_deadline_has_a_season_once_that_has_come_round(days, seen):
    random = np.random.default_rng(0)
    due = np.arange(SIZE) * days // SIZE + random.integers(20, size=SIZE)
    due[0] -= 500  # A stray.
    joined = market.days(-random.integers(1, 200 * days // 750, size=SIZE))
    graph = parcels(days, random.random(SIZE) < 0.3, due=market.days(due), joined=joined)
    names = [each.name for each in market.Fitted(graph).transform(graph).columns]
    assert ("due (season, sine)" in names) == seen
    assert {"due (days ahead)", "joined (season, sine)"} <= {*names}


def details(strength, seed):
    random = np.random.default_rng(seed)
    a, b, c, noise = random.normal(size=(4, SIZE))
    graph = parcels(250, strength * a * b + noise > 1, a=a, b=b, c=c)
    return hopstack.NodeClassifier(effort="quick").fit(graph).details_


def blend(strength, seed):
    return details(strength, seed)["blend"]


def test_no_candidate_is_dropped_for_losing_one_period(monkeypatch):
    monkeypatch.setattr(model_selection, "_MANY_CANDIDATES", 2)
    monkeypatch.setattr(model_selection, "_ENOUGH_TO_DROP", 1)
    assert not details(3, 0)["dropped"]


def test_luck_seldom_gives_one_candidate_most_of_the_ensemble():
    assert np.mean([max(blend(0, seed).values()) for seed in range(3)]) < 0.5


def test_a_clear_signal_still_picks_the_candidates():
    assert sum(share for name, share in blend(3, 0).items() if "linear" in name) < 0.1


def test_a_sharp_rule_in_a_rows_own_columns_is_learned():
    a, b, c, d = np.random.default_rng(0).normal(size=(4, SIZE))
    graph = parcels(250, a * b + np.sin(3 * c) + 2 * (d > 1) > 0.3, a=a, b=b, c=c, d=d)
    assert hopstack.NodeClassifier().fit(graph).estimate_["value"] > 0.85
