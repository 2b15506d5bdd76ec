import shutil
from types import SimpleNamespace

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

from hopstack.pipeline.pipeline import Pipeline
from hopstack.runtime.store import rows


@pytest.fixture
def small(tmp_path, monkeypatch, any_budget):
    """Flags that send even a small graph through files, in several batches."""
    monkeypatch.setattr(rows, "CELLS_AT_ONCE", 500)
    return ["--memory", "1K", "--work-folder", tmp_path / "work"]


def test_fit_and_predict_go_through_files(run, files, small, tmp_path):
    out, sets = tmp_path / "out", ["--coverage", "0.8"]
    fit = ["fit", *files, "--label", "tree", "--effort", "quick", "--out", out, *sets, "--json"]
    fitted = run(*fit, *small, "--embeddings", tmp_path / "mapped.npy")
    assert "the work uses files" in fitted.err
    assert fitted.json["report"] == "report.html"
    assert "could not" not in fitted.err
    assert "lacks" not in fitted.err
    written = pl.read_csv(out / "predictions.csv", schema_overrides={"id": pl.String})
    sizes = written["prediction_set"].str.split(fitted.json["prediction_sets"]["separator"])
    assert fitted.json["prediction_sets"]["mean_size"] == pytest.approx(sizes.list.len().mean())

    predict = ["predict", out / "model.safetensors", *files, *sets, "--out", tmp_path / "a.parquet"]
    for flags in (small, []):
        said = run(*predict, *flags, "--embeddings", tmp_path / "again.npy").err
        assert ("the work uses files" in said) == bool(flags)
        found = pl.read_parquet(tmp_path / "a.parquet")
        assert_frame_equal(found.select(~cs.float()), written.select(~cs.float()))
        np.testing.assert_allclose(found.select(cs.float()), written.select(cs.float()), atol=0.01)
        vectors = (np.load(tmp_path / name) for name in ("again.npy", "mapped.npy"))
        np.testing.assert_allclose(*vectors, atol=0.02)
    assert not list((tmp_path / "work").iterdir())


def test_evaluate_scores_the_same_through_files(run, files, small):
    evaluate = ["evaluate", *files, "--label", "tree", "--split", "folds:3", "--json"]
    evaluate += ["--model", "krylov", "--set", "epochs=5", "--set", "blocks=3"]
    mapped = run(*evaluate, *small)
    assert mapped.err.count("the work uses files") == 1
    assert mapped.json["mean"] == run(*evaluate).json["mean"]


def test_another_model_is_refused(run, files, small, tmp_path):
    fit = ["fit", *files, "--label", "tree", "--model", "snowball", "--out", tmp_path / "out"]
    assert (
        "snowball needs more memory than the budget, and cannot work from disk"
        in run(*fit, *small, status=2).err
    )


def test_no_room_for_the_predictions_is_refused_before_the_work(run, files, tmp_path, monkeypatch):
    fit = ["fit", *files, "--label", "tree", "--model", "label-propagation", "--no-report"]
    run(*fit, "--out", tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100))
    for step in ("fit", "blocks"):
        monkeypatch.setattr(Pipeline, step, lambda *_: pytest.fail("it started"))
    for command in (fit, ["predict", tmp_path / "model.safetensors", *files]):
        said = run(*command, "--out", tmp_path / "new.csv", status=2).err
        assert "of disk" in said
        assert "another disk with --out" in said
