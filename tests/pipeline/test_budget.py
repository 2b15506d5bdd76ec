import gc
import pickle
import shutil
import signal
import subprocess
import sys
import weakref
from dataclasses import replace
from types import SimpleNamespace

import generated
import numpy as np
import polars as pl
import pytest
from scipy import sparse

import hopstack
from hopstack import Graph, GraphClassifier, InputError, NodeClassifier
from hopstack.analysis.explain.comparison import linear_on_features
from hopstack.pipeline.domains import blocks_to_fit
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import collecting_notes
from hopstack.runtime.store import budget, rows
from hopstack.runtime.store.work_folder import WorkFolder, work_folder
from hopstack.validation.held_out import HeldOut

SIZE = 240
BLOCKS = ["features", "compact", "one hop", "two hops", "filter bank", "embedding", "roles"]
BLOCKS += ["neighbours' roles", "neighbours' labels"]
QUICK = {
    "auto": {"effort": "quick"},
    "krylov": {"settings": {"epochs": 40, "blocks": 3}},
    "fb-sage": {"settings": {"epochs": 20, "lr": 0.02, "fan_out": 5, "batch_size": 32}},
}


@pytest.fixture(autouse=True)
def _several_batches(monkeypatch, any_budget):
    monkeypatch.setattr(rows, "CELLS_AT_ONCE", 6000)


def graph_of(kind):
    adjacency, x, truth = generated.communities(SIZE)
    random = np.random.default_rng(0)
    labels = [*truth[:60], *[None] * (SIZE - 60)]
    if kind == "directed":
        weights = random.uniform(0.1, 3, adjacency.shape) * (random.random(adjacency.shape) < 0.6)
        return Graph.from_scipy(adjacency.toarray() * weights, x, labels, directed=True)
    if kind == "words":
        counts = random.poisson(0.3 * (np.arange(SIZE)[:, None] % 3 == np.arange(150) % 3) + 0.02)
        return Graph.from_scipy(
            adjacency, sparse.csr_array(counts**6 * 20.0 ** (counts - 1)), labels
        )
    if kind == "multi-label":
        return Graph.from_scipy(adjacency, x, (x[:, :3] > 1).astype(int))
    if kind == "columns":
        columns = {
            "size": x[:, 0],
            "gaps": [None, *x[1:, 1]],
            "kind": np.where(x[:, 2] > 1, "a", "b"),
        }
        return generated.with_nodes(
            Graph.from_scipy(adjacency, None, labels), columns=pl.DataFrame(columns)
        )
    if kind == "no edges":
        return Graph.from_scipy(sparse.csr_array(adjacency.shape), x, labels)
    return Graph.from_scipy(adjacency, None if kind == "no features" else x, labels)


def small_budget(name, folder, **options):
    return NodeClassifier(name, memory="1K", work_folder=folder, **QUICK.get(name, {}) | options)


@pytest.mark.parametrize("kind", ["plain", "directed", "words", "columns"])
def test_the_blocks_of_auto_are_those_in_memory(kind, tmp_path):
    graph = graph_of(kind)
    one = generated.blocks_of(graph)
    one.learn_everything()
    with work_folder(tmp_path) as work:
        large = generated.inputs_of(graph, store=work)
        other = one.on(large, one.known)
        for name in BLOCKS + ["presence"] * (kind == "words"):
            expected, found = rows.dense(one[name]), rows.dense(other[name])
            np.testing.assert_allclose(found, expected, atol=1e-5, rtol=1e-5, err_msg=name)
        assert other.feature_agreement() == pytest.approx(one.feature_agreement(), abs=1e-4)

        # An axis may have either sign, so what is learned is compared by the angles between nodes.
        learned = blocks_to_fit(large, one.labels, seed=0)
        for name in ("positions", "embedding", "compact"):
            expected, found = rows.dense(one[name]), rows.dense(learned[name])
            np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=5e-3)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("auto", kind) for kind in ("plain", "words", "no features", "multi-label", "no edges")]
    + [("krylov", kind) for kind in ("plain", "words", "no features", "multi-label")]
    + [("fb-sage", kind) for kind in ("directed", "words", "columns")],
)
def test_a_mapped_fit_is_a_model_like_any_other(name, kind, tmp_path):
    graph, folder = graph_of(kind), tmp_path / "work"
    with collecting_notes() as notes:
        model = small_budget(name, folder).fit(graph)
    assert any("the work uses files" in note.text for note in notes)
    probabilities, vectors = model.predict_proba(graph), model.transform(graph)
    assert not list(folder.iterdir())

    model.save(tmp_path / "model.safetensors")
    loaded = hopstack.load(tmp_path / "model.safetensors")
    assert (loaded.memory, loaded.work_folder) == (None, None)
    # A tree's vote can turn on the last digit of a value.
    tolerance = 0.02 if name == "auto" else 1e-4
    np.testing.assert_allclose(loaded.predict_proba(graph), probabilities, atol=tolerance)
    assert np.median(np.abs(loaded.transform(graph) - vectors)) < 1e-5
    whole = NodeClassifier(name, **QUICK[name]).fit(graph)
    assert np.mean(whole.predict(graph) == loaded.predict(graph)) > 0.95


