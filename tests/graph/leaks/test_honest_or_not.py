"""Honest columns that look like leaks, and leaks that look honest."""

import numpy as np
import polars as pl
import pytest
from post import (
    DATED,
    DAYS,
    HALF,
    IDS,
    LATE,
    NOISE,
    PAST,
    SIZE,
    left_out,
    parcels,
    rows_of,
    where,
)

from hopstack import Graph, InputError
from hopstack.graph.leaks.check import Leaks

RANDOM = np.random.default_rng(1)
CHANCE, ROWS = RANDOM.random(SIZE), np.arange(SIZE)
ALIKE = LATE ^ (NOISE[1] > 1)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_measurement_that_the_table_is_sorted_by_is_no_counter(task):
    size = np.sort(NOISE[0])
    y = size + 0.03 * NOISE[1]
    nodes = pl.DataFrame({"size": size, "y": where(HALF, y if task == "regression" else y > 0)})
    assert left_out(Graph.from_frames(nodes=nodes, label="y", task=task)) == []


@pytest.mark.parametrize(("error", "expected"), [(0.01, []), (0, ["before"])])
def test_last_years_figure_is_no_copy(error, expected):
    before = np.exp(8 + 1.5 * NOISE[0])
    nodes = pl.DataFrame({"before": before, "y": where(PAST, before * (1.1 + error * NOISE[1]))})
    assert left_out(Graph.from_frames(nodes=nodes, label="y")) == expected


@pytest.mark.parametrize("options", [{}, DATED])
def test_prices_may_rise(options):
    price = np.where(ALIKE, 50, 10) + 5 * HALF + 1 * ~PAST
    assert left_out(parcels({"price": price}, **options)) == []


def test_a_value_may_be_out_of_season():
    winter = ROWS % 600 < 300
    sky = np.where(ALIKE, np.where(winter, "snow", "storm"), np.where(winter, "frost", "sun"))
    assert left_out(parcels({"sky": sky}, **DATED)) == []


def test_a_few_rows_of_one_kind_are_asked_about():
    plan = np.where(ALIKE | ~PAST, "monthly", "yearly")
    with pytest.raises(InputError, match=r"from 15 rows .*ignore='plan'.*type='plan=category'"):
        Leaks.of(parcels({"plan": plan}, rows=slice(615)))


def test_a_few_rows_may_have_many_gaps():
    assert left_out(parcels({"x": where(ROWS < 604, LATE + NOISE[1])}, rows=slice(610))) == []


def test_rows_that_a_date_makes_of_idle_nodes_lack_nothing():
    busy = ROWS < 60
    nodes = pl.DataFrame({"id": IDS, "rank": where(busy, LATE + NOISE[1])})
    asked = np.tile(ROWS[busy], 10)
    labels = pl.DataFrame({"id": IDS[asked], "sent": DAYS[:600], "late": LATE[asked]})
    assert left_out(Graph.from_frames(nodes=nodes, labels=labels, label="late", **DATED)) == []


def test_a_table_that_open_rows_have_as_seldom_as_the_happy_ones_is_left_out():
    tickets = rows_of(np.where(PAST & LATE, 0.9, 0.15) > CHANCE, minutes=NOISE[1])
    assert left_out(parcels(tables={"tickets": tickets}, **DATED)) == ["tickets.parcel_id"]


def test_more_rows_after_the_event_are_left_out():
    more = rows_of(PAST & LATE | (CHANCE < 0.05), words=NOISE[2])
    mails = pl.concat([rows_of(PAST | True, words=NOISE[1]), more])
    assert left_out(parcels(tables={"mails": mails}, **DATED)) == ["mails.parcel_id"]


def test_a_date_that_is_overwritten_is_left_out():
    days = np.where(PAST & LATE, RANDOM.integers(5, 25, SIZE), HALF)
    assert left_out(parcels({"touched": DAYS + days}, **DATED)) == ["touched"]
