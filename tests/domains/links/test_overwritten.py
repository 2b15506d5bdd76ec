"""A catalogue's columns that are overwritten as events come, in links and in outcomes."""

import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import hopstack
from hopstack.cli import main
from hopstack.domains.links.task import as_links
from hopstack.graph.pairs import targets_of

MEMBERS, FILMS, START = 400, 150, datetime(2024, 1, 1)
ASKED = {"nodes": "members", "events": "rentals", "time": "rented", "horizon": "60d"}


@pytest.fixture(scope="module")
def shop():
    random, rows = np.random.default_rng(0), []
    peaks, joins = random.uniform(0, 500, FILMS), random.uniform(0, 250, MEMBERS)
    for member, joined in enumerate(joins):
        stay = min(random.exponential(300), 500 - joined)
        for day in joined + random.uniform(0, stay, 1 + int(stay // random.uniform(5, 20))):
            weights = np.exp(-(((day - peaks) / 150) ** 2))
            film = random.choice(FILMS, p=weights / weights.sum())
            rows.append((member, int(film), START + timedelta(seconds=int(day * 86_400))))
    rentals = pl.DataFrame(rows, ["member_id", "film_id", "rented"], orient="row").sort("rented")
    members = rentals.group_by("member_id").len("total").sort("member_id")
    members = members.with_columns(
        joined=pl.Series([str((START + timedelta(k)).date()) for k in joins])
    )
    films = rentals.group_by("film_id").agg(times=pl.len(), last_rented=pl.max("rented"))
    films = films.sort("film_id").with_columns(
        title=pl.format("The story {}", "film_id"), minutes=80 + pl.col("film_id") % 41
    )
    return {"members": members, "films": films, "rentals": rentals}


def fitted(shop, folder, *more):
    (folder / "db").mkdir(parents=True)
    for name, table in shop.items():
        table.write_csv(folder / "db" / f"{name}.csv")
    flags = [f"--{name}={value}" for name, value in ASKED.items()]
    with pytest.raises(SystemExit) as exit_:
        main(["fit", f"--database={folder}/db", *flags, *more, f"--out={folder}/out"])
    return exit_.value.code


def test_links_are_as_if_the_overwritten_columns_were_not_there(shop, tmp_path):
    links = "--task=links", "--effort=quick", "--reasons=2"
    clean = shop | {
        "members": shop["members"].drop("total"),
        "films": shop["films"].drop("times", "last_rented"),
    }
    assert fitted(shop, tmp_path / "a", *links) == fitted(clean, tmp_path / "b", *links) == 0
    lists, expected = (pl.read_csv(tmp_path / k / "out/predictions.csv") for k in "ab")
    assert lists.equals(expected)
    assert lists["reason_1"].str.contains("rentals? of the film").any()
    assert "The story " in (tmp_path / "a/out/report.html").read_text()
    columns = json.loads((tmp_path / "a/out/summary.json").read_text())["columns"]
    assert {each["column"]: each["type"] for each in columns}["joined"] == "date"


def test_every_overwritten_column_beside_a_flat_log_is_left_out(shop):
    films = shop["films"].select("film_id", "minutes", "times", "title", "last_rented")
    members = shop["members"].select("member_id", "joined", "total")
    asked = {"id": "member_id", "target": "film_id", "time": "rented", "horizon": "60d"}
    asked |= {"events": shop["rentals"], "nodes": [members, films], "task": "links"}
    log = hopstack.Graph.from_frames(**asked)
    kept = as_links(log, to_fit=True).dataset.node_types.values()
    assert [each.columns.columns for each in kept] == [["joined"], ["minutes", "title"]]


@pytest.mark.parametrize("other_kind", ["to", "none"])
def test_a_count_of_undated_links_is_left_out(other_kind):
    random = np.random.default_rng(0)
    pairs = np.unique(np.sort(random.integers(0, 600, (3000, 2))), axis=0)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    counts = np.bincount(pairs[:, 1] if other_kind == "to" else pairs.ravel(), minlength=600)
    # The last also counts links that are missing from the data.
    nodes = {"to": np.arange(600), "count": counts, "elsewhere": counts + random.poisson(1, 600)}
    given = {"edges": pl.DataFrame(pairs, ["from", "to"]), "nodes": pl.DataFrame(nodes)}
    given |= {
        "task": "links",
        "other_kind": other_kind,
        "id": "to" if other_kind == "none" else None,
    }

    def kept(**more):
        data = as_links(hopstack.Graph.from_frames(**given, **more), to_fit=True)
        return targets_of(data).columns.columns

    assert kept() == ["elsewhere"]
    assert kept(type="count=number") == ["count", "elsewhere"]


def labels_of(shop, **options):
    options = ASKED | {"outcome": "count(*)"} | options
    return hopstack.read_graph(database=shop, **options).task.dated.from_events.labels


def test_a_catalogues_date_of_last_use_does_not_put_off_the_events(shop):
    clean = shop | {"films": shop["films"].drop("last_rented")}
    assert labels_of(shop).equals(labels_of(clean))


def test_a_late_date_of_another_name_is_asked_about(shop):
    renamed = shop | {"films": shop["films"].rename({"last_rented": "zuletzt"})}
    with pytest.raises(hopstack.InputError, match=r"ignore='films.zuletzt'"):
        labels_of(renamed)
    assert labels_of(renamed, ignore="films.zuletzt").equals(labels_of(shop))
