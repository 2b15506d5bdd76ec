"""Training on a dataset's own split, which several figures do."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hopstack.estimators.classifiers import NodeClassifier


def trained(
    dataset: str,
    model: str,
    settings: dict[str, Any],
    seed: int,
    device: str,
    metric: str = "accuracy",
) -> tuple["NodeClassifier", float]:
    """The model, with its epoch chosen by the validation labels, and its test score in percent."""
    from hopstack.models.presets import Preset
    from hopstack.papers.measurements import NodeMeasurement, paper_data, percent
    from hopstack.workflows.evaluate import score_split

    trial = NodeMeasurement(dataset, "public", True, Preset(model, settings))
    classifier = trial.classifier(seed, device).set_params(metric=metric)
    scores = score_split(classifier, paper_data(dataset), trial.split_for(seed))["scores"]
    return classifier, percent(scores[metric])
