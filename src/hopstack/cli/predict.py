"""hopstack predict"""

from pathlib import Path
from typing import Annotated

import typer

from hopstack.cli.data import DataFlags
from hopstack.cli.extras import ExtraOptions
from hopstack.cli.figures import addition_rows
from hopstack.cli.resources import joined
from hopstack.cli.terminal import OutputOptions
from hopstack.options.model import QueueOptions, ResourceOptions

ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL_FILE", help="The model.safetensors that fit wrote.")
]


def predict(
    model_file: ModelFile,
    data: DataFlags,
    resources: ResourceOptions,
    output: OutputOptions,
    queue: QueueOptions,
    extras: ExtraOptions,
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="A .csv, .tsv or .parquet.")],
) -> None:
    """Label a graph with a saved model. The graph may have new nodes, and needs no labels.

    Example: hopstack predict results/model.safetensors --edges edges.csv --nodes nodes.csv --out
    new.csv
    """
    from hopstack.io.output import check_table

    check_table(out, [model_file, *data.paths()])
    extras.check([out], [model_file, *data.paths()])

    from hopstack.pipeline.answers import Answers
    from hopstack.pipeline.pipeline import Pipeline
    from hopstack.validation.queue import Queue
    from hopstack.workflows.predictions import write_embeddings, write_predictions

    with output.notes(), joined(resources, output) as allowed:
        pipeline = Pipeline.load(model_file)
        asked = Queue.asked(pipeline.target, earlier=pipeline.plan.queue, **vars(queue))
        graph = data.load_for(pipeline, allowed)
        with allowed.open(pipeline.job(), graph) as (space, graph):
            blocks, count = pipeline.blocks(graph, space), int(graph.task.asked.sum())
            outputs = pipeline.model.outputs(blocks)
            answers = Answers.of(pipeline, graph, outputs, extras.coverage, asked)
            write_predictions(answers, out)
            added = answers.summary()
            if extras.embeddings is not None:
                write_embeddings(graph.ids, pipeline.model.embeddings(blocks), extras.embeddings)
    entities = graph.task.entities
    labelled = f"{entities.answerable[graph.task.asked].sum():,} {entities.noun}"
    output.show(
        {"rows": count, "out": str(out)} | added,
        [("Labelled", labelled), ("Results", str(out)), *addition_rows(added), *extras.rows()],
    )
