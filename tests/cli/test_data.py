from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pytest
import typer
from reading import PATH, write
from typer.testing import CliRunner

from hopstack.cli.data import DataFlags
from hopstack.cli.options import with_options
from hopstack.io.read import read
from hopstack.runtime.messages import InputError
from hopstack.schema.schema import ANY_TABLE, ColumnType, Schema, TableSchema

NODES = "id,class,topic\na,1,x\nb,2,y\nc,1,x\nd,2,y\n"


@dataclass
class Sizes:
    width: Annotated[int, typer.Option()]
    depth: Annotated[int, typer.Option()] = 2


def test_dataclasses_become_flags():
    app, calls = typer.Typer(), []

    @app.command()
    @with_options
    def command(model: Path, data: DataFlags, sizes: Sizes, seed: int = 0):
        """What it does."""
        calls.append((model, data, sizes, seed))

    line = "m --edges e.csv --ignore a --ignore b --unlabelled -1 --directed --width 8 --seed 3"
    assert CliRunner().invoke(app, line.split()).exit_code == 0
    data = DataFlags(edges=[Path("e.csv")], ignore=["a", "b"], unlabelled="-1", directed=True)
    assert calls == [(Path("m"), data, Sizes(8), 3)]
    assert data.paths() == [Path("e.csv")]
    assert "What it does" in CliRunner().invoke(app, ["--help"]).output


def test_a_model_s_label_column_is_used_if_present_and_nothing_else_is_guessed(tmp_path):
    data = DataFlags(nodes=write(tmp_path, "nodes.csv", NODES))
    assert read(data, Schema(labels=["Topic"])).labels.name == "topic"
    graph = read(data, Schema(labels=["absent"]))
    assert graph.labels is None
    assert graph.rows.columns.columns == ["class", "topic"]


def test_labels_that_are_needed_are_asked_for(tmp_path):
    data = DataFlags(nodes=write(tmp_path, "nodes.csv", NODES.replace("class", "size")))
    with pytest.raises(InputError, match=r"could be 'size' or 'topic'.*`label"):
        data.load(to_fit=True)
    assert data.load(to_fit=False).labels is None
    with pytest.raises(InputError, match="`nodes`"):
        DataFlags(edges=write(tmp_path, "edges.csv", PATH)).load(to_fit=True)


def test_a_graph_id_means_many_graphs(tmp_path):
    edges = write(tmp_path, "edges.csv", "g,source,target\nx,0,1\ny,0,1\n")
    assert len(read(DataFlags(edges=edges, graph_id="g"), Schema(labels=["toxic"])).task) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "No data was given"),
        ({"dataset": "cora", "split_column": "s"}, "Leave out `split_column`"),
        ({"graph": Path("g.gml"), "edges": Path("e.csv")}, "Pass one of them"),
        ({"graph": Path("g.gml"), "graph_id": "g"}, "holds one graph"),
        ({"labels": Path("l.csv"), "graph_labels": Path("g.csv")}, "both give the labels"),
    ],
)
def test_flags_that_do_not_go_together(options, cause):
    with pytest.raises(InputError, match=cause):
        DataFlags(**options).load(to_fit=False)


def test_a_flag_that_takes_one_value_is_refused_a_second(run, files):
    said = run("inspect", *files, "--features", "a.npy", "--features=b.npy", status=2).err
    assert "--features was given more than once" in said
    run("inspect", *files, "--label", "tree", "--label=tree")


def test_no_part_of_an_input_may_be_overwritten(tmp_path):
    parts = [write(tmp_path, f"part-{number}.csv", PATH) for number in (2, 10)]
    assert DataFlags(edges=[tmp_path]).paths() == parts


def test_a_model_remembers_types_the_encoding_and_that_its_labels_were_apart(run, tmp_path):
    rows = "".join(f"узел{n},2024010{1 + n % 2}\n" for n in range(20))
    nodes = write(tmp_path, "nodes.csv", rows.encode("cp1251"))
    labels = write(tmp_path, "labels.csv", "".join(f"узел{n},{'xy'[n % 2]}\n" for n in range(12)))
    edges = write(tmp_path, "edges.csv", "".join(f"узел{n},узел{n + 2}\n" for n in range(18)))
    data = ["--edges", edges, "--nodes", nodes]
    told = ["--labels", labels, "--type", "2=date", "--encoding", "cp1251"]
    run("fit", *data, *told, "--model", "label-propagation", "--no-report", "--out", tmp_path / "o")
    run("predict", tmp_path / "o/model.safetensors", *data, "--out", tmp_path / "p.csv")
    written = (tmp_path / "p.csv").read_text(encoding="utf-8").splitlines()[1:]
    assert [row.split(",")[0] for row in written] == [f"узел{n}" for n in range(20)]


def test_a_model_keeps_the_columns_that_a_guess_would_leave_out_or_take_apart(tmp_path):
    header = "id,class,X,Y,Size,Color,train_mask,code\n"
    rows = "".join(f"{id},1,{at},2,3,red,{at % 2},[1 {at}]\n" for at, id in enumerate("abcd"))
    data = DataFlags(nodes=[write(tmp_path, "nodes.csv", header + rows)])
    used = ["X", "train_mask", "code"]
    table = TableSchema(columns=dict.fromkeys(used, ColumnType("value")))
    graph = read(data, Schema(labels=["class"], tables={ANY_TABLE: table}))
    assert graph.rows.columns.columns == used
    assert graph.rows.columns.row(1) == (1, 1, "[1 1]")
