import generated
import pytest

from hopstack import InputError, NodeClassifier
from hopstack.models.memory import memory_needed, without_weights
from hopstack.models.recipe import Range
from hopstack.models.settings import checked_settings
from hopstack.models.table import MODELS
from hopstack.nn import TruncatedKrylov


@pytest.mark.parametrize(
    ("model", "key", "text", "value"),
    [
        ("krylov", "width", "128", 128),
        ("krylov", "blocks", "8,2", [8, 2]),
        ("krylov", "optimizer", "RMSprop", "rmsprop"),
        ("krylov", "weight-decay", "1e-3", 0.001),
        ("krylov", "weight_decay", "auto", "auto"),
        ("fb-gcn", "threshold", "6", 6.0),
        ("fb-gcn", "threshold", "mean-abs", "mean-abs"),
        ("fb-gcn", "high_pass", "False", False),
        ("fb-gcn", "activation_first", "Both", "both"),
        ("fb-gcn", "gamma", "-0.4", -0.4),
    ],
)
def test_text_becomes_the_right_value(model, key, text, value):
    assert checked_settings(MODELS[model], {key: text})[key.replace("-", "_")] == value


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"widht": 3}, "Did you mean 'width'"),
        ({"width": 0}, "whole number, above 0"),
        ({"width": 1.5}, "whole number"),
        ({"lr": "nan"}, "a number, above 0"),
        ({"dropout": 1}, "below 1"),
        ({"optimizer": "sgd"}, "adam, rmsprop"),
        ({"propagate_output": "maybe"}, "true or false"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        checked_settings(MODELS["krylov"], settings)


@pytest.mark.parametrize("name", MODELS)
def test_the_defaults_and_the_whole_search_space_are_valid(name):
    model = MODELS[name]
    assert checked_settings(model, model.defaults) == model.defaults
    for key, choices in model.space.items():
        for value in (choices.low, choices.high) if isinstance(choices, Range) else choices:
            assert checked_settings(model, {key: value})[key] == value


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"width": 10**6, "depth": 3}, r"GB is free.*width \(now"), ({"blocks": 10**9}, "too many")],
)
def test_a_network_too_large_is_refused_before_it_is_built(settings, message):
    with pytest.raises(InputError, match=message):
        NodeClassifier("krylov", settings=settings).fit(generated.labelled_graph()[0])


def test_the_largest_published_setting_is_allowed_in_16_gb():
    inputs = generated.blocks_of(generated.labelled_graph()[0]).inputs
    settings = MODELS["krylov"].defaults | {"width": 4600, "optimizer": "rmsprop"}
    network = without_weights(lambda: TruncatedKrylov(3703, 4600, 2, 6, num_blocks=34), settings)
    assert 9e9 < memory_needed(network, inputs, settings) < 16e9
