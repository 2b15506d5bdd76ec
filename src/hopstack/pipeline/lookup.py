"""Finds a model by its name: a row of the table, or the default that is built on those rows."""

from typing import Literal

from hopstack.messages import InputError, unknown_name
from hopstack.models import MODELS
from hopstack.models.spec import Model

Task = Literal["nodes", "graphs"]


def model_names(task: Task) -> list[str]:
    return ["auto", *(name for name, model in MODELS.items() if model.task == task)]


def find_model(name: str, task: Task) -> Model:
    if name == "auto":
        # On demand, since its candidates take a second to import.
        from hopstack.auto import AUTO_GRAPHS, AUTO_NODES

        return AUTO_NODES if task == "nodes" else AUTO_GRAPHS
    if name not in MODELS:
        raise unknown_name("model", name, model_names(task))
    if MODELS[name].task != task:
        raise InputError(
            f"The model {name!r} classifies {MODELS[name].task}, but the labels here are of "
            f"{task}. Use one of: {', '.join(model_names(task))}."
        )
    return MODELS[name]
