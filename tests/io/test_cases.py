"""Small files as other tools export them. Each `case.json` has the flags and the right reading."""

import json
from pathlib import Path

import numpy as np
import pytest

from hopstack import read_graph
from hopstack.cli import main

CASES = Path(__file__).parent / "cases"
# The others must be read, even where their file would allow a refusal.
REFUSED = {
    "edges-from-one-labels-from-zero",
    "lgl",
    "mtx-rectangular",
    "two-kinds-of-id-konect",
    "ucinet-dl",
}
WARNED_OF = {
    "encoding-cyrillic",
}


def figures(result):
    data, labels = result["data"], result["data"]["labels"] or {}
    types = [column["type"] for column in result["columns"]]
    return data | {
        "first_id": result["taken"]["first_id"],
        "graphs": (data["graphs"] or {}).get("count"),
        "labelled": labels.get("labelled"),
        "classes": sorted(labels.get("classes", [])),
        "multilabel": labels.get("multilabel"),
        "split": {part: size for part, size in (data["split"] or {}).items() if part != "count"},
        "edge_homophily": (data["homophily"] or {}).get("edge"),
        "feature_width": sum(column["width"] for column in result["columns"]),
        "text_features": types.count("text"),
        "number_features": types.count("number"),
    }


@pytest.mark.parametrize("name", sorted(folder.name for folder in CASES.iterdir()))
def test_an_export_is_read_rightly(name, monkeypatch, capsys):
    monkeypatch.chdir(CASES / name)
    case = json.loads(Path("case.json").read_text(encoding="utf-8"))
    expected = case["expect"]
    with pytest.raises(SystemExit) as ended:
        main(["inspect", *case["args"], "--json"])
    out, err = capsys.readouterr()
    assert ended.value.code == (2 if name in REFUSED else 0), err
    if name in REFUSED | WARNED_OF:
        start, key = ("Error", "refusal") if name in REFUSED else ("Warning", "warning")
        said = " ".join(line for line in err.splitlines() if line.startswith(start))
        assert all(word in said for word in expected[f"or_{key}_names"])
        return
    if weights := expected.pop("weights", None):
        found = read_graph(graph=case["args"][1]).adjacency.data
        assert np.unique(found) == pytest.approx(weights)
    expected = {key: value for key, value in expected.items() if not key.startswith("or_")}
    assert {key: figures(json.loads(out))[key] for key in expected} == expected
