import json
import subprocess
import sys

import generated
import numpy as np
import polars as pl
import pytest

from hopstack.pipeline.pipeline import Pipeline

QUICK = ["--label", "tree", "--model", "gcn", "--set", "epochs=25"]
COMMANDS = ["demo", "fit", "predict", "inspect", "evaluate", "tune", "explain", "suggest"]
COMMANDS += ["reproduce", "serve"]


def table(path):
    return pl.read_csv(path, infer_schema=False)


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True)


def test_help_answers_without_torch():
    result = python("-X", "importtime", "-m", "hopstack", "--help")
    assert all(command in result.stdout for command in COMMANDS)
    assert "typer" in result.stderr
    assert "torch" not in result.stderr


def test_a_label_that_the_terminal_cannot_show_is_spelt_out(files, tmp_path, monkeypatch):
    nodes = table(tmp_path / "nodes.csv")
    nodes.with_columns(pl.col("tree").replace("ash", "ясень")).write_csv(tmp_path / "nodes.csv")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert r"\u044f" in python("-m", "hopstack", "inspect", *files, "--label", "tree").stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_shows_an_example(run, command):
    assert f"hopstack {command} " in run(command, "--help").out.partition("Example")[2]


def test_fit_writes_its_files_and_another_process_predicts_the_same(run, files, tmp_path):
    out = tmp_path / "out"
    summary = run("fit", *files, *QUICK, "--out", out, "--json").json
    written = table(out / "predictions.csv")
    assert written.columns == [
        "id",
        "prediction",
        "confidence",
        "given",
        "p_ash",
        "p_birch",
        "p_cedar",
    ]
    assert written["id"].to_list() == [f"{k:03}" for k in range(90)]
    assert written["given"].to_list() == table(tmp_path / "nodes.csv")["tree"].to_list()
    assert np.mean(written["prediction"].to_numpy() == generated.communities()[2]) > 0.9
    assert summary == json.loads((out / "summary.json").read_text())
    assert summary["estimate"]["low"] < summary["estimate"]["value"] <= summary["estimate"]["high"]

    python(
        "-m", "hopstack", "predict", out / "model.safetensors", *files, "--out", out / "again.csv"
    )
    assert table(out / "again.csv").equals(written)


def test_predict_takes_new_nodes_shuffled_columns_and_no_labels(run, files, tmp_path):
    run("fit", *files, *QUICK, "--out", tmp_path / "out", "--no-report")
    nodes = table(tmp_path / "nodes.csv").drop("tree")
    nodes = pl.concat([nodes, nodes[:1].with_columns(id=pl.lit("new"))]).with_columns(extra=1)
    nodes.select(reversed(nodes.columns)).write_csv(tmp_path / "nodes.csv")
    with (tmp_path / "edges.csv").open("a") as edges:
        edges.write("new,003\nnew,006\n")
    run("predict", tmp_path / "out/model.safetensors", *files, "--out", tmp_path / "new.parquet")
    last = pl.read_parquet(tmp_path / "new.parquet").row(-1, named=True)
    assert (last["id"], last["prediction"], last["given"]) == ("new", "ash", None)


def test_multilabel_from_end_to_end(run, files, tmp_path):
    nodes = table(tmp_path / "nodes.csv")
    nodes.with_columns(pl.col("tree").replace("cedar", "ash|birch")).write_csv(
        tmp_path / "nodes.csv"
    )
    shown = run("fit", *files, *QUICK, "--label-separator", "|", "--out", tmp_path / "out").out
    run("predict", tmp_path / "out/model.safetensors", *files, "--out", tmp_path / "again.csv")
    written = table(tmp_path / "again.csv")
    assert written["given"][:3].to_list() == ["ash", "birch", "ash|birch"]
    assert np.mean(written["prediction"][2::3].to_numpy() == "ash|birch") > 0.8
    assert "micro-f1" in shown
    assert "macro-f1" in shown


