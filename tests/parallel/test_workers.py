"""The seam, and the work that goes through it. None of this needs Ray."""

import pickle
import sys

import generated
import library
import numpy as np
import pytest
import torch

from hopstack import Graph, GraphClassifier, InputError, LinkPredictor, NodeClassifier
from hopstack.domains.graphs import node_candidates
from hopstack.graph.labels import Split
from hopstack.models.training import data_parallel
from hopstack.models.training.loop import Trainer
from hopstack.models.training.refusals import DivergedError
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.workspace import Resources, Workspace
from hopstack.runtime.messages import collecting_notes, muted_notes, note
from hopstack.runtime.parallel.workers import workers_at
from hopstack.runtime.store.batched import InChunks
from hopstack.workflows.evaluate import evaluate
from hopstack.workflows.tune import tune


def test_tasks_run_here_in_order_and_only_when_asked_for():
    started = []
    with workers_at(None) as workers:
        results = workers.run(lambda task, log: log.append(task) or -task, range(10), started)
        assert [next(results), next(results)] == [(0, 0), (1, -1)]
        assert workers.count() == 0
    assert started == [0, 1]


def test_without_ray_the_option_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match=r"pip install 'hopstack\[ray\]'"), workers_at("local"):
        pass


def test_tasks_within_a_task_run_in_place(pretend_ray):
    with workers_at("local") as workers:
        assert workers.count() == 2
        assert dict(workers.run(powers, [2], workers)) == {2: (0, {1: 1, 3: 9})}
    assert pretend_ray == ["powers"]


def test_notes_and_refusals_come_back(pretend_ray, caplog):
    with workers_at("local") as workers, collecting_notes() as notes:
        with muted_notes():
            list(workers.run(complain, [False]))
        assert not notes
        with pytest.raises(DivergedError, match="Lower it"):
            list(workers.run(complain, [True, False]))
    assert [(each.kind, each.count) for each in notes] == [("repaired", 3)]
    assert caplog.messages == ["Repaired: Mended three."]


@pytest.mark.parametrize("split", [False, True], ids=["folds", "validation labels"])
def test_auto_on_nodes_gives_the_same_result_from_tasks(pretend_ray, monkeypatch, split):
    # A few epochs of the deep network join in, whose trials are tasks of their own.
    monkeypatch.setattr(node_candidates, "_DEEP_LABELS", 1)
    monkeypatch.setitem(node_candidates._DEEP_EPOCHS, "standard", 2)
    graph, _ = generated.labelled_graph(labelled=60)
    if split:
        part = np.arange(90) // 30
        graph = graph.with_task(splits=(Split(part == 0, part == 1, part == 2),))
    here = NodeClassifier(device="cpu").fit(graph)
    apart = NodeClassifier(device="cpu", ray="local").fit(graph)
    assert "fb-snowball" in apart.details_["candidates"]
    assert pretend_ray.count("_in_trials") > len(apart.details_["candidates"])
    assert apart.details_ == here.details_
    np.testing.assert_array_equal(apart.predict_proba(graph), here.predict_proba(graph))


def test_auto_on_graphs_gives_the_same_result_from_tasks(pretend_ray):
    graphs, names = generated.shapes()
    here = GraphClassifier(effort="quick").fit(graphs, names)
    apart = GraphClassifier(effort="quick", ray="local").fit(graphs, names)
    assert set(pretend_ray) == {"_in_trials", "_fit"}
    np.testing.assert_array_equal(apart.predict_proba(graphs), here.predict_proba(graphs))


@pytest.mark.parametrize("name", ["krylov", "fb-sage", "label-propagation"])
def test_evaluate_gives_the_same_runs_from_tasks(pretend_ray, name):
    graph, _ = generated.labelled_graph(labelled=90)
    plan = Plan.of(graph, name, settings={} if "label" in name else {"epochs": 3})
    here = evaluate(plan, graph, Workspace("cpu"), split="per-class:2", runs=3)
    with workers_at("local") as workers:
        apart = evaluate(
            plan, graph, Workspace("cpu", workers=workers), split="per-class:2", runs=3
        )
    for run in here["runs"] + apart["runs"]:
        del run["seconds"]
    assert apart == here
    assert pretend_ray == ["_run"] * 3


