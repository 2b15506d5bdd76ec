import io
import sys
import threading

import pytest

from hopstack.runtime import progress
from hopstack.runtime.progress import counted, progress_bar, show_stage


@pytest.fixture
def at(monkeypatch):
    """What the bar says at this second, after any update."""
    now = [0]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    stages = progress._Stages()

    def at(second, *update):
        now[0] = second
        if update:
            stages.update(*update)
        step, words = stages.in_words()
        return f"{step.stage}: {words}"

    return at


def test_the_time_left_follows_the_pace_and_falls_during_a_step(at):
    assert at(5) == "Reading the data: 5 s so far"
    assert at(10, "Ranking", 0, 4) == "Ranking: 0 of 4, 0 s so far"
    assert at(30, "Ranking", 1, 4) == "Ranking: 1 of 4, about 60 s left"
    assert at(35) == "Ranking: 1 of 4, about 55 s left"
    assert at(500) == "Ranking: 1 of 4, about 40 s left"
    assert at(600, "Ranking", 4, 4) == "Working: 0 s so far"
    at(700, "Ranking", 0, 4)
    assert at(701, "Ranking", 1, 4) == "Ranking: 1 of 4, about 3 s left"


def test_the_time_left_is_that_of_the_outermost_stage(at):
    at(0, "Runs", 0, 3)
    assert at(1, "Training", 1, 100).startswith("Training")
    at(200, "Runs", 1, 3)
    for second, update in enumerate([("Models", 0, 5), ("Training", 1, 100), ("Models", 1, 5)]):
        assert at(201 + second, *update) == "Runs: 1 of 3, about 7 min left"
    at(600, "Runs", 3, 3)
    assert at(601, "Drawing", 0, 1) == "Drawing: 0 s so far"


class Screen(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty, self.has_stage = lambda: is_terminal, threading.Event()

    def write(self, text):
        count = super().write(text)
        if "Reading [red].csv" in text:
            self.has_stage.set()
        return count


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_long_step_shows_though_it_says_nothing_more(monkeypatch, is_terminal):
    for name in ("BEFORE_SHOWING", "BETWEEN_FRAMES", "BETWEEN_LINES"):
        monkeypatch.setattr(progress, f"_SECONDS_{name}", 0.01)
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen := Screen(is_terminal))
    threads = threading.active_count()
    with progress_bar(True):
        show_stage("Reading [red].csv")
        assert screen.has_stage.wait(60)
    assert ("\x1b" in screen.getvalue()) == is_terminal
    assert (threading.active_count(), sys.stderr) == (threads, screen)


def test_short_work_shows_nothing_and_inner_work_shares_the_bar(capsys):
    with progress_bar(True) as outer, progress_bar(True) as inner, progress_bar(False) as quiet:
        assert inner == outer != quiet
        assert list(counted(inner, "Ranking", "ab", 2)) == ["a", "b"]
    assert not capsys.readouterr().err
