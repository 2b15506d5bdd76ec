import json

import shop


def test_a_database_through_the_commands(run, tmp_path):
    tables, _ = shop.frames()
    tables["brands"] = tables["brands"].rename({"founded": "<b>founded"})
    folder, out = shop.write_folder(tmp_path / "shop", tables), tmp_path / "out"
    data = "--database", folder, "--nodes", "customers", "--label", "status"
    shown = run("inspect", *data).out
    assert "276" in shown
    assert "|   + -- products.brand_id: 30 -> brands (6)" in shown

    run("fit", *data, "--effort", "quick", "--out", out)
    notes = json.loads((out / "summary.json").read_text())["notes"]
    assert not [each for each in notes if each["kind"] == "warning"]
    page = (out / "report.html").read_text("utf-8")
    assert all(
        text in page for text in ('class="schema"', "customers with the same product", "&lt;b&gt;")
    )

    model = out / "model.safetensors", "--database", folder
    run("predict", *model, "--out", tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_text() == (out / "predictions.csv").read_text()
    assert "with the same product" in run("explain", *model, "--node", 200).out
    run("suggest", *data, "--count", 3, "--out", tmp_path / "next.csv")
    run("evaluate", *data, "--model", "label-propagation", "--split", "folds:2")

    (folder / "brands.csv").unlink()
    assert "the table 'brands'" in run("predict", *model, "--out", tmp_path / "x.csv", status=2).err
