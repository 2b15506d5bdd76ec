import json
from datetime import timedelta

import market
import polars as pl
import pytest

from hopstack.cli import main

DATED = ("--label", "state", "--time", "date", "--horizon", "10d")


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """The flags of the files, and the folder of their results."""
    folder = tmp_path_factory.mktemp("market")
    files = market.write(folder, market.tables())
    with pytest.raises(SystemExit, match="0"):
        main([str(each) for each in ("fit", *files, *DATED, "--out", folder / "out")])
    return files, folder / "out"


def test_each_question_is_answered_in_order_with_its_time(fitted):
    answers = pl.read_csv(fitted[1] / "predictions.csv", try_parse_dates=True)
    assert answers["id", "time"].rows() == market.tables()["questions"]["account_id", "date"].rows()


def test_the_estimate_and_the_report_go_by_periods(fitted):
    estimate = json.loads((fitted[1] / "summary.json").read_text())["estimate"]
    assert estimate["low"] < estimate["value"] <= estimate["high"]
    assert estimate["value"] > estimate["features_only"] + 0.15
    page = (fitted[1] / "report.html").read_text("utf-8")
    assert "The history helped." in page
    assert len(estimate["periods"]) == 5
    assert all(f'"row">{period["from"]}<' in page for period in estimate["periods"])


def test_a_saved_model_answers_as_of_a_date_without_the_labels(fitted, run, tmp_path):
    files, out = fitted
    model, later = out / "model.safetensors", tmp_path / "later.csv"
    said = run("predict", model, *files[:-2], "--at", market.LAST, "--out", later)
    assert "look inactive" not in said.err
    assert "'calls', which the rows to predict lack" in said.err
    answers = pl.read_csv(later)
    assert answers["time"].to_list() == [str(market.LAST)] * market.ACCOUNTS
    fit = pl.read_csv(out / "predictions.csv").tail(market.ACCOUNTS)
    assert (answers["prediction"] == fit["prediction"]).mean() > 0.9

    far = market.LAST + timedelta(900)
    assert "look inactive" in run("predict", model, *files[:-2], "--at", far, "--out", later).err


def test_explain_names_the_part_of_the_history(fitted, run):
    files, out = fitted
    found = run("explain", out / "model.safetensors", *files, "--node", "a1", "--json").json
    assert found["time"] == str(market.LAST)
    assert "edges" in found["reasons"][0]["name"]


def test_evaluate_goes_forward(fitted, run):
    flags = ("--split", "time:2", "--effort", "quick", "--json")
    found = run("evaluate", *fitted[0], *DATED, *flags).json
    assert len(found["runs"]) == 2
    assert found["scores"]["accuracy"]["mean"] > 0.85


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        ("fit --model gcn --out {}", "use the model auto"),
        ("tune --out {}", "Use fit"),
        ("suggest --out {}.csv", "fit with --flag-top"),
        ("inspect --spectrum", "Leave out --time"),
        ("evaluate --split folds:5", "use time:4"),
    ],
)
def test_what_would_see_the_future_refuses(command, remedy, fitted, run, tmp_path):
    words = [word.format(tmp_path / "out") for word in command.split()]
    assert remedy in " ".join(run(*words, *fitted[0], *DATED, status=2).err.split())


def test_dated_edges_can_be_inspected_without_labels(fitted, run):
    found = run("inspect", *fitted[0][:3], "--time", "date", "--json").json["data"]
    assert (found["time"]["questions"], found["time"]["dates"]) == (market.ACCOUNTS, 1)
