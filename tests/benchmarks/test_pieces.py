import json
from types import SimpleNamespace

import pytest


@pytest.fixture
def pieces(monkeypatch, tmp_path):
    from benchmarks.runners import pieces
    from benchmarks.tools import results_file

    monkeypatch.setattr(results_file, "RESULTS", tmp_path)
    return pieces


def timed(row, printed=None, agrees=True):
    found = {"rows": {row: {"hopstack": {}, "pyg": {"agrees": agrees}}}}
    return SimpleNamespace(returncode=0, stdout=json.dumps(found) if printed is None else printed)


def test_work_goes_on_from_the_step_that_failed(pieces, monkeypatch):
    started, broken = [], {"second"}

    def python(_, module, row, *__):
        started.append(module if module == "pytest" else row)
        return timed(row, "" if row in broken else None)

    monkeypatch.setattr(pieces, "python", python)
    with pytest.raises(SystemExit, match="second could not be timed"):
        pieces.steps_left(["tests", "first", "second"], "cuda", 600)
    broken.clear()
    assert pieces.steps_left(["tests", "first", "second"], "cuda", 600) == 0
    assert started == ["pytest", "first", "second", "second"]


def test_nothing_is_timed_after_failed_tests(pieces, monkeypatch):
    monkeypatch.setattr(pieces, "python", lambda *_: SimpleNamespace(returncode=1, stdout=""))
    with pytest.raises(SystemExit, match="failed"):
        pieces.steps_left(["tests", "first"], "cuda", 600)


def test_a_row_with_wrong_outputs_is_not_counted_as_done(pieces, monkeypatch):
    monkeypatch.setattr(pieces, "python", lambda *given: timed(given[2], agrees=False))
    for _ in range(2):
        with pytest.raises(SystemExit, match="outputs of first differ"):
            pieces.steps_left(["first"], "cuda", 600)
