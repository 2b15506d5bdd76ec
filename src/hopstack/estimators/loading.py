"""From a model file back to an estimator."""

from pathlib import Path
from typing import Any

from hopstack.estimators.base import around
from hopstack.estimators.classifiers import GraphClassifier, NodeClassifier
from hopstack.estimators.links import LinkPredictor
from hopstack.estimators.ranker import NodeRanker
from hopstack.estimators.regressors import GraphRegressor, NodeRegressor
from hopstack.models.training.device import checked_device
from hopstack.options.declare import values_of
from hopstack.options.model import LinkOptions
from hopstack.pipeline.links import LinkPipeline
from hopstack.pipeline.model_file import load_model
from hopstack.pipeline.pipeline import Pipeline
from hopstack.runtime.messages import InputError

_FACES = (NodeClassifier, GraphClassifier, NodeRegressor, GraphRegressor, NodeRanker)


def load(path: str | Path, *, device: str = "auto") -> Any:
    """Open a model that `save` or `hopstack fit` wrote, as the estimator of its kind.

    Nothing in the file is run as code.
    """
    checked_device(device)
    if isinstance(pipeline := load_model(path, Pipeline, LinkPipeline), LinkPipeline):
        plan, asked = pipeline.plan, values_of(pipeline.plan, LinkOptions)
        found = LinkPredictor(device=device, effort=plan.effort, random_state=plan.seed, **asked)
        return found._adopt(pipeline)  # noqa: SLF001
    for face in _FACES:
        if face.task == pipeline.plan.level and isinstance(pipeline.target, face.predicts):
            return around(face, pipeline, device)
    raise InputError(f"No estimator predicts the kind of target that {path} holds.")
