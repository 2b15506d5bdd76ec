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

if TYPE_CHECKING:
    from hopstack.graph.units import Data
    from hopstack.pipeline.pipeline import Pipeline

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

    from hopstack.pipeline.pipeline import Pipeline
    from hopstack.workflows.predictions import write_embeddings, write_predictions

    with output.notes(), resources.joined(device, output) as allowed:
        pipeline = Pipeline.load(model_file)
        graph = load_as_fitted(data, pipeline)
        with allowed.open(pipeline.job(), graph) as (space, graph):
            blocks, count = pipeline.blocks(graph, space), len(graph.ids)
            outputs = pipeline.model.outputs(blocks)
            sets = write_predictions(pipeline, graph, outputs, extras.coverage, out)
            if extras.embeddings is not None:
                write_embeddings(graph.ids, pipeline.model.embeddings(blocks), extras.embeddings)
    labelled = f"{count:,} {pipeline.plan.task}"
    output.show(
        {"rows": count, "out": str(out), "prediction_sets": sets},
        [("Labelled", labelled), ("Results", str(out)), *extras.rows(sets)],
    )


def load_as_fitted(data: DataOptions, pipeline: "Pipeline") -> "Data":
    """Read files as the model's own were read: the same columns, separator and direction."""
    target, graph = pipeline.target, pipeline.graph
    if data.dataset is None:
        data = replace(
            data,
            directed=data.directed or graph.directed,
            label_separator=data.label_separator or target.splits_cells_at,
        )
    return data.load(False, target.name, graph.reading, pipeline.plan.task == "graphs")
