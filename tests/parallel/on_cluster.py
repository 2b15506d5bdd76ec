"""The tests that start Ray. test_on_ray.py runs them where there is no network but loopback.

Workers cannot import this file, so what is sent to them is a function within a function.
"""

import json
import os
import signal
import time
from importlib import import_module
from unittest.mock import patch

import generated
import library
import logs
import namespace
import numpy as np
import polars as pl
import psutil
import pytest
from in_parts import small_sizes
from torch import distributed

from hopstack import Graph, InputError, LinkPredictor, NodeClassifier
from hopstack.cli import main
from hopstack.models.training import data_parallel
from hopstack.models.training.refusals import DivergedError
from hopstack.papers import catalogue
from hopstack.papers.run_log import RunLog
from hopstack.runtime.messages import collecting_notes, note
from hopstack.runtime.parallel.tasks import WorkersLostError
from hopstack.runtime.parallel.workers import workers_at

pytestmark = pytest.mark.usefixtures("any_budget")

SAMPLED = {"epochs": 12, "batch_size": 64, "fan_out": 5, "lr": 0.02}


@pytest.fixture(scope="module", autouse=True)
def ray():
    assert namespace.interfaces_up() == {"lo"}, "run these tests through test_on_ray.py"
    return import_module("ray")


@pytest.fixture(scope="module", autouse=True)
def _any_training_is_shared():
    with patch.object(data_parallel, "_pays", lambda *_: True):
        yield


@pytest.fixture(scope="module")
def address(ray):
    """Two nodes with a CPU each. One connection serves all, so workers import torch only once."""
    from ray.cluster_utils import Cluster

    from hopstack.runtime.parallel.connection import connected

    os.environ["RAY_TRAIN_HEALTH_CHECK_INTERVAL_S"] = "0.2"
    cluster = Cluster()
    try:
        cluster.add_node(num_cpus=1, include_dashboard=False)
        cluster.add_node(num_cpus=1)
        with connected(cluster.address):
            yield cluster.address
    finally:
        cluster.shutdown()


class Watch:
    """Keeps in a folder what ran on which node, and can kill the next worker to finish a task."""

    def __init__(self, folder):
        self.log, self.doom = folder / "ran.jsonl", folder / "doom"
        self.log.touch()

    def reporter(self):
        log, doom = self.log, self.doom

        def report(what, mortal=True):
            node = import_module("ray").get_runtime_context().get_node_id()
            with log.open("a") as file:
                file.write(json.dumps([what, node]) + "\n")
            try:
                if mortal:
                    doom.unlink()
                    os.kill(os.getpid(), signal.SIGKILL)
            except FileNotFoundError:
                pass

        return report

    def ran(self):
        return [json.loads(line)[0] for line in self.log.read_text().splitlines()]

    def nodes(self):
        return {json.loads(line)[1] for line in self.log.read_text().splitlines()}


@pytest.fixture
def watch(address, tmp_path, monkeypatch):
    from hopstack.runtime.parallel import cluster

    watch, run_remotely = Watch(tmp_path), cluster.run_remotely
    report = watch.reporter()

    def watched(function, *rest):
        def task(*arguments):
            result = function(*arguments)
            report(getattr(function, "args", [function])[0].__name__)
            return result

        return run_remotely(task, *rest)

    monkeypatch.setattr(cluster, "run_remotely", watched)
    return watch


@pytest.fixture
def workers(address):
    with workers_at(address) as workers:
        yield workers


@pytest.fixture
def meet(tmp_path):
    """Has the tasks "a" and "b" wait for each other, which takes both CPUs."""

    def meet(name):
        (tmp_path / name).touch()
        while not all((tmp_path / each).exists() for each in "ab"):
            time.sleep(0.05)

    return meet


@pytest.fixture
def command(capsys):
    def command(*arguments):
        with pytest.raises(SystemExit) as exit_:
            main([*map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        assert exit_.value.code == 0, err
        return json.loads(out)

    return command


@pytest.fixture
def files(tmp_path):
    return [*generated.write_tables(tmp_path, labelled=60)[0], "--label", "tree"]


@pytest.fixture
def team_of_tasks(workers, tmp_path, monkeypatch):
    """Two running workers as the team, which saves the many seconds that Ray Train takes."""
    teams = []

    def member(rank, meeting, job, *arguments):
        distributed.init_process_group("gloo", meeting, world_size=2, rank=rank)
        try:
            return list(job(*arguments))[-1]
        finally:
            distributed.destroy_process_group()

    def run_as_team(job, size, *arguments):
        teams.append(size)
        meeting = f"file://{tmp_path}/meeting-{len(teams)}"
        yield dict(workers.run(member, range(size), meeting, job, *arguments))[0]

    def begin():
        monkeypatch.setattr("hopstack.runtime.parallel.team.run_as_team", run_as_team)
        return teams

    return begin


# These come first, while there is no connection.


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("127.0.0.1:6379", r"No Ray cluster answers at 127.0.0.1:6379 \(Connection refused\)"),
        ("ray://127.0.0.1:10001", "takes HOST:PORT"),
        ("lcoal", "takes HOST:PORT"),
    ],
)
def test_an_address_that_leads_nowhere_is_refused(given, message):
    with pytest.raises(InputError, match=message), workers_at(given):
        pass


