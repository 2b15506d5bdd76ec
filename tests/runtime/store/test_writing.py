import errno
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock
import psutil
import pytest
from reading import write

from hopstack.runtime.messages import InputError
from hopstack.runtime.store.writing import alone_in, check_output, whole_file, whole_folder

OLD = {"model.safetensors": "old", "predictions.csv": "old", "report.html": "old", "mine.txt": "x"}
NEW = {"model.safetensors": "new", "predictions.csv": "new", "summary.json": "new", "mine.txt": "x"}


def shown(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


def with_old_results(folder):
    folder.mkdir(exist_ok=True)
    for name, text in OLD.items():
        write(folder, name, text)
    return folder


def write_new_results(out, then=lambda: None):
    with whole_folder(out) as staging:
        for name in NEW.keys() - {"mine.txt"}:
            write(staging, name, "new")
        then()


def assert_plain(folder, content):
    assert shown(folder) == content
    assert {path.name for path in folder.iterdir() if not path.is_symlink()} == content.keys()
    assert len(list(folder.iterdir())) == len(content)


def assert_one_set(folder):
    """Returns the set of which the folder shows a part, which always includes the model."""
    whole = NEW if shown(folder)["model.safetensors"] == "new" else OLD
    assert without_lock(shown(folder)).items() <= whole.items()
    return whole


def without_lock(files):
    return {name: text for name, text in files.items() if not name.endswith("-lock")}


def write_another_file(folder):
    with whole_file(folder / "later.csv") as temporary:
        temporary.write_text("later")


def states_during(action, folder, monkeypatch):
    """What a kill would leave before each change that `action` makes to the disk."""
    states, copying = [], []

    def copying_first(change):
        def changed(*args, **kwargs):
            if not copying:
                copying.append(True)
                states.append(folder.with_name(f"{folder.name}-{len(states)}"))
                shutil.copytree(folder, states[-1], symlinks=True)
                copying.clear()
            return change(*args, **kwargs)

        return changed

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink", "mkdir", "rmdir"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        action(folder)
    return states


def test_a_failed_file_leaves_the_old_one(tmp_path):
    def fail_halfway():
        with whole_file(write(tmp_path, "a.csv", "old")) as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert_plain(tmp_path, {"a.csv": "old"})


def test_results_replace_the_old_set_in_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(with_old_results(tmp_path))
    write_new_results(".")
    assert_plain(Path(), NEW)


def test_a_full_disk_leaves_the_old_set(tmp_path):
    def fill():
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(InputError, match="No space left"):
        write_new_results(with_old_results(tmp_path), then=fill)
    assert_plain(tmp_path, OLD)
    with pytest.raises(InputError, match="No space left"):
        write_new_results(tmp_path / "new" / "folder", then=fill)
    assert_plain(tmp_path, OLD)


KILLED_AT_A_STEP = """
import itertools, os, sys
from hopstack.runtime.store.writing import whole_folder
steps = itertools.count()
def kill(event, _):
    if event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "fcntl.flock"):
        if next(steps) == int(sys.argv[2]):
            os.kill(os.getpid(), 9)
sys.addaudithook(kill)
with whole_folder(sys.argv[1]) as staging:
    for name in ("model.safetensors", "predictions.csv", "summary.json"):
        (staging / name).write_text("new")
"""


def test_a_kill_at_any_step_mixes_nothing_and_the_next_write_completes_the_set(tmp_path):
    seen = []
    for step in itertools.count():
        out = with_old_results(tmp_path / str(step))
        command = [sys.executable, "-B", "-c", KILLED_AT_A_STEP, out, str(step)]
        if (status := subprocess.run(command, check=False).returncode) == 0:
            break
        assert abs(status) == 9
        seen.append(assert_one_set(out))
        write_another_file(out)
        assert_plain(out, seen[-1] | {"later.csv": "later"})
    assert_plain(out, NEW)
    assert seen == [OLD] * seen.count(OLD) + [NEW] * seen.count(NEW)
    assert min(seen.count(OLD), seen.count(NEW)) > 3


def test_a_second_kill_while_the_first_is_cleared_up_loses_nothing(tmp_path, monkeypatch):
    killed = states_during(write_new_results, with_old_results(tmp_path / "out"), monkeypatch)
    for once in killed:
        whole = assert_one_set(once)
        for twice in states_during(write_another_file, once, monkeypatch):
            (twice / "later.csv").unlink(missing_ok=True)
            assert assert_one_set(twice) == whole
            write_another_file(twice)
            assert_plain(twice, whole | {"later.csv": "later"})


def test_a_run_in_another_container_keeps_its_unfinished_files(tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "pid_exists", lambda _: False)  # As seen from there.
    write_new_results(with_old_results(tmp_path), then=lambda: write_another_file(tmp_path))
    assert_plain(tmp_path, NEW | {"later.csv": "later"})


def test_results_need_no_symbolic_link(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "symlink", lambda *_: pytest.fail("Windows cannot replace one"))
    write_new_results(with_old_results(tmp_path))
    assert_plain(tmp_path, NEW)


def test_a_refused_run_leaves_no_folder(tmp_path):
    with pytest.raises(InputError, match="bad"), alone_in(tmp_path / "new" / "folder"):
        raise InputError("bad")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("error", [KeyboardInterrupt, PermissionError])
@pytest.mark.parametrize(("step", "whole"), list(enumerate([OLD] * 4 + [NEW] * 2)))
def test_a_rename_that_fails_leaves_a_whole_set_at_once(tmp_path, monkeypatch, error, step, whole):
    steps, replace = itertools.count(), os.replace

    def failing(source, target):
        if next(steps) == step:
            raise error
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises((KeyboardInterrupt, InputError)):
        write_new_results(with_old_results(tmp_path))
    assert_plain(tmp_path, whole)


def test_runs_that_finish_together_take_turns(tmp_path, monkeypatch):
    names, mixed, replace = ["model.safetensors", "predictions.csv", "summary.json"], [], os.replace

    def watched(source, target):
        replace(source, target)
        if len(runs := set(without_lock(shown(tmp_path)).values())) > 1:
            mixed.append(runs)

    def finish(run):
        with whole_folder(tmp_path) as staging:
            for name in names:
                write(staging, name, str(run))

    monkeypatch.setattr(os, "replace", watched)
    with ThreadPoolExecutor(4) as runs:
        list(runs.map(finish, range(40)))
    assert not mixed
    assert_plain(tmp_path, dict.fromkeys(names, shown(tmp_path)["summary.json"]))


def test_a_late_file_joins_its_own_set_and_no_other(tmp_path):
    def add_report(to):
        with whole_folder(tmp_path, (), only_beside={"summary.json": to}) as staging:
            write(staging, "report.html", to)

    write_new_results(with_old_results(tmp_path))
    with pytest.raises(InputError, match="Another run has replaced"):
        add_report(to=b"old")
    assert_plain(tmp_path, NEW)
    add_report(to=b"new")
    assert_plain(tmp_path, NEW | {"report.html": "new"})


def test_a_disk_that_cannot_lock_still_gets_results(tmp_path, monkeypatch):
    def unsupported(_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(filelock.FileLock, "acquire", unsupported)
    write_new_results(with_old_results(tmp_path))
    assert_plain(tmp_path, NEW)


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_results_that_the_first_release_left_as_links_stay_readable(tmp_path):
    work = tmp_path / ".hopstack-writing-4194304-0123abcd"
    work.mkdir()
    (tmp_path / "predictions.csv").symlink_to(write(work, "predictions.csv", "old"))
    write_another_file(tmp_path)
    assert shown(tmp_path) == {"predictions.csv": "old", "later.csv": "later"}


def test_bad_places_are_refused_and_nothing_is_made(tmp_path):
    given = write(tmp_path, "nodes.csv", "x")
    (tmp_path / "alias.csv").symlink_to(given)
    for path, cause in [
        (tmp_path / "alias.csv", "is an input"),
        (given / "predictions.csv", "is not a folder"),
        (tmp_path, "is not a file"),
    ]:
        with pytest.raises(InputError, match=cause):
            check_output([path], [given])
    check_output([tmp_path / "new" / "predictions.csv"], [given])
    assert not (tmp_path / "new").exists()


def test_a_folder_that_cannot_be_written(tmp_path, monkeypatch):
    def denied(**_):  # Permissions would not stop root.
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(tempfile, "TemporaryFile", denied)
    with pytest.raises(InputError, match="Permission denied"):
        check_output([tmp_path / "predictions.csv"])
