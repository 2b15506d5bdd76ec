"""The table scores what was held back, and never shows a result of other code or data."""

import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from benchmarks.baselines import groups, histories
from benchmarks.data import dated, generated
from benchmarks.data.problem import Draw, Problem
from benchmarks.data.truth import held_back, scores
from benchmarks.runners.table import __main__ as table
from benchmarks.runners.table import jobs, markdown, runs, sides
from benchmarks.tools.cost import cost_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The benchmarks need Linux.")


def start_anew():
    runs.posed.cache_clear()
    runs._digest_at_start.cache_clear()


@pytest.fixture
def shop(monkeypatch, tmp_path):
    """A small job, with its results in a folder of their own."""
    job = jobs.Job(lambda *given: generated.shop(3000, *given), ("accuracy",), ("groups.shop",))
    monkeypatch.setitem(jobs.JOBS, "shop", job)
    monkeypatch.setattr(runs, "RESULTS", tmp_path)
    monkeypatch.setattr(table, "TABLES", tmp_path)
    start_anew()
    yield "shop"
    start_anew()


@dataclass(frozen=True)
class AlwaysNo:
    source: Path
    edits_itself: bool = field(default=False, repr=False)
    name, face = "now", "command"

    @property
    def code(self):
        return (self.source,)

    def run(self, folder, out, metric, predict):
        if self.edits_itself:
            self.source.write_text("edited")
        return {}, pl.DataFrame({"prediction": ["no"] * 300})


def test_a_result_is_kept_until_its_code_or_data_changes(shop, tmp_path):
    def run():
        start_anew()
        return runs.Run(shop, Draw(), AlwaysNo(source), timed=True)

    (source := tmp_path / "source.py").write_text("first")
    found = run().measure()
    assert run().result()["scores"] == found["scores"]
    source.write_text("second")
    assert run().result() is None
    source.write_text("first")
    assert run().result()
    (runs.posed(shop, Draw()) / "shop/more.csv").write_text("id\n1\n")
    assert run().result() is None


def test_a_result_is_not_kept_if_the_code_changed_while_it_ran(shop, tmp_path):
    (source := tmp_path / "source.py").write_text("first")
    run = runs.Run(shop, Draw(), AlwaysNo(source, edits_itself=True), timed=True)
    with pytest.raises(runs.CodeChangedError):
        run.measure()
    assert run.result() is None


def test_a_row_runs_through_both_faces_beside_its_peer_and_only_once(shop, capsys, caplog):
    caplog.set_level("ERROR", "hopstack")  # So that the level is put back after the runner sets it.
    assert table.main([shop, "--sides", "now", "peers"]) == 0
    first = capsys.readouterr()
    fits = [line.split(" | ") for line in first.out.splitlines() if "Accuracy" in line]
    (ours, theirs), (in_python,) = (map(float, cells[4].split(" / ")) for cells in fits)
    assert ours == in_python
    assert 55 < min(ours, theirs) <= max(ours, theirs) < 95
    assert markdown.MISSING not in first.out
    assert table.main([shop, "--sides", "now", "peers"]) == 0
    assert capsys.readouterr() == (first.out, "")


def test_scores_are_of_the_rows_held_back_and_skip_gaps():
    truth = held_back(
        np.array([False, True, True, True]),
        p_a=pl.Series([1, 0, 1, 1]),
        p_b=pl.Series([1, 0, None, 1]),
    )
    answers = pl.DataFrame({"p_a": [0.0, 0.2, 0.1, 0.3], "p_b": [0.0, 0.2, 0.1, 0.3]})
    assert scores(truth, answers, ("roc-auc",)) == {"roc-auc": (0.5 + 1) / 2}


def test_the_mean_speed_up_is_geometric_and_needs_every_job():
    def taking(seconds):
        return [{"fit": {"cpu": seconds, "wall": 1}}]

    rows = {
        (job, "command"): {"now": taking(1), "release": taking(8 if k % 2 else 2)}
        for k, job in enumerate(jobs.HEADLINE)
    }
    assert "**4.00×** as fast as the release in CPU time" in markdown.mean_speed_up(rows)
    rows["bace", "command"]["now"] = []
    assert markdown.mean_speed_up(rows) == "The mean speed-up lacks 1 of its 10 jobs."


def test_a_release_that_is_not_in_the_history_is_named(tmp_path):
    with pytest.raises(SystemExit, match="commit 0000000, is not in this copy"):
        sides.unpack("0000000", tmp_path / "release")
    assert not any(tmp_path.iterdir())


def test_a_command_is_charged_its_own_memory_and_not_the_runners():
    held = np.ones(2**25)
    small, large = (
        cost_of([sys.executable, "-S", "-c", f"b'x' * {size}"], {}) for size in (1, 10**8)
    )
    assert small["peak"] < 0.05 < 0.1 < large["peak"] < held.nbytes / 1e9
    with pytest.raises(subprocess.CalledProcessError) as failure:
        cost_of([sys.executable, "-S", "-c", "1 / 0"], {})
    assert "ZeroDivisionError" in failure.value.stderr


def test_a_peers_history_is_of_earlier_events_only():
    rows = pl.DataFrame({"id": [1, 2], "now": [10, 10]})
    events = pl.DataFrame({"id": [1, 1, 1, 2], "when": [4, 9, 10, 11], "paid": [1, 2, 4, 8]})
    made = histories.history(rows, events, [pl.sum("paid")], 1)
    np.testing.assert_equal(made, [[2, 1, 6, 3], [np.nan] * 4])


def test_spend_is_repeated_from_the_purchases_of_the_last_90_days(tmp_path):
    (edges := tmp_path / "lines.csv").write_text(
        "InvoiceNo,StockCode,CustomerID,InvoiceDate,Quantity,UnitPrice\n"
        "1,a,7,2011-01-01 09:00,1,100\n2,a,7,2011-05-01 09:00,2,3\n2,b,7,2011-05-01 09:00,1,4\n"
        "C3,a,7,2011-05-02 09:00,-1,3\n4,a,8,2011-06-02 09:00,1,50\n"
    )
    (labels := tmp_path / "labels.csv").write_text("CustomerID,date\n7,2011-06-01\n8,2011-06-01\n")
    problem = Problem("NodeRegressor", {"edges": edges, "labels": labels}, 0)
    assert histories.spend_again(problem, None)["prediction"].tolist() == [10, 0]


def test_a_peers_group_means_never_count_a_rows_own_label():
    alone, known = pl.Series([[name] for name in "abcdef"]), np.arange(6) < 4
    assert not groups.group_means(alone, np.arange(6.0)[:, None], known, 0).any()


@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize("name", ["f1-top3", "retail-churn", "bitcoin_otc"])
def test_development_is_scored_on_earlier_dates_and_other_seeds(name, tmp_path):
    if not dated.TABLES.is_dir():
        pytest.skip("It needs the tables.")

    def seed_and_date(draw, pick):
        problem, truth = jobs.JOBS[name].pose(tmp_path, draw)
        return problem.seed, pick(pl.read_csv(problem.data["labels"])["date"][truth["row"]])

    seed, last = seed_and_date(Draw(3, development=True), max)
    reported_seed, first = seed_and_date(Draw(0), min)
    assert last < first
    assert seed >= reported_seed + 100
