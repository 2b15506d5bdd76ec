import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import generated
import numpy as np
import pytest
import torch
from safetensors import SafetensorError
from scipy import sparse
from sklearn.base import clone
from torch.utils._python_dispatch import TorchDispatchMode

from hopstack import Graph, InputError, NodeClassifier, load
from hopstack.graph.labels import Split
from hopstack.models.training import checkpoint
from hopstack.models.training.loop import Trainer
from hopstack.models.training.optimisers import Optimiser
from hopstack.models.training.randomness import Randomness
from hopstack.models.training.run import Run
from hopstack.models.training.schedule import Schedule
from hopstack.nn import FBGCN, Snowball, TruncatedKrylov
from hopstack.nn.network import Prepared
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import collecting_notes


@pytest.fixture(scope="module")
def graph():
    part = np.arange(90) // 30
    whole, _ = generated.labelled_graph(labelled=90)
    return whole.with_task(splits=(Split(part == 0, part == 1, part == 2),))


def fitted(graph, model="krylov", **settings):
    return NodeClassifier(model, settings={"epochs": 30} | settings, device="cpu").fit(graph)


def test_the_best_epoch_is_restored(graph):
    model = fitted(graph, "mlp", stop_on="loss", patience=5, lr=0.1, epochs=200)
    losses, val = model.history_["val_loss"], graph.splits[0].val
    assert len(losses) == model.details_["epoch_kept"] + 5
    uncalibrated = model._pipeline.model.model.outputs(model._pipeline.blocks(graph, Workspace()))
    chances = uncalibrated[val, graph.labels.values[val]]
    assert -np.log(chances).mean() == pytest.approx(min(losses), rel=1e-4)


def test_divergence_stops_with_advice(graph):
    with pytest.raises(InputError, match=r"diverged.*Lower the learning rate"):
        fitted(graph, "linear-snowball", lr=1e12, depth=6)


