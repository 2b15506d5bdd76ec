"""hopstack predict"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hopstack.cli.data import DataOptions
from hopstack.cli.extras import ExtraOptions
from hopstack.cli.model import Device
from hopstack.cli.resources import ResourceOptions
from hopstack.cli.terminal import OutputOptions
from hopstack.parallel import running_on

if TYPE_CHECKING:
    from hopstack.estimators.base import Classifier, Data

ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL_FILE", help="The model.safetensors that fit wrote.")
]


def predict(
    model_file: ModelFile,
    data: DataOptions,
    resources: ResourceOptions,
    output: OutputOptions,
    extras: ExtraOptions,
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="A .csv, .tsv or .parquet.")],
    device: Device = "auto",
) -> None:
    """Label a graph with a saved model. The graph may have new nodes, and needs no labels.

    Example: hopstack predict results/model.safetensors --edges edges.csv --nodes nodes.csv --out new.csv
    """  # noqa: E501
    from hopstack.io.output import check_table

    check_table(out, [model_file, *data.paths()])
    extras.check([out], [model_file, *data.paths()])

    from hopstack.estimators import load
    from hopstack.workflows.predictions import write_embeddings, write_predictions

    with output.notes(), running_on(resources.ray):
        model = load(model_file, device=device)
        model.set_params(verbose=not output.quiet, **vars(resources))
        graph = load_as_fitted(data, model)
        with model._working(graph, fitted=True) as graph, model._progress():
            inputs, count = model._encode(graph), len(graph.ids)
            probabilities = model._predictor.probabilities(inputs)
            sets = write_predictions(model, graph, probabilities, extras.coverage, out)
            if extras.embeddings is not None:
                write_embeddings(graph.ids, model._predictor.embeddings(inputs), extras.embeddings)
    output.show(
        {"rows": count, "out": str(out), "prediction_sets": sets},
        [("Labelled", f"{count:,} {model.task}"), ("Results", str(out)), *extras.rows(sets)],
    )


def load_as_fitted(data: DataOptions, model: "Classifier") -> "Data":
    """Read files as the model's own were read: the same columns, separator and direction."""
    if data.dataset is None:
        separator = model._label_separator if model.multilabel_ else None
        data = replace(
            data,
            directed=data.directed or model._graph.directed,
            label_separator=data.label_separator or separator,
        )
    return data.load(False, model._label_name, model._graph.reading, model.task == "graphs")
