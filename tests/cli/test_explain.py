import sqlite3
from contextlib import closing

import polars as pl
import pytest


@pytest.fixture
def model(run, files, tmp_path):
    flags = ["--model", "gcn", "--set", "epochs=15", "--effort", "quick", "--no-report"]
    run("fit", *files, "--label", "tree", *flags, "--out", tmp_path / "out")
    return tmp_path / "out" / "model.safetensors"


def test_it_speaks_in_the_users_ids_and_columns(run, files, model):
    found = run("explain", model, *files, "--node", "050", "--json").json
    shown = run("explain", model, *files, "--node", "050").out
    assert shown == run("explain", model, *files, "--node", "050").out
    assert shown.split()[:4] == ["Node", "050", "Prediction", "cedar"]
    neighbour, reason = found["neighbours"][0], found["reasons"][0]
    assert f"{100 * neighbour['effect']:+.1f} points  {neighbour['id']} (" in shown
    assert reason["text"] in shown
    assert f"{reason['name']} is {reason['value']} (typical: {reason['typical']}), " in shown
    assert reason["column"].startswith("x")
    assert f"alike  {found['labelled'][0]['id']} (given cedar" in shown
    assert "This model uses labels only in training, not when it predicts" in shown


def test_another_class_can_be_asked_about(run, files, model):
    found = run("explain", model, *files, "--node", "050", "--class", "Ash", "--json").json
    assert (found["prediction"], found["class"]) == ("cedar", "ash")
    assert found["probability"] < 0.5


def test_a_near_miss_of_an_id_gets_a_hint(run, files, model):
    assert "such as '050'" in run("explain", model, *files, "--node", "50", status=2).err


def test_fit_and_predict_write_the_same_reasons_and_the_config_repeats_them(run, files, tmp_path):
    out, again = tmp_path / "out", tmp_path / "again.csv"
    flags = "--label", "tree", "--effort", "quick", "--no-report", "--reasons", 2
    drivers = run("fit", *files, *flags, "--out", out, "--json").json["drivers"]
    written = pl.read_csv(out / "predictions.csv")
    assert written.columns[-2:] == ["reason_1", "reason_2"]
    assert written["reason_1"].str.contains(r", [+-][\d.]+ points? for (ash|birch|cedar)$").all()
    assert written["reason_1"].str.contains(drivers[0]["name"], literal=True).any()
    model = out / "model.safetensors"
    run("predict", model, *files, "--reasons", 2, "--out", again)
    assert again.read_text() == (out / "predictions.csv").read_text()
    run("predict", model, "--config", out / "config.toml", "--out", tmp_path / "third.csv")
    assert (tmp_path / "third.csv").read_text() == again.read_text()
    assert (
        "--reasons" in run("predict", model, *files, "--reasons", -1, "--out", again, status=2).err
    )


def test_reasons_are_written_to_a_database_that_is_still_ours(run, files, model, tmp_path):
    to = "--out", tmp_path / "club.sqlite", "--table", "trees", "--reasons", 1
    run("predict", model, *files, *to)
    run("predict", model, *files, *to, "--if-exists", "replace")
    with closing(sqlite3.connect(tmp_path / "club.sqlite")) as connection:
        found = connection.execute("SELECT count(*), max(reason_1) FROM trees").fetchone()
    assert found[0] == 90
    assert "typical" in found[1]
