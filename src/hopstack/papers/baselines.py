"""The networks that the papers compare against, at their own authors' settings."""

from typing import Any

from hopstack.models.presets import Preset

# fmt: off
# Kipf and Welling (2017).
_SHALLOW: dict[str, Any] = {
    "width": 16, "depth": 1, "dropout": 0.5, "input_dropout": 0.5, "scaling": "row-sum",
    "lr": 0.01, "weight_decay": 5e-4, "epochs": 200, "patience": 0, "class_weights": "none",
}
BASELINES = {
    "GCN": Preset("gcn", _SHALLOW),
    "Cheby": Preset("cheb", _SHALLOW | {"blocks": 3}),
    # Hamilton et al. (2017) do not use these graphs, so GraphSAGE trains as GCN does.
    "GraphSAGE": Preset("sage", _SHALLOW | {"width": 128, "fan_out": 25}),
    # Veličković et al. (2018).
    "GAT": Preset("gat", _SHALLOW | {
        "width": 8, "heads": 8, "dropout": 0.6, "input_dropout": 0.6, "lr": 0.005,
        "epochs": 1000, "patience": 100,
    }),
}
# fmt: on
