"""Commands with too little room, a rival, or flags that do not apply."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import polars as pl
import pytest
import torch

from hopstack.cli import main
from hopstack.pipeline.pipeline import Pipeline
from hopstack.runtime.store import writing

PROPAGATE = ["--label", "tree", "--model", "label-propagation"]
PRESET = ["--label", "tree", "--preset", "fb-gcn-citeseer", "--set", "epochs=1", "--set", "width=2"]
QUICK, OUT = ["--effort", "quick"], ["--out", "out"]


@pytest.fixture(autouse=True)
def _in_a_folder_and_without_a_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hopstack.analysis.report.page.render", lambda *_: "")


@pytest.fixture
def pretend_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)


def test_a_second_fit_into_one_folder_waits_for_the_first(files, tmp_path, monkeypatch):
    events, fitting, waiting, fit = [], Event(), Event(), Pipeline.fit

    def command(seed):
        with pytest.raises(SystemExit, match="0"):
            main([*map(str, ["fit", *files, *PROPAGATE, *OUT, "--seed", seed])])

    def watched(plan, *arguments):
        events.append((plan.seed, (tmp_path / "out/report.html").exists()))
        fitting.set()
        assert waiting.wait(20), "the second did not say that it waits"
        return fit(plan, *arguments)

    monkeypatch.setattr(Pipeline, "fit", watched)
    monkeypatch.setattr(writing, "note", lambda *_: waiting.set())
    with ThreadPoolExecutor(1) as threads:
        first = threads.submit(command, 1)
        assert fitting.wait(20)
        command(2)
        first.result()
    assert events == [(1, False), (2, True)]
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        *writing.RESULT_FILES,
        "config.toml",
    }


def no_space(*_):
    raise OSError(28, "No space left on device")


def full_gpu(*_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")


@pytest.mark.parametrize(
    ("failing", "message"),
    [
        (lambda *_: np.empty(2**60, np.uint8), "memory ran out"),
        (lambda *_: torch.empty(2**60, dtype=torch.uint8), "memory ran out"),
        (full_gpu, "--device cpu"),
        (no_space, "No space left"),
    ],
)
def test_running_out_of_room_is_one_message(run, files, monkeypatch, failing, message):
    monkeypatch.setattr(Pipeline, "fit", failing)
    said = run("fit", *files, *PROPAGATE, *OUT, "--quiet", status=2).err
    assert (message in said, said.count("\n")) == (True, 1)


@pytest.mark.parametrize(
    ("arguments", "warning"),
    [
        (["tune", *PRESET, *QUICK, *OUT, "--trials", 1], "--preset fixes lr, weight_decay"),
        (["tune", *PROPAGATE, *OUT, "--set", "alpha=0.5"], "only one trial"),
        (["tune", *PROPAGATE, *OUT, "--trials", 1, "--patience", 5], "--patience has no effect"),
        (["evaluate", *PROPAGATE, *QUICK], "--effort has no effect"),
        (["evaluate", *PROPAGATE, "--no-validation"], "--no-validation has no effect"),
        (["fit", *PRESET, *QUICK, *OUT, "--set", "sharpening=1"], "since consistency is 0"),
        (["fit", *PROPAGATE, *OUT, "--resume"], "--resume has no effect"),
        (["fit", *PROPAGATE, *OUT, *QUICK, "--ray", "local"], "--ray has no effect"),
        (["fit", *PROPAGATE, *OUT, "--device", "cuda"], "label-propagation is not a network"),
        (["fit", "--label", "tree", *QUICK, *OUT, "--device", "cuda"], "auto tries no network"),
        (
            ["suggest", "--ignore", "tree", "--out", "a.csv", "--device", "cuda"],
            "trains no network",
        ),
    ],
)
def test_a_flag_that_does_not_apply_is_warned_of(
    run, files, pretend_ray, pretend_gpu, arguments, warning
):
    assert run(*arguments, *files, "--quiet").err.count(warning) == 1


def test_a_saved_model_without_a_network_has_no_use_for_a_gpu(run, files, pretend_gpu):
    run("fit", *files, *PROPAGATE, *OUT)
    given = ["out/model.safetensors", *files, "--device", "cuda"]
    assert run("predict", *given, "--out", "a.csv").err.count("this model has none") == 1
    assert run("explain", *given, "--node", "050").err.count("this model has none") == 1


def test_another_split_leaves_the_split_column_unused(run, files):
    parts = pl.Series("part", ["train", "test"] * 45)
    pl.read_csv(files[3], infer_schema=False).with_columns(parts).write_csv(files[3])
    evaluate = ["evaluate", *files, *PROPAGATE, "--split-column", "part"]
    assert "no effect" not in run(*evaluate).err
    assert "--split-column has no effect" in run(*evaluate, "--split", "folds:2").err


def test_flags_that_apply_are_not(run, files, pretend_ray):
    split = ["--split", "per-class:3", "--no-validation", "--runs", 2]
    assert not run("evaluate", *files, *PROPAGATE, *split, "--ray", "local", "--quiet").err


def test_a_listing_uses_none_of_the_flags_for_running(run):
    flags = ["--minutes", 1, "--page", "page", "--ray", "local"]
    assert run("reproduce", "energy", "--list", *flags).err.count("--list runs nothing") == 3


@pytest.mark.parametrize("name", ["p.npy", "p.NPZ", "p.pkl", "p.feather", "p.csv.zst", "p.html"])
def test_a_name_that_promises_another_format_is_refused(run, files, name):
    assert ".csv, .tsv or .parquet" in run("predict", "model", *files, "--out", name, status=2).err
    assert ".csv, .tsv or .parquet" in run("suggest", *files, "--out", name, status=2).err


def test_a_model_no_better_than_a_constant_is_said_to_be(run, files, tmp_path):
    fit, warning = ["fit", *files, *PROPAGATE, *OUT, "--no-report", "--quiet"], "not clearly better"
    assert warning not in run(*fit).err
    noise = pl.Series("tree", np.random.default_rng(0).choice(["a", "b"], 90))
    pl.read_csv(files[3], infer_schema=False).with_columns(noise).write_csv(files[3])
    assert run(*fit).err.count(warning) == 1
    notes = json.loads((tmp_path / "out/summary.json").read_text(encoding="utf-8"))["notes"]
    assert [each["kind"] for each in notes if warning in each["text"]] == ["warning"]


def test_an_id_cannot_reverse_the_line(run, tmp_path):
    (tmp_path / "e.csv").write_text("source,target\na\u202eb,c\u2067d\n", encoding="utf-8")
    shown = run("suggest", "--edges", "e.csv", "--count", 2, "--out", "next.csv").out
    assert r"a\u202eb" in shown
    assert r"c\u2067d" in shown


@pytest.mark.parametrize("command", [[], ["fit"], ["inspect"], ["reproduce"]])
def test_the_help_shows_a_switch_alone(run, command):
    assert "bool" not in run(*command, "--help").out.lower()
