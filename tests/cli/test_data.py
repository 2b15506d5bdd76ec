from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pytest
import typer
from reading import PATH, write
from typer.testing import CliRunner

from hopstack.cli.data import DataOptions
from hopstack.cli.options import with_options
from hopstack.messages import InputError

NODES = "id,class,topic\na,1,x\nb,2,y\nc,1,x\nd,2,y\n"


@dataclass
class Sizes:
    width: Annotated[int, typer.Option()]
    depth: Annotated[int, typer.Option()] = 2


def test_dataclasses_become_flags():
    app, calls = typer.Typer(), []

    @app.command()
    @with_options
    def command(model: Path, data: DataOptions, sizes: Sizes, seed: int = 0):
        """What it does."""
        calls.append((model, data, sizes, seed))

    line = "m --edges e.csv --ignore a --ignore b --unlabelled -1 --directed --width 8 --seed 3"
    assert CliRunner().invoke(app, line.split()).exit_code == 0
    data = DataOptions(edges=Path("e.csv"), ignore=["a", "b"], unlabelled="-1", directed=True)
    assert calls == [(Path("m"), data, Sizes(8), 3)]
    assert data.paths() == [Path("e.csv")]
    assert "What it does" in CliRunner().invoke(app, ["--help"]).output


def test_a_model_s_label_column_is_used_if_present_and_nothing_else_is_guessed(tmp_path):
    data = DataOptions(nodes=write(tmp_path, "nodes.csv", NODES))
    assert data.load(labels_needed=False, label="Topic").labels.name == "topic"
    graph = data.load(labels_needed=False, label="absent")
    assert graph.labels is None
    assert graph.columns.columns == ["class", "topic"]


def test_labels_that_are_needed_are_asked_for(tmp_path):
    data = DataOptions(nodes=write(tmp_path, "nodes.csv", NODES.replace("class", "size")))
    with pytest.raises(InputError, match=r"could be 'size' or 'topic'.*--label"):
        data.load(labels_needed=True)
    assert data.load(labels_needed=False).labels is None
    with pytest.raises(InputError, match="--nodes"):
        DataOptions(edges=write(tmp_path, "edges.csv", PATH)).load(labels_needed=True)


def test_a_graph_id_means_many_graphs(tmp_path):
    edges = write(tmp_path, "edges.csv", "g,source,target\nx,0,1\ny,0,1\n")
    assert len(DataOptions(edges=edges, graph_id="g").load(False, label="toxic")) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "No data was given"),
        ({"dataset": "cora", "split_column": "s"}, "Leave out --split-column"),
        ({"graph": Path("g.gml"), "edges": Path("e.csv")}, "Pass one of them"),
        ({"graph": Path("g.gml"), "graph_id": "g"}, "holds one graph"),
    ],
)
def test_flags_that_do_not_go_together(options, cause):
    with pytest.raises(InputError, match=cause):
        DataOptions(**options).load(labels_needed=False)
