"""Honest columns that look like leaks, and leaks that look honest."""

import numpy as np
import polars as pl
import pytest
from post import (
    DATED,
    DAYS,
    HALF,
    IDS,
    LABELLED,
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


AGES = (SIZE - ROWS) / (SIZE - LABELLED)
PAID = np.minimum(np.where(LATE, CHANCE, 1), AGES) * np.exp(NOISE[2] / 3)


def test_a_running_total_is_left_out_even_beside_its_remainder():
    columns = {"paid": PAID, "owed": np.exp(NOISE[2] / 3) - PAID, "due": np.exp(NOISE[2] / 3)}
    assert left_out(parcels(columns, **DATED)) == ["paid", "owed"]


def test_later_rows_whose_total_still_grows_are_refused():
    leaks = Leaks.of(parcels({"paid": PAID}, rows=slice(LABELLED), **DATED))
    with pytest.raises(InputError, match=r"relies on 'paid'.*still changing"):
        leaks.require(parcels({"paid": PAID}, **DATED))


def test_they_are_refused_without_time_too():
    columns = {"paid": PAID, "sent": DAYS}
    leaks = Leaks.of(parcels(columns, rows=slice(LABELLED)))
    with pytest.raises(InputError, match=r"relies on 'paid'.*still changing"):
        leaks.require(parcels(columns))


@pytest.mark.parametrize("drift", [ROWS / 100, 3 * np.sin(ROWS / 100), 3 * np.sin(ROWS / 15)])
def test_a_trend_or_a_season_is_no_running_total(drift):
    assert left_out(parcels({"heat": 2 * LATE + NOISE[1] + drift}, **DATED)) == []


@pytest.mark.parametrize("honest", [False, True])
def test_rows_that_are_added_to_some_usual_ones_after_the_event(honest):
    counts = np.random.default_rng(2).poisson(1.5 + 3 * LATE * (PAST | honest))
    tables = {"contacts": pl.DataFrame({"parcel_id": IDS.repeat(counts), "kind": "mail"})}
    graph = parcels({"far": LATE + NOISE[1]}, tables, **DATED)
    assert left_out(graph) == ([] if honest else ["contacts.parcel_id"])


def test_overwritten_columns_are_left_out_beside_a_table_of_labels():
    random, start = np.random.default_rng(3), DAYS[0]
    ends = random.integers(50, 600, 300).clip(max=400)
    owners = np.arange(300).repeat(ends // 10)
    orders = pl.DataFrame({"user_id": IDS[owners], "sent": start + random.integers(ends[owners])})
    users = orders.group_by("user_id").agg(seen=pl.max("sent"), orders=pl.len()).sort("user_id")
    users = users.with_columns(contract_end=start + random.integers(100, 900, 300), x=HALF[:300])
    labels = pl.concat(
        pl.DataFrame(
            {"user_id": IDS[:300], "sent": np.full(300, start + day), "y": ends < day + 10}
        ).filter(ends >= day - 40)
        for day in range(100, 300, 40)
    )
    tables = {"database": {"users": users, "orders": orders}, "nodes": "users", "labels": labels}
    assert left_out(Graph.from_frames(**tables, label="y", **DATED)) == ["seen", "orders"]


@pytest.mark.parametrize("honest", [False, True])
def test_a_log_without_dates_is_left_out_beside_a_table_of_labels(honest):
    random, start = np.random.default_rng(5), DAYS[0]
    joins, loyalty = random.integers(400, size=SIZE), np.exp(NOISE[1])
    stays = np.minimum(1 + random.exponential(400 * loyalty), 600 - joins).astype(int)
    owners = ROWS.repeat(1 + stays // 20)
    days = joins[owners] + random.integers(stays[owners])
    counts = random.poisson(5 * loyalty if honest else stays / 30)
    database = {
        "users": pl.DataFrame({"user_id": IDS, "x": HALF}),
        "orders": pl.DataFrame({"user_id": IDS[owners], "sent": start + days}),
        "logins": pl.DataFrame({"user_id": IDS.repeat(counts), "by": "web"}),
    }
    labels = pl.concat(
        pl.DataFrame(
            {"user_id": IDS, "sent": np.full(SIZE, start + day), "y": joins + stays < day + 10}
        ).filter((joins < day) & (day <= joins + stays))
        for day in range(200, 500, 50)
    )
    graph = Graph.from_frames(database=database, nodes="users", labels=labels, label="y", **DATED)
    assert left_out(graph) == ([] if honest else ["logins.user_id"])


def test_a_booking_may_name_a_later_day_beside_a_table_of_labels():
    nodes = pl.DataFrame({"id": IDS, "sent": DAYS, "check_in": DAYS + ROWS % 7})
    labels = nodes.select("id", "sent", late=where(PAST, LATE))
    assert left_out(Graph.from_frames(nodes=nodes, labels=labels, label="late", **DATED)) == []


@pytest.mark.parametrize("options", [{}, DATED])
def test_a_parents_column_that_the_labels_have_set_is_left_out(options):
    sender = np.random.default_rng(4).permutation(SIZE) % 300
    claims = np.bincount(sender, LATE & PAST)
    senders = pl.DataFrame({"sender_id": ROWS[:300], "claims": claims, "old": HALF[:300]})
    senders = senders.with_columns(blocked=(claims > 0) & (CHANCE[:300] < 0.9))
    own = {"parcel_id": IDS, "sender_id": sender, "late": where(PAST, LATE)}
    database = {
        "parcels": pl.DataFrame(own | {"sent": DAYS} if options else own),
        "senders": senders,
    }
    graph = Graph.from_frames(database=database, nodes="parcels", label="late", **options)
    assert left_out(graph) == ["senders.claims", "senders.blocked"]


@pytest.mark.parametrize("kind", ["risky", "one winner"])
def test_a_parents_column_may_tell_much_of_its_rows(kind):
    race = ROWS // 3
    won = np.where(HALF[race], 0.6, 0.02) > CHANCE if kind == "risky" else race % 3 == ROWS % 3
    runs = pl.DataFrame({"run_id": IDS, "race_id": race, "won": where(PAST, won)})
    database = {"runs": runs, "races": pl.DataFrame({"race_id": ROWS[:300], "wet": HALF[:300]})}
    assert left_out(Graph.from_frames(database=database, nodes="runs", label="won")) == []
