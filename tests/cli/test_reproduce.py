import generated
import polars as pl
import pytest

from hopstack import Graph
from hopstack.papers import measurements, runner

CELL = ["ceiling-2", "--only", "lp cora 0.05"]
# A folder as version 0.1 wrote it. It must open in every later release.
FIRST_LAYOUT = {
    "runs/ceiling-2.jsonl": (
        '{"format_version":1,"cell":"ceiling-2/lp/cora/0.05","seed":0,'
        '"result":{"score":70.3},"seconds":0.06,"device":"cpu","hopstack":"0.1.0"}\n'
    ),
    "runs/energy.jsonl": (
        '{"format_version":1,"cell":"energy/cora","seed":0,'
        '"result":{"features":0.5843,"labels":0.9299},"seconds":0.04,"device":"cpu","hopstack":"0.1.0"}\n'
    ),
    "reproduction.md": "An earlier page",
    "reproduction.csv": "cell,measure\n",
}


@pytest.fixture(autouse=True)
def _generated_cora(monkeypatch):
    monkeypatch.setattr(
        measurements, "load_dataset", lambda _: Graph.from_scipy(*generated.communities())
    )
    measurements.paper_data.cache_clear()
    yield
    measurements.paper_data.cache_clear()


def test_runs_are_stored_reported_and_not_repeated(run, tmp_path):
    first = run("reproduce", *CELL, "--runs", 2, "--out", tmp_path)
    assert "published 70.2" in first.out
    second = run("reproduce", *CELL, "--runs", 3, "--out", tmp_path, "--json")
    assert second.err.count("Stored run") == 1
    (result,) = second.json["results"]
    assert result["runs"] == 3
    assert result["difference"] == pytest.approx(result["mean"] - 70.2, abs=0.002)
    table = pl.read_csv(tmp_path / "reproduction.csv", infer_schema_length=None)
    assert table.filter(runs=3).to_dicts() == [result]
    assert f"**{result['mean']:.1f}**" in (tmp_path / "reproduction.md").read_text("utf-8")


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_a_folder_of_the_first_release_is_opened_resumed_and_rendered(run, tmp_path):
    (tmp_path / "runs").mkdir()
    for name, text in FIRST_LAYOUT.items():
        (tmp_path / name).write_text(text)
    resumed = run("reproduce", *CELL, "--runs", 2, "--out", tmp_path, "--json")
    assert resumed.err.count("Stored run") == 1
    assert files_in(tmp_path) == {*FIRST_LAYOUT, "figures/energy.png"}
    lines = (tmp_path / "runs/ceiling-2.jsonl").read_text().splitlines(keepends=True)
    assert (lines[0], len(lines)) == (FIRST_LAYOUT["runs/ceiling-2.jsonl"], 2)
    table = pl.read_csv(tmp_path / "reproduction.csv", infer_schema_length=None)
    assert table.filter(runs=2).to_dicts() == resumed.json["results"]
    page = (tmp_path / "reproduction.md").read_text("utf-8")
    assert all(link in page for link in ("(runs)", "(reproduction.csv)", "(figures/energy.png)"))


def test_the_page_can_be_kept_apart_from_the_runs(run, tmp_path):
    out, docs = tmp_path / "our results", tmp_path / "docs"
    run("reproduce", "energy", "--only", "cora", "--out", out, "--page", docs)
    assert files_in(out) == {"runs/energy.jsonl", "reproduction.csv"}
    assert files_in(docs) == {"reproduction.md", "figures/energy.png"}
    assert "[runs](../our%20results/runs)" in (docs / "reproduction.md").read_text("utf-8")


def test_ray_gives_the_same_results(run, tmp_path, pretend_ray):
    here = run("reproduce", *CELL, "--out", tmp_path / "a", "--json").json
    there = run("reproduce", *CELL, "--out", tmp_path / "b", "--json", "--ray", "local").json
    assert here["results"] == there["results"]
    assert len(pretend_ray) == 10


def test_ctrl_c_still_writes_the_page(run, tmp_path, monkeypatch):
    def second_is_interrupted(task, device, run=runner._run):
        if task[1]:
            raise KeyboardInterrupt
        return run(task, device)

    monkeypatch.setattr(runner, "_run", second_is_interrupted)
    run("reproduce", *CELL, "--out", tmp_path, status=130)
    assert " (1), " in (tmp_path / "reproduction.md").read_text("utf-8")


def test_list_gives_a_cost_for_each_cell_and_writes_nothing(run, tmp_path):
    listed = run("reproduce", "--list", "--out", tmp_path / "new", "--json").json["cells"]
    seconds = {each["cell"]: each["seconds_left"] for each in listed}
    assert seconds["ceiling-3/krylov/cora/0.005"] > seconds["ceiling-2/krylov/cora/0.005"] > 0
    assert "In all" in run("reproduce", "rank", "--list", "--out", tmp_path / "new").out
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["ceilng-2"], "Did you mean 'ceiling-2'"), (["--only", "krilov"], "No cell matches")],
)
def test_unknown_names_are_refused(run, tmp_path, arguments, message):
    assert message in run("reproduce", *arguments, "--out", tmp_path, status=2).err


def test_fit_and_evaluate_take_a_preset_that_set_can_change(run, files, tmp_path):
    model = ["--label", "tree", "--preset", "krylov-citeseer-0.005-no-validation"]
    model += ["--set", "epochs=3", "--effort", "quick", "--json"]
    fitted = run("fit", *files, *model, "--out", tmp_path / "out").json
    assert (fitted["model"], fitted["settings"]["blocks"]) == ("krylov", 20)
    assert fitted["details"]["epochs"] == 3
    evaluated = run("evaluate", *files, *model, "--split", "per-class:3").json
    assert evaluated["settings"] == fitted["settings"]
    assert "not both" in run("evaluate", *files, *model, "--model", "auto", status=2).err
