"""A fitted classifier as the values that a model file holds, and back."""

from typing import TYPE_CHECKING

import numpy as np

from hopstack.auto.memory import Memory
from hopstack.features.columns import Encoder
from hopstack.pipeline.lookup import find_model
from hopstack.pipeline.training_graph import TrainingGraph
from hopstack.training.device import choose_device
from hopstack.training.problem import Examples, HeldOut, State

if TYPE_CHECKING:
    from hopstack.estimators.base import Classifier


def state_of(model: "Classifier") -> State:
    held_out, shares = model._held_out, model.class_shares
    if shares is not None and hasattr(shares, "items"):
        shares = {str(name): float(share) for name, share in shares.items()}
    elif shares is not None:
        shares = [float(share) for share in shares]
    return {
        "task": model.task,
        "model": model._fitted_model,
        "settings": model.settings_,
        "effort": model.effort,
        "metric": model.metric_,
        "class_shares": shares,
        "seed": model._seed,
        "classes": _storable(model.classes_),
        "multilabel": model.multilabel_,
        "label_name": model._label_name,
        "label_separator": model._label_separator,
        "graph": dict(vars(model._graph)),
        "encoder": model._encoder.state(),
        "predictor": model._predictor.state(),
        "labelled": model._labelled and model._labelled.state(),
        "estimate": model.estimate_,
        "details": model.details_,
        "history": {name: np.array(curve) for name, curve in model.history_.items()},
        "held_out": held_out
        and {
            "rows": held_out.examples.rows,
            "targets": held_out.examples.targets,
            "probabilities": held_out.probabilities,
            "method": held_out.method,
        },
    }


def restored(kind: type["Classifier"], state: State, device: str) -> "Classifier":
    name, held = state["model"], state["held_out"]
    model = kind(
        name,
        settings=state["settings"],
        effort=state["effort"],
        metric=state["metric"],
        class_shares=state["class_shares"],
        device=device,
        random_state=state["seed"],
    )
    model._fitted_model, model._encoder = name, Encoder.restore(state["encoder"])
    model._predictor = find_model(name, kind.task).restore(
        state["predictor"], choose_device(device)
    )
    model._label_name, model._label_separator = state["label_name"], state["label_separator"]
    model._graph, model._seed = TrainingGraph(**state["graph"]), state["seed"]
    model._labelled = state["labelled"] and Memory(**state["labelled"])
    model._held_out = held and HeldOut(
        Examples(held["rows"], held["targets"]), held["probabilities"], held["method"]
    )
    model.classes_ = np.array(state["classes"]["values"], dtype=state["classes"]["dtype"])
    model.multilabel_, model.metric_ = state["multilabel"], state["metric"]
    model.settings_, model.estimate_ = state["settings"], state["estimate"]
    model.details_ = state["details"]
    model.history_ = {name: curve.tolist() for name, curve in state["history"].items()}
    return model


def _storable(classes: np.ndarray) -> State:
    """Numbers, booleans and text keep their type. Anything else, such as a date, becomes text."""
    values = classes.tolist()
    if all(isinstance(value, str | int | float) for value in values):
        return {"values": values, "dtype": classes.dtype.str}
    return {"values": [str(value) for value in values], "dtype": "str"}