@pytest.mark.parametrize(("model", "settings"), [("krylov", {}), ("fb-sage", {"batch_size": 8})])
@pytest.mark.parametrize("optimizer", ["adam", "rmsprop"])
def test_resuming_reaches_the_same_result(graph, tmp_path, monkeypatch, model, settings, optimizer):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    settings, epochs = settings | {"epochs": 12, "optimizer": optimizer}, []

    def interrupt_once(stage, done, total):
        epochs.append(done)
        if len(epochs) == 5:
            raise KeyboardInterrupt

    broken = NodeClassifier(model, settings=settings, device="cpu", verbose=interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        broken.fit(graph, checkpoints=tmp_path)
    broken.fit(graph, checkpoints=tmp_path, resume=True)
    unbroken = fitted(graph, model, **settings)
    assert epochs == list(range(1, 13))
    assert broken.history_ == unbroken.history_
    assert np.array_equal(broken.predict_proba(graph), unbroken.predict_proba(graph))

    broken.set_params(random_state=1).fit(graph, checkpoints=tmp_path, resume=True)
    assert epochs[12] == 1, "another seed must not pick up this checkpoint"


@pytest.mark.parametrize("error", [SafetensorError("No space left"), OSError(28, "No space left")])
def test_a_full_disk_at_a_checkpoint_is_one_warning(graph, tmp_path, monkeypatch, error):
    def full(*_, **__):
        raise error

    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    monkeypatch.setattr(checkpoint, "save_file", full)
    with collecting_notes() as notes:
        model = NodeClassifier("mlp", settings={"epochs": 3}, device="cpu")
        model.fit(graph, checkpoints=tmp_path / "kept")
    assert ["checkpoint could not be written" in each.text for each in notes] == [True]
    assert model.history_ == fitted(graph, "mlp", epochs=3).history_
    assert not list(tmp_path.iterdir())


def test_class_weights_find_a_rare_class():
    random = np.random.default_rng(0)
    rare = np.arange(2000) % 100 == 0
    graph = Graph.from_scipy(
        np.eye(2000, k=1), random.normal(size=(2000, 2)) + 1.2 * rare[:, None], rare
    )
    found = {
        how: fitted(graph, "mlp", class_weights=how, epochs=100).predict(graph)[rare].mean()
        for how in ("auto", "none")
    }
    assert found["auto"] > 0.6 > 0.2 > found["none"]


def test_consistency_makes_unlabelled_rows_more_certain():
    graph, _ = generated.labelled_graph(labelled=6)
    certainty = [
        fitted(graph, "mlp", consistency=weight, input_dropout=0.2, node_dropout=0.1, epochs=80)
        .predict_proba(graph)[6:]
        .max(axis=1)
        .mean()
        for weight in (1e-9, 5)
    ]
    assert certainty[1] > certainty[0] + 0.02


@pytest.mark.parametrize(
    "model", ["snowball", "linear-snowball", "krylov", "fb-gcn", "fb-snowball"]
)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_mixed_precision_learns(graph, model, device):
    settings = {"epochs": 30, "mixed_precision": True, "learn_gamma": True}
    if not model.startswith("fb"):
        del settings["learn_gamma"]
    assert NodeClassifier(model, settings=settings, device=device).fit(graph).score(graph) > 0.85


@pytest.mark.gpu
@pytest.mark.parametrize("model", ["snowball", "krylov", "fb-gcn", "fb-sage", "fb-snowball"])
def test_a_model_from_the_gpu_predicts_the_same_on_the_cpu(graph, tmp_path, model):
    on_gpu = NodeClassifier(model, settings={"epochs": 30}, device="cuda").fit(graph)
    on_gpu.save(tmp_path / "model.safetensors")
    on_cpu = load(tmp_path / "model.safetensors", device="cpu")
    assert np.allclose(on_cpu.predict_proba(graph), on_gpu.predict_proba(graph), atol=1e-4)


class Waits(TorchDispatchMode):
    """Records the operations for which a host would have to wait for a GPU."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        if tags & set(function.tags) and function is not torch.ops.aten.index.Tensor:
            self.seen.append(function)
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("network", [Snowball, TruncatedKrylov, FBGCN])
@pytest.mark.parametrize("noise", [0, 0.5])
def test_an_epoch_reads_back_only_its_two_losses(graph, network, noise):
    blocks, schedule = generated.blocks_of(graph), Schedule(node_dropout=noise)
    inputs = replace(blocks.inputs, features=sparse.eye_array(graph.num_nodes, dtype="f").tocsr())
    labels = replace(blocks.labels, train=blocks.labels.train.take(np.arange(2)))
    network = network(graph.num_nodes, 8, 3, 3)
    trainer = Trainer(network, inputs, labels, schedule, Run(), Randomness(0))
    trainer.epoch()
    with Waits() as waits:
        trainer.epoch()
    assert waits.seen == [torch.ops.aten._local_scalar_dense.default] * 2


# Between them, they draw for weights, dropout, batches, neighbours and their order.
RANDOM_MODELS = [
    ("gat", {}),
    ("mlp", {"consistency": 1, "node_dropout": 0.2, "batch_size": 8}),
    ("fb-sage", {"aggregator": "lstm", "batch_size": 8, "fan_out": 3}),
]


@pytest.mark.parametrize(("model", "settings"), RANDOM_MODELS)
def test_a_callback_that_draws_changes_no_result(graph, model, settings):
    settings, drawn = settings | {"epochs": 4}, []
    quiet = fitted(graph, model, **settings)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(5)
        drawing = clone(quiet).set_params(verbose=lambda *_: drawn.append(torch.rand(1)))
        drawing.fit(graph)
        assert drawing.history_ == quiet.history_
        assert np.array_equal(drawing.predict_proba(graph), quiet.predict_proba(graph))
    own = torch.Generator().manual_seed(5)
    assert len(drawn) >= 4
    assert drawn == [torch.rand(1, generator=own) for _ in drawn], "the fit drew in between"


def test_fits_in_two_threads_each_repeat_their_own_result(graph, monkeypatch):
    def losses(seed):
        model = NodeClassifier("gcn", settings={"epochs": 8}, device="cpu", random_state=seed)
        return model.fit(graph).history_["train_loss"]

    def drawn_after_a_pause(*arguments, draw=torch.randint, **options):
        time.sleep(0.001)  # For the other thread to go on in.
        return draw(*arguments, **options)

    alone = [losses(1), losses(2)]
    monkeypatch.setattr(torch, "randint", drawn_after_a_pause)
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(losses, [1, 2])) == alone


@pytest.mark.parametrize(("model", "settings"), [("auto", {}), ("fb-sage", {}), *RANDOM_MODELS])
def test_global_state_is_left_alone(graph, model, settings):
    def state():
        denormals_survive = bool(torch.tensor(1e-39) * 1.0 != 0)
        generators = torch.get_rng_state().tolist(), pickle.dumps(np.random.get_state())  # noqa: NPY002
        return generators, torch.get_num_threads(), torch.is_grad_enabled(), denormals_survive

    settings = settings | ({} if model == "auto" else {"epochs": 4})
    with torch.no_grad():
        before = state()
        NodeClassifier(model, settings=settings, device="cpu").fit(graph).predict(graph)
        assert state() == before


@pytest.mark.parametrize("settings", [{}, {"class_weights": "balanced"}, {"input_dropout": 0}])
def test_training_on_a_tape_takes_the_steps_of_autograd(graph, settings, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Optimiser, "step", None)
        taped = fitted(graph, "gcn", **settings).history_
    monkeypatch.setattr(Prepared, "fits_a_tape", False)
    for name, curve in fitted(graph, "gcn", **settings).history_.items():
        assert taped[name] == pytest.approx(curve, rel=1e-3, abs=1e-5)
