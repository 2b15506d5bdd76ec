"""hopstack predict"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hopstack.cli.data import DataOptions
from hopstack.cli.extras import ExtraOptions, addition_rows
from hopstack.cli.model import Device
from hopstack.cli.options import warn_of_unused
from hopstack.cli.queue import QueueOptions
from hopstack.cli.resources import ResourceOptions
from hopstack.cli.terminal import OutputOptions

if TYPE_CHECKING:
    from hopstack.graph.units import Data
    from hopstack.pipeline.pipeline import Pipeline
    from hopstack.runtime.store.budget import MemoryBudget

ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL_FILE", help="The model.safetensors that fit wrote.")
]


def predict(
    model_file: ModelFile,
    data: DataOptions,
    resources: ResourceOptions,
    output: OutputOptions,
    queue: QueueOptions,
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

    from hopstack.graph.units import answerable
    from hopstack.pipeline.answers import Answers
    from hopstack.pipeline.pipeline import Pipeline
    from hopstack.validation.queue import Queue
    from hopstack.workflows.predictions import write_embeddings, write_predictions

    with output.notes(), resources.joined(device, output) as allowed:
        pipeline = Pipeline.load(model_file)
        asked = Queue.asked(pipeline.target, earlier=pipeline.plan.queue, **vars(queue))
        graph = load_as_fitted(data, pipeline, allowed)
        with allowed.open(pipeline.job(), graph) as (space, graph):
            blocks, count = pipeline.blocks(graph, space), len(graph.ids)
            outputs = pipeline.model.outputs(blocks)
            answers = Answers.of(pipeline, graph, outputs, extras.coverage, asked)
            write_predictions(answers, out)
            added = answers.summary()
            if extras.embeddings is not None:
                write_embeddings(graph.ids, pipeline.model.embeddings(blocks), extras.embeddings)
    labelled = f"{answerable(graph).sum():,} {blocks.inputs.noun}"
    output.show(
        {"rows": count, "out": str(out)} | added,
        [("Labelled", labelled), ("Results", str(out)), *addition_rows(added), *extras.rows()],
    )


def load_as_fitted(
    data: DataOptions, pipeline: "Pipeline", room: "MemoryBudget | None" = None
) -> "Data":
    """Read files as the model's own were read: the same columns, separator and direction."""
    target, graph = pipeline.target, pipeline.graph
    if data.text_model is not None and "text_model" not in graph.reading:
        warn_of_unused("--text-model", "the model was fitted without one")
    if data.dataset is None:
        data = replace(
            data,
            directed=data.directed or graph.directed,
            label_separator=data.label_separator or target.splits_cells_at,
            task=data.task or target.read_as,
        )
    remembered = graph.reading | {"features": pipeline.encoder.sources()}
    return data.load(False, target.name, remembered, pipeline.plan.task == "graphs", room)
