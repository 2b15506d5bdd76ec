"""Follow each page as a reader would, in a copy of examples/data.

The first line of a fenced block says what is done with it:

    sh, python   It is run. A `cd` starts from the repository's root.
    sh no-run    It needs a download or Ray, so only its flags are checked.
    text         After `sh`, the command prints these rows, whatever their figures.
    json         After `curl`, a real server's reply has these keys.
    csv PATH     That file has this header, and rows that start with these ids.
    toml PATH    It is saved there, or if a command has written that file, it has these lines.
"""

import io
import json
import os
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack, chdir, redirect_stdout
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt
from serving import served

from hopstack.cli import app, main

ROOT = Path(__file__).parents[2]
TUTORIAL = ROOT / "docs" / "tutorial.md"
CLUB = "examples/data/club"
FOLDERS = ("club", "club/later", "teams", "shop", "market", "lab", "store", "library")
INPUTS = ("edges.csv", "nodes.csv", "labels.csv", "spending.csv", "survey.csv", "singers.txt")
INPUTS += ("customers.csv", "orders.csv", "products.csv", "payments.csv", "failures.csv")
INPUTS += ("compounds.csv", "friends.csv", "books.csv", "likes.csv", "loans.csv", "pairs.csv")
RESULTS = {"predictions.csv", "model.safetensors", "summary.json", "report.html"}


def blocks(page):
    """Each fenced block, as the words of its first line and its content."""
    tokens = MarkdownIt().parse(page.read_text("utf-8"))
    return [(each.info.split(), each.content) for each in tokens if each.type == "fence"]


def commands(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def pages_with(*kinds):
    # Two pages describe the code, and their blocks are not for a user to run.
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    return [
        pytest.param(page, id=page.name)
        for page in pages
        if page.stem not in ("architecture", "model-file")
        and any(kind in kinds for kind, _ in blocks(page))
    ]


def follow(page, root, start):
    namespace, printed, tables = {}, None, []
    with chdir(root / start), ExitStack() as servers:
        servers.port = None
        for kind, content in blocks(page):
            match kind:
                case ["sh"]:
                    printed = "".join(run(words, root, servers) for words in commands(content))
                case ["python"]:
                    exec(compile(content, page.name, "exec"), namespace)
                case ["text"] if printed is not None:
                    assert row_names(content) == row_names(printed)
                case ["json"] if servers.port and printed:
                    assert keys_of(json.loads(content)) == keys_of(json.loads(printed))
                    printed = None
                case ["toml", path] if Path(path).exists():
                    assert {*content.splitlines()} <= {*Path(path).read_text().splitlines()}
                case ["toml", path]:
                    Path(path).write_text(content)
                case ["csv", path]:
                    tables.append((path, content))
        for path, content in tables:
            check_table(Path(path), content)


def run(words, root, servers=None):
    """Run one line of a shell block, and return what it prints."""
    match words:
        case ["cd", folder]:
            os.chdir(root / folder)
        case ["make", target]:
            recipe = re.search(rf"^{target}:.*\n\t(.*)", (ROOT / "Makefile").read_text(), re.M)
            assert recipe, f"The Makefile has no target {target}."
            if target == "demo":
                return run(shlex.split(recipe[1].removeprefix("$(BIN)/")), root)
        case ["hopstack", "serve", *flags, "&"]:
            servers.port = servers.enter_context(served(flags, root / "server.log")).port
        case ["curl", address, *flags]:
            address = address.replace("//localhost:8000/", f"//localhost:{servers.port}/")
            return subprocess.check_output(
                ["curl", "-fsS", "--noproxy", "*", address, *flags], text=True
            )
        case ["hopstack", *arguments]:
            with redirect_stdout(io.StringIO()) as out, pytest.raises(SystemExit) as exit_:
                main(arguments)
            assert exit_.value.code == 0, shlex.join(words)
            check_written(arguments)
            return out.getvalue()
        case _:
            pytest.fail(f"Mark the block no-run, or teach this test to run: {shlex.join(words)}")
    return ""


def check_written(arguments):
    flags = parsed(arguments)
    for name in ("out", "embeddings", "figures"):
        assert not flags.get(name) or Path(flags[name]).exists()
    if arguments[0] in ("demo", "fit", "tune"):
        expected = RESULTS - {"report.html"} if flags.get("no_report") else RESULTS
        assert expected <= {path.name for path in Path(flags["out"]).iterdir()}


def check_table(path, shown):
    (header, *rows), (real_header, *real_rows) = shown.split("\n"), path.read_text().split("\n")
    assert header == real_header
    if path.name in INPUTS:
        assert set(rows) <= set(real_rows)
    assert {row.split(",")[0] for row in rows} <= {row.split(",")[0] for row in real_rows}


def parsed(arguments):
    name, *flags = arguments
    return typer.main.get_command(app).commands[name].make_context(name, flags).params


def keys_of(reply):
    if isinstance(reply, list):
        return [*map(keys_of, reply)]
    return {k: keys_of(v) for k, v in reply.items()} if isinstance(reply, dict) else None


def row_names(printed):
    return re.findall(r"^\w+", printed, re.M)


@pytest.fixture(scope="module")
def after_tutorial(tmp_path_factory):
    """A root in which the tutorial has been followed. The other pages start from a copy."""
    root = tmp_path_factory.mktemp("tutorial")
    for folder in (f"examples/data/{name}" for name in FOLDERS):
        (root / folder).mkdir(parents=True)
        for name in INPUTS:
            if (ROOT / folder / name).exists():
                shutil.copy(ROOT / folder / name, root / folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOPSTACK_CACHE", str(root / "cache"))
        follow(TUTORIAL, root, ".")
    return root


def test_the_tutorial_tells_the_truth(after_tutorial):
    club = after_tutorial / CLUB
    estimate = json.loads((club / "results/summary.json").read_text())["estimate"]
    assert estimate["value"] > estimate["features_only"] + 0.1
    assert "The graph helped." in (club / "results/report.html").read_text("utf-8")
    assert "\nben,sport," in (club / "results/predictions.csv").read_text()
    assert len((club / "later.csv").read_text().splitlines()) == 1 + 320
    assert (club / "club.safetensors").exists()


def test_the_outputs_page_names_every_key_of_the_summary(after_tutorial):
    summary = json.loads((after_tutorial / CLUB / "results/summary.json").read_text())
    named = re.findall(r"`(\w+)`", (ROOT / "docs/outputs.md").read_text("utf-8"))
    assert {*summary, *summary["estimate"]} <= set(named)


# tests/text follows text.md, so that only one file waits for its libraries to be imported.
@pytest.mark.parametrize(
    "page",
    [each for each in pages_with(["sh"], ["python"]) if each.id not in (TUTORIAL.name, "text.md")],
)
def test_a_page_runs(page, after_tutorial, tmp_path):
    if page.name == "molecules.md":
        pytest.importorskip("rdkit")
    shutil.copytree(after_tutorial, tmp_path, dirs_exist_ok=True)
    follow(page, tmp_path, "." if page.name == "README.md" else CLUB)


@pytest.mark.parametrize("page", pages_with(["sh", "no-run"]))
def test_commands_that_are_not_run_have_real_flags(page):
    for kind, content in blocks(page):
        for program, *arguments in commands(content) if kind == ["sh", "no-run"] else ():
            if program == "hopstack":
                parsed(arguments)
