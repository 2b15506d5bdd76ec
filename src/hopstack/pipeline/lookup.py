"""Finds a model by its name: a row of the table, or the default that is built on those rows."""

from dataclasses import replace
from functools import partial
from typing import Literal

from hopstack.domains.graphs.finder import Finder
from hopstack.features.blocks import Blocks
from hopstack.graph.entities import Level
from hopstack.models.model import Fitted
from hopstack.models.ranked import Ranked
from hopstack.models.recipe import Recipe
from hopstack.models.table import MODELS, for_numbers
from hopstack.models.training.run import Run
from hopstack.pipeline.domains import domain_of
from hopstack.runtime.messages import InputError, unknown_name

Kind = Literal["classes", "numbers", "positives"]


def _auto(blocks: Blocks, run: Run) -> Fitted:
    return domain_of(blocks.inputs).ensemble.fit(blocks, run)


def model_names(level: Level) -> list[str]:
    return ["auto", *(name for name, recipe in MODELS.items() if recipe.level == level)]


def suited(recipe: Recipe, kind: Kind, dated: bool = False) -> Recipe:
    """The model's form for this kind of label."""
    if kind == "numbers":
        return replace(recipe, defaults={**recipe.defaults, **for_numbers(recipe)})
    if kind == "classes":
        return recipe
    if recipe.level != "nodes":
        raise InputError("Known positives can only be used to rank nodes, not whole graphs.")
    # The finder goes by links among the entities, of which dated ones have none.
    fit = (
        Finder.fit if recipe.name == "auto" and not dated else partial(Ranked.fit, inner=recipe.fit)
    )
    return replace(recipe, fit=fit)


def find_recipe(name: str, level: Level) -> Recipe:
    if name == "auto":
        return Recipe(name="auto", level=level, fit=_auto, networks_at=("thorough",))
    if name not in MODELS:
        raise unknown_name("model", name, model_names(level))
    if MODELS[name].level != level:
        raise InputError(
            f"The model {name!r} is for {MODELS[name].level}, but the labels here are of "
            f"{level}. Use one of: {', '.join(model_names(level))}."
        )
    return MODELS[name]
