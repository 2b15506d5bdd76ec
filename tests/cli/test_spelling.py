"""A message names an option as Python takes it, and only the command spells it as a flag."""

import ast
import re
from pathlib import Path

import pytest
import typer

import hopstack
from hopstack import InputError
from hopstack.cli import app
from hopstack.cli.spelling import with_flags

SOURCE = Path(hopstack.__file__).parent
BELOW = [path for path in sorted(SOURCE.rglob("*")) if SOURCE / "cli" not in path.parents]
COMMANDS = typer.main.get_command(app).commands.values()
FLAGS = {flag for command in COMMANDS for each in command.params for flag in each.opts}
# Other names in backticks: of attributes, columns, layers, settings, and what an f-string fills in.
NO_OPTIONS = {
    "ids",
    "union",
    "given",
    "channels",
    "krylov",
    "basis",
    "operator",
    "blocks",
    "num_cpus",
    "x",
}


def texts(path):
    """A module's strings, but for its docstrings. What an f-string fills in is an x."""
    found, left = [], [ast.parse(path.read_text())]
    while left:
        match node := left.pop():
            case ast.Expr(value=ast.Constant()):
                pass
            case ast.Constant(value=str(text)):
                found.append(text)
            case ast.JoinedStr(values=parts):
                found.append(
                    "".join(p.value if isinstance(p, ast.Constant) else "x" for p in parts)
                )
                left += [part for part in parts if not isinstance(part, ast.Constant)]
            case _:
                left += ast.iter_child_nodes(node)
    return found


def messages():
    for path in BELOW:
        if path.suffix == ".py":
            yield from ((path.name, text) for text in texts(path))
        elif path.suffix == ".html":
            yield path.name, path.read_text()


def test_a_refusal_names_a_flag_in_the_command_and_a_keyword_in_python(run, files, tmp_path):
    said = run(
        "fit",
        *files,
        "--label",
        "tree",
        "--flag-top",
        0,
        "--positive",
        "ash",
        "--out",
        tmp_path / "out",
        status=2,
    ).err
    assert "--flag-top takes a whole number" in said
    assert "`" not in said
    graph = hopstack.read_graph(files[1], files[3], label="tree")
    with pytest.raises(InputError, match="`flag_top` takes a whole number"):
        hopstack.NodeClassifier(positive="ash", flag_top=0).fit(graph)


def test_the_report_spells_a_flag(run, files, tmp_path):
    quick = ["--model", "mlp", "--set", "epochs=1", "--effort", "quick"]
    run("fit", *files, "--label", "tree", *quick, "--out", tmp_path / "out")
    assert "<code>--effort quick</code>" in (tmp_path / "out/report.html").read_text()


def test_every_option_that_a_message_names_is_a_flag():
    named = {
        option for _, text in messages() for option in re.findall(r"`([a-z_]+)(?:=[^`]*)?`", text)
    }
    assert len(named) > 30
    unknown = {option for option in named if with_flags(f"`{option}`") not in FLAGS}
    assert unknown <= NO_OPTIONS


def test_no_flag_is_spelt_below_the_command():
    spelt = {
        (name, flag)
        for name, text in messages()
        for flag in re.findall(r"(?<![\w-])--[a-z][a-z-]*", text)
    }
    # One is Ray's own, and the other a property of the style sheet.
    assert spelt == {("connection.py", "--head"), ("classes.html", "--share")}
