import errno
import itertools
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from reading import write

from hopstack.io.output import write_table
from hopstack.messages import InputError
from hopstack.store import writing as output
from hopstack.store.writing import check_output, whole_file, whole_folder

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


def test_formulas_are_neutralised_in_cells_and_headers(tmp_path):
    frame = pl.DataFrame({"id": ["=1+1", "-1", "@a", "-x", None], "=h": [-1, 2, 3, 4, 5]})
    write_table(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "id,'=h\n'=1+1,-1\n-1,2\n'@a,3\n'-x,4\n,5\n"
    write_table(frame.head(1), tmp_path / "out.TSV")
    assert (tmp_path / "out.TSV").read_text() == "id\t'=h\n'=1+1\t-1\n"
    write_table(frame, tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").equals(frame)


def test_a_format_that_is_not_written_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.csv, \.tsv or \.parquet"):
        write_table(pl.DataFrame({"id": [1]}), tmp_path / "out.xlsx")


def test_a_failed_file_leaves_the_old_one(tmp_path):
    def fail_halfway():
        with whole_file(write(tmp_path, "a.csv", "old")) as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert_plain(tmp_path, {"a.csv": "old"})


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_write_that_runs_out_of_room(tmp_path, name):
    import resource

    path, limits = write(tmp_path, name, "old"), resource.getrlimit(resource.RLIMIT_FSIZE)
    frame = pl.DataFrame({"id": pl.int_range(1_000_000, eager=True).hash()})
    resource.setrlimit(resource.RLIMIT_FSIZE, (4_000_000, limits[1]))
    try:
        with pytest.raises(InputError, match="Cannot write"):
            write_table(frame, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_plain(tmp_path, {name: "old"})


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


def test_a_kill_at_any_step_leaves_one_whole_set(tmp_path, monkeypatch):
    """A kill leaves the disk as it is, so copy it before each step and clear the copies up."""
    out, copies = with_old_results(tmp_path / "out"), []
    numbers, replace = itertools.count(), Path.replace

    def copy_then_replace(path, target):
        copies.append(tmp_path / f"copy{next(numbers)}")
        output.shutil.copytree(out, copies[-1], symlinks=True)
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_then_replace)
        write_new_results(out)
    seen = [shown(copy) for copy in copies]
    assert seen == [OLD] * seen.count(OLD) + [NEW] * seen.count(NEW)
    assert min(seen.count(OLD), seen.count(NEW)) > 1

    monkeypatch.setattr(output.psutil, "pid_exists", lambda _: False)
    for copy, content in zip(copies, seen, strict=True):
        write_table(pl.DataFrame({"id": [1]}), copy / "later.csv")
        assert_plain(copy, {**content, "later.csv": "id\n1\n"})


def test_a_real_kill_and_the_next_run(tmp_path):
    script = (
        "import os, sys; from hopstack.store.writing import whole_folder\n"
        "with whole_folder(sys.argv[1]) as staging:\n"
        "    (staging / 'model.safetensors').write_text('new'); os.kill(os.getpid(), 9)"
    )
    killed = subprocess.run([sys.executable, "-c", script, with_old_results(tmp_path)], check=False)
    assert abs(killed.returncode) == 9
    assert shown(tmp_path) == OLD
    write_new_results(tmp_path)
    assert_plain(tmp_path, NEW)


def test_a_file_system_without_links(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", unsupported)
    write_new_results(with_old_results(tmp_path))
    assert_plain(tmp_path, NEW)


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

    monkeypatch.setattr(output.tempfile, "TemporaryFile", denied)
    with pytest.raises(InputError, match="Permission denied"):
        check_output([tmp_path / "predictions.csv"])