def test_past_the_budget_runs_trials_and_candidates_stay_here(pretend_ray, tmp_path, any_budget):
    graph, _ = generated.labelled_graph(labelled=90)

    def mapped(ray, workflow, plan, **options):
        with workers_at(ray) as workers:
            resources = Resources(device="cpu", memory="10K", work_folder=tmp_path, workers=workers)
            with resources.open(plan.job(graph), graph) as (space, data):
                return workflow(plan, data, space, **options)

    auto, krylov = (
        Plan.of(graph, effort="quick"),
        Plan.of(graph, "krylov", settings={"epochs": 2}, effort="quick"),
    )
    here, apart = (
        mapped(ray, evaluate, auto, split="per-class:5", runs=2) for ray in (None, "local")
    )
    assert apart["scores"] == here["scores"]
    mapped("local", tune, krylov, out=tmp_path, trials=1)
    assert not pretend_ray


def test_the_runs_on_a_large_graph_are_tasks_that_ask_for_memory(pretend_ray, monkeypatch):
    monkeypatch.setattr("hopstack.pipeline.budget._LARGEST_WHOLE", 0)
    graph, _ = generated.labelled_graph(labelled=90)
    plan, found = Plan.of(graph, effort="quick"), []
    for ray in (None, "local"):
        with (
            workers_at(ray) as workers,
            Resources(workers=workers).open(plan.job(graph), graph) as (space, data),
        ):
            found.append(evaluate(plan, data, space, split="per-class:5", runs=2)["scores"])
            assert type(pickle.loads(pickle.dumps(space.store))) is InChunks
    assert found[0] == found[1]
    assert pretend_ray == ["_run"] * 2
    assert pretend_ray.memory > 10**8


def test_link_lists_are_the_same_from_tasks(pretend_ray, monkeypatch):
    graph = Graph.from_frames(library.likes(), library.books(), task="links")
    model = LinkPredictor(effort="quick").fit(graph)
    here = model.predict_frame(graph)
    monkeypatch.setattr("hopstack.domains.links.answers._SOURCES_IN_A_TASK", 50)
    assert model.set_params(ray="local").predict_frame(graph).equals(here)
    assert pretend_ray == ["_ranked"] * 3


def test_results_come_in_order_whichever_task_ends_first(pretend_ray):
    with workers_at("local") as workers:
        assert list(workers.map(pow, range(4), 2)) == [0, 1, 4, 9]


@pytest.mark.parametrize(
    ("fan_out", "fewest", "shared"), [(5, 100, True), (0, 100, False), (5, 10_000, False)]
)
def test_only_long_training_on_samples_is_shared(pretend_ray, monkeypatch, fan_out, fewest, shared):
    teams = []
    monkeypatch.setattr(data_parallel, "_FEWEST_LABELS", fewest)
    monkeypatch.setattr(
        data_parallel, "DataParallelTrainer", lambda n, *rest: teams.append(n) or Trainer(*rest)
    )
    graph, _ = generated.labelled_graph(300, labelled=200)
    settings = {"epochs": 1, "batch_size": 64, "fan_out": fan_out}
    NodeClassifier("fb-sage", settings=settings, cross_validate=False, ray="local").fit(graph)
    assert teams == [2] * shared


def test_only_tasks_that_train_networks_ask_for_the_clusters_gpus(pretend_ray, monkeypatch):
    """This machine has none, as a cluster's head often has not."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(node_candidates, "_DEEP_LABELS", 1)
    monkeypatch.setitem(node_candidates._DEEP_EPOCHS, "standard", 1)
    pretend_ray.has_gpu, (graph, _) = True, generated.labelled_graph(labelled=90)

    def asked(name, device, **options):
        pretend_ray.on_gpu.clear()
        plan = Plan.of(graph, name, **options)
        with workers_at("local") as workers:
            resources = Resources(device=device, workers=workers)
            with resources.open(plan.job(graph), graph) as (space, data):
                evaluate(plan, data, space, split="folds:2")
        return pretend_ray.on_gpu

    assert asked("mlp", "auto", settings={"epochs": 1}) == ["_run"] * 2
    assert not asked("mlp", "cpu", settings={"epochs": 1})
    assert not asked("label-propagation", "cuda")
    assert not asked("auto", "cuda", effort="quick")
    NodeClassifier(ray="local").fit(graph)
    assert pretend_ray.on_gpu == ["_in_trials"] * 5, "only the five folds of its one network"


def powers(exponent, workers):
    return workers.count(), dict(workers.run(pow, [1, 3], exponent))


def complain(refuse):
    note("repaired", "Mended three.", 3)
    if refuse:
        raise DivergedError("Lower it.")
