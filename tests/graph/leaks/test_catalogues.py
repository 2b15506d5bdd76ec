"""A table that the events name, such as the films, whose totals count later events too."""

import numpy as np
import polars as pl
import pytest
from in_parts import small_sizes

import hopstack
from hopstack.domains.links.task import as_links
from hopstack.graph.leaks.check import Leaks
from hopstack.graph.pairs import targets_of

MEMBERS, START, DAY = 500, np.datetime64("2024-01-01", "ms"), np.timedelta64(1, "D")
CHURN = {"outcome": "count(*) = 0", "time": "rented", "horizon": "60d"}
TOTALS = ["times", "days", "takings"]


def shop(count=150, fashions=True, seed=0):
    """Each film has its season if there are `fashions`, and else a steady popularity."""
    random, ids = np.random.default_rng(seed), np.arange(count)
    peaks, fame = random.uniform(0, 500, count), random.lognormal(0, 1, count)
    joins = random.uniform(0, 250, MEMBERS)
    stays = np.minimum(random.exponential(300, MEMBERS), 500 - joins)
    members = np.arange(MEMBERS).repeat(1 + (stays // 8).astype(int))
    days = joins[members] + random.uniform(0, stays[members])
    weights = np.log(fame) - fashions * ((days[:, None] - peaks) / 150) ** 2
    rentals = pl.DataFrame(
        {
            "member_id": members,
            "film_id": (weights + random.gumbel(size=weights.shape)).argmax(axis=1),
            "rented": START + (days * 86_400).astype("timedelta64[s]"),
            "nights": random.integers(1, 8, len(days)),
        }
    ).sort("rented")
    films = pl.DataFrame(
        {
            "film_id": ids,
            "price": random.lognormal(1, 1, count).round(2),
            "minutes": random.integers(80, 180, count),
            "year": 2000 + peaks // 25,
            "fame": fame,
            "genre": random.choice(["drama", "comedy"], count),
        }
    )
    totals = rentals.group_by("film_id").agg(times=pl.len(), days=pl.sum("nights"))
    films = films.join(totals, "film_id", "left", maintain_order="left").fill_null(0)
    return {
        "members": pl.DataFrame({"member_id": np.arange(MEMBERS), "age": 20 + joins // 1 % 50}),
        "films": films.with_columns(takings=(pl.col("price") * pl.col("days")).round(2)),
        "rentals": rentals,
    }


def labels_of(tables, days=range(150, 450, 60)):
    parts = []
    for date in (START + np.timedelta64(day, "D") for day in days):
        since = (pl.col("rented") - date).dt.total_days(fractional=True)
        members = tables["rentals"].group_by("member_id", maintain_order=True)
        part = members.agg(known=since.min() < 0, gone=~since.is_between(0, 60).any())
        parts.append(part.filter("known").drop("known").with_columns(rented=pl.lit(date)))
    return {"labels": pl.concat(parts), "label": "gone", "time": "rented", "horizon": "60d"}


def options_of(tables, form):
    members, films, rentals = tables["members"], tables["films"], tables["rentals"]
    database, log = {"database": tables, "nodes": "members"}, CHURN | {"id": "member_id"}
    edges = {"source": "member_id", "target": "film_id", "other_kind": "film_id"}
    edges |= {"edge_features": True, "edges": rentals, "nodes": [members, films]}
    numbered = tables | {"rentals": rentals.with_row_index("rental_id")}
    return {
        "database": database | CHURN | {"events": "rentals"},
        "numbered": database | CHURN | {"events": "rentals", "database": numbered},
        "log": log | {"events": rentals, "nodes": [members, films]},
        "joined": log | {"events": rentals.join(films, "film_id", maintain_order="left")},
        "database with labels": database | labels_of(tables),
        "log with labels": edges | labels_of(tables),
    }[form]


def left_out(**options):
    return Leaks.of(hopstack.Graph.from_frames(**options)).left_out


FORMS = ["database", "numbered", "log", "joined", "database with labels", "log with labels"]


@pytest.mark.parametrize("form", FORMS)
def test_the_totals_are_left_out_and_the_rest_stays(form):
    assert [each.column for each in left_out(**options_of(shop(), form))] == TOTALS


@pytest.mark.parametrize("form", FORMS)
def test_the_type_that_the_note_names_keeps_one(form):
    options = options_of(shop(), form)
    kept = {left_out(**options)[0].name: "number"}
    assert [each.column for each in left_out(**options, type=kept)] == TOTALS[1:]


@pytest.mark.parametrize("count", [20, 150, 1000])
@pytest.mark.parametrize("days", [range(60, 130, 60), range(370, 440, 60)])
def test_a_true_popularity_stays_beside_totals_that_it_foretells(count, days):
    tables = shop(count, fashions=False)
    found = left_out(database=tables, nodes="members", **labels_of(tables, days))
    assert [each.column for each in found] == TOTALS


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("decimals", [1, 4])
def test_averages_are_left_out_and_a_true_quality_and_a_list_price_stay(form, decimals):
    tables, random = shop(), np.random.default_rng(1)
    rentals, quality = tables["rentals"], random.normal(3, 0.7, 150).round(decimals)
    films, size = tables["films"].drop(TOTALS).with_columns(quality=quality), len(rentals)
    stars = (quality[rentals["film_id"]] + random.normal(0, 1, size)).round().clip(1, 5)
    paid = films["price"].gather(rentals["film_id"]) * np.where(random.random(size) < 0.01, 0.5, 1)
    stars = pl.when(pl.Series(random.random(size) < 0.6)).then(stars)
    rentals = rentals.with_columns(stars=stars, paid=paid)
    ratings = rentals.group_by("film_id").agg(rating=pl.mean("stars").round(decimals))
    usual = rentals.group_by("member_id").agg(usual=pl.mean("paid").round(decimals))
    tables = {
        "members": tables["members"].join(usual, "member_id", maintain_order="left"),
        "films": films.join(ratings, "film_id", "left", maintain_order="left"),
        "rentals": rentals,
    }
    expected = {"rating"} if form == "joined" else {"rating", "usual"}  # It has no members' table.
    assert {each.column for each in left_out(**options_of(tables, form))} == expected


@pytest.mark.filterwarnings("error")
def test_infinite_amounts_hide_no_total():
    tables, odd = shop(), pl.when(pl.int_range(pl.len()) % 50 == 0).then(np.inf).otherwise(1.5)
    tables |= {name: tables[name].with_columns(odd=odd) for name in ("films", "rentals")}
    assert [each.column for each in left_out(**options_of(tables, "database"))] == TOTALS


def test_a_mean_order_value_is_left_out():
    tables = shop()
    rentals = tables["rentals"].with_columns(pl.col("rented").dt.truncate("1w"))
    orders = rentals.group_by("member_id", "rented").agg(pl.sum("nights"))
    usual = orders.group_by("member_id").agg(basket=pl.mean("nights").round(2))
    log = rentals.join(usual, "member_id", maintain_order="left")
    assert [each.column for each in left_out(events=log, id="member_id", **CHURN)] == ["basket"]


def test_a_date_of_last_use_is_left_out_and_one_of_the_first_stays():
    tables, time = shop(), pl.col("rented")
    dates = tables["rentals"].group_by("film_id").agg(opened=time.min(), closed=time.max())
    tables["films"] = tables["films"].drop(TOTALS).join(dates, "film_id")
    assert [each.column for each in left_out(**options_of(tables, "log"))] == ["closed"]


def test_a_number_that_follows_the_films_fixed_seasons_stays():
    """It is in the order of the last rentals only at the end, but always in that of the first."""
    tables = shop()
    day = (pl.col("rented") - START).dt.total_days()
    rentals = tables["rentals"].with_columns(film_id=(day // 4 + pl.col("nights") * 37 % 50))
    rentals = rentals.filter(pl.col("film_id") >= 50)  # Those that came out during the log.
    films = pl.DataFrame({"film_id": np.arange(50, 200), "number": np.arange(150) // 2})
    assert not left_out(**options_of(tables | {"films": films, "rentals": rentals}, "database"))


def test_totals_of_events_that_are_two_keys_away_are_left_out():
    tables, ids = shop(), np.arange(300)
    rentals = tables["rentals"].with_row_index("rental_id")
    rentals = rentals.with_columns(
        copy_id=2 * pl.col("film_id") + pl.col("rental_id") % 2, card_id=pl.col("member_id") + 5000
    )
    counts = rentals.group_by("member_id").len("visits").sort("member_id")
    tables |= {
        "members": tables["members"].join(counts, "member_id"),
        "cards": rentals.select("card_id", "member_id", kind=pl.col("card_id") % 3).unique(),
        "copies": pl.DataFrame({"copy_id": ids, "film_id": ids // 2, "shelf": ids % 7}),
        "rentals": rentals.drop("film_id", "member_id"),
    }
    found = left_out(database=tables, nodes="members", events="rentals", **CHURN)
    assert [each.name for each in found] == [*(f"films.{k}" for k in TOTALS), "visits"]


def test_the_totals_are_left_out_where_the_events_themselves_have_labels():
    tables = shop()
    late = np.random.default_rng(1).random(len(tables["rentals"])) < 0.3
    tables["rentals"] = tables["rentals"].with_row_index("rental_id").with_columns(late=late)
    found = left_out(database=tables, nodes="rentals", label="late", time="rented", horizon="7d")
    assert [each.column for each in found] == TOTALS


def test_the_answers_are_as_if_the_totals_were_not_there():
    tables = shop()
    clean = tables | {"films": tables["films"].drop(TOTALS)}
    graphs = (hopstack.Graph.from_frames(**options_of(k, "database")) for k in (tables, clean))
    found, expected = (
        hopstack.NodeClassifier(effort="quick").fit(each).predict_frame(each) for each in graphs
    )
    assert found.equals(expected)


def test_links_keep_a_true_popularity_and_a_planned_date():
    tables = shop()
    ends = START + np.arange(150) * np.timedelta64(7, "D")
    tables["films"] = tables["films"].with_columns(licensed_to=ends)
    options = options_of(tables, "log") | {"outcome": None, "task": "links", "target": "film_id"}
    kept = targets_of(as_links(hopstack.Graph.from_frames(**options), to_fit=True)).columns
    assert kept.columns == ["price", "minutes", "year", "fame", "genre", "licensed_to"]


@pytest.mark.parametrize("task", [None, "links"])
@pytest.mark.parametrize("at", [None, "2025-01-01"])
def test_a_last_use_after_at_is_no_planned_date_and_a_coming_release_is_one(task, at):
    tables, time = shop(), pl.col("rented")
    dates = tables["rentals"].group_by("film_id").agg(release=time.min(), closed=time.max())
    coming = {"film_id": np.arange(150, 180), "release": START + np.arange(600, 630) * DAY}
    tables["films"] = pl.concat([dates, pl.DataFrame(coming)], how="diagonal_relaxed")
    options = options_of(tables, "log") | {"at": at}
    if task is None:
        assert [each.column for each in left_out(**options)] == ["closed"]
    else:
        options |= {"outcome": None, "task": task, "target": "film_id"}
        graph = as_links(hopstack.Graph.from_frames(**options), to_fit=True)
        assert targets_of(graph).columns.columns == ["release"]


@pytest.mark.parametrize("fashions", [True, False])
def test_a_sample_of_large_data_finds_the_totals_by_their_size(fashions, tmp_path):
    for name, table in shop(fashions=fashions).items():
        table.write_csv(tmp_path / f"{name}.csv")
    with small_sizes():
        whole = hopstack.read_graph(database=tmp_path, nodes="members", events="rentals", **CHURN)
        sample = whole.sampler()
    assert sample.parts.share < 0.15
    assert [each.column for each in Leaks.of(sample).left_out] == ["times", "days"]
