"""How files and flags become links, and what explains their scores."""

import json
from contextlib import chdir

import library
import polars as pl
import pytest

from hopstack import InputError
from hopstack.cli import main
from hopstack.pipeline.pipeline import Pipeline

LINKS = ("--task", "links")
LOG = ("--id", "reader", "--target", "book", "--time", "date", "--horizon", "28d")


@pytest.fixture
def inspected(run, tmp_path):
    def inspected(table, flag, *flags):
        table.write_csv(path := tmp_path / "rows.csv")
        return run("inspect", flag, path, *LINKS, *flags, "--json").json["data"]

    return inspected


def numbered(source, target):
    loans = library.loans().with_columns(pl.col("reader", "book").str.slice(1).cast(int))
    return loans.rename({"reader": source, "book": target})


@pytest.mark.parametrize(
    ("source", "target", "one_type"),
    [
        ("user", "city", False),
        ("CustomerID", "StockCode", False),
        ("user", "friend", True),
        ("caller", "callee", True),
    ],
)
def test_the_names_of_numbered_ends_say_whether_they_are_one_type(
    inspected, source, target, one_type
):
    rows, named = numbered(source, target), ("--target", target, "--time", "date")
    assert inspected(rows, "--edges", "--source", source, *named)["one_type"] == one_type
    assert inspected(rows, "--events", "--id", source, *named)["one_type"] == one_type


def test_one_name_at_both_ends_does_not_make_them_one_type(inspected):
    likes = library.likes().with_columns(pl.col("book").replace("b1", "r1"))
    assert not inspected(likes.rename({"reader": "fan", "book": "band"}), "--edges")["one_type"]
    friends = inspected(library.friends(), "--edges")
    assert (friends["one_type"], friends["targets"]["plural"]) == (True, "readers")


@pytest.mark.parametrize("flags", [(), ("--other-kind", "book"), ("--weight", "copies")])
def test_the_sources_are_not_just_the_first_column(inspected, flags):
    rows = library.likes().with_row_index("loan_id").with_columns(copies=pl.col("loan_id") % 3 + 1)
    found = inspected(rows.select("loan_id", "copies", "book", "reader"), "--edges", *flags)
    assert (found["sources"]["noun"], found["sources"]["count"]) == ("reader", library.READERS)


def test_where_and_weight_say_which_events_are_links(inspected):
    loans = library.loans().with_columns(copies=pl.int_range(pl.len()) % 4)
    found = inspected(loans, "--events", *LOG, "--where", "copies > 1")
    assert found["rows"] == len(loans.filter(pl.col("copies") > 1))
    assert [each["edges"] for each in found["evidence"]] == [len(loans) - found["rows"]]
    found = inspected(loans, "--events", *LOG, "--weight", "copies")
    assert (found["rows"], found["weighted"]) == (len(loans.filter(pl.col("copies") > 0)), True)


def test_features_are_never_given_to_the_wrong_end(run, tmp_path):
    library.likes().write_csv(likes := tmp_path / "likes.csv")
    library.books().write_csv(books := tmp_path / "books.csv")
    library.books().select("book", pages=pl.int_range(pl.len())).write_csv(tmp_path / "more.csv")
    data = "--edges", likes, "--nodes", books, "--features", tmp_path / "more.csv"
    assert "lists their targets" in run("inspect", *data, *LINKS, status=2).err


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reasons")
    library.likes().write_csv(folder / "likes.csv")
    flags = "--edges", "likes.csv", "--effort", "quick", "--top", "3", "--reasons", "2"
    with chdir(folder), pytest.raises(SystemExit) as exit_:
        main(["fit", *flags, *LINKS, "--no-report", "--out", "."])
    assert exit_.value.code == 0
    return folder


def test_reasons_are_in_the_users_nouns_and_agree_with_explain(run, fitted, monkeypatch):
    monkeypatch.chdir(fitted)
    lists, likes = pl.read_csv("predictions.csv"), library.likes()
    assert lists.columns[4:] == ["because_of", "reason_1", "reason_2"]
    named = lists.select(reader="id", book=pl.col("because_of").str.split(", ")).explode("book")
    assert named.drop_nulls().join(likes, on=["reader", "book"], how="anti").is_empty()
    assert named["book"].null_count() < len(lists) / 10
    drivers = json.loads((fitted / "summary.json").read_text())["drivers"]
    names = " ".join(each["name"] for each in drivers)
    assert "reader" in names
    assert "source" not in names
    assert "target" not in names
    row, data = lists.row(0, named=True), ("model.safetensors", "--edges", "likes.csv")
    found = run("explain", *data, "--node", row["id"], "--json").json
    assert found["reasons"][0]["text"] == row["reason_1"]
    assert ", ".join(found["similar"][:3]) == row["because_of"]

    (fitted / "pairs.csv").write_text("reader,book\nnobody,b1\n{},{}\n".format(*likes.row(0)))
    run("predict", *data, "--pairs", "pairs.csv", "--reasons", 1, "--out", "scores.csv")
    assert pl.read_csv("scores.csv").drop("id", "target").rows() == [
        (None, None, None),
        (1, None, None),
    ]


def test_a_model_of_links_keeps_to_its_task_and_its_memory(run, fitted, monkeypatch):
    monkeypatch.chdir(fitted)
    predict = "predict", "model.safetensors", "--edges", "likes.csv", "--out", "other.csv"
    assert "not fitted with --task" in run(*predict, "--task", "regression", status=2).err
    assert "Raise --memory" in run(*predict, "--memory", "100M", status=2).err
    with pytest.raises(InputError, match="predicts links"):
        Pipeline.load("model.safetensors")
