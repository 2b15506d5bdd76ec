"""A command pays only for the libraries that it uses."""

import subprocess
import sys
from pathlib import Path

from hopstack.cli.data import DataFlags


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "hopstack", *map(str, arguments)]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stderr.splitlines()
    names = [line.rpartition("|")[2].strip() for line in lines]
    return {*names, *(name.partition(".")[0] for name in names)}


def test_a_small_fit_needs_no_torch_and_its_predictions_no_scikit_learn(files, tmp_path):
    fit = imported_by("fit", *files, "--label", "tree", "--out", tmp_path / "out")
    assert {"torch", "sklearn", "pandas.core"} & fit == {"sklearn"}
    assert (tmp_path / "out/report.html").exists()
    model = tmp_path / "out/model.safetensors"
    predict = imported_by("predict", model, *files, "--out", tmp_path / "again.csv")
    assert {"torch", "sklearn", "lightgbm", "scipy.linalg", "polars"} & predict == {"polars"}


def test_inspect_needs_neither(files):
    assert {"torch", "sklearn", "polars"} & imported_by("inspect", *files) == {"polars"}


def test_only_data_that_is_known_to_be_small_gets_one_thread_of_polars(tmp_path):
    (small := tmp_path / "small.csv").write_text("a,b\n")
    assert DataFlags(edges=[small], label=["a"]).is_small()
    assert DataFlags(database=str(tmp_path), nodes=[Path("small")]).is_small()
    assert DataFlags(database=str(tmp_path), nodes=[Path("a")], events=Path("b")).is_small()
    assert DataFlags(events=small).is_small()
    (large := tmp_path / "large.csv").write_bytes(bytes(8 << 20))
    assert not DataFlags(edges=[small], labels=large).is_small()
    assert not DataFlags(events=large).is_small()
    assert not DataFlags(database=str(tmp_path)).is_small()
    assert not DataFlags(edges=[tmp_path / "*.csv"]).is_small()
    assert not DataFlags(database="postgresql://localhost/shop").is_small()
    assert not DataFlags(dataset="cora").is_small()
