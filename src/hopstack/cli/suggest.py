"""hopstack suggest"""

from pathlib import Path

from hopstack.cli.data import DataFlags
from hopstack.cli.terminal import OutputOptions
from hopstack.options.model import DeviceOptions, SeedOptions
from hopstack.runtime.progress import progress_bar

_SHOWN = 5


def suggest(
    data: DataFlags,
    seeded: SeedOptions,
    where: DeviceOptions,
    output: OutputOptions,
    out: Path,
    count: int,
) -> None:
    """Suggest which nodes to label next. This works even with no labels yet.

    Example: hopstack suggest --edges edges.csv --nodes nodes.csv --label topic --count 30 --out
    next.csv
    """
    from hopstack.io.output import check_table, write_table

    check_table(out, data.paths())
    with output.notes(), progress_bar(not output.quiet):
        graph = data.load(to_fit=False)

        from hopstack.analysis.explain.suggest import can_learn, settled_rows, suggestions
        from hopstack.models.training.device import checked_device, warn_of_idle_gpu
        from hopstack.pipeline.pipeline import Pipeline
        from hopstack.pipeline.plan import Plan, checked_seed
        from hopstack.pipeline.workspace import Resources

        warn_of_idle_gpu(checked_device(where.device), "suggest trains no network")
        seed, answered = checked_seed(seeded.random_state), graph.task.entities.answerable
        labelled = int(settled_rows(graph)[answered].sum())
        if can_learn(graph):
            basis = "typical of the parts of the data where the model is least sure"
            plan = Plan.of(graph, effort="quick", random_state=seed)
            resources = Resources(device="cpu", verbose=not output.quiet)
            with resources.open(plan.job(graph), graph) as (space, graph):
                table = suggestions(graph, count, seed, Pipeline.fit(plan, graph, space))
        else:
            basis = "the most typical of each part of the data"
            table = suggestions(graph, count, seed)
    write_table(table, out)
    ids = table["id"].to_list()
    output.show(
        {"ids": ids, "labelled": labelled, "out": str(out)},
        [
            ("Labelled", f"{labelled:,} of {answered.sum():,} {graph.task.entities.noun}"),
            ("Suggested", f"{len(ids):,}, {basis}"),
            ("Start with", ", ".join(ids[:_SHOWN])),
            ("Results", str(out)),
        ],
    )
