"""However its rows come, a scorer of dated data answers as the batch does on all of them."""

import os
from datetime import timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
import tills
from polars.testing import assert_frame_equal

from hopstack.online.dated import index
from hopstack.online.scorer import Scorer

# benchmarks/runners/online.py asks for more. Each layout meets each shape of shop in turn.
_COUNT, _EACH = int(os.environ.get("HOPSTACK_SHOPS", "6")), len(tills.LAYOUTS)
CASES = [(tills.LAYOUTS[(seed + seed // _EACH) % _EACH], seed) for seed in range(_COUNT)]


@pytest.fixture(autouse=True)
def _close_marks(monkeypatch):
    """So that the small histories here are resumed from running sums, as a hub's is."""
    monkeypatch.setattr(index, "_BETWEEN_MARKS", 2)


@pytest.fixture
def readings(monkeypatch):
    """Counts how often all the tables are assembled."""
    found, opened = [], Scorer._open
    monkeypatch.setattr(Scorer, "_open", lambda *a, **k: found.append(1) or opened(*a, **k))
    return found


@cache
def job(layout, seed):
    frames = tills.tables(layout, seed)
    return tills.fitted(layout, tills.parted(frames, 80)[0]), *tills.parted(frames, 90)


def assert_alike(found, wanted):
    assert_frame_equal(found, wanted, rel_tol=1e-5, abs_tol=1e-5)


def together(early, added):
    return {
        name: pl.concat([frame, *(rows[name] for rows in added if name in rows)])
        for name, frame in early.items()
    }


def in_requests(later, random, count):
    """An order comes with its lines, after its customer and products, at any date."""
    keys = {"orders": "order_id", "lines": "order_id"}
    first = {k: v for k, v in later.items() if k in ("customers", "products", "stores")}
    turns = {
        k: pl.Series(
            [int(x[1:]) * 7919 % count for x in v[keys[k]]]
            if k in keys
            else random.integers(count, size=len(v))
        )
        for k, v in later.items()
        if k not in (*first, "labels")
    }
    parts = [
        {k: later[k].filter(each == turn) for k, each in turns.items()} for turn in range(count)
    ]
    return [first, *(parts[k] for k in random.permutation(count))]


def check(scorer, model, layout, frames, random, rows=None, reasons=0):
    own_dates = layout in ("orders", "amounts", "files") and random.random() < 0.7
    at = None if own_dates else tills.START + timedelta(int(random.integers(85, 125)))
    wanted = tills.batch(model, layout, frames, reasons, at=at)[-40:]
    assert_alike(scorer.predict(wanted["id"], at=at, rows=rows, reasons=reasons), wanted)
    assert_alike(scorer.predict(wanted["id"][-1], at=at, rows=rows, reasons=reasons), wanted[-1:])


@pytest.mark.parametrize(("layout", "seed"), CASES)
def test_late_rows_and_rows_that_are_not_kept(layout, seed, readings):
    (model, early, later), random = job(layout, seed), np.random.default_rng(seed)
    scorer = model.online(**tills.data(layout, early))
    *added, unkept = in_requests(later, random, 6)
    early_id = tills.batch(model, layout, early)["id"][0]
    for count, rows in enumerate(added, 1):
        scorer.add(rows)
        if count == 3:
            check(scorer, model, layout, together(early, added[:count]), random)
            scorer.predict(rows=unkept, ids=early_id)  # The later rows must find no trace of these.
    check(scorer, model, layout, together(early, [*added, unkept]), random, unkept)
    check(scorer, model, layout, together(early, added), random, reasons=2)
    assert len(readings) == 1


@pytest.mark.parametrize(("layout", "seed"), CASES[::2])
def test_rows_in_any_order(layout, seed):
    """Lines come before their order, and labels and orders before their customers."""
    (model, early, later), random = job(layout, seed), np.random.default_rng(seed)
    scorer = model.online(**tills.data(layout, early))
    parts = [
        {name: frame[half::2]} for name, frame in later.items() for half in (0, 1) if len(frame)
    ]
    added = [parts[k] for k in random.permutation(len(parts))]
    for rows in added:
        scorer.add(rows)
    check(scorer, model, layout, together(early, added), random)


def test_a_time_of_day_is_answered_as_the_batch_does_on_a_log_of_days():
    model, early, _ = job("log", 3)
    scorer = model.online(**early)
    for at in ("2023-03-20 12:00", "2023-03-20", None):
        wanted = tills.batch(model, "log", early, at=at)
        assert_alike(scorer.predict(wanted["id"], at=at), wanted)