@pytest.fixture
def graph_files(tmp_path):
    graphs, names = generated.shapes()
    edges = [
        (g, a, b)
        for g, graph in enumerate(graphs)
        for a, b in zip(*graph.adjacency.nonzero(), strict=True)
    ]
    pl.DataFrame(edges, ["shape", "source", "target"], orient="row").write_csv(tmp_path / "e.csv")
    pl.DataFrame({"shape": range(40), "kind": names}).write_csv(tmp_path / "labels.csv")
    return ["--edges", tmp_path / "e.csv", "--graph-id", "shape"], [
        "--graph-labels",
        tmp_path / "labels.csv",
        "--label",
        "kind",
        "--model",
        "fb-gin",
    ]


def test_whole_graphs_from_end_to_end(run, graph_files, tmp_path):
    data, labels = graph_files
    run("fit", *data, *labels, "--set", "epochs=25", "--effort", "quick", "--out", tmp_path / "out")
    run("predict", tmp_path / "out/model.safetensors", *data[:2], "--out", tmp_path / "again.csv")
    assert table(tmp_path / "again.csv")["prediction"].to_list() == ["ring", "star"] * 20


def test_the_gin_protocol_is_named_optimistic_beside_the_plain_figure(run, graph_files):
    short = ["--set", "epochs=3", "--set", "batches_per_epoch=2", "--split", "folds:2"]
    shown = run("evaluate", *graph_files[0], *graph_files[1], *short, "--protocol", "gin").out
    assert "accuracy" in shown
    assert "optimistic" in shown.partition("GIN protocol")[2]


def test_evaluate_reports_the_mean_of_its_runs(run, files):
    flags = ["--split", "per-class:2", "--runs", 3, "--no-validation", "--seed", 5, "--json"]
    result = run("evaluate", *files, *QUICK, *flags).json
    assert [each["seed"] for each in result["runs"]] == [5, 6, 7]
    assert result["runs"][0]["labels"] == {"train": 6, "val": 0, "test": 16}
    assert result["mean"] == pytest.approx(
        np.mean([r["scores"]["accuracy"] for r in result["runs"]])
    )


def test_one_class_taking_every_prediction_is_a_warning(run, files, tmp_path):
    labels = pl.Series("tree", ["rare"] + ["common"] * 89)
    table(tmp_path / "nodes.csv").with_columns(labels).write_csv(tmp_path / "nodes.csv")
    result = run("fit", *files, *QUICK, "--set", "class_weights=none", "--out", tmp_path, "--quiet")
    assert "Every prediction is 'common'" in result.err
    assert "pr-auc" in result.out


def test_users_text_is_not_terminal_markup(run, files, tmp_path):
    out = tmp_path / "[red]x"
    assert str(out) in run("fit", *files, *QUICK, "--out", out, "--no-report").out


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--group", "tre"], "'tree'"),
        (["--set", "width"], "KEY=VALUE"),
        (["--set", "dept=2"], "'depth'"),
        (["--set", "lr=1e30"], "diverged"),
        (["--class-shares", "a=b"], "--class-shares takes"),
        (["--edges", "nowhere.csv"], "nowhere.csv"),
    ],
)
def test_bad_input_gets_one_message_and_spares_earlier_results(
    run, files, tmp_path, flags, message
):
    command = ["fit", *files, *QUICK, "--out", tmp_path / "out", "--quiet", "--no-report"]
    run(*command)
    before = contents(tmp_path / "out")
    result = run(*command, *flags, status=2)
    assert message in result.err
    assert (result.out, result.err.count("\n")) == ("", 1)
    assert contents(tmp_path / "out") == before


def test_ctrl_c_while_writing_spares_earlier_results(run, files, tmp_path, monkeypatch):
    command = ["fit", *files, *QUICK, "--out", tmp_path / "out", "--no-report"]
    run(*command)
    before = contents(tmp_path / "out")

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Pipeline, "save", interrupt)
    run(*command, "--seed", 1, status=130)
    assert contents(tmp_path / "out") == before


def test_outputs_are_checked_before_training(run, files, tmp_path, monkeypatch):
    monkeypatch.delattr(Pipeline, "fit")
    assert "not a folder" in run("fit", *files, *QUICK, "--out", files[1], status=2).err
    assert ".parquet" in run("predict", "model", *files, "--out", "a.json", status=2).err
    assert "is an input" in run("predict", "model", *files, "--out", files[1], status=2).err


