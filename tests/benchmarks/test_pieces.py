import json
from types import SimpleNamespace

import pytest


@pytest.fixture
def pieces(monkeypatch, tmp_path):
    import pieces
    import results_file

    monkeypatch.setattr(results_file, "__file__", str(tmp_path / "results_file.py"))
    return pieces


def test_work_goes_on_from_the_step_that_failed(pieces, monkeypatch):
    started, broken = [], {"second"}

    def python(*arguments):
        started.append(arguments[1])
        return SimpleNamespace(
            returncode=0, stdout="" if arguments[1] in broken else json.dumps({})
        )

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
