import runpy
from pathlib import Path

import pytest

EXAMPLES = sorted(Path(__file__).parents[1].glob("examples/*.py"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_example_runs_and_learns(path, capsys):
    runpy.run_path(str(path))
    assert float(capsys.readouterr().out.removeprefix("accuracy:")) > 0.7
