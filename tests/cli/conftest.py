import json
from types import SimpleNamespace

import generated
import pytest

from hopstack.cli import main


@pytest.fixture
def run(capsys):
    """Run a command in this process. It must end with the given exit status."""

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as exit_:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert exit_.value.code == status, err
        parsed = json.loads(out) if "--json" in arguments and status == 0 else None
        return SimpleNamespace(out=out, err=err, json=parsed)

    return run


@pytest.fixture
def files(tmp_path):
    """The flags that name a small graph's files."""
    return generated.write_tables(tmp_path)[0]
