"""hopstack demo"""

import shlex
from pathlib import Path

from hopstack.cli.data import DataOptions
from hopstack.cli.fit import OutFolder, run_fit, summary_rows
from hopstack.cli.model import Device, ModelOptions, Seed
from hopstack.cli.terminal import OutputOptions, percent


def demo(
    output: OutputOptions,
    out: OutFolder = Path("hopstack-demo"),
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Label 1,797 handwritten digits from 50 examples. Needs no download.

    Example: hopstack demo --out hopstack-demo
    """
    import polars as pl

    from hopstack.workflows.demo import write_digits

    truth = write_digits(out)
    edges, nodes = out / "edges.csv", out / "nodes.csv"
    data = DataOptions(edges=[edges], nodes=[nodes], label=["digit"])
    summary = run_fit(data, ModelOptions(seed=seed, device=device), output, out)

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
