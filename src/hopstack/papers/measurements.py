"""One run of a named model on a named dataset."""

import time
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from hopstack.estimators.classifiers import GraphClassifier, NodeClassifier
from hopstack.graph.graph import Graph
from hopstack.graph.labels import Split
from hopstack.io.datasets import load_dataset
from hopstack.models.presets import Preset
from hopstack.papers import cost
from hopstack.papers.experiment import Result
from hopstack.pipeline.splits import make_splits

FOLDS = 10


@cache
def paper_data(name: str) -> Any:
    """A dataset without its unlabelled nodes, of which CiteSeer has 15."""
    data = load_dataset(name)
    if isinstance(data, Graph) and data.labels is not None and not data.labels.known.all():
        return data.subgraph(np.flatnonzero(data.labels.known))
    return data


def percent(share: float) -> float:
    return round(100 * share, 2)


@dataclass(frozen=True)
class NodeMeasurement:
    """Run k has seed k and the k-th split of `evaluate`, so all methods see the same splits."""

    dataset: str
    split: str
    validation: bool
    preset: Preset
    trains = True

    def measure(self, seed: int, device: str) -> Result:
        model = self.classifier(seed, device)
        return {"score": self.tested(model, seed), "epochs": model.details_["epochs"]}

    def tested(self, model: NodeClassifier, seed: int) -> float:
        """Fit the model on this run's split, and return its test score in percent."""
        graph = paper_data(self.dataset).with_task(splits=(self.split_for(seed),))
        return percent(model.fit(graph).score(graph))

    def work(self) -> cost.Work:
        return cost.node_run(self.dataset, self.split, self.validation, self.preset)

    def classifier(self, seed: int, device: str) -> NodeClassifier:
        model, settings = self.preset.model, self.preset.settings
        return NodeClassifier(model, settings=settings, device=device, random_state=seed)

    def split_for(self, seed: int) -> Split:
        graph = paper_data(self.dataset)
        return make_splits(graph.task, self.split, seed + 1, 0, self.validation)[-1]


@dataclass(frozen=True)
class FoldMeasurement:
    """Trains on nine folds and scores the tenth after each epoch, which serves both protocols.

    Training never stops early, so the held-out fold has no say in it. The plain score is that of
    the last epoch with the best training accuracy.
    """

    dataset: str
    preset: Preset
    trains = True

    def measure(self, seed: int, device: str) -> Result:
        graphs = paper_data(self.dataset)
        fold = make_splits(graphs.task, f"folds:{FOLDS}", 1, 0, False)[seed]
        watched = Split(fold.train, fold.test, np.zeros_like(fold.test))
        history = self.classifier(seed, device).fit(graphs.with_task(splits=(watched,))).history_
        curve = [percent(share) for share in history["val_score"]]
        epochs_before_end = int(np.argmax(history["train_score"][::-1]))
        return {"score": curve[-1 - epochs_before_end], "curve": curve}

    def work(self) -> cost.Work:
        return cost.fold_run(self.dataset, self.preset)

    def classifier(self, seed: int, device: str) -> GraphClassifier:
        model, settings = self.preset.model, self.preset.settings
        return GraphClassifier(model, settings=settings, device=device, random_state=seed)


def trained(
    dataset: str,
    model: str,
    settings: dict[str, Any],
    seed: int,
    device: str,
    metric: str = "accuracy",
) -> tuple[NodeClassifier, float]:
    """The model, trained and validated on the public split, and its test score in percent."""
    measurement = NodeMeasurement(dataset, "public", True, Preset(model, settings))
    classifier = measurement.classifier(seed, device).set_params(metric=metric)
    return classifier, measurement.tested(classifier, seed)


@dataclass(frozen=True)
class ChannelCostMeasurement:
    """Times a network with two channels against the same network with one."""

    one_channel: NodeMeasurement | FoldMeasurement
    two_channels: Preset
    trains = False  # The claim is about time on a CPU.

    @property
    def dataset(self) -> str:
        return self.one_channel.dataset

    def measure(self, seed: int, device: str) -> Result:
        one = _epoch_and_weights(self.one_channel, seed, device)
        two = _epoch_and_weights(replace(self.one_channel, preset=self.two_channels), seed, device)
        return {"time-ratio": round(two[0] / one[0], 3), "weight-ratio": round(two[1] / one[1], 3)}

    def work(self) -> cost.Work:
        return self.one_channel.work() * 3


def _epoch_and_weights(
    measurement: NodeMeasurement | FoldMeasurement, seed: int, device: str
) -> tuple[float, int]:
    """The median seconds from the end of one epoch to the end of the next, and the weights."""
    ends: list[float] = []
    model = measurement.classifier(seed, device)
    model.set_params(verbose=lambda *_: ends.append(time.perf_counter()))
    model.fit(paper_data(measurement.dataset))
    return float(np.median(np.diff(ends))), model.details_["weights"]
