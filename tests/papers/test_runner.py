from dataclasses import dataclass

import pytest

from hopstack import InputError
from hopstack.messages import collecting_notes
from hopstack.papers.cells import Cell
from hopstack.papers.cost import Work
from hopstack.papers.runner import run_cells
from hopstack.papers.store import Store


@dataclass(frozen=True)
class Echo:
    seconds: float
    dataset: str | None = None

    def measure(self, seed, device):
        if self.seconds == 0:
            raise InputError("It does not fit.")
        return {"score": seed}

    def work(self):
        return Work(calls=self.seconds)


def cell(name, *trial):
    return Cell(f"test/{name}", Echo(*trial), runs=2)


def ran(cells, store, runs=None, minutes=None):
    return [(run.cell[5:], run.seed) for run in run_cells(cells, store, runs, minutes, "cpu")]


def test_cheapest_first_and_nothing_that_would_pass_the_limit(store):
    cells = [cell("hours", 1e5), cell("slow", 9), cell("quick", 1)]
    assert ran(cells, store, minutes=0) == []
    assert ran(cells, store, minutes=60) == [("quick", 0), ("quick", 1), ("slow", 0), ("slow", 1)]


def test_an_interrupted_job_goes_on_where_it_stopped(tmp_path):
    cells = [cell("only", 1)]
    next(run_cells(cells, Store(tmp_path), None, None, "cpu"))
    assert ran(cells, Store(tmp_path), runs=3) == [("only", 1), ("only", 2)]


@pytest.mark.usefixtures("small_data")
def test_missing_data_and_a_failed_run_are_named_and_the_rest_goes_on(store):
    cells = [cell("far", 1, "ppi"), cell("huge", 0), cell("fine", 2, "cora")]
    with collecting_notes() as notes:
        assert ran(cells, store, runs=1) == [("fine", 0)]
    assert [note.text for note in notes] == [
        "Run 1 of test/huge failed. It does not fit.",
        "The cells on ppi were skipped. It could not be downloaded.",
    ]
