"""A config file that a user writes."""

import json
import re

import generated
import pytest
import typer

import hopstack
from hopstack import InputError
from hopstack.cli import app
from hopstack.options.config import Config
from hopstack.options.config.keys import KEYS

DATA = 'edges = "data/edges.csv"\nnodes = "data/nodes.csv"\nlabel = "tree"\n'


@pytest.fixture
def job(tmp_path, monkeypatch):
    """Writes a file beside a small graph, outside the working folder."""
    for name in ("job/data", "other"):
        (tmp_path / name).mkdir(parents=True)
    generated.write_tables(tmp_path / "job" / "data")
    monkeypatch.chdir(tmp_path / "other")

    def job(text=DATA, encoding="utf-8"):
        (tmp_path / "job" / "job.toml").write_bytes(text.encode(encoding))
        return tmp_path / "job" / "job.toml"

    return job


def options(path, command="fit", **given):
    return Config.load(path).options(command, given)


def test_every_flag_of_a_command_that_reads_data_is_a_key():
    for name, command in typer.main.get_command(app).commands.items():
        flags = {each.opts[0] for each in command.params if each.param_type_name == "option"}
        if "--edges" in flags:
            assert {f"--{key}" for key in KEYS[name]} == flags - {"--config"}


def test_keys_are_flags_and_flags_override_them(run, job):
    more = 'model = "label-propagation"\nseed = 5\nno-report = true\nout = "results"\nruns = 9\n'
    path = job(DATA + more)
    run("fit", "--config", path, "--seed", 0)
    summary = json.loads((path.parent / "results" / "summary.json").read_text())
    assert (summary["model"], summary["seed"]) == ("label-propagation", 0)
    assert summary["report"] is None


def test_a_commands_own_section_overrides_the_top(job):
    path = job(
        'seed = 1\nout = "results"\n[tune]\nout = "tuned"\nseed = 2\n[predict]\nout = "a.csv"'
    )
    assert options(path) == {"random_state": 1, "out": str(path.parent / "results")}
    assert options(path, "tune") == {"random_state": 2, "out": str(path.parent / "tuned")}
    assert options(path, "predict") == {"out": str(path.parent / "a.csv")}
    assert options(path, "suggest") == {"random_state": 1}


def test_a_flag_sets_aside_the_keys_that_it_contradicts(job):
    path = job('label = "a"\ntask = "regression"\ndirected = true\npreset = "p"')
    assert options(path, label=["a"], undirected=True, model="gcn") == {"task": "regression"}
    assert options(path, label=["b"]) == {"directed": True, "preset": "p"}


def test_ignore_adds_to_the_file(run, job):
    columns = [
        each["column"] for each in run("inspect", "--config", job(), "--json").json["columns"]
    ]
    path = job(f'{DATA}ignore = "{columns[0]}"')
    found = run("inspect", "--config", path, "--ignore", columns[1], "--json").json
    assert [each["column"] for each in found["columns"]] == columns[2:]
    assert hopstack.read_graph(config=path, ignore=columns[1]).columns.columns == columns[2:]


def test_values_may_be_written_as_toml_has_them(job):
    path = job("horizon = 0\nat = 2024-01-31\nset = { width = 8, hops = [1, 2], norm = false }")
    assert options(path) == {
        "horizon": "0",
        "at": "2024-01-31",
        "settings": ["width=8", "hops=1,2", "norm=false"],
    }


def test_the_environment_is_read_only_for_keys_that_are_used(run, job, monkeypatch):
    path = job(DATA.replace("data/nodes", "${WHERE}/nodes") + 'seed = "${SEED}"')
    monkeypatch.delenv("SEED", raising=False)
    monkeypatch.delenv("WHERE", raising=False)
    said = run("inspect", "--config", path, status=2).err
    assert "'nodes' in" in said
    assert "needs the environment variable WHERE, which is not set" in said
    monkeypatch.setenv("WHERE", "data")
    run("inspect", "--config", path)
    monkeypatch.setenv("SEED", "7")
    assert options(path)["random_state"] == 7
    monkeypatch.setenv("SEED", "seven")
    with pytest.raises(InputError, match="takes a whole number"):
        options(path)


