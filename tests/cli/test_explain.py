import generated
import pytest

from hopstack import GraphClassifier


@pytest.fixture
def model(run, files, tmp_path):
    flags = ["--model", "gcn", "--set", "epochs=15", "--effort", "quick", "--no-report"]
    run("fit", *files, "--label", "tree", *flags, "--out", tmp_path / "out")
    return tmp_path / "out" / "model.safetensors"


def test_it_speaks_in_the_users_ids_and_columns(run, files, model):
    found = run("explain", model, *files, "--node", "050", "--json").json
    shown = run("explain", model, *files, "--node", "050").out
    assert shown == run("explain", model, *files, "--node", "050").out
    assert shown.split()[:4] == ["Node", "050", "Prediction", "cedar"]
    neighbour, column = found["neighbours"][0], found["columns"][0]
    assert f"{100 * neighbour['effect']:+.1f} points  {neighbour['id']} (" in shown
    assert f"points  {column['column']} (here {column['value']})" in shown
    assert column["column"].startswith("x")
    assert f"alike  {found['labelled'][0]['id']} (given cedar" in shown
    assert "This model reads no labels when it predicts" in shown


def test_another_class_can_be_asked_about(run, files, model):
    found = run("explain", model, *files, "--node", "050", "--class", "Ash", "--json").json
    assert (found["prediction"], found["class"]) == ("cedar", "ash")
    assert found["probability"] < 0.5


def test_a_near_miss_of_an_id_gets_a_hint(run, files, model):
    assert "such as '050'" in run("explain", model, *files, "--node", "50", status=2).err


def test_a_model_of_whole_graphs_is_refused_plainly(run, files, tmp_path):
    path = tmp_path / "model.safetensors"
    GraphClassifier("gin", settings={"epochs": 1}).fit(*generated.shapes(8)).save(path)
    assert "labels whole graphs" in run("explain", path, *files, "--node", "0", status=2).err
