import generated
import polars as pl
import pytest


@pytest.mark.parametrize("labelled", [0, 1, 30])
@pytest.mark.parametrize("label", [[], ["--label", "tree"]])
def test_it_writes_distinct_unlabelled_ids(run, tmp_path, labelled, label):
    files, _ = generated.write_tables(tmp_path, labelled=labelled)
    out = tmp_path / "next.csv"
    result = run("suggest", *files, *label, "--count", 8, "--out", out, "--json").json
    table = pl.read_csv(out, infer_schema=False)
    assert table.columns == ["id", "stands_for"]
    assert table["id"].to_list() == result["ids"]
    assert table["id"].n_unique() == 8
    if label:
        assert result["labelled"] == labelled
        assert min(result["ids"]) >= f"{labelled:03}"


def test_edges_alone_are_enough(run, files, tmp_path):
    shown = run("suggest", *files[:2], "--count", 3, "--out", tmp_path / "next.csv").out
    assert "Suggested   3, the most typical" in shown


def test_it_never_overwrites_an_input(run, files):
    assert "is an input" in run("suggest", *files, "--out", files[3], status=2).err
