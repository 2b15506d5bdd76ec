"""A new target, learner, featurizer and splitter, none of which needs a change anywhere else."""

from dataclasses import dataclass

import generated
import market
import numpy as np
import polars as pl
import pytest
import torch

import hopstack
from hopstack.features.block import Block, Feature
from hopstack.features.featurizer import Featurizer
from hopstack.graph.collection import GraphCollection
from hopstack.graph.labels import Groups, Labels
from hopstack.models.model import Fitted, RowwiseModel
from hopstack.models.recipe import Recipe
from hopstack.models.table import MODELS
from hopstack.pipeline import domains
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.splits import make_splits
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.store.codec import stored
from hopstack.targets.target import NetworkLoss, Target
from hopstack.validation.splitter import Splitter
from hopstack.workflows.evaluate import evaluate
from hopstack.workflows.fit import fit_to_folder


def closeness(target, angles, directions):
    return (1 + np.cos(np.radians(target.decide(directions) - angles)).mean()) / 2


class ChordLoss(NetworkLoss):
    def __call__(self, scores, values, counts=None):
        radians = values.deg2rad().float()
        return (scores - torch.stack([radians.cos(), radians.sin()], dim=1)).square().mean()


@stored("test compass")
@dataclass(frozen=True, eq=False)
class Compass(Target):
    """A bearing in degrees, learned as a point on the circle."""

    width, metrics, default_metric = 2, {"closeness": closeness}, "closeness"

    def matrix(self, values):
        return np.c_[np.cos(np.radians(values)), np.sin(np.radians(values))].astype(np.float32)

    def link(self, scores):
        return scores

    def unlink(self, outputs, floor):
        return outputs

    def loss(self, scores, truth):
        return (scores - truth) ** 2 / 2, scores - truth

    def network_loss(self, values, weighting, metric):
        return ChordLoss()

    def baseline(self, truth):
        return truth.sum(axis=0) / (len(truth) + 1)

    def decide(self, outputs):
        return np.degrees(np.arctan2(outputs[:, 1], outputs[:, 0])) % 360

    def text(self, values):
        return pl.Series([f"{value:.0f}°" for value in values], dtype=pl.String)


@stored("test nearest")
@dataclass(frozen=True, eq=False)
class Nearest(RowwiseModel):
    """The mean answer of the most alike labelled rows."""

    points: np.ndarray
    answers: np.ndarray
    count: int
    reads = ("embedding",)

    @classmethod
    def fit(cls, blocks, run, count):
        return Fitted(cls(blocks.labelled("embedding"), blocks.known.matrix(), count))

    def scores_of(self, columns, target):
        nearest = np.argsort(-columns[0] @ self.points.T)[:, : self.count]
        return target.unlink(self.answers[nearest].mean(axis=1), 0.01)


@pytest.fixture(autouse=True)
def _in_the_table(monkeypatch):
    row = Recipe(name="nearest", fit=Nearest.fit, defaults={"count": 3})
    monkeypatch.setitem(MODELS, row.name, row)


def with_bearings():
    graph, trees = generated.labelled_graph()
    noise = np.random.default_rng(0).normal(scale=5, size=len(trees))
    angles = (120 * np.searchsorted(generated.NAMES, trees) + noise) % 360
    return graph.with_task(labels=Labels(Compass(), angles, graph.labels.known)), angles


def fitted_saved_and_loaded(model, graph, folder, **settings):
    plan = Plan.of(graph, model, settings=settings, effort="quick", cross_validate=True)
    fitted, blocks = Pipeline.fit(plan, graph, Workspace())
    fit_to_folder(plan, graph, Workspace(), folder, report=False)
    loaded = Pipeline.load(folder / "model.safetensors")
    outputs = loaded.model.outputs(loaded.blocks(graph, Workspace()))
    np.testing.assert_allclose(outputs, fitted.model.outputs(blocks), atol=1e-6)
    return loaded, outputs