def test_demo_is_accurate_and_spares_a_users_files(run, tmp_path):
    result = run("demo", "--out", tmp_path, "--json").json
    assert result["true_accuracy"] > 0.85
    assert result["command"].startswith(f"hopstack fit --edges {tmp_path / 'edges.csv'}")
    (tmp_path / "nodes.csv").write_text("mine")
    assert "would be overwritten" in run("demo", "--out", tmp_path, status=2).err
    assert (tmp_path / "nodes.csv").read_text() == "mine"


def test_tune_prints_flags_that_repeat_its_model(run, files, tmp_path):
    result = run(
        "tune", *files, *QUICK, "--seed", 5, "--trials", 4, "--out", tmp_path / "tuned", "--json"
    ).json
    flags = result["tuning"]["flags"].split()
    run("fit", *files, "--label", "tree", *flags, "--out", tmp_path / "again", "--no-report")
    assert table(tmp_path / "again/predictions.csv").equals(
        table(tmp_path / "tuned/predictions.csv")
    )


def test_predict_remembers_the_columns_that_fit_was_told(run, files, tmp_path):
    edges, nodes = table(tmp_path / "edges.csv"), table(tmp_path / "nodes.csv")
    edges.select(
        payee="target", payer="source", calls=pl.int_range(pl.len()) % 9 + 1, weight=0.5
    ).write_csv(tmp_path / "edges.csv")
    nodes.with_columns(
        pl.col("tree").fill_null("later"), code="id", id=pl.col("id").reverse()
    ).write_csv(tmp_path / "nodes.csv")
    told = ["--source", "payer", "--target", "payee", "--weight", "calls", "--directed"]
    told += ["--id", "code", "--ignore", "id", "--unlabelled", "later", "--model", "fb-snowball"]
    run("fit", *files, *QUICK, *told, "--effort", "quick", "--out", tmp_path / "out", "--no-report")
    run("predict", tmp_path / "out/model.safetensors", *files, "--out", tmp_path / "again.csv")
    assert table(tmp_path / "again.csv").equals(table(tmp_path / "out/predictions.csv"))


def test_a_split_column_is_known_by_its_values(run, files, tmp_path):
    parts = pl.Series("fold", ["train", "train", "train", "train", "Test"] * 18)
    table(tmp_path / "nodes.csv").with_columns(parts).write_csv(tmp_path / "nodes.csv")
    result = run("inspect", *files, "--label", "tree", "--json")
    assert result.json["data"]["split"] == {"train": 24, "val": 0, "test": 6, "count": 1}
    assert "The train/test split is in column 'fold'" in result.err


def test_a_group_column_reaches_the_estimate_the_report_and_later_commands(run, files, tmp_path):
    nodes, out = table(tmp_path / "nodes.csv"), tmp_path / "out"
    woods = [f"{' WOOD' if k % 2 else 'wood'} {k // 6}" for k in range(len(nodes))]
    nodes.with_columns(wood=pl.Series(woods)).write_csv(tmp_path / "nodes.csv")
    data = [*files, "--label", "tree", "--group", "wood", "--effort", "quick"]
    shown = run("fit", *data, "--out", out).out
    summary = json.loads((out / "summary.json").read_text(encoding="utf-8"))
    sample = summary["estimate"]["sample"]
    assert (sample["held_out_together"], sample["independent"]) == ("groups of 'wood'", 5)
    assert "wood" not in [column["column"] for column in summary["columns"]]
    assert sample["text"] in shown
    assert "new groups of &#39;wood&#39;" in (out / "report.html").read_text(encoding="utf-8")

    runs = run("evaluate", *data, "--split", "group:5", "--json").json["runs"]
    assert [each["labels"]["test"] for each in runs] == [6] * 5
    nodes.write_csv(tmp_path / "nodes.csv")
    run("predict", out / "model.safetensors", *files, "--out", tmp_path / "new.csv")