def test_a_password_is_left_for_the_connection_to_read(job, monkeypatch):
    monkeypatch.setenv("HOST", "127.0.0.1")
    path = job('database = "postgresql://ann:${SECRET}@${HOST}/shop"\nnodes = "orders"')
    url = "postgresql://ann:${SECRET}@127.0.0.1/shop"
    assert options(path) == {"database": url, "nodes": ["orders"]}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_notepad_is_read(job, encoding):
    path = job('# Für mich\r\nlabel = "Größe"\r\n', encoding)
    assert options(path) == {"label": ["Größe"]}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('lable = "a"', "called 'lable'. Did you mean 'label'?"),
        ('split_column = "a"', "Did you mean 'split-column'?"),
        ('config = "other.toml"', "called 'config'"),
        ('seed = "one"', "'seed' in .* takes a whole number"),
        ("seed = true", "takes a whole number"),
        ('directed = "no"', "takes true or false"),
        ('id = ["a", "b"]', "'id' in .* takes text in quotes"),
        ("features = 3", "takes text in quotes"),
        ("tables = 3", "must be a section with keys of its own"),
        ("[predict]\ntrials = 3", r"no key in \[predict\]"),
        ("[tables.nods]", "called 'nods'. Did you mean 'nodes'?"),
        ("[tables.nodes]\ntyeps = {}", "Did you mean 'types'?"),
        ('[tables.nodes]\nid = "idd"', r"\[tables.nodes\] of .* called 'idd'. Did you mean 'id'?"),
        ('[tables.nodes.types]\nid = "numbr"', "Did you mean 'number'?"),
        ("[tables.nodes.types]\nid = 3", r"'id' in \[tables.nodes.types\]"),
        ("[tables.nodes]\nseed = 3", r"Move it above the first \[section\]"),
        ('[tables.nodes.keys]\nid = "edges"', "only with a --database"),
        ('[tables.edges]\nsource = "source"', "both 'source' and 'target'"),
        ("seed = ", "not valid TOML.* line 4"),
        ('label = "again"', "not valid TOML"),
        ('labels = "C:\\Users\\me.csv"', "backslash goes in single quotes"),
    ],
)
def test_a_mistake_is_refused_with_its_place(run, job, text, said):
    assert re.search(said, run("inspect", "--config", job(DATA + text), status=2).err)


def test_a_missing_file_is_refused(run, job):
    assert "There is no file nope.toml" in run("fit", "--config", "nope.toml", status=2).err


def test_python_reads_the_same_file(job):
    path = job(DATA + 'trials = 3\nout = "results"\ndirected = true')
    graph = hopstack.read_graph(config=path)
    assert (graph.labels.name, graph.directed) == ("tree", True)
    assert not hopstack.read_graph(config=str(path), directed=False).directed
    assert hopstack.read_graph(config=path, label=False).labels is None
    with pytest.raises(InputError, match="Did you mean 'trials'"):
        hopstack.read_graph(config=job(DATA + "trails = 3"))
    with pytest.raises(InputError, match="read it with read_graphs"):
        hopstack.read_graph(config=job('molecules = "a.csv"'))


def test_the_help_of_fit_opens_with_a_dozen_flags(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    panels = run("fit", "--help").out.split("╭")[1:]
    first, *others = (re.findall(r"^│[ *]+(--[a-z-]+)", each, re.MULTILINE) for each in panels)
    assert first[:4] == ["--edges", "--nodes", "--label", "--out"]
    assert len(set(first) - {"--help"}) == 12
    assert {f"--{key}" for key in KEYS["fit"]} <= {*first, *(x for each in others for x in each)}
