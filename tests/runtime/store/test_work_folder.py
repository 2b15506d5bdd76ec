import os
import pickle
import shutil
import signal
import subprocess
import sys
import weakref
from pathlib import Path

import generated
import numpy as np
import polars as pl
import psutil
import pytest
from scipy import sparse

from hopstack import InputError, NodeClassifier
from hopstack.cli import main
from hopstack.io.output import write_table
from hopstack.runtime.parallel.tasks import WorkersLostError
from hopstack.runtime.store import rows
from hopstack.runtime.store.digest import digest
from hopstack.runtime.store.store import Store
from hopstack.runtime.store.work_folder import ArrayFile, work_folder

TABLE = np.arange(60, dtype=np.float32).reshape(20, 3)
KEY = digest(TABLE)


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(rows, "CELLS_AT_ONCE", 10)


def test_stored_matrices_keep_their_values_and_have_no_name(tmp_path):
    thin = sparse.csr_array(TABLE * (TABLE % 7 == 0))
    with work_folder(tmp_path) as work:
        assert np.array_equal(work.stored(rows.Rows(np.negative, TABLE)), -TABLE)
        assert np.array_equal(work.stored(thin).toarray(), thin.toarray())
        assert work.stored(TABLE[:, :0]).shape == (20, 0)
        assert work.stored(sparse.csr_array((4, 4))).nnz == 0
        assert len(list(work.path.iterdir())) == 1, "only the run's lock"


def test_a_digest_follows_the_content():
    changed = TABLE.copy()
    changed[-1, -1] += 1
    assert digest(TABLE, {"a": 1}) == digest(np.asfortranarray(TABLE), {"a": 1})
    others = [TABLE, changed, TABLE.reshape(3, 20), TABLE.view(np.int32), sparse.csr_array(TABLE)]
    others += [pl.Series(["a", "b"]), pl.Series(["b", "a"]), [[1], 2], [[1, 2]]]
    assert len(set(map(digest, others))) == len(others)


@pytest.mark.parametrize("error", [KeyboardInterrupt, WorkersLostError, InputError])
def test_a_block_outlives_a_failure_but_not_the_next_run(tmp_path, error):
    def interrupted():
        with work_folder(tmp_path) as work:
            work.block(lambda: TABLE, TABLE)
            raise error

    with pytest.raises(error):
        interrupted()
    with work_folder(tmp_path) as work:
        assert np.array_equal(work.block(pytest.fail, TABLE), TABLE)
    assert not list(tmp_path.iterdir())


def test_a_block_that_was_cut_short_is_made_again(tmp_path):
    with work_folder(tmp_path) as work:
        np.save(path := work.path / f"{KEY}.npy", TABLE)
        path.write_bytes(path.read_bytes()[:-4])
        assert np.array_equal(work.block(lambda: -TABLE, TABLE), -TABLE)


def test_only_the_last_run_removes_the_folder_and_nothing_else(tmp_path):
    (tmp_path / "mine.txt").touch()
    with work_folder(tmp_path) as outer:
        with work_folder(tmp_path) as inner:
            inner.block(lambda: TABLE, TABLE)
        assert outer.find(KEY) is not None
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_a_killed_run_does_not_keep_the_folder(tmp_path):
    with work_folder(tmp_path) as work:
        (work.path / "hopstack-running-killed").touch()
    assert not list(tmp_path.iterdir())


def test_a_disk_that_counts_no_links_to_a_folder_will_do(tmp_path, monkeypatch):
    def fstat(descriptor, real=os.fstat):
        assert not os.path.isdir(descriptor), "its count would be 0 for ever"  # noqa: PTH112
        return real(descriptor)

    monkeypatch.setattr(os, "fstat", fstat)
    with work_folder(tmp_path) as work:
        assert np.array_equal(work.block(lambda: TABLE, TABLE), TABLE)


def test_as_on_windows_a_mapped_block_goes_with_its_last_array(tmp_path, monkeypatch):
    def unless_mapped(change):
        def changed(*paths):
            if mapping() is not None and Path(paths[-1]).name == f"{KEY}.npy":
                raise PermissionError(13, "The file is in use")
            change(*paths)

        return changed

    with work_folder(tmp_path) as work:
        block = work.block(lambda: TABLE, TABLE)
        mapping = weakref.ref(block.base.base)
        for name in ("unlink", "replace"):
            monkeypatch.setattr(os, name, unless_mapped(getattr(os, name)))
        assert np.array_equal(work.keep(KEY, [TABLE]), TABLE), "as another run would make it"
    assert [path.stem for path in work.path.iterdir()] == [KEY]
    del block
    assert not list(tmp_path.iterdir())


