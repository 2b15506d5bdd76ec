import pytest
from matplotlib.image import imread

ALL = ["--spectrum", "--energy", "--grade", "--rank"]


@pytest.fixture
def ring(tmp_path):
    """Labels alternate around it. One column follows them, and the other changes only twice."""
    rows = [f"n{row},{'ab'[row % 2]},{row % 2 + row % 3 / 9},{row // 10}" for row in range(20)]
    nodes, edges = tmp_path / "nodes.csv", tmp_path / "edges.csv"
    nodes.write_text("\n".join(["id,kind,$\\bad$,犬", *rows]), encoding="utf-8")
    edges.write_text("source,target\n" + "".join(f"n{k},n{(k + 1) % 20}\n" for k in range(20)))
    return ["--edges", edges, "--nodes", nodes, "--label", "kind"]


def test_an_analysis_is_made_only_when_asked_for(run, ring):
    assert list(run("inspect", *ring, "--json").json) == ["data", "taken", "columns", "notes"]
    assert list(run("inspect", *ring, "--energy", "--json").json["analysis"]) == ["energy"]


def test_the_values(run, ring):
    found = run("inspect", *ring, *ALL, "--json").json["analysis"]
    # The eigenvalues are (1 + 2 cos θ)/3, which is negative for 7 of the 20 angles.
    assert (found["spectrum"]["exact"], found["spectrum"]["negative"]) == (
        True,
        pytest.approx(0.35),
    )
    assert found["energy"]["labels"] == {"low": 0, "high": 1, "nodes": 20}
    rough, smooth = found["energy"]["columns"].values()
    assert rough["low"] < 0.1 < 0.9 < smooth["low"]
    # The ring has 11 distinct eigenvalues, so no signal needs more blocks.
    assert found["grade"]["grade"] == len(found["grade"]["dimensions_added"]) == 11
    assert len(found["rank"]["ranks"]["snowball"]["tanh"]) == found["rank"]["depth"]


def test_the_text_and_the_figures(run, ring, tmp_path):
    shown = run("inspect", *ring, "--grade", "--figures", tmp_path / "out")
    for text in ("35.0% negative", "0.0% low  100.0% high", "krylov, tanh", "more add none"):
        assert text in shown.out
    assert "The font lacks" in shown.err
    pictures = {path.name: imread(path) for path in (tmp_path / "out").iterdir()}
    assert set(pictures) == {"spectrum.png", "energy.png", "rank.png"}
    assert all(picture.std() > 0.05 for picture in pictures.values())


def test_edges_alone(run, ring, tmp_path):
    shown = run("inspect", *ring[:2], "--energy", "--grade", "--rank")
    assert "no labels or features vary" in shown.out
    assert "gcn, relu" in shown.out
    assert "grade needs features" in shown.err


@pytest.mark.parametrize(("values", "text"), [(100, "more than 2;"), (50, "not measured")])
def test_the_grade_keeps_within_its_memory(run, ring, monkeypatch, values, text):
    monkeypatch.setattr("hopstack.analysis.inspection._MOST_BASIS_VALUES", values)
    assert text in run("inspect", *ring, "--grade").out


def test_a_folder_that_cannot_be_written_is_refused(run, ring):
    assert "Change --figures" in run("inspect", *ring, "--figures", ring[1], status=2).err


def test_many_graphs_are_analysed_as_one(run, real_data):
    found = run("inspect", "--dataset", "mutag", "--energy", "--json").json["analysis"]["energy"]
    assert found["labels"] is None
    assert found["features"]["nodes"] == 3371
