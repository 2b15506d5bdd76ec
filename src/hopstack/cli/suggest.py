"""hopstack suggest"""

from pathlib import Path
from typing import Annotated

import typer

from hopstack.cli.data import DataOptions
from hopstack.cli.model import Device, Seed
from hopstack.cli.terminal import OutputOptions

_SHOWN = 5


def suggest(
    data: DataOptions,
    output: OutputOptions,
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="A .csv, .tsv or .parquet.")],
    count: Annotated[int, typer.Option(metavar="N", min=1, help="How many to suggest.")] = 30,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Say which nodes to label next. There need be no labels yet.

    Example: hopstack suggest --edges edges.csv --nodes nodes.csv --label topic --count 30 --out next.csv
    """  # noqa: E501
    from hopstack.io.output import check_table, write_table

    check_table(out, data.paths())
    with output.notes():
        graph = data.load(labels_needed=False)

        from hopstack.analysis.explain.suggest import can_learn, settled_rows, suggestions
        from hopstack.graph.units import answerable, noun_of
        from hopstack.models.training.device import checked_device, warn_of_idle_gpu
        from hopstack.pipeline.pipeline import Pipeline
        from hopstack.pipeline.plan import Plan, checked_seed
        from hopstack.pipeline.workspace import Resources

        warn_of_idle_gpu(checked_device(device), "suggest trains none")
        answered = answerable(graph)
        labelled = int(settled_rows(graph)[answered].sum())
        if can_learn(graph):
            basis = "typical of the parts that a model fitted on the labels is unsure of"
            plan = Plan.of(graph, effort="quick", seed=seed)
            resources = Resources(device="cpu", verbose=not output.quiet)
            with resources.open(plan.job(graph), graph) as (space, graph):
                table = suggestions(graph, count, seed, Pipeline.fit(plan, graph, space))
        else:
            basis = "the most typical of each part of the data"
            table = suggestions(graph, count, checked_seed(seed))
    write_table(table, out)
    ids = table["id"].to_list()
    output.show(
        {"ids": ids, "labelled": labelled, "out": str(out)},
        [
            ("Labelled", f"{labelled:,} of {answered.sum():,} {noun_of(graph)}"),
            ("Suggested", f"{len(ids):,}, {basis}"),
            ("Start with", ", ".join(ids[:_SHOWN])),
            ("Results", str(out)),
        ],
    )
