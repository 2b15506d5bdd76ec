"""The settings that the two papers publish, by name.

Each CSV file beside this one holds a paper's printed values. What its rows share is stated here.
Any other setting is the model's default, and a test holds the main ones still.
"""

import csv
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from hopstack.models.settings import checked_settings
from hopstack.models.table import MODELS
from hopstack.runtime.messages import unknown_name

NO_VALIDATION, JUNE = "-no-validation", "-june"
# Xu et al. (2019).
GIN_SCHEDULE = {"epochs": 350, "batches_per_epoch": 50, "halve_lr_every": 50, "patience": 0}

_PLAIN: dict[str, Any] = {"scaling": "row-sum", "input_dropout": 0.0, "class_weights": "none"}
# fmt: off
_SHARED: dict[str, dict[str, Any]] = {
    # The operator and the stopping rule are those of the authors' released code.
    "break-the-ceiling": _PLAIN | {
        "operator": "renormalised-rw", "epochs": 3000, "epochs_after_fit": 200, "patience": 100,
        "stop_on": "clean-score",
    },
    # The paper prints neither a stopping rule nor the filter's constants.
    "missing-half-nodes": _PLAIN | {
        "depth": 1, "optimizer": "adam", "epochs": 1000, "patience": 100,
        "threshold": 1.0, "gamma": 0.2, "balance": 1.9,
    },
    "missing-half-graphs": GIN_SCHEDULE | {
        "depth": 4, "optimizer": "adam", "class_weights": "none",
        "holdout": 0.0, "stop_on": "score",
    },
}
# fmt: on


@dataclass(frozen=True)
class Preset:
    """A model's name, and the settings to give it."""

    model: str
    settings: dict[str, Any]

    def changed(self, **settings: Any) -> "Preset":
        return Preset(self.model, self.settings | settings)


def find_preset(name: str) -> Preset:
    """
    >>> find_preset("krylov-cora-public").settings["blocks"]
    30
    """
    found = presets().get(name.strip().lower())
    if found is None:
        raise unknown_name("preset", name, presets())
    return found.changed()


@cache
def presets() -> dict[str, Preset]:
    found = {}
    for table, shared in _SHARED.items():
        for row in csv.DictReader((files(__name__) / f"{table}.csv").read_text().splitlines()):
            name, model, from_june = row.pop("preset"), row.pop("model"), row.pop("june", "")
            given = shared | {key: value for key, value in row.items() if value}
            if name.endswith(NO_VALIDATION):
                given["patience"] = 0
            found[name] = Preset(model, checked_settings(MODELS[model], given))
            if from_june:
                found[name + JUNE] = _as_in_june(found[name])
    return found


def _as_in_june(preset: Preset) -> Preset:
    """As the authors' code of June 2019 trains, which is the version that found this setting."""
    preset = preset.changed(stop_on="last", patience=100)
    if preset.model != "krylov":
        return preset
    return preset.changed(
        classifier_width=preset.settings["width"],
        classifier_activation="tanh",
        classifier_dropout=False,
    )
