"""Links through every command."""

import json
import sqlite3
from contextlib import chdir, closing
from datetime import date

import library
import numpy as np
import polars as pl
import pytest
from library import on_own_shelf

import hopstack
from hopstack.cli import main
from hopstack.domains.links.drivers import measured

QUICK = ("--task", "links", "--effort", "quick")
LIKES = ("--edges", "likes.csv", "--edges", "friends.csv", "--nodes", "books.csv")
LOG = ("--id", "reader", "--target", "book", "--time", "date", "--horizon", "28d")
MODEL = "liked/model.safetensors"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The library's files, and the results of one fit in liked/."""
    folder = tmp_path_factory.mktemp("library")
    for name in ("books", "loans", "likes", "friends"):
        getattr(library, name)().write_csv(folder / f"{name}.csv")
    with chdir(folder), pytest.raises(SystemExit) as exit_:
        main(["fit", *LIKES, *QUICK, "--top", "4", "--out", "liked"])
    assert exit_.value.code == 0
    return folder


@pytest.fixture(autouse=True)
def _in_the_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def written(folder):
    return (folder / "predictions.csv").read_text()


def test_fit_lists_unknown_targets_for_every_source_and_says_how_good_they_are(folder):
    lists = pl.read_csv("liked/predictions.csv")
    assert lists.columns == ["id", "target", "rank", "score"]
    assert lists["rank"].to_list() == [1, 2, 3, 4] * library.READERS
    assert lists.select(pl.col("score").diff().over("id").max()).item() <= 0
    assert lists.join(
        library.likes(), left_on=["id", "target"], right_on=["reader", "book"]
    ).is_empty()
    assert on_own_shelf(lists) > 0.9
    summary = json.loads((folder / "liked/summary.json").read_text())
    estimate, data = summary["estimate"], summary["data"]
    assert (
        estimate["high"] > estimate["value"] > estimate["low"] > estimate["baselines"]["popularity"]
    )
    assert (data["sources"]["plural"], data["targets"]["count"]) == ("readers", library.BOOKS)
    assert [each["name"] for each in data["evidence"]] == ["friends"]
    assert [each["column"] for each in summary["columns"]] == ["book.shelf"]
    assert summary["lists"]["coverage"] == lists["target"].n_unique() / library.BOOKS
    page = (folder / "liked/report.html").read_text("utf-8")
    assert "Which books should be recommended to each reader?" in page
    assert all(words in page for words in ("Popularity", "Sample lists", "in at least one list"))


