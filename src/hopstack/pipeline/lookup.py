"""Finds a model by its name: a row of the table, or the default that is built on those rows."""

from hopstack.auto.graphs import GraphEnsemble
from hopstack.auto.nodes import NodeEnsemble
from hopstack.graph.units import Task
from hopstack.messages import InputError, unknown_name
from hopstack.models.recipe import Recipe
from hopstack.models.table import MODELS

_AUTO = {
    "nodes": Recipe(name="auto", fit=NodeEnsemble.fit, networks_at=("thorough",)),
    "graphs": Recipe(name="auto", task="graphs", fit=GraphEnsemble.fit, networks_at=("thorough",)),
}


def model_names(task: Task) -> list[str]:
    return ["auto", *(name for name, recipe in MODELS.items() if recipe.task == task)]


def find_recipe(name: str, task: Task) -> Recipe:
    if name == "auto":
        return _AUTO[task]
    if name not in MODELS:
        raise unknown_name("model", name, model_names(task))
    if MODELS[name].task != task:
        raise InputError(
            f"The model {name!r} classifies {MODELS[name].task}, but the labels here are of "
            f"{task}. Use one of: {', '.join(model_names(task))}."
        )
    return MODELS[name]
