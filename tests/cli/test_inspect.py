import json
import subprocess
import sys

import pytest

from hopstack.cli import main

CLASSES = ["[red]cat[/red]", "犬\x1b[2J"]


@pytest.fixture
def files(tmp_path):
    rows = [f"n{row},{CLASSES[row // 15]},{row // 15 * 50 + row % 7},same" for row in range(30)]
    nodes, edges = tmp_path / "nodes.csv", tmp_path / "edges.csv"
    nodes.write_text("\n".join(["id,kind,age,batch", *rows, "new,,,same"]), encoding="utf-8")
    edges.write_text("source,target\n" + "".join(f"n{row},n{row + 1}\n" for row in range(29)))
    return ["--label", "kind", "--nodes", str(nodes), "--edges", str(edges)]


def inspect(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(["inspect", *arguments])
    assert ended.value.code == 0
    return capsys.readouterr()


def test_it_shows_what_was_understood_and_keeps_users_text_as_text(capsys, files):
    shown = inspect(capsys, *files)
    assert shown.out.splitlines() == [
        "Nodes       31; 1 with no edges",
        "Edges       29, undirected",
        "Components  2; the largest has 96.8% of the nodes",
        "Degrees     0 to 2, median 2, mean 1.9",
        f"Ids         column 'id' of {files[3]}, such as 'n0'",
        f"Links       from 'source' to 'target' in {files[5]}",
        "Labels      'kind': 30 given, 1 to predict",
        "Classes     [red]cat[/red]  15  50.0%",
        "            犬\\x1b[2J       15  50.0%",
        "Homophily   0.97, or 0.93 adjusted for chance, over 29 edges",
        "            Linked nodes mostly share their label, so neighbours are a strong guide.",
        "Features    age    number   standardised  2 wide",
        "            batch  dropped  constant",
    ]
    assert "Filled in 1 empty" in shown.err


def test_json_holds_the_same_and_the_notes(capsys, files):
    result = json.loads(inspect(capsys, *files, "--json").out)
    assert result["data"]["labels"]["classes"] == dict.fromkeys(CLASSES, 15)
    assert [column["width"] for column in result["columns"]] == [2, 0]
    assert any("Filled in" in said["text"] for said in result["notes"])


def test_without_edges_it_describes_the_graph_that_it_built(capsys, files):
    assert json.loads(inspect(capsys, *files[:4], "--json").out)["data"]["edges"] > 30


def test_edges_alone(capsys, files):
    shown = inspect(capsys, *files[4:]).out
    assert "name their column with --label" in shown
    assert "structure is used" in shown


def test_a_long_list_is_cut_short(capsys, real_data):
    folder = real_data / "tables/pcg_multilabel"
    files = ["--edges", str(folder / "edges.csv"), "--nodes", str(folder / "nodes.csv")]
    shown = inspect(capsys, *files, "--label", "phenotypes", "--label-separator", ";").out
    assert "several per row" in shown
    assert "… and 3 more" in shown


def test_a_collection(capsys, real_data):
    assert "188; nodes in each: 10 to 28" in inspect(capsys, "--dataset", "mutag").out


def test_it_does_not_import_torch(files):
    script = "import sys; sys.modules['torch'] = None; from hopstack.cli import main; main()"
    ran = subprocess.run([sys.executable, "-c", script, "inspect", *files], capture_output=True)
    assert ran.returncode == 0, ran.stderr