def test_the_config_repeats_the_fit_and_predict_repeats_its_lists(run, folder, tmp_path):
    run("fit", "--config", "liked/config.toml", "--out", tmp_path, "--no-report")
    assert written(tmp_path) == written(folder / "liked")
    run("predict", MODEL, "--config", "liked/config.toml", "--out", tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_text() == written(tmp_path)


def test_neither_the_order_of_rows_nor_the_format_nor_the_batch_changes_a_list(
    run, folder, tmp_path, monkeypatch
):
    for name in ("books", "likes", "friends"):
        rows = getattr(library, name)().sample(fraction=1, shuffle=True, seed=1)
        rows.write_parquet(tmp_path / f"{name}.parquet")
    monkeypatch.setattr("hopstack.domains.links.answers._ROWS_AT_ONCE", 50)
    files = [tmp_path / each.replace("csv", "parquet") if "." in each else each for each in LIKES]
    run("fit", *files, *QUICK, "--top", 4, "--out", tmp_path, "--no-report")
    assert sorted(written(tmp_path).split()) == sorted(written(folder / "liked").split())


def test_predict_serves_later_sources_and_targets_from_files_of_other_names(run, tmp_path):
    newcomer = pl.DataFrame({"reader": "r803", "book": ["b3", "b11", "b19"]})
    pl.concat([library.likes(), newcomer]).write_csv(likes := tmp_path / "june.csv")
    friend = pl.DataFrame({"reader": ["r805"], "friend": ["r5"]})
    pl.concat([library.friends(), friend]).write_csv(friends := tmp_path / "pals.csv")
    new_book = pl.DataFrame({"book": ["b803"], "shelf": ["shelf 3"]})
    pl.concat([library.books(), new_book]).write_csv(books := tmp_path / "stock.csv")
    out, files = tmp_path / "later.xlsx", ("--edges", likes, "--edges", friends, "--nodes", books)
    assert run("predict", MODEL, *files, "--top", 12, "--out", out, "--json").json["rows"] == 1464
    run("predict", MODEL, *files, "--top", 12, "--out", out := out.with_suffix(".csv"))
    lists = pl.read_csv(out)
    assert on_own_shelf(lists.filter(pl.col("rank") <= 4, id="r803")) == 1
    assert len(lists.filter(id="r805")) == 12
    assert on_own_shelf(lists.filter(pl.col("rank") <= 4, target="b803")) > 0.9


def test_pairs_keep_their_rows_and_never_affect_the_fit(run, folder, tmp_path):
    (pairs := tmp_path / "pairs.csv").write_text(
        "note,book,reader\nx,b95,r7\nx,b2,r7\nx,b0,nobody\nx,nothing,r7\nx,,r7\nx,b95,r7\n"
    )
    result = run("fit", *LIKES, *QUICK, "--top", 4, "--pairs", pairs, "--out", tmp_path / "out")
    scored = pl.read_csv(tmp_path / "out/predictions.csv")
    assert scored.columns == ["id", "target", "score"]
    assert scored["target"].to_list() == ["b95", "b2", "b0", "nothing", None, "b95"]
    own, other, *unknown, again = scored["score"]
    assert own == again > other
    assert unknown == [None] * 3
    assert "3 pairs with an id that is not in the data, such as 'nobody'" in result.err
    assert "ROC AUC" in result.out
    assert "at random" in result.out.partition("ROC AUC")[2]
    assert (tmp_path / "out/model.safetensors").read_bytes() == (folder / MODEL).read_bytes()
    pairs.write_text("r7 b95\n")
    run("predict", MODEL, *LIKES, "--pairs", pairs, "--out", tmp_path / "one.csv")
    assert pl.read_csv(tmp_path / "one.csv").rows() == [("r7", "b95", own)]
    assert "input" in run("predict", MODEL, *LIKES, "--pairs", pairs, "--out", pairs, status=2).err


def test_a_log_gives_its_next_links_and_what_comes_after_at_changes_nothing(run, tmp_path):
    loans, at = library.loans(), date(2024, 4, 22)
    strangers = pl.DataFrame({"reader": ["r900", "r1"], "book": ["b1", "b900"], "date": at})
    pl.concat([loans, strangers]).write_csv(tmp_path / "all.csv")
    loans.filter(pl.col("date") < at).write_csv(tmp_path / "early.csv")
    for name in ("all", "early"):
        given = "--events", tmp_path / f"{name}.csv", *LOG, "--at", at, "--out", tmp_path / name
        summary = run("fit", *given, *QUICK, "--json").json
    assert written(tmp_path / "all") == written(tmp_path / "early")
    lists = pl.read_csv(tmp_path / "all/predictions.csv", try_parse_dates=True)
    assert lists.columns == ["id", "time", "target", "rank", "score"]
    assert set(lists["time"]) == {at}
    assert summary["details"]["repeats"]
    assert summary["estimate"]["by_date"][-1]["time"] == "2024-03-25"
    assert "own history" in summary["estimate"]["baselines"]
    came = loans.filter(pl.col("date").is_between(at, date(2024, 5, 19))).unique(["reader", "book"])
    hits = lists.join(came, left_on=["id", "target"], right_on=["reader", "book"])
    assert lists["score"].sum() == pytest.approx(len(hits), rel=0.3)

    model, out = tmp_path / "early/model.safetensors", tmp_path / "later.csv"
    run("predict", model, "--events", "loans.csv", "--out", out)
    assert set(pl.read_csv(out)["time"]) == {"2024-05-20"}
    refused = run(
        "predict", model, "--events", "loans.csv", "--horizon", "7d", "--out", out, status=2
    )
    assert "the next 28 days" in refused.err
    found = run("explain", model, "--events", "loans.csv", "--node", "r3", "--link", "b3", "--json")
    earlier = loans.filter(reader="r3", book="b3")["date"]
    assert (found.json["known"], found.json["latest"]) == (len(earlier), str(earlier.max()))


def test_dated_edges_without_repeats_and_with_a_new_target_after_at(run, tmp_path):
    late = pl.DataFrame({"reader": ["r900"], "book": ["b900"], "date": date(2024, 6, 1)})
    pl.concat([library.loans(), late]).write_csv(edges := tmp_path / "loans.csv")
    dated = "--time", "date", "--horizon", "28d", "--at", "2024-05-20", "--repeats", "no"
    for out, file in ((tmp_path / "one", edges), (tmp_path / "other", "loans.csv")):
        run("fit", "--edges", file, "--nodes", "books.csv", *dated, *QUICK, "--out", out)
    assert written(tmp_path / "one") == written(tmp_path / "other")
    lists = pl.read_csv(tmp_path / "one/predictions.csv")
    assert lists.join(
        library.loans(), left_on=["id", "target"], right_on=["reader", "book"]
    ).is_empty()


def test_a_database_is_read_through_its_keys_and_gets_a_table_of_lists(run, tmp_path):
    loans = library.loans().with_columns(pl.col("reader", "book").str.slice(1).cast(int))
    with closing(sqlite3.connect(path := tmp_path / "library.sqlite")) as database, database:
        database.executescript(
            """create table readers (id integer primary key, joined date);
            create table books (id integer primary key, shelf text);
            create table visits (id integer primary key, reader int references readers, day date);
            create table loans (visit integer references visits, book integer references books);"""
        )
        rows = {
            "readers": [(k, "2023-06-01" if k < 121 else "2024-09-01") for k in range(122)],
            "books": [*enumerate(library.books()["shelf"])],
            "visits": [(k, reader, str(day)) for k, (reader, _, day) in enumerate(loans.rows())],
            "loans": [*enumerate(loans["book"])],
        }
        for name, some in rows.items():
            database.executemany(
                f"insert into {name} values ({','.join('?' * len(some[0]))})", some
            )
    data = "--database", path, "--nodes", "readers"
    assert "--time day" in run("fit", *data, *QUICK, "--out", tmp_path / "out", status=2).err
    dated = "--time", "day", "--time", "joined", "--horizon", "28d", "--at", "2024-05-20"
    result = run("fit", *data, *dated, *QUICK, "--out", tmp_path / "out", "--no-report")
    assert "The links lead to 'book' of 'loans'" in result.err
    assert "Warning" not in result.err
    model, into = tmp_path / "out/model.safetensors", ("--out", path, "--table", "offers")
    for _ in range(2):
        run("predict", model, *data, *dated[-2:], "--top", 3, *into, "--if-exists", "replace")
    with closing(sqlite3.connect(path)) as database:
        offers = database.execute("select id, target from offers").fetchall()
    assert {source for source, _ in offers} == set(range(121))
    assert all(isinstance(target, int) for _, target in offers)
    assert on_own_shelf(pl.DataFrame(offers, ["id", "target"], orient="row")) > 0.9


def test_explain_names_the_targets_that_go_with_one_and_shared_neighbours(run, tmp_path):
    first = pl.read_csv("liked/predictions.csv").filter(id="r5").row(0, named=True)
    found = run("explain", MODEL, *LIKES, "--node", "r5", "--json").json
    assert (found["target"], found["rank"]) == (first["target"], 1)
    assert found["score"] == pytest.approx(first["score"])
    assert found["similar"]
    assert set(found["similar"]) <= set(library.likes().filter(reader="r5")["book"])
    assert (
        f"reader r5 to book {first['target']}" in run("explain", MODEL, *LIKES, "--node", "r5").out
    )
    assert "no book" in run("explain", MODEL, *LIKES, "--node", "r5", "--link", "x", status=2).err

    run("fit", "--edges", "friends.csv", *QUICK, "--out", tmp_path, "--no-report")
    explain = "explain", tmp_path / "model.safetensors", "--edges", "friends.csv", "--node", "r5"
    found = run(*explain, "--json").json
    pairs = {*map(frozenset, library.friends().rows())}
    everyone = (f"r{k}" for k in range(library.READERS))
    shared = {
        k for k in everyone if {frozenset([k, "r5"]), frozenset([k, found["target"]])} <= pairs
    }
    assert set(found["shared"]) == shared != set()
    assert found["shared"][0] in run(*explain).out
    assert "to itself" in run(*explain, "--link", "r5", status=2).err


def test_evaluate_hides_links_at_random_or_by_date(run):
    found = run("evaluate", *LIKES, *QUICK, "--split", "rate:0.8", "--runs", 2, "--json").json
    assert [each["labels"]["test"] for each in found["runs"]] == pytest.approx(
        [len(library.likes()) / 5] * 2, rel=0.3
    )
    assert found["mean"] > 3 * found["baselines"]["popularity"]["mean"]
    dated = "--events", "loans.csv", *LOG, *QUICK
    found = run("evaluate", *dated, "--split", "time:2", "--json").json
    assert [each["time"] for each in found["runs"]] == ["2024-03-25", "2024-04-22"]
    assert "time:4" in run("evaluate", *dated, "--split", "rate:0.9", status=2).err
    assert "rate:0.9" in run("evaluate", *LIKES, *QUICK, "--split", "folds:5", status=2).err


def test_inspect_shows_the_links_and_saves_a_config(run, tmp_path):
    shown = run("inspect", *LIKES, "--task", "links", "--save-config", tmp_path / "job.toml").out
    assert f"{len(library.likes())} links from 120 readers to 96 books" in shown
    assert "book.shelf" in shown
    other = run(
        "inspect", "--config", tmp_path / "job.toml", "--relation", "friends", "--json"
    ).json
    assert (other["data"]["links"], other["data"]["one_type"]) == (len(library.friends()), True)
    assert [each["name"] for each in other["data"]["evidence"]] == ["likes"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fit", *LIKES, *QUICK, "--model", "gcn"], "'gcn' cannot predict links"),
        (["fit", *LIKES, *QUICK, "--coverage", "0.9"], "--coverage is for labels"),
        (["fit", *LIKES, *QUICK, "--set", "width=8"], "--set is for labels"),
        (["fit", *LIKES, *QUICK, "--label", "shelf"], "Leave out --label"),
        (["fit", *LIKES, *QUICK, "--labels", "books.csv"], "Leave out --labels"),
        (["fit", *LIKES, *QUICK, "--repeats", "maybe"], "yes, no"),
        (["fit", *LIKES, *QUICK, "--repeats", "yes"], "needs links with dates"),
        (["fit", *LIKES, *QUICK, "--relation", "like"], "Did you mean 'likes'?"),
        (["fit", *LIKES, "--top", "3"], "--top is for links"),
        (["fit", "--nodes", "books.csv", *QUICK], "no links to learn from"),
        (["fit", "--edges", "loans.csv", *QUICK], "--time date and --horizon"),
        (["fit", "--edges", "loans.csv", "--time", "date", *QUICK], "--horizon 30d"),
        (["fit", "--events", "likes.csv", *LOG[:4], *QUICK], "undated links with --edges"),
        (["tune", *LIKES, *QUICK], "tune works only with labels"),
        (["suggest", *LIKES, "--task", "links"], "suggest works only with labels"),
        (["predict", MODEL, *LIKES[:2], *LIKES[4:]], "fitted with 'friends'"),
        (["predict", MODEL, *LIKES, "--flag-top", "3"], "--flag-top is for labels"),
        (["predict", "none.safetensors", *LIKES, "--top", "3"], "cannot be opened"),
    ],
)
def test_what_makes_no_sense_is_refused(run, tmp_path, arguments, words):
    assert words in run(*arguments, "--out", tmp_path / "out.csv", status=2).err
    assert not (tmp_path / "out.csv/predictions.csv").exists()


