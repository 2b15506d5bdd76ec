import pytest

from hopstack import InputError
from hopstack.papers.run_log import RunLog, StoredRun
from hopstack.runtime.messages import collecting_notes

NAME = "ceiling-2/krylov/cora/0.005"
# As format 1 wrote it. It must open in every later release.
FORMAT_1 = (
    '{"format_version":1,"cell":"ceiling-2/krylov/cora/0.005","seed":1,'
    '"result":{"score":69.3,"epochs":208},"seconds":3.06,"device":"cpu","hopstack":"0.1.0"}\n'
)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "runs").mkdir()
    return tmp_path / "runs" / "ceiling-2.jsonl"


def test_format_1_opens_and_a_repeated_run_counts_once(file, tmp_path, cells):
    file.write_text(FORMAT_1 + FORMAT_1.replace("69.3", "1.0"))
    log = RunLog(tmp_path)
    assert [run.result["score"] for run in log.runs(cells[NAME])] == [69.3]
    assert log.missing(cells[NAME], 3) == [0, 2]


def test_a_line_cut_by_a_kill_costs_only_that_run(file, tmp_path, cells, fill):
    file.write_text(FORMAT_1 + FORMAT_1[:50])
    fill(NAME, [70.0])
    with collecting_notes() as notes:
        log = RunLog(tmp_path)
    assert [run.result["score"] for run in log.runs(cells[NAME])] == [70.0, 69.3]
    assert "Line 2 of" in notes[0].text


def test_two_jobs_share_a_folder(log, tmp_path, cells):
    for seed, job in enumerate([log, RunLog(tmp_path), log]):
        job.add(cells[NAME], StoredRun(NAME, seed, {"score": 1}, 1.0, "cpu", "0"))
    assert log.missing(cells[NAME], 3) == [1]
    log.refresh()
    assert log.missing(cells[NAME], 3) == []
    assert (log.folder / "ceiling-2.jsonl").read_text().count("\n") == 3


def test_a_newer_format_is_refused(file, tmp_path):
    file.write_text(FORMAT_1.replace('version":1', 'version":2'))
    with pytest.raises(InputError, match="newer hopstack"):
        RunLog(tmp_path)
