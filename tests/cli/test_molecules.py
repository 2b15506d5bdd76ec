"""A table of molecules, through every command. docs/molecules.md adds to these."""

import json
import re

import polars as pl
import pytest
from compounds import RINGS, compounds

from hopstack.runtime import extras

pytest.importorskip("rdkit")

MARKUP, KNOWN = "=<i>m</i>", 24
NEAREST = ["smiles", "nearest", "nearest_smiles", "nearest_given", "similarity"]
JOBS = {"classes": ["active"], "numbers": ["length"], "gaps": ["active", "long"]}


def table_for(job, folder):
    """The flags for its file and labels. The last three rows are a twin, an atom and a slip."""
    odd = pl.DataFrame({"id": ["twin", MARKUP, "slip"], "smiles": ["Cl.NCc1ccccc1", "O", "C1CC"]})
    table, row = pl.concat([compounds(RINGS[:4]), odd], how="diagonal"), pl.int_range(pl.len())
    table = table.with_columns(long=pl.when(row % 5 > 0).then(pl.col("length") > 2.5))
    labels = pl.when(row < KNOWN).then(pl.col(JOBS[job]))
    table.select("id", "smiles", labels, batch=row % 2).write_csv(folder / "table.csv")
    return ["--molecules", folder / "table.csv"], [w for n in JOBS[job] for w in ("--label", n)]


@pytest.mark.parametrize("job", JOBS)
def test_fit_and_then_predict_and_explain(run, job, tmp_path):
    (file, labels), out = table_for(job, tmp_path), tmp_path / "out"
    shown = run("fit", *file, *labels, "--effort", "quick", "--out", out)
    assert "34 molecules (33 distinct) on 5 scaffolds; 1 invalid SMILES" in shown.out
    assert "Row 36 has 'C1CC'" in " ".join(shown.err.split())
    assert json.loads((out / "summary.json").read_text())["data"]["molecules"]["invalid"] == [
        "slip"
    ]

    table, given = pl.read_csv(out / "predictions.csv"), pl.read_csv(file[1])
    assert table.columns[-5:] == NEAREST
    assert table["smiles"].equals(given["smiles"])
    assert {cell for cell in table.row(-1) if cell} == {"slip", "C1CC"}
    assert table["id"][-2] == f"'{MARKUP}"
    assert table.select("nearest", "similarity").row(-3) == ("m4", 1)
    assert (table["nearest"] != table["id"]).all()
    new, truth = table[KNOWN:32], compounds()[KNOWN:32]
    if job == "numbers":
        assert (new["prediction"] - truth["length"]).abs().mean() < 0.7
    else:
        chances = new["p_active" if job == "gaps" else "p_true"]
        assert chances.filter(truth["active"]).min() > chances.filter(~truth["active"]).max()

    model = out / "model.safetensors"
    said = run("predict", model, *file, "--text-model", "any", "--out", tmp_path / "again.csv").err
    assert "--text-model has no effect" in said
    assert pl.read_csv(tmp_path / "again.csv").equals(table)
    run("explain", model, *file, "--node", MARKUP, "--out", tmp_path / "why.html")
    for page in (out / "report.html", tmp_path / "why.html"):
        source = page.read_text("utf-8")
        assert len(re.findall('class="molecule[^"]*" src="data:image/svg', source)) > 5
        assert "&lt;i&gt;m" in source
        assert "<i>m" not in source
    assert "nothing to explain" in run("explain", model, *file, "--node", "slip", status=2).err


def test_inspect_suggest_evaluate_and_tune(run, tmp_path):
    file, labels = table_for("classes", tmp_path)
    assert "on 5 scaffolds" in run("inspect", *file, *labels).out
    chosen = run("suggest", *file, *labels, "--count", 10, "--out", tmp_path / "next.csv", "--json")
    assert len(chosen.json["ids"]) == 10
    assert "slip" not in chosen.json["ids"]
    shown = run("suggest", *file, "--count", 40, "--out", tmp_path / "next.csv")
    assert "0 of 34 molecules" in shown.out
    assert "Only 34 molecules" in shown.err

    small = [
        *file,
        *labels,
        "--model",
        "fb-gin",
        "--set",
        "epochs=2",
        "--effort",
        "quick",
        "--json",
    ]
    scored = run("evaluate", *small, "--split", "scaffold:2").json
    assert sorted(each["labels"]["test"] for each in scored["runs"]) == [8, 16]
    run("tune", *small, "--trials", 1, "--out", tmp_path / "tuned")
    assert pl.read_csv(tmp_path / "tuned/predictions.csv")["prediction"].null_count() == 1


@pytest.mark.parametrize("flag", ["--time=batch", "--horizon=90d", "--at=2024-01-01"])
def test_the_flags_of_time_are_refused(run, flag, tmp_path):
    file, labels = table_for("classes", tmp_path)
    refusal = " ".join(run("inspect", *file, *labels, flag, status=2).err.split())
    assert f"not molecules. Leave out {flag.partition('=')[0]}." in refusal


@pytest.mark.parametrize("extra", ["molecules", "text"])
def test_a_missing_extra_says_how_to_install_it(run, extra, tmp_path, monkeypatch):
    (tmp_path / "table.csv").write_text("id,smiles,note\n1,C,one gas\n2,CO,one drink\n")
    flags = {
        "molecules": ["--molecules"],
        "text": ["--text-model", "any", "--type", "note=text", "--type", "smiles=text", "--nodes"],
    }
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    refusal = run("inspect", *flags[extra], tmp_path / "table.csv", status=2).err
    assert f"pip install '.[{extra}]'" in " ".join(refusal.split())