def test_a_users_files_inside_the_folder_stay(tmp_path):
    with work_folder(tmp_path) as work:
        np.save(work.path / "features.npy", TABLE)
        (work.path / "results").mkdir()
        work.block(lambda: TABLE, TABLE)
    assert sorted(path.name for path in work.path.iterdir()) == ["features.npy", "results"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a sparse file and user ids")
def test_a_block_may_be_larger_than_the_memory(tmp_path):
    size = 2 * (psutil.virtual_memory().total + psutil.swap_memory().total)
    with work_folder(tmp_path) as work:
        assert work.path.name.endswith(f"-{os.getuid()}")
        np.lib.format.open_memmap(work.path / f"{KEY}.npy", "w+", np.uint8, (size,))
        assert len(work.find(KEY)) == size


def test_too_little_disk_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="GB of disk"), work_folder(tmp_path) as work:
        work.require(2 * shutil.disk_usage(tmp_path).total)
    assert not list(tmp_path.iterdir())

    def full(self, parts):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(ArrayFile, "write", full)
    with pytest.raises(InputError, match=r"No space.*`work_folder`"), work_folder(tmp_path) as work:
        work.stored(TABLE)


def test_a_file_is_no_work_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="`work_folder`"), work_folder(tmp_path / "file"):
        pass


def test_the_folder_is_not_sent_to_other_processes(tmp_path):
    with work_folder(tmp_path) as work:
        assert type(pickle.loads(pickle.dumps(work))) is Store


@pytest.mark.parametrize("name", ["out.csv", "out[1].parquet"])
def test_a_table_in_batches_is_the_same_table(tmp_path, name):
    table = pl.DataFrame({"id": list("abcde"), "given": [None, None, None, "x", None]})
    write_table(table.iter_slices(2), tmp_path / name)
    read = pl.read_csv if name.endswith("csv") else pl.read_parquet
    assert read((tmp_path / name).read_bytes()).equals(table)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.fixture
def killed(tmp_path):
    """A run is killed with a block finished, another half written, and a file in its scratch."""
    program = """if True:
        import os, signal, sys
        import numpy as np
        from hopstack.runtime.store.work_folder import work_folder
        def parts():
            yield np.ones(10**4)
            os.kill(os.getpid(), signal.SIGKILL)
        with work_folder(sys.argv[1]) as work:
            (work.scratch() / "events.parquet").touch()
            work.keep("a" * 32, [np.ones(3)])
            work.keep("b" * 32, parts())
    """
    if sys.platform == "win32":
        pytest.skip("needs SIGKILL")
    assert subprocess.run([sys.executable, "-c", program, tmp_path]).returncode == -signal.SIGKILL
    assert len(list(tmp_path.glob("*/hopstack-unfinished-*"))) == 2


def test_the_next_run_frees_a_killed_ones_disk_before_it_starts(tmp_path, killed):
    with work_folder(tmp_path) as work:
        assert not list(work.path.glob("hopstack-unfinished-*"))
    assert not list(tmp_path.iterdir())


def test_a_run_in_memory_also_clears_up_after_a_killed_one(tmp_path, killed):
    graph, _ = generated.labelled_graph()
    NodeClassifier("label-propagation", work_folder=tmp_path).fit(graph)
    assert not list(tmp_path.iterdir())


def test_so_does_a_command_that_is_refused_though_it_keeps_the_blocks(tmp_path, killed):
    with pytest.raises(SystemExit, match="2"):
        main(["evaluate", "--edges", "missing.csv", "--work-folder", str(tmp_path)])
    assert [each.name for each in tmp_path.glob("*/*")] == ["a" * 32 + ".npy"]


def test_a_scratch_folder_lasts_as_long_as_its_own_run(tmp_path):
    with work_folder(tmp_path) as outer:
        ours = outer.scratch()
        with work_folder(tmp_path) as inner:
            theirs = inner.scratch()
        assert (ours.exists(), theirs.exists()) == (True, False)
    assert not list(tmp_path.iterdir())
