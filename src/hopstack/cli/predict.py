"""hopstack predict"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hopstack.cli.data import DataOptions
from hopstack.cli.model import Device
from hopstack.cli.terminal import OutputOptions

if TYPE_CHECKING:
    from hopstack.estimators.base import Classifier, Data

ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL_FILE", help="The model.safetensors that fit wrote.")
]


def predict(
    model_file: ModelFile,
    data: DataOptions,
    output: OutputOptions,
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="A .csv, .tsv or .parquet.")],
    device: Device = "auto",
) -> None:
    """Label a graph with a saved model. The graph may have new nodes, and needs no labels.

    Example: hopstack predict results/model.safetensors --edges edges.csv --nodes nodes.csv --out new.csv
    """  # noqa: E501
    from hopstack.estimators import load
    from hopstack.io.output import check_output, write_table
    from hopstack.workflows.predictions import prediction_table

    check_output([out], [model_file, *data.paths()])
    with output.notes():
        model = load(model_file, device=device)
        graph = load_as_fitted(data, model)
        table = prediction_table(model, graph, model.predict_proba(graph))
    write_table(table, out)
    output.show(
        {"rows": len(table), "out": str(out)},
        [("Labelled", f"{len(table):,} {model.task}"), ("Results", str(out))],
    )


def load_as_fitted(data: DataOptions, model: "Classifier") -> "Data":
    """Read files as the model's own were read: the same label column, separator and direction."""
    if data.dataset is None:
        separator = model._label_separator if model.multilabel_ else None
        data = replace(
            data,
            directed=data.directed or model._directed,
            label_separator=data.label_separator or separator,
        )
    return data.load(labels_needed=False, label=model._label_name)
