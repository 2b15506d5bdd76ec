import generated
import pytest

from hopstack import InputError, NodeClassifier
from hopstack.models.architectures import build_network
from hopstack.models.presets import JUNE, find_preset, presets
from hopstack.models.table import MODELS


def test_every_published_setting_has_a_name():
    models = [preset.model for name, preset in presets().items() if not name.endswith(JUNE)]
    assert [models.count(name) for name in ("linear-snowball", "snowball", "krylov")] == [27] * 3
    assert [models.count(name) for name in ("fb-gcn", "fb-sage", "gin", "fb-gin")] == [3, 3, 8, 8]


def test_a_preset_holds_the_printed_values_and_the_stopping_rule():
    settings = find_preset(" Krylov-Cora-0.005-no-validation").settings
    printed = {"width": 128, "blocks": 18, "lr": 3.3276e-3, "optimizer": "rmsprop"}
    assert settings.items() >= (printed | {"patience": 0, "epochs_after_fit": 200}).items()
    assert find_preset("krylov-cora-0.005").settings["patience"] == 100


def test_the_june_code_has_a_classifier_without_dropout_and_keeps_its_last_epoch():
    june = [preset.model for name, preset in presets().items() if name.endswith(JUNE)]
    assert (june.count("krylov"), len(june)) == (14, 22)
    graph, _ = generated.labelled_graph()
    preset = find_preset("krylov-cora-0.005-no-validation-june").changed(lr=0.3, patience=3)
    model = NodeClassifier(preset.model, settings=preset.settings).fit(graph)
    scores = model.history_["train_score"]
    assert scores[-1] < max(scores)
    assert model.details_["epoch_kept"] == len(scores)
    classifier = build_network(
        preset.model, MODELS["krylov"].defaults | preset.settings, (6, 3), False
    ).classifier
    assert (classifier.dense.out_channels, classifier.dropout) == (128, 0)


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
