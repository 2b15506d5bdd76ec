"""hopstack demo"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from hopstack.cli.data import DataFlags
from hopstack.cli.fit import run_fit, summary_rows
from hopstack.cli.model import TaskFlags
from hopstack.cli.terminal import OutputOptions, percent
from hopstack.options.model import DeviceOptions, ResourceOptions, SeedOptions


def demo(
    seeded: SeedOptions,
    where: DeviceOptions,
    output: OutputOptions,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the results.")] = Path(
        "hopstack-demo"
    ),
) -> None:
    """Label 1,797 handwritten digits from 50 examples. Needs no download.

    Example: hopstack demo --out hopstack-demo
    """
    import polars as pl

    from hopstack.workflows.demo import write_digits

    truth = write_digits(out)
    edges, nodes = out / "edges.csv", out / "nodes.csv"
    data = DataFlags(edges=[edges], nodes=[nodes], label=["digit"])
    seed = seeded.random_state
    summary = run_fit(
        data, TaskFlags(random_state=seed), ResourceOptions(**vars(where)), output, out
    )

    written = pl.read_csv(out / "predictions.csv", infer_schema=False)
    right = (written["prediction"] == truth).filter(written["given"].is_null())
    accuracy = float(right.sum()) / len(right)
    flags = ["--edges", edges, "--nodes", nodes, "--label", "digit", "--out", out]
    command = shlex.join(["hopstack", "fit", *map(str, flags + (["--seed", seed] if seed else []))])
    output.show(
        summary | {"true_accuracy": accuracy, "command": command},
        [
            *summary_rows(summary, out),
            ("True accuracy", f"{percent(accuracy)} on the {len(right):,} hidden labels"),
            ("Try your own", command),
        ],
    )
