"""Finds a model by its name: a row of the table, or the default that is built on those rows."""

from dataclasses import replace
from functools import partial
from typing import Literal

from hopstack.domains.graphs.collection_ensemble import GraphEnsemble
from hopstack.domains.graphs.finder import Finder
from hopstack.domains.graphs.node_ensemble import NodeEnsemble
from hopstack.graph.units import Task
from hopstack.models.ranked import Ranked
from hopstack.models.recipe import Recipe
from hopstack.models.table import MODELS, for_numbers
from hopstack.runtime.messages import InputError, unknown_name

Kind = Literal["classes", "numbers", "cases"]

_AUTO = {
    "nodes": Recipe(name="auto", fit=NodeEnsemble.fit, networks_at=("thorough",)),
    "graphs": Recipe(name="auto", task="graphs", fit=GraphEnsemble.fit, networks_at=("thorough",)),
}


def model_names(task: Task) -> list[str]:
    return ["auto", *(name for name, recipe in MODELS.items() if recipe.task == task)]


def suited(recipe: Recipe, kind: Kind) -> Recipe:
    """The model's form for this kind of label."""
    if kind == "numbers":
        return replace(recipe, defaults={**recipe.defaults, **for_numbers(recipe)})
    if kind == "classes":
        return recipe
    if recipe.task != "nodes":
        raise InputError("Known cases can only be used to rank nodes, not whole graphs.")
    fit = Finder.fit if recipe.name == "auto" else partial(Ranked.fit, inner=recipe.fit)
    return replace(recipe, fit=fit)


def find_recipe(name: str, task: Task) -> Recipe:
    if name == "auto":
        return _AUTO[task]
    if name not in MODELS:
        raise unknown_name("model", name, model_names(task))
    if MODELS[name].task != task:
        raise InputError(
            f"The model {name!r} is for {MODELS[name].task}, but the labels here are of "
            f"{task}. Use one of: {', '.join(model_names(task))}."
        )
    return MODELS[name]
