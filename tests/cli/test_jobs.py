"""Numbers, known cases, queues and several label columns, through every command."""

import generated
import numpy as np
import polars as pl
import pytest
from scipy import sparse

SIZE = 120
SECTIONS = {
    "numbers": ["Predicted values against true", "Residual", "height was off by"],
    "cases": ["Hidden positives found", "degree alone", "not a probability"],
    "queue": ["Precision against the queue"],
    "gaps": ["Rightly not given"],
}
COLUMNS = {
    "numbers": ["prediction", "low", "high", "given"],
    "cases": ["score", "rank", "given"],
    "queue": [
        "prediction",
        "confidence",
        "given",
        "p_ash",
        "p_birch",
        "p_cedar",
        "rank",
        "flagged",
    ],
    "gaps": ["prediction", "confidence", "given", "p_ash", "p_tall"],
}


@pytest.fixture(params=COLUMNS)
def job(request, tmp_path):
    """Its name, and the flags for the files, for the labels, and for the queue."""
    adjacency, x, truth = generated.communities(SIZE)
    shown, ash = np.arange(SIZE) < 75, truth == "ash"
    labels, flags = {
        "numbers": (
            {"height": [f"{20 * a + b:.2f}" for a, b in zip(ash, x[:, 5], strict=True)]},
            (),
        ),
        "cases": ({}, ("--positives", tmp_path / "cases.txt")),
        "queue": ({"tree": truth}, ()),
        "gaps": ({"ash": ash, "tall": [None, *(truth != "birch")[1:]]}, ()),
    }[request.param]
    nodes = pl.DataFrame(x).with_row_index("id")
    nodes = nodes.with_columns(
        pl.Series(k, [*v]).set(pl.Series(~shown), None) for k, v in labels.items()
    )
    nodes.write_csv(tmp_path / "nodes.csv")
    edges = np.column_stack(sparse.triu(adjacency).nonzero())
    pl.DataFrame(edges, ["source", "target"], orient="row").write_csv(tmp_path / "edges.csv")
    (tmp_path / "cases.txt").write_text("\n".join(map(str, np.flatnonzero(ash & shown))))
    files = ["--edges", tmp_path / "edges.csv", "--nodes", tmp_path / "nodes.csv"]
    named = [*flags, *(word for name in labels for word in ("--label", name))]
    queue = ["--positive", "ash", "--flag-top", 10] * (request.param == "queue")
    return request.param, files, named, queue


def test_fit_and_then_predict_and_explain_with_no_flag_repeated(run, job, tmp_path):
    (name, files, named, queue), out = job, tmp_path / "out"
    shown = run("fit", *files, *named, *queue, "--effort", "quick", "--out", out)
    assert "Expected" in shown.out
    assert ("expect precision" in shown.out) == bool(queue)
    table, page = pl.read_csv(out / "predictions.csv"), (out / "report.html").read_text("utf-8")
    assert table.columns == ["id", *COLUMNS[name]]
    assert [text for text in SECTIONS[name] if text not in page] == []
    assert "report lacks" not in shown.err
    if queue:
        assert table.filter("flagged")["prediction"].to_list() == ["ash"] * 10
        assert table["rank"].count() == SIZE - 75

    run("predict", out / "model.safetensors", *files, "--out", tmp_path / "again.csv")
    assert pl.read_csv(tmp_path / "again.csv").equals(table)
    assert "(typical: " in run("explain", out / "model.safetensors", *files, "--node", 99).out


def test_inspect_suggest_evaluate_and_tune(run, job, tmp_path):
    name, files, named, queue = job
    assert "Labels" in run("inspect", *files, *named, "--energy").out
    suggested = run(
        "suggest", *files, *named, "--count", 3, "--out", tmp_path / "next.csv", "--json"
    )
    assert len(suggested.json["ids"]) == 3

    small = ["--model", "mlp", "--set", "epochs=30", "--effort", "quick", *queue]
    small += ["--metric", "mae"] * (name == "numbers")
    scored = run("evaluate", *files, *named, *small, "--split", "folds:2")
    assert "±" in scored.out
    assert ("Queue" in scored.out) == bool(queue)
    if name in ("numbers", "cases"):
        tuned = run(
            "tune", *files, *named, *small, "--trials", 2, "--out", tmp_path / "t", "--json"
        )
        assert 0 < tuned.json["tuning"]["score"] < 10


def test_evaluate_notices_copies_and_warns_of_groups_that_its_split_parts(run, tmp_path):
    random, first = np.random.default_rng(0), np.arange(200) // 5
    nodes = pl.DataFrame(random.normal(size=(40, 4))[first])
    nodes.with_columns(label=first % 2, patient=first // 2).write_csv(tmp_path / "nodes.csv")
    command = ["evaluate", "--nodes", tmp_path / "nodes.csv", "--model", "label-propagation"]
    assert "copies" in run(*command, "--ignore", "patient", "--split", "folds:2").err
    assert (
        "both training and test" in run(*command, "--group", "patient", "--split", "rate:0.5").err
    )
    assert "Warning" not in run(*command, "--group", "patient", "--split", "group:2").err