def test_a_mapped_model_labels_new_nodes(tmp_path):
    graph, truth = generated.labelled_graph(SIZE, 60)
    model = small_budget("auto", tmp_path).fit(graph.subgraph(np.arange(200)))
    assert np.mean(model.predict(graph)[200:] == truth[200:]) > 0.9


def test_many_labels_are_worked_through_in_batches(tmp_path, monkeypatch):
    for limit in (
        "runtime.store.batched.MANY_ROWS",
        "models.learners.linear.MANY_ROWS",
        "models.mapped.BATCH_SIZE",
    ):
        monkeypatch.setattr(f"hopstack.{limit}", 40)
    graph, truth = generated.labelled_graph(SIZE, 150)
    for name in ("auto", "krylov"):
        model = small_budget(name, tmp_path, cross_validate=True).fit(graph)
        assert np.mean(model.predict(graph)[150:] == truth[150:]) > 0.9
        assert model.estimate_["value"] > 0.9
    assert model.details_["batch_size"] == 40


@pytest.mark.parametrize("name", ["krylov", "fb-sage"])
def test_validation_labels_choose_the_epoch(name, tmp_path):
    graph, _ = generated.labelled_graph(SIZE, 200)
    settings = QUICK[name]["settings"] | {"holdout": 0.25, "epochs": 10, "lr": 0.02}
    model = small_budget(name, tmp_path, settings=settings).fit(graph)
    assert model.estimate_["value"] == pytest.approx(max(model.history_["val_score"]))
    assert model.estimate_["value"] > 0.9


@pytest.mark.parametrize(
    ("name", "settings", "called"),
    [
        ("gcn", None, "gcn"),
        ("label-propagation", None, "label-propagation"),
        ("krylov", {"depth": 2}, "krylov with depth=2"),
        ("fb-sage", {"fan_out": 0}, "fb-sage with fan_out=0"),
    ],
)
def test_another_model_names_one_that_can(name, settings, called, tmp_path):
    with pytest.raises(
        InputError,
        match=rf"{called} needs more memory than the budget, and cannot work from disk.*auto",
    ):
        small_budget(name, tmp_path, settings=settings).fit(graph_of("plain"))


def test_whole_graphs_are_refused_past_the_budget():
    with pytest.raises(InputError, match="whole graphs"):
        GraphClassifier(memory=100).fit(*generated.shapes())


def test_the_default_budget_maps_but_never_refuses(monkeypatch):
    graph = graph_of("plain")
    monkeypatch.setattr(budget, "available_memory", lambda: 0)

    def is_mapped(name):
        with collecting_notes() as notes:
            NodeClassifier(name, settings={"epochs": 1}).fit(graph)
        return any("the work uses files" in note.text for note in notes)

    assert not is_mapped("krylov")
    monkeypatch.setattr(budget, "_LEAST_DEFAULT", 1000)
    assert is_mapped("krylov")
    assert not is_mapped("gcn")


def test_the_default_budget_does_without_files_where_they_would_fail(monkeypatch, tmp_path):
    monkeypatch.setattr(budget, "_LEAST_DEFAULT", 1000)
    monkeypatch.setattr(budget, "available_memory", lambda: 0)
    monkeypatch.setattr(WorkFolder, "stacked", pytest.fail)
    model = NodeClassifier("krylov", settings={"epochs": 1}, work_folder=tmp_path)
    model.fit(graph_of("words")).fit(graph_of("columns"))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    (tmp_path / "file").touch()
    for folder in (tmp_path, tmp_path / "file"):
        with collecting_notes() as notes:
            model.set_params(work_folder=folder).fit(graph_of("plain"))
        assert "done in memory" in notes[0].text
    monkeypatch.setattr(budget, "total_memory", lambda: 3000)
    with pytest.raises(InputError, match=r"of disk .* `work_folder`"):
        model.set_params(work_folder=tmp_path).fit(graph_of("plain"))


def test_a_workspace_reaches_a_worker_without_its_folder(tmp_path):
    with work_folder(tmp_path) as work:
        assert not pickle.loads(pickle.dumps(Workspace(store=work))).store.mapped


