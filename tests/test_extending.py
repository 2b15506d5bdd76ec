"""A new kind of target and a new learner, each of which needs no change anywhere else."""

from dataclasses import dataclass

import generated
import numpy as np
import polars as pl
import pytest
import torch

from hopstack.graph.labels import Labels
from hopstack.models.model import Fitted, RowwiseModel
from hopstack.models.recipe import Recipe
from hopstack.models.table import MODELS
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.store.codec import stored
from hopstack.targets.target import NetworkLoss, Target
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
