import generated
import pytest

from hopstack import InputError, NodeClassifier
from hopstack.models.presets import find_preset, presets
from hopstack.models.table import MODELS


def test_every_published_setting_has_a_name():
    models = [preset.model for preset in presets().values()]
    assert [models.count(name) for name in ("linear-snowball", "snowball", "krylov")] == [27] * 3
    assert [models.count(name) for name in ("fb-gcn", "fb-sage", "gin", "fb-gin")] == [3, 3, 8, 8]


def test_a_preset_holds_the_printed_values_and_the_stopping_rule():
    settings = find_preset(" Krylov-Cora-0.005-no-validation").settings
    printed = {"width": 128, "blocks": 18, "lr": 3.3276e-3, "optimizer": "rmsprop"}
    assert settings.items() >= (printed | {"patience": 0, "epochs_after_fit": 200}).items()
    assert find_preset("krylov-cora-0.005").settings["patience"] == 100


def test_changing_what_was_found_leaves_the_preset_alone():
    find_preset("fb-gcn-cora").settings["width"] = 1
    assert find_preset("fb-gcn-cora").settings["width"] == 1550


def test_an_unknown_name_is_refused_with_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'fb-sage-pubmed'"):
        find_preset("fbsage-pubmed")


def test_the_first_papers_rule_reads_the_training_accuracy_without_dropout():
    graph, truth = generated.labelled_graph()
    preset = find_preset("snowball-pubmed-0.003-no-validation").changed(epochs=40)
    model = NodeClassifier(preset.model, settings=preset.settings).fit(graph)
    assert max(model.history_["train_score"]) == (model.predict(graph) == truth)[:30].mean()

    clean = model.history_["train_score"]
    noisy = model.set_params(settings=preset.settings | {"stop_on": "score"}).fit(graph)
    assert sum(noisy.history_["train_score"]) < sum(clean)


def test_no_preset_moves_with_a_models_defaults():
    """If a default changes, state its old value in the presets: stored runs were made with it."""
    networks = {
        "krylov-cora-public": {"activation": "tanh", "basis": "powers", "propagate_output": False},
        "snowball-cora-public": {"activation": "tanh", "propagate_output": True},
        "linear-snowball-cora-public": {"classifier_width": 0, "propagate_output": True},
        "fb-gcn-cora": {"activation": "adarelu", "mix": "sum", "operator": "affinity-sym"},
        "fb-sage-cora": {"activation": "adarelu", "mix": "sum", "aggregator": "mean"},
        "fb-gin-0-mutag": {"activation": "adarelu", "threshold": "rms", "balance": 1.0},
    }
    for name, expected in networks.items():
        preset = find_preset(name)
        assert (MODELS[preset.model].defaults | preset.settings).items() >= expected.items()
