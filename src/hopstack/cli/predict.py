"""hopstack predict"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hopstack.cli.data import DataFlags
from hopstack.cli.extras import ExtraOptions
from hopstack.cli.figures import addition_rows
from hopstack.cli.link_figures import written_rows
from hopstack.cli.resources import joined
from hopstack.cli.tasks import model_for
from hopstack.cli.terminal import OutputOptions
from hopstack.options.model import QueueOptions, ResourceOptions
from hopstack.options.output import TableOptions
from hopstack.runtime.urls import without_password

if TYPE_CHECKING:
    from hopstack.io.output import Destination
    from hopstack.pipeline.pipeline import Pipeline
    from hopstack.pipeline.workspace import Resources

ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL_FILE", help="The model.safetensors that fit wrote.")
]


def predict(
    context: typer.Context,
    model_file: ModelFile,
    data: DataFlags,
    resources: ResourceOptions,
    output: OutputOptions,
    queue: QueueOptions,
    extras: ExtraOptions,
    table: TableOptions,
    top: int | None,
    pairs: Path | None,
    out: str,
) -> None:
    """Predict with a saved model. The graph may have new nodes and links, and needs no labels.

    Example: hopstack predict results/model.safetensors --edges edges.csv --nodes nodes.csv --out
    new.csv
    """
    from hopstack.io.destinations import destination_of
    from hopstack.io.read import inputs_of

    inputs = [model_file, *inputs_of(data), *filter(None, [pairs])]
    destination = destination_of(out, table, inputs, data.database_schema)
    extras.check([Path(out)], inputs)
    with output.notes(), joined(resources, output) as allowed:
        pipeline = model_for(context, model_file)
        from hopstack.domains.links.answers import link_columns
        from hopstack.domains.links.drivers import nouns_of
        from hopstack.pipeline.links import LinkPipeline

        if isinstance(pipeline, LinkPipeline):
            destination = destination.checked_for(pipeline.schema, link_columns(extras.reasons))
            with allowed.open(pipeline.job(), data.load_for(pipeline, allowed)) as (space, graph):
                answers = pipeline.answers(graph, space, top, extras.reasons, pairs)
                count, added = answers.write(destination), answers.summary()
            nouns = nouns_of(answers.recommender.sources, answers.recommender.targets)
            lines = [*written_rows(added, **nouns), ("Results", str(destination))]
        else:
            count, added, lines = _label(pipeline, data, allowed, queue, extras, destination)
    output.show({"rows": count, "out": without_password(out), "table": table.table} | added, lines)


def _label(
    pipeline: "Pipeline",
    data: DataFlags,
    allowed: "Resources",
    queue: QueueOptions,
    extras: ExtraOptions,
    destination: "Destination",
) -> tuple[int, dict[str, Any], list[tuple[str, str]]]:
    from hopstack.pipeline.answers import Answers, foreseen_columns
    from hopstack.pipeline.explaining import Explainer
    from hopstack.validation.queue import Queue
    from hopstack.workflows.predictions import write_embeddings, write_predictions

    columns = foreseen_columns(pipeline, extras.coverage, extras.reasons)
    destination = destination.checked_for(pipeline.schema, columns)
    asked = Queue.asked(pipeline.target, earlier=pipeline.plan.queue, **vars(queue))
    graph = data.load_for(pipeline, allowed, cut=extras.embeddings is None)
    wanted = graph.task.asked & ~graph.task.known if extras.rows == "new" else graph.task.asked
    destination.check_size(graph.count_answers(extras.rows == "new"), pipeline.target.width)
    with allowed.open(pipeline.job(), graph) as (space, graph):
        blocks = pipeline.blocks(graph, space)
        explainer = Explainer(pipeline, graph, blocks, space)
        answers = Answers.by(explainer, extras.coverage, asked, extras.reasons)
        count, added = write_predictions(answers, destination, extras.rows), answers.summary()
        if extras.embeddings is not None:
            write_embeddings(graph.ids, pipeline.model.embeddings(blocks), extras.embeddings)
    entities = graph.task.entities
    labelled = count - (wanted & ~entities.answerable).sum()
    lines = [("Predicted", f"{labelled:,} {entities.noun}"), ("Results", str(destination))]
    return count, added, [*lines, *addition_rows(added), *extras.lines()]
