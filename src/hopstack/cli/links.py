"""What fit, predict, evaluate, explain and inspect do for links."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from hopstack.cli import link_figures
from hopstack.cli.data import DataFlags
from hopstack.cli.inspect import _features as feature_rows
from hopstack.cli.predict import ModelFile
from hopstack.cli.resources import joined
from hopstack.cli.terminal import OutputOptions
from hopstack.options.model import DeviceOptions, EffortOptions, LinkOptions, ResourceOptions
from hopstack.options.output import TableOptions
from hopstack.runtime.progress import progress_bar
from hopstack.runtime.urls import without_password

if TYPE_CHECKING:
    from hopstack.features.setup import Setup
    from hopstack.graph.data import Data
    from hopstack.pipeline.links import LinkPipeline


def fit(
    context: typer.Context,
    data: DataFlags,
    model: str,
    effort: EffortOptions,
    links: LinkOptions,
    resources: ResourceOptions,
    output: OutputOptions,
    pairs: Path | None,
    out: Path,
    no_report: bool,
) -> None:
    from hopstack.pipeline.links import LinkPlan
    from hopstack.runtime.store.writing import RESULT_FILES, alone_in, check_output
    from hopstack.workflows.links import fit_to_folder

    plan, inputs = LinkPlan.of(links, effort, model), [*data.paths(), *filter(None, [pairs])]
    check_output([out / name for name in (*RESULT_FILES, "config.toml")], inputs)
    with alone_in(out), _loaded(data, resources, output) as (graph, setup):
        more: dict[str, Any] = {"pairs": pairs, "report": not no_report, "options": context.params}
        summary = fit_to_folder(plan, graph, setup, out, **more)
    output.show(summary, link_figures.fit_rows(summary, out))


def predict(
    model_file: ModelFile,
    data: DataFlags,
    resources: ResourceOptions,
    output: OutputOptions,
    table: TableOptions,
    top: int | None,
    pairs: Path | None,
    out: str,
) -> None:
    from hopstack.io.destinations import destination_of
    from hopstack.io.read import inputs_of
    from hopstack.pipeline.link_answers import GivenPairs
    from hopstack.pipeline.links import LinkPipeline

    inputs = [model_file, *inputs_of(data), *filter(None, [pairs])]
    destination = destination_of(out, table, inputs, data.database_schema)
    pipeline = LinkPipeline.load(model_file)
    destination = destination.checked_for(pipeline.schema, ["target", "score"])
    with _loaded(data, resources, output, pipeline) as (graph, setup):
        answers = pipeline.answers(graph, setup)
        asked = None if pairs is None else GivenPairs.read(pairs, answers.data)
        written = answers.write(destination, top or pipeline.plan.top, asked, setup.progress)
    count = (written["lists"] or written["pairs"])["rows"]
    output.show(
        {"rows": count, "out": without_password(out), "table": table.table} | written,
        [*link_figures.written_rows(written), ("Results", str(destination))],
    )


def evaluate(
    data: DataFlags,
    model: str,
    effort: EffortOptions,
    links: LinkOptions,
    resources: ResourceOptions,
    output: OutputOptions,
    split: str | None,
    runs: int,
) -> None:
    from hopstack.pipeline.links import LinkPlan
    from hopstack.workflows import links as workflow

    plan = LinkPlan.of(links, effort, model)
    with _loaded(data, resources, output) as (graph, setup):
        result = workflow.evaluate(plan, graph, setup, split, runs)
    output.show(result, link_figures.evaluation_rows(result))


def explain(
    model_file: ModelFile,
    data: DataFlags,
    where: DeviceOptions,
    output: OutputOptions,
    node: str,
    link: str | None,
) -> None:
    from hopstack.analysis.explain.links import link_explanation
    from hopstack.pipeline.links import LinkPipeline

    pipeline, resources = LinkPipeline.load(model_file), ResourceOptions(device=where.device)
    with _loaded(data, resources, output, pipeline) as (graph, setup):
        found = link_explanation(pipeline.answers(graph, setup), node, link)
    output.show(found, link_figures.explanation_rows(found))


def inspect(
    context: typer.Context,
    data: DataFlags,
    output: OutputOptions,
    relation: str | None,
    save_config: Path | None,
) -> None:
    from hopstack.analysis.links import describe_links
    from hopstack.domains.links.from_data import LinkEncoder
    from hopstack.graph.assembly.links import as_links, pairs_of
    from hopstack.graph.leaks.check import Leaks
    from hopstack.runtime.store.writing import check_output
    from hopstack.workflows.config import Job

    check_output(filter(None, [save_config]), data.paths(), "save_config")
    with output.notes() as notes, _loaded(data, ResourceOptions(), output) as (graph, setup):
        encoder, links = LinkEncoder.fit_transform(linked := as_links(graph, relation), setup)
        if save_config is not None:
            Job(context.params, graph, Leaks(), encoder.describe(), notes).save(save_config)
    summary, columns = describe_links(links, pairs_of(linked)), encoder.describe()
    output.show(
        {"data": summary, "columns": columns, "notes": [*map(asdict, notes)]},
        [
            *link_figures.inspection_rows(summary),
            *feature_rows(columns),
            *([("Config", str(save_config))] if save_config else ()),
        ],
    )


COMMANDS: dict[str, Callable[..., None]] = {
    each.__name__: each for each in (fit, predict, evaluate, explain, inspect)
}


@contextmanager
def _loaded(
    data: DataFlags,
    resources: ResourceOptions,
    output: OutputOptions,
    pipeline: "LinkPipeline | None" = None,
) -> Iterator[tuple["Data", "Setup"]]:
    from hopstack.features.setup import Setup
    from hopstack.io.read import read
    from hopstack.models.training.device import checked_device

    device = checked_device(resources.device)
    with output.notes(), joined(resources, output) as allowed:
        graph = read(data, pipeline.schema_to_score() if pipeline else None, budget=allowed)
        with progress_bar(not output.quiet) as progress:
            yield graph, Setup(graph.schema, progress=progress, device=device)
