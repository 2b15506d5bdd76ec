import numpy as np
import polars as pl
import pytest

import hopstack

QUICK = ["--label", "tree", "--model", "label-propagation", "--effort", "quick", "--no-report"]


def test_sets_are_one_more_column_and_predict_gives_the_same(run, files, tmp_path):
    plain, out, again = tmp_path / "plain", tmp_path / "out", tmp_path / "again.csv"
    run("fit", *files, *QUICK, "--out", plain)
    summary = run("fit", *files, *QUICK, "--out", out, "--coverage", 0.96, "--json").json
    shown = run("predict", out / "model.safetensors", *files, "--out", again, "--coverage", 0.96)
    table = pl.read_csv(out / "predictions.csv")
    without = pl.read_csv(plain / "predictions.csv")
    assert table.columns[:-1] == without.columns
    assert table["prediction"].equals(without["prediction"])
    assert table.equals(pl.read_csv(again))
    sets = table["prediction_set"].str.split(";")
    assert sets.list.contains(table["prediction"]).all()
    assert summary["prediction_sets"]["mean_size"] == pytest.approx(sets.list.len().mean())
    assert "96% coverage" in shown.out


def test_too_few_labels_give_a_warning_and_the_predictions(run, files, tmp_path):
    shown = run("fit", *files, *QUICK, "--out", tmp_path, "--coverage", 0.99, "--quiet")
    assert "too few labels to promise 99% coverage" in shown.err
    assert "prediction_set" not in pl.read_csv(tmp_path / "predictions.csv").columns


def test_a_class_that_holds_the_separator_stays_whole(run, files, tmp_path):
    pl.read_csv(files[3], infer_schema=False).with_columns(pl.col("tree") + ";x").write_csv(
        files[3]
    )
    summary = run("fit", *files, *QUICK, "--out", tmp_path, "--coverage", 0.9, "--json").json
    assert summary["prediction_sets"]["separator"] == "|"


def test_embeddings_are_what_transform_gives(run, files, tmp_path):
    model, table, array = (tmp_path / name for name in ("model.safetensors", "e.csv", "e.npy"))
    run("fit", *files, *QUICK, "--out", tmp_path, "--embeddings", table)
    run("predict", model, *files, "--out", tmp_path / "p.csv", "--embeddings", array)
    graph = hopstack.read_graph(edges=files[1], nodes=files[3], label="tree")
    written = pl.read_csv(table, schema_overrides={"id": pl.String})
    assert written["id"].to_list() == graph.ids.to_list()
    assert np.array_equal(np.load(array), hopstack.load(model).transform(graph))
    assert np.allclose(written.drop("id").to_numpy(), np.load(array))


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--embeddings", "nodes.csv", "is an input and would be overwritten. Change --embeddings"),
        ("--embeddings", "out/predictions.csv", "needed for the other results"),
        ("--embeddings", "e.xlsx", ".parquet or .npy"),
        ("--embeddings", "nodes.csv/e.csv", "is not a folder"),
        ("--coverage", "90", "between 0 and 1"),
    ],
)
def test_bad_extras_are_refused_before_training(
    run, files, tmp_path, monkeypatch, flag, value, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr("hopstack.workflows.fit.fit_to_folder")
    assert message in run("fit", *files, *QUICK, "--out", "out", flag, value, status=2).err


def test_the_report_is_written_unless_skipped(run, files, tmp_path):
    assert "report.html" in run("fit", *files, *QUICK[:-1], "--out", tmp_path).out
    assert (tmp_path / "report.html").is_file()
    assert "report.html" not in run("fit", *files, *QUICK, "--out", tmp_path).out
    assert not (tmp_path / "report.html").exists()