def test_a_local_cluster_starts_and_stops(ray):
    on_termination = signal.getsignal(signal.SIGTERM)
    with workers_at("local") as workers:
        ((_, (worker, array)),) = workers.run(lambda size: (os.getpid(), np.ones(size)), [10**5])
    assert worker != os.getpid()
    assert not ray.is_initialized()
    assert not [child for child in psutil.Process().children() if child.status() != "zombie"]
    assert signal.getsignal(signal.SIGTERM) == on_termination
    array += 1
    assert array.sum() == 2e5


def test_tasks_run_on_both_nodes_at_once(workers, watch, meet):
    def task(name, shared, within):
        meet(name)
        return shared.sum(), dict(within.run(lambda _: os.getpid(), [0]))[0] == os.getpid()

    assert workers.count() == 2
    assert dict(workers.run(task, "ab", np.ones(10**5), workers)) == dict.fromkeys(
        "ab", (1e5, True)
    )
    assert len(watch.nodes()) == 2


@pytest.mark.parametrize("trouble", [None, "lost request", "deaf task"])
def test_a_caller_that_stops_early_leaves_no_task_running(
    workers, ray, meet, monkeypatch, tmp_path, trouble
):
    asked, cancel = set(), ray.cancel

    def unreliable(reference, **options):
        if trouble != "lost request" or reference in asked:
            cancel(reference, **options)
        asked.add(reference)

    def task(number):
        if trouble and number < 2:
            (tmp_path / str(number)).touch()
            while not (tmp_path / "1").exists():
                time.sleep(0.05)
        while number:
            # Ray's interrupt is only seen between calls.
            time.sleep(3600 if trouble == "deaf task" else 0.05)

    monkeypatch.setattr(ray, "cancel", unreliable)
    endless = iter(range(10**9))
    results = workers.run(task, endless)
    assert next(results) == (0, None)
    results.close()
    assert next(endless) == 3
    assert len(ray.wait(list(asked), num_returns=2, timeout=0)[0]) == 2
    assert dict(workers.run(meet, "ab")).keys() == {"a", "b"}


def test_tasks_that_are_about_to_end_are_not_cancelled(workers, ray, monkeypatch):
    monkeypatch.setattr(ray, "cancel", lambda *_, **__: pytest.fail("this can abort the process"))
    list(workers.run(abs, range(4)))  # Starts the workers.
    with pytest.raises(ZeroDivisionError):
        list(workers.run(divmod, [1], 0))


def test_notes_and_errors_reach_the_user(workers):
    def refuse(task):
        note("repaired", "Mended three.", 3)
        raise InputError("Mend the rest.")

    with collecting_notes() as notes:
        with pytest.raises(InputError, match=r"^Mend the rest\.$"):
            list(workers.run(refuse, [0]))
        with pytest.raises(ZeroDivisionError):
            list(workers.run(divmod, [1], 0))
        with pytest.raises(InputError, match=r"lacks the module '[\w.]+'\. Install"):
            list(workers.run(Watch, [0]))
        with pytest.raises(InputError, match="no GPU"):
            list(workers.run(abs, [0], gpu=True))
    assert [(each.text, each.count) for each in notes] == [("Mended three.", 3)]


def test_a_task_that_always_kills_its_worker_is_given_up(workers):
    with pytest.raises(WorkersLostError, match="lower `memory`"):
        list(workers.run(lambda _: os.kill(os.getpid(), signal.SIGKILL), [0]))


def test_evaluate_gives_the_same_runs_though_a_worker_is_killed(address, watch, command, files):
    flags = ["evaluate", *files, "--model=gcn", "--set=epochs=5", "--split=per-class:2", "--runs=4"]
    here = command(*flags)
    watch.doom.touch()
    on_ray = command(*flags, "--ray", address)
    for run in here["runs"] + on_ray["runs"]:
        del run["seconds"]
    assert on_ray == here
    assert watch.ran() == ["_run"] * 5


def test_tune_finds_the_same_settings(address, watch, command, files, tmp_path):
    flags = ["tune", *files, "--model=mlp", "--set=epochs=5", "--trials=4", "--effort=quick"]
    here = command(*flags, "--out", tmp_path / "here")
    on_ray = command(*flags, "--out", tmp_path / "ray", "--ray", address)
    assert on_ray["tuning"] == here["tuning"]
    assert watch.ran().count("_try_apart") == 4


def test_reproduce_stores_the_same_runs(address, watch, command, tmp_path):
    command("reproduce", "rank", "--only=gcn tanh", "--runs=2", "--out", tmp_path, "--ray", address)
    (cell,) = catalogue.select("rank", ["gcn tanh"])
    stored = {run.seed: run.result for run in RunLog(tmp_path).runs(cell)}
    assert len(stored) == len(watch.ran()) == 2
    assert stored[1] == cell.measurement.measure(1, "cpu")


