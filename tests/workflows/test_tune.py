import sqlite3

import generated
import numpy as np
import optuna
import pytest

from hopstack import InputError
from hopstack.graph.labels import Labels, Split
from hopstack.models import memory
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.parallel.tasks import WorkersLostError
from hopstack.runtime.parallel.workers import Workers, workers_at
from hopstack.workflows.tune import STUDY_FILE, tune

PART = np.arange(90) // 30


def noisy_graph(test_label=None):
    """Noisy enough that settings differ in their scores."""
    graph, truth = generated.labelled_graph()
    labels = np.where(np.arange(90) % 4 == 0, "ash", truth)
    labels = labels if test_label is None else np.where(PART == 2, test_label, labels)
    split = Split(PART == 0, PART == 1, PART == 2)
    return graph.with_task(labels=Labels.from_values(labels), splits=(split,))


def search(data, out, trials, patience=None, model="mlp", **space):
    plan = Plan.of(data, model, settings={"epochs": 40} if model == "mlp" else None)
    return tune(plan, data, Workspace("cpu", **space), out, trials, patience).summary


def test_an_interrupted_search_resumes_to_the_same_end_whatever_the_test_labels(tmp_path):
    started = []

    def interrupt_once(stage, done, total):
        started.append(done)
        if len(started) == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search(noisy_graph(), tmp_path / "broken", 14, progress=interrupt_once)
    resumed = search(noisy_graph(), tmp_path / "broken", 14, progress=interrupt_once)
    assert started == [0, 1, 2, *range(3, 4), *range(3, 15)]
    assert resumed == search(noisy_graph("birch"), tmp_path / "whole", 14)
    assert resumed["pruned"] > 0
    assert resumed["settings"]["epochs"] == 40


def test_on_ray_a_search_starts_alike_and_resumes_within_a_round(tmp_path, pretend_ray):
    def trials(folder):
        storage = optuna.storages.RDBStorage(f"sqlite:///{tmp_path / folder / STUDY_FILE}")
        found = optuna.load_study(study_name=None, storage=storage).trials
        storage.engine.dispose()
        return [(each.params, each.state, each.value, each.intermediate_values) for each in found]

    search(noisy_graph(), tmp_path / "resumed", 4)
    with workers_at("local") as workers:
        whole = search(noisy_graph(), tmp_path / "whole", 15, workers=workers)
        assert len(pretend_ray) == 15
        search(noisy_graph(), tmp_path / "resumed", 12, workers=workers)
        assert search(noisy_graph(), tmp_path / "resumed", 15, workers=workers) == whole
    assert trials("resumed") == trials("whole")
    assert whole["pruned"] > 0
    assert search(noisy_graph(), tmp_path / "whole", 16)["trials"] == 16


def test_trials_that_kill_their_workers_twice_are_drawn_anew(tmp_path):
    drawn = []

    class Dying(Workers):
        def count(self, gpu=False):
            return 2

        def run(self, function, tasks, *shared, gpu):
            drawn.append(list(tasks))
            raise WorkersLostError
            yield

    for _ in range(3):
        with pytest.raises(WorkersLostError):
            search(noisy_graph(), tmp_path, 3, workers=Dying())
    assert drawn[0] == drawn[1] != drawn[2]


def test_patience_ends_a_search_scored_by_cross_validation(tmp_path):
    graph, _ = generated.labelled_graph(labelled=90)
    result = search(graph, tmp_path, 50, patience=3, model="label-propagation")
    assert result["scored_on"] == "cross-validation"
    assert 4 <= result["trials"] < 15


def test_other_data_gets_another_study(tmp_path):
    search(noisy_graph(), tmp_path, 3)
    assert search(generated.labelled_graph()[0], tmp_path, 1)["trials"] == 1


def test_refusals(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="nothing to tune"):
        search(noisy_graph(), tmp_path, 1, model="auto")
    monkeypatch.setattr(memory, "available_memory", lambda: 0)
    with pytest.raises(InputError, match=r"No trial could be trained.*GB is free"):
        search(noisy_graph(), tmp_path, 2)
    (tmp_path / STUDY_FILE).write_text("not a database, but long enough to be read as one")
    with pytest.raises(InputError, match="cannot be used"):
        search(noisy_graph(), tmp_path, 1)


@pytest.mark.parametrize("name", ["a{b}", "why?not", "50%20 #1"])
def test_the_study_is_kept_in_a_folder_of_any_name(tmp_path, name):
    search(noisy_graph(), tmp_path / name, 2, model="label-propagation")
    assert search(noisy_graph(), tmp_path / name, 1, model="label-propagation")["trials"] == 2
    assert sorted(tmp_path.rglob("*")) == [tmp_path / name, tmp_path / name / STUDY_FILE]


def test_a_full_disk_under_the_study_is_one_message(tmp_path, monkeypatch):
    def connect(*arguments, real=sqlite3.connect, **options):
        connection = real(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 2")
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect)
    with pytest.raises(InputError, match=r"disk is full\)\. Make room"):
        search(noisy_graph(), tmp_path, 1)
