from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hopstack.papers import claims, page
from hopstack.papers.claims import judge, judge_reach
from hopstack.papers.gain import Gain
from hopstack.papers.readings import readings
from hopstack.papers.run_log import RunLog

DOCS, RESULTS = (Path(__file__).parents[2] / name for name in ("docs", "results"))
AHEAD, LEVEL, BEHIND = Gain("a", [2, 3, 4]), Gain("b", [-1, 0, 3]), Gain("c", [-2, -3, -4])


def test_the_docs_show_the_stored_runs():
    """If this fails: hopstack reproduce --out results --page docs --minutes 0"""
    log = RunLog(RESULTS)
    assert (DOCS / page.PAGE).read_text("utf-8") == page.markdown(log, DOCS)
    stored = pl.read_csv(RESULTS / page.TABLE, infer_schema_length=None)
    assert_frame_equal(stored, page.table(log))


def test_a_run_cell_is_shown_beside_the_paper_and_the_others_say_what_they_cost(log, fill):
    fill("ceiling-2/krylov/cora/0.005", [68.0, 70.0, 72.0])
    text = page.markdown(log, DOCS)
    assert "| Truncated Krylov | paper | 72.2 | 75.7 |" in text
    assert "|  | ours | **70.0** ± 1.2 (3), −2.2 | not run (" in text
    assert "| M3S | quoted | 61.5 |" in text


def test_a_cell_run_in_junes_way_stands_for_its_twin_from_five_runs(log, fill):
    fill("ceiling-2/krylov/cora/0.005", [70.2] * 5)
    fill("ceiling-2-june/krylov/cora/0.005", [71.2] * 5)
    fill("ceiling-2/krylov/cora/0.01", [72.7] * 5)
    fill("ceiling-2-june/krylov/cora/0.01", [0.0] * 4)
    assert next(claims.first_paper(log)).evidence.startswith("−2.0 on average")


def test_the_gin_protocol_takes_one_epoch_for_all_folds_and_needs_them_all(log, fill, cells):
    name = "missing-half-3/gin-0/mutag"
    folds = [{"score": 50, "curve": [100, 80]}, {"score": 60, "curve": [40, 70]}] * 5
    fill(name, folds[:9])
    assert [reading["mean"] for reading in readings(cells[name], log)] == [None, None]
    fill(name, folds)
    found = [(r["measure"], r["mean"], r["difference"]) for r in readings(cells[name], log)]
    assert found == [("gin-protocol", 75, -14.4), ("score", 55, None)]


@pytest.mark.parametrize(
    ("gains", "verdict", "reach"),
    [
        ([AHEAD], "Held", "Held"),
        ([AHEAD, LEVEL], "Held in 1 of 2", "Held"),
        ([AHEAD, BEHIND], "Held in 1 of 2", "Held in 1 of 2"),
        ([AHEAD, BEHIND, BEHIND], "Did not hold", "Did not hold"),
        ([LEVEL], "Not shown", "Held"),
        ([LEVEL, BEHIND], "Did not hold", "Held in 1 of 2"),
        ([Gain("a noisy gap", [-9, 1, -4])], "Not shown", "Not shown"),
        ([Gain("two runs", [5, 5])], "Not run", "Not run"),
    ],
)
def test_verdicts(gains, verdict, reach):
    assert judge("", gains).verdict == verdict
    assert judge_reach("", gains).verdict == reach


def test_each_switch_of_the_ablation_gets_its_own_effect(log, fill, cells):
    for cell in cells.values():
        if cell.experiment == "missing-half-1" and cell.column == "cora":
            channels, _, adaptive = cell.row.split()
            score = 80 + 2 * (channels == "2") - (adaptive == "Y")
            fill(cell.name, [score, score + 1, score + 3])
    found = [(claim.verdict, claim.evidence[:4]) for claim in claims.second_paper(log)]
    assert found[:3] == [("Held", "+2.0"), ("Not shown", "+0.0"), ("Did not hold", "−1.0")]


def test_a_network_is_held_against_the_best_rival(log, fill):
    fill("ceiling-3/krylov/cora/public", [82.0, 82.1, 82.2])
    fill("ceiling-3/gcn/cora/public", [70.0, 70.2, 70.1])
    fill("ceiling-3/gat/cora/public", [81.0, 81.1, 81.3])
    found = [c.evidence[:4] for c in claims.first_paper(log) if c.text.startswith("Table 3")]
    assert found == ["−1.4", "−0.9", "+1.0"]
