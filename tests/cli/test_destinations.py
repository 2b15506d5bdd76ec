"""`--out`, `--table` and `--rows`, and their twins in Python."""

import shutil
import sqlite3
from contextlib import closing

import polars as pl
import pytest
import shop
from servers import execute

import hopstack
from hopstack.cli import main
from hopstack.pipeline.pipeline import Pipeline

FIT = ["--nodes", "customers", "--label", "status", "--effort", "quick", "--no-report"]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """A folder with the shop as a SQLite file and as CSV files, and the results of a fit."""
    folder, (tables, _) = tmp_path_factory.mktemp("shop"), shop.frames(80, 50)
    shop.write_folder(folder / "tables", tables)
    with closing(sqlite3.connect(folder / "shop.db")) as connection, connection:
        for name, table in tables.items():
            connection.execute(f"CREATE TABLE {name} ({', '.join(table.columns)})")
            marks = ", ".join("?" * table.width)
            connection.executemany(f"INSERT INTO {name} VALUES ({marks})", table.rows())
    flags = ["--database", str(folder / "shop.db"), "--out", str(folder / "out"), "--rows", "new"]
    with pytest.raises(SystemExit):
        main(["fit", *FIT, *flags])
    return folder


@pytest.fixture
def predict(fitted, run, tmp_path, monkeypatch):
    shutil.copytree(fitted, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return lambda *flags, database="shop.db", **how: run(
        "predict", "out/model.safetensors", "--database", database, *flags, **how
    )


def test_new_rows_are_those_without_a_label(predict):
    new = pl.read_csv("out/predictions.csv")
    assert new["id"].to_list() == [*range(51, 81)]
    assert predict("--out", "all.csv", "--json").json["rows"] == 80
    assert predict("--out", "new.xlsx", "--rows", "new", "--json").json["rows"] == 30
    answers = new.select("id", "prediction")
    assert pl.read_csv("all.csv")[50:].select("id", "prediction").equals(answers)
    assert pl.read_excel("new.xlsx").select("id", "prediction").equals(answers)
    assert "all, new" in predict("--out", "x.csv", "--rows", "old", status=2).err


def test_predictions_go_back_into_the_database_that_is_read(predict, run, tmp_path):
    for out in ("shop.db", f"sqlite:///{tmp_path}/shop.db"):
        said = predict("--out", out, "--table", "scores", "--if-exists", "replace").out
        assert "table 'scores' of" in said
        for table in ("Customers", "main.brands"):
            flags = "--out", out, "--table", table, "--if-exists", "replace"
            assert "The model reads" in predict(*flags, status=2).err
    joined = "SELECT count(*), typeof(id) FROM scores JOIN customers ON id = customer_id"
    assert execute("shop.db", joined) == [(80, "integer")]
    found = run("inspect", "--database", "shop.db", *FIT[:4], "--json")
    assert "scores" not in found.json["data"]["schema"]["kinds"]
    assert "'scores', which hopstack wrote" in found.err


def test_a_file_in_the_folder_of_tables_is_written_every_night(predict, run):
    for _ in range(2):
        predict("--out", "tables/customer_scores.csv", database="tables")
    found = run("inspect", "--database", "tables", *FIT[:4], "--json")
    assert "customer_scores" not in found.json["data"]["schema"]["kinds"]
    assert "'customer_scores', which hopstack wrote" in found.err
    assert "is an input" in predict("--out", "tables/orders.csv", database="tables", status=2).err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--out shop.db", "Name the table to write with --table"),
        ("--out a.csv --table scores", "is not a database"),
        ("--out a.csv --if-exists append", "is not a database"),
        ("--out a.db --table scores --if-exists overwrite", "fail, append, replace"),
        ("--out shop.db --table orders", "The model reads 'orders'"),
        ("--out other://ann:secret@127.0.0.1/shop --table scores", "no driver for other://"),
    ],
)
def test_a_bad_destination_is_refused_before_the_work(predict, monkeypatch, flags, cause):
    monkeypatch.delattr(Pipeline, "blocks")
    said = predict(*flags.split(), status=2).err
    assert cause in said
    assert "secret" not in said


@pytest.mark.parametrize(
    "command",
    [
        "fit --out",
        "tune --out",
        "suggest --out",
        "fit --out x --embeddings",
        "inspect --save-config",
    ],
)
def test_no_command_makes_a_folder_of_a_url(run, files, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    before, (name, *flags) = set(tmp_path.iterdir()), command.split()
    said = run(name, *files, *flags, "postgresql://ann:secret@127.0.0.1/shop", status=2).err
    assert "is a URL" in said
    assert "secret" not in said
    assert set(tmp_path.iterdir()) == before


def test_from_python(predict, postgres):
    model = hopstack.load("out/model.safetensors")
    data = hopstack.read_graph(database="shop.db", schema=model.schema_)
    model.write_predictions(data, postgres, table="scores", rows="new")
    expected = model.predict_frame(data, rows="new").select("id", "prediction").rows()
    assert execute(postgres, "SELECT id, prediction FROM scores ORDER BY id") == expected
    assert len(expected) == 30
    with pytest.raises(hopstack.InputError, match="is a URL"):
        model.save(postgres)


def test_python_does_not_overwrite_what_it_read(predict):
    model = hopstack.load("out/model.safetensors")
    data = hopstack.read_graph(database="tables", schema=model.schema_)
    with pytest.raises(hopstack.InputError, match="is an input"):
        model.write_predictions(data, "tables/orders.csv")
    for _ in range(2):
        data = hopstack.read_graph(database="tables", schema=model.schema_)
        model.write_predictions(data, "tables/scores.parquet")
    assert pl.read_parquet("tables/scores.parquet").height == 80


def test_predictions_that_serve_as_labels_are_not_replaced(predict):
    flags = "--out", "shop.db", "--table", "scores", "--if-exists", "replace"
    predict(*flags)
    assert (
        "reads 'scores'" in predict(*flags, "--labels", "scores", "--label", "given", status=2).err
    )


def test_an_append_that_lacks_a_column_is_refused_before_the_work(predict, monkeypatch):
    flags = "--out", "shop.db", "--table", "scores", "--if-exists", "append"
    predict(*flags)
    predict(*flags)
    monkeypatch.delattr(Pipeline, "blocks")
    assert "lacks the column 'prediction_set'" in predict(*flags, "--coverage", 0.8, status=2).err
    execute("shop.db", "ALTER TABLE scores DROP COLUMN confidence")
    assert "lacks the column 'confidence'" in predict(*flags, status=2).err


def test_a_table_gets_the_columns_of_a_composite_id(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = ", ".join(f"('a|{k % 2}', {k // 2}, {k % 7}, {k % 7 * 1.5 + k})" for k in range(60))
    made = (
        "CREATE TABLE people (shop TEXT, n INTEGER, age INTEGER, spend REAL, PRIMARY KEY (shop, n))"
    )
    execute("a.db", made, f"INSERT INTO people VALUES {values}")
    run("fit", "--database", "a.db", "--label", "spend", *FIT[4:], "--out", "out")
    flags = "--database", "a.db", "--out", "a.db", "--table", "scores", "--if-exists"
    for action in ("fail", "replace", "append"):
        run("predict", "out/model.safetensors", *flags, action)
    joined = "SELECT count(*), typeof(scores.n) FROM scores JOIN people USING (shop, n)"
    assert execute("a.db", f"{joined} WHERE given = spend") == [(120, "integer")]
