"""Checks the settings that a user gives, as Python values or as text from the command line."""

import math
import numbers
from collections.abc import Callable
from functools import cache
from typing import Any, get_args

from hopstack.features.setup import Bags
from hopstack.hops.bases import BASES
from hopstack.hops.normalisation import OPERATORS
from hopstack.models.recipe import Recipe, Settings
from hopstack.runtime.messages import InputError, unknown_name

_WORD_OR_NUMBER = ("norm_eps", "threshold", "weight_decay")

_Limit = tuple[Callable[[float], bool], str]
_POSITIVE: _Limit = (lambda value: value > 0, "above 0")
_SHARE: _Limit = (lambda value: 0 <= value < 1, "at least 0 and below 1")
_NOT_NEGATIVE: _Limit = (lambda value: value >= 0, "0 or more")
_LIMITS: dict[str, _Limit] = {
    **dict.fromkeys(["width", "blocks", "heads", "epochs", "steps"], _POSITIVE),
    **dict.fromkeys(["lr", "norm_eps", "threshold", "sharpening", "readout_scale"], _POSITIVE),
    **dict.fromkeys(["dropout", "input_dropout", "node_dropout", "holdout", "alpha"], _SHARE),
    "gamma": (lambda value: value > -1, "above -1"),
    "balance": (lambda value: 0 < value < 2, "between 0 and 2"),
}
# Settings that only qualify another: that one, and whether its value leaves them anything to do.
_QUALIFIES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "classifier_activation": ("classifier_width", bool),
    "norm_eps": ("norm", lambda norm: norm != "none"),
    "sharpening": ("consistency", bool),
    "threshold": ("activation", lambda activation: activation == "adarelu"),
}
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def checked_settings(recipe: Recipe, given: Settings | None) -> dict[str, Any]:
    """The user's changes to a model's defaults, each of the right type and under its own name."""
    changes = {}
    for key, value in (given or {}).items():
        name = key.strip().replace("-", "_")
        if name not in recipe.defaults:
            if not recipe.defaults:
                raise InputError(
                    f"The model {recipe.name!r} takes no settings, but {key!r} was given. "
                    "Name the model that it is meant for, such as 'krylov'."
                )
            raise unknown_name(f"{recipe.name} setting", key, sorted(recipe.defaults))
        changes[name] = _checked(name, value, recipe.defaults[name])
    return changes


def idle_settings(settings: Settings) -> dict[str, str]:
    """Those that do nothing, each with the setting that is the cause.

    >>> idle_settings({"sharpening": 0.3, "consistency": 0})
    {'sharpening': 'consistency'}
    """
    return {
        name: other
        for name, (other, applies) in _QUALIFIES.items()
        if other in settings and not applies(settings[other])
    }


def _checked(name: str, value: Any, default: Any) -> Any:
    text = str(value).strip().lower()
    if (name, text) == ("activation_first", "both"):
        return text
    if isinstance(default, bool):
        if text not in _TRUTHS:
            words = "true, false or both" if name == "activation_first" else "true or false"
            raise InputError(f"The setting {name!r} is {words}, not {value!r}.")
        return _TRUTHS[text]
    if name == "blocks" and ("," in text or isinstance(value, list | tuple)):
        each = text.split(",") if isinstance(value, str) else value
        return [_number(name, count, whole=True) for count in each]
    if text[:1].isalpha() and text in _choices().get(name, ()):
        return text
    if isinstance(default, numbers.Real) or (name in _WORD_OR_NUMBER and not text[:1].isalpha()):
        return _number(name, value, whole=isinstance(default, int))
    if name in _choices():
        raise unknown_name(name, str(value), _choices()[name])
    return text


def _number(name: str, value: Any, whole: bool) -> int | float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    allowed, limit = _LIMITS.get(name, _NOT_NEGATIVE)
    if not (math.isfinite(number) and allowed(number) and (number.is_integer() or not whole)):
        kind = "a whole number" if whole else "a number"
        raise InputError(f"The setting {name!r} must be {kind}, {limit}, not {value!r}.")
    return int(number) if whole else number


@cache
def _choices() -> dict[str, tuple[str, ...]]:
    """For the settings that are words. Only networks have any, so only they import torch."""
    from hopstack.models.training.optimisers import OPTIMISERS
    from hopstack.nn.activations import ACTIVATIONS
    from hopstack.nn.ada_relu import THRESHOLDS
    from hopstack.nn.aggregators import AGGREGATORS
    from hopstack.nn.filters import MIXES
    from hopstack.nn.norms import NORMS

    return {
        "activation": ACTIVATIONS,
        "aggregator": AGGREGATORS,
        "basis": BASES,
        "class_weights": ("auto", "balanced", "none"),
        "classifier_activation": ACTIVATIONS,
        "mix": MIXES,
        "norm": NORMS,
        "norm_eps": ("auto",),
        "operator": tuple(OPERATORS),
        "optimizer": OPTIMISERS,
        "scaling": get_args(Bags),
        "stop_on": ("auto", "score", "clean-score", "last", "loss"),
        "threshold": tuple(THRESHOLDS),
        "weight_decay": ("auto",),
    }