@pytest.mark.parametrize(
    ("name", "settings"), [("krylov", {"input_dropout": 0.2}), ("fb-sage", {"fan_out": 0})]
)
def test_how_a_network_was_trained_does_not_bar_mapped_predictions(name, settings, tmp_path):
    graph = graph_of("plain")
    model = NodeClassifier(name, settings=settings | {"epochs": 2}).fit(graph)
    whole = model.predict_proba(graph)
    model.set_params(memory="1K", work_folder=tmp_path)
    np.testing.assert_allclose(model.predict_proba(graph), whole, atol=1e-5)


def test_probabilities_belong_to_the_caller():
    graph = graph_of("plain")
    model = NodeClassifier("label-propagation").fit(graph)
    model.predict_proba(graph)[:] = 7
    assert model.predict_proba(graph).max() <= 1


def test_a_sample_of_labels_has_no_rhythm(tmp_path, monkeypatch):
    monkeypatch.setattr("hopstack.runtime.store.batched.MANY_ROWS", 80)
    with work_folder(tmp_path) as work:
        sample = work.sample(np.arange(SIZE))
    assert (len(sample), set(sample % 3)) == (80, {0, 1, 2})


def test_the_report_compares_with_the_same_linear_model(tmp_path):
    blocks = generated.blocks_of(graph_of("plain"))
    with work_folder(tmp_path) as work:
        large = blocks_to_fit(replace(blocks.inputs, store=work), blocks.labels, seed=0)
        found = HeldOut(blocks.known, np.zeros((60, 3)), "")
        np.testing.assert_allclose(
            *(linear_on_features(each, found) for each in (blocks, large)), atol=1e-4
        )


def test_folds_leave_no_outputs_in_the_work_folder(tmp_path, monkeypatch):
    made, keep = [], WorkFolder.keep
    monkeypatch.setattr(WorkFolder, "keep", lambda *given: made.append(1) or keep(*given))
    model = small_budget("krylov", tmp_path, cross_validate=True)
    model.set_params(effort="quick").fit(graph_of("plain"))
    with_two_folds = len(made)
    model.set_params(effort="standard").fit(graph_of("plain"))
    assert len(made) == 2 * with_two_folds


@pytest.mark.parametrize("memory", ["8", "lots", "-1G", "0G", 0, True, "1e3G"])
def test_a_budget_must_be_a_size(memory):
    with pytest.raises(InputError, match="such as 8G"):
        NodeClassifier("mlp", memory=memory).fit(graph_of("plain"))


def test_the_disk_is_checked_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    monkeypatch.setattr(WorkFolder, "stacked", pytest.fail)
    with pytest.raises(InputError, match="of disk"):
        small_budget("auto", tmp_path).fit(graph_of("plain"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_finished_blocks_survive_a_kill(tmp_path, monkeypatch):
    generated.write_tables(tmp_path)
    program = """if True:
        import os, signal, hopstack
        from hopstack.pipeline.budget import Job
        Job.check_through_files = lambda *_: None
        def die(stage, done, total):
            if stage == "Stacking hop 3 of 5":
                os.kill(os.getpid(), signal.SIGKILL)
        graph = hopstack.read_graph("edges.csv", "nodes.csv", label="tree")
        options = {"memory": "1K", "work_folder": "work", "verbose": die}
        hopstack.NodeClassifier("krylov", settings={"blocks": 6}, **options).fit(graph)
    """
    killed = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert killed.returncode == -signal.SIGKILL

    made, keep = [], WorkFolder.keep
    monkeypatch.setattr(WorkFolder, "keep", lambda *given: made.append(1) or keep(*given))
    graph = hopstack.read_graph(tmp_path / "edges.csv", tmp_path / "nodes.csv", label="tree")
    model = small_budget("krylov", tmp_path / "work", settings={"blocks": 6, "epochs": 3})
    resumed = model.fit(graph).history_
    assert len(made) == 3, "two more hops, and the outputs"
    assert model.fit(graph).history_ == resumed
    assert len(made) == 3 + 6


@pytest.mark.parametrize("kind", ["plain", "columns"])
def test_mapped_work_lets_go_of_the_data_that_it_was_given(kind, tmp_path):
    data = graph_of(kind)
    nodes, plan = data.dataset.nodes, Plan.of(data)
    held = [data.adjacency, nodes.columns if nodes.features is None else nodes.features]
    held = [*map(weakref.ref, held)]
    del nodes
    with small_budget("auto", tmp_path)._workspace(plan.job(data), data) as (space, data):
        gc.collect()
        assert space.store.mapped
        assert [each() is None for each in held] == [True, True]
