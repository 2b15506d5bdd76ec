from dataclasses import dataclass

import pytest

from hopstack import InputError
from hopstack.papers.cost import Work
from hopstack.papers.experiment import Cell
from hopstack.papers.run_log import RunLog
from hopstack.papers.runner import run_cells
from hopstack.runtime.messages import collecting_notes
from hopstack.runtime.parallel.workers import workers_at


@dataclass(frozen=True)
class Echo:
    seconds: float
    dataset: str | None = None
    trains: bool = True

    def measure(self, seed, device):
        if self.seconds == 0:
            raise InputError("It does not fit.")
        return {"score": seed}

    def work(self):
        return Work(calls=self.seconds)


def cell(name, *measurement):
    return Cell(f"test/{name}", Echo(*measurement), runs=2)


def ran(cells, log, runs=None, minutes=None):
    return [(run.cell[5:], run.seed) for run in run_cells(cells, log, runs, minutes, "cpu")]


def test_cheapest_first_and_nothing_that_would_pass_the_limit(log):
    cells = [cell("hours", 1e5), cell("slow", 9), cell("quick", 1)]
    assert ran(cells, log, minutes=0) == []
    assert ran(cells, log, minutes=60) == [("quick", 0), ("quick", 1), ("slow", 0), ("slow", 1)]


def test_an_interrupted_job_goes_on_where_it_stopped(tmp_path):
    cells = [cell("only", 1)]
    next(run_cells(cells, RunLog(tmp_path), None, None, "cpu"))
    assert ran(cells, RunLog(tmp_path), runs=3) == [("only", 1), ("only", 2)]


@pytest.mark.usefixtures("small_data")
def test_missing_data_and_a_failed_run_are_named_and_the_rest_goes_on(log):
    cells = [cell("far", 1, "ppi"), cell("huge", 0), cell("fine", 2, "cora")]
    with collecting_notes() as notes:
        assert ran(cells, log, runs=1) == [("fine", 0)]
    assert [note.text for note in notes] == [
        "Run 1 of test/huge failed. It does not fit.",
        "The cells on ppi were skipped. It could not be downloaded.",
    ]


def test_only_cells_that_train_ask_for_a_gpu(tmp_path, pretend_ray):
    pretend_ray.has_gpu, cells = True, [cell("network", 1), cell("spectrum", 1, None, False)]
    with workers_at("local") as workers:
        assert len(list(run_cells(cells, RunLog(tmp_path), None, None, "auto", workers))) == 4
    assert len(pretend_ray.on_gpu) == 2
