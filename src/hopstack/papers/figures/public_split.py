"""Training on a dataset's own split, which several figures do."""

from typing import Any

from hopstack.estimators.classifiers import NodeClassifier
from hopstack.models.presets import Preset
from hopstack.papers.measurements import NodeMeasurement


def trained(
    dataset: str,
    model: str,
    settings: dict[str, Any],
    seed: int,
    device: str,
    metric: str = "accuracy",
) -> tuple[NodeClassifier, float]:
    """The model, with its epoch chosen by the validation labels, and its test score in percent."""
    measurement = NodeMeasurement(dataset, "public", True, Preset(model, settings))
    classifier = measurement.classifier(seed, device).set_params(metric=metric)
    return classifier, measurement.tested(classifier, seed)