@pytest.mark.parametrize("model", ["nearest", "auto", "gcn", "label-propagation"])
def test_the_new_target_works_with_the_new_learner_and_the_others(model, tmp_path):
    graph, angles = with_bearings()
    settings = {"consistency": 0.1} if model == "gcn" else {}
    pipeline, outputs = fitted_saved_and_loaded(model, graph, tmp_path, **settings)
    everything = Labels(Compass(), angles, np.ones(len(angles), bool))
    assert pipeline.tested(everything, ~graph.labels.known, outputs).score("closeness") > 0.9
    assert pipeline.estimate["value"] > 0.85

    written = pl.read_csv(tmp_path / "predictions.csv")
    assert written.columns == ["id", "prediction", "given"]
    assert written["given"][0] == f"{angles[0]:.0f}°"


def test_the_new_learner_works_with_classes(tmp_path):
    graph, trees = generated.labelled_graph()
    pipeline, outputs = fitted_saved_and_loaded("nearest", graph, tmp_path)
    assert np.mean(pipeline.target.labels(pipeline.target.decide(outputs)) == trees) > 0.9


@stored("test last digit")
@dataclass(frozen=True, eq=False)
class LastDigit(Featurizer):
    """The last digit of each entity's id, about the mean of those that the fit saw."""

    mean: float

    @classmethod
    def fit(cls, dataset, task, setup):
        return cls(float(digits(task).mean()))

    def transform(self, dataset, task, setup):
        column = Feature("last digit", dataset.predicted, "id")
        return Block.of((digits(task)[:, None] - self.mean) / 3, [column])

    def reads(self):
        return {}


def digits(task):
    return task.table.ids.str.slice(-1).cast(int).to_numpy()


def nodes_by_digit():
    graph = generated.labelled_graph(300)[0]
    return hopstack.NodeClassifier, graph, np.arange(300) < 200


def graphs_by_digit():
    graphs = GraphCollection.from_graphs(generated.shapes(1)[0] * 200)
    return hopstack.GraphClassifier, graphs, np.arange(200) < 120


def dated_by_digit():
    graph = market.read(market.tables())
    return hopstack.NodeClassifier, graph, graph.labels.known


@pytest.mark.parametrize("job", [nodes_by_digit, graphs_by_digit, dated_by_digit])
def test_the_new_featurizer_joins_every_job_and_is_saved_with_it(job, monkeypatch, tmp_path):
    estimator, data, known = job()
    truth = np.where(digits(data.task) < 5, "low", "high")
    labels = np.where(known, truth, None)
    if data.task.dated is not None:  # Or each node's earlier labels would tell.
        data = data.with_task(groups=Groups.of("account", data.ids))

    def accuracy():
        estimator(effort="quick").fit(data, labels).save(tmp_path / "model")
        return np.mean((hopstack.load(tmp_path / "model").predict(data) == truth)[~known])

    assert accuracy() < 0.9
    monkeypatch.setattr(domains, "FEATURIZERS", [*domains.FEATURIZERS, LastDigit])
    assert accuracy() == 1


@dataclass(frozen=True, eq=False)
class InOrder(Splitter):
    """Each fold is a run of rows, as the table has them."""

    noun = "runs of rows"

    @classmethod
    def of(cls, task, rows, base, count):
        return cls()

    def split(self, examples, count, seed):
        order = np.argsort(examples.rows)
        return [(np.setdiff1d(order, held), held) for held in np.array_split(order, count)]

    def groups(self, rows):
        return rows

    def name(self, count):
        return f"holding out each of {count} runs of rows"


def test_the_new_splitter_makes_the_folds_of_a_fit_and_of_evaluate(monkeypatch):
    monkeypatch.setitem(domains.SPLITTERS, "order", InOrder)
    graph = generated.labelled_graph(labelled=60)[0]
    plan = Plan.of(graph, "nearest", effort="quick", cross_validate=True)
    pipeline = Pipeline.fit(plan, graph, Workspace())[0]
    assert pipeline.estimate["method"] == "holding out each of 2 runs of rows"
    assert pipeline.held_out.examples.rows.tolist() == [*range(60)]

    tested = [split.test.nonzero()[0] for split in make_splits(graph.task, "order:3", 1, 0, False)]
    np.testing.assert_array_equal(tested, np.arange(60).reshape(3, 20))
    assert evaluate(plan, graph, Workspace(), split="order:3")["mean"] > 0.8