def test_the_report_keeps_ids_as_text(run, tmp_path):
    marked = library.likes().with_columns(pl.format("<script>{}", "book").alias("book"))
    marked.write_csv(tmp_path / "likes.csv")
    run("fit", "--edges", tmp_path / "likes.csv", *QUICK, "--out", tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "&lt;script&gt;b" in page
    assert "<script" not in page


def test_drivers_give_the_columns_of_an_end_in_their_own_units():
    random, books = np.random.default_rng(0), [f"b{k}" for k in range(200)]
    pages = random.integers(100, 900, len(books))
    chosen = random.choice(books, 3000, p=pages**3 / (pages**3).sum())
    likes = pl.DataFrame({"reader": [f"r{k % 400}" for k in range(3000)], "book": chosen})
    nodes = pl.DataFrame({"book": books, "pages": pages})
    graph = hopstack.Graph.from_frames(
        edges=likes.unique(), nodes=nodes, other_kind="book", task="links"
    )
    with hopstack.LinkPredictor(effort="quick").fit(graph)._answers(graph) as answers:
        found = measured(answers.recommender, np.zeros(200, int), np.arange(200))
        ids = answers.targets.ids
    [shown] = [each.values for each in found if each.feature.column == "pages"]
    assert dict(zip(ids, shown, strict=True)) == dict(zip(books, pages, strict=True))