def test_fit_gives_the_same_answers(address, watch, command, tmp_path):
    files, _ = generated.write_tables(tmp_path, 600, 90)

    def fit(name, *flags):
        options = "--label=tree", "--effort=quick", "--no-report", "--out", tmp_path / name
        command("fit", *files, *options, *flags)
        return pl.read_csv(tmp_path / name / "predictions.csv")

    assert fit("on ray", "--ray", address).equals(fit("here"))
    assert {"_in_trials", "_fit"} == set(watch.ran())


def test_link_lists_are_the_same_though_a_worker_is_killed(address, watch, monkeypatch):
    monkeypatch.setattr("hopstack.domains.links.answers._SOURCES_IN_A_TASK", 50)
    graph = Graph.from_frames(library.likes(), library.books(), task="links")
    model = LinkPredictor(effort="quick").fit(graph)
    here = model.predict_frame(graph)
    watch.doom.touch()
    assert model.set_params(ray=address).predict_frame(graph).equals(here)
    assert len(watch.ran()) == 3 + 1


def test_a_large_log_gets_the_same_answers_though_a_worker_is_killed(
    address, watch, command, tmp_path
):
    logs.purchases(customers=320).write_parquet(log := tmp_path / "log.parquet")
    flags = ["--events", log, "--id", "customer_id", "--outcome", "count(*) = 0"]
    flags += ["--horizon", "30d", "--effort", "quick", "--no-report"]
    with small_sizes():
        here = command("fit", *flags, "--out", tmp_path / "here")
        watch.doom.touch()
        command("fit", *flags, "--out", tmp_path / "there", "--ray", address)
    assert not watch.doom.exists()
    assert len(watch.ran()) > 2 * here["data"]["whole"]["parts"]
    ours, theirs = ((tmp_path / k / "predictions.csv").read_text() for k in ("here", "there"))
    assert ours == theirs


def test_tasks_that_do_not_fit_side_by_side_still_run(workers):
    assert dict(workers.run(abs, [-1, -2], memory=10**15)) == {-1: 1, -2: 2}


def test_the_machines_say_whether_they_have_a_file(workers, tmp_path):
    (path := tmp_path / "events.csv").touch()
    assert workers.can_read([path])


def test_without_noise_a_team_takes_the_steps_of_one_process(address, team_of_tasks):
    """With unequal class weights, a last batch of one row, and validation rows."""
    graph, _ = generated.labelled_graph(300, 193 + 48)
    quiet = {"dropout": 0, "input_dropout": 0, "fan_out": 0, "class_weights": "balanced"}
    settings = SAMPLED | quiet | {"holdout": 0.2, "lr": 0.002}
    model = NodeClassifier("fb-sage", settings=settings, device="cpu")
    here = model.fit(graph).predict_proba(graph), model.history_["val_loss"]
    teams = team_of_tasks()
    model.set_params(ray=address).fit(graph)
    assert teams == [2]
    np.testing.assert_allclose(model.predict_proba(graph), here[0], atol=1e-4)
    np.testing.assert_allclose(model.history_["val_loss"], here[1], rtol=1e-3)
    with pytest.raises(DivergedError):
        model.set_params(settings=settings | {"lr": 1e30}).fit(graph)


def test_killing_a_ray_train_worker_changes_no_result(address, watch, team_of_tasks, monkeypatch):
    """The model is a sampled fb-sage past its memory budget, scored against one in memory."""
    graph, truth = generated.labelled_graph(400, 200)
    model = NodeClassifier("fb-sage", settings=SAMPLED, device="cpu")
    accuracy_here = np.mean(model.fit(graph).predict(graph)[200:] == truth[200:])
    model.set_params(memory="100K", work_folder=watch.log.parent, ray=address)
    team_of_tasks()
    model.fit(graph)
    unbroken = model.predict_proba(graph)
    assert abs(np.mean(model.predict(graph)[200:] == truth[200:]) - accuracy_here) <= 0.03

    monkeypatch.undo()
    report, shown = watch.reporter(), []

    def watched(*arguments):
        from hopstack.models.training.data_parallel import train_share

        for tensors, curves in train_share(*arguments):
            epoch = len(curves["train_loss"])
            report(epoch, mortal=epoch == 5)
            yield tensors, curves

    monkeypatch.setattr(data_parallel, "train_share", watched)
    watch.log.write_text("")
    watch.doom.touch()
    model.set_params(verbose=lambda stage, done, total: shown.append((stage, done))).fit(graph)
    np.testing.assert_array_equal(model.predict_proba(graph), unbroken)
    assert not watch.doom.exists()
    assert len(watch.nodes()) == 2
    assert watch.ran().count(1) == 2, "the team went on from where it was"
    assert ("Training fb-sage", SAMPLED["epochs"]) in shown
