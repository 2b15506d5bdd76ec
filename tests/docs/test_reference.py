import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "docs" / "make_reference.py"


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(str(SCRIPT))


def test_the_reference_is_up_to_date(generator):
    stale = [
        path.name
        for path, text in generator["pages"]().items()
        if not path.exists() or path.read_text("utf-8") != text
    ]
    assert not stale, f"Out of date: {', '.join(stale)}. Run: {generator['COMMAND']}"


def test_the_reference_names_no_private_module_and_nothing_of_one_machine(generator):
    public = {f"hopstack{package}" for package in generator["PACKAGES"]}
    public |= {f"{name}.{each}" for name in public for each in import_module(name).__all__}
    text = "".join(generator["pages"]().values())
    assert set(re.findall(r"\bhopstack(?:\.\w+)+", text)) <= public
    assert not re.findall(r"<(?:class|function|module) | at 0x|Path\(", text)
