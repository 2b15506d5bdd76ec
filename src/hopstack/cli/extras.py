"""The flags that ask `fit` and `predict` for more than labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from hopstack.cli.options import panel
from hopstack.cli.queue import queue_rows
from hopstack.cli.terminal import Lines
from hopstack.runtime.messages import InputError
from hopstack.targets.scales import amount

_EMBEDDING_SUFFIXES = (".csv", ".tsv", ".parquet", ".npy")


_option = panel("Output")


@dataclass(frozen=True)
class ExtraOptions:
    coverage: Annotated[
        float | None,
        _option(
            "--coverage", "SHARE", "How often a set of labels, or an interval, is right: say 0.9."
        ),
    ] = None
    embeddings: Annotated[
        Path | None,
        _option("--embeddings", "FILE", "Write the learned vectors: .csv, .tsv, .parquet or .npy."),
    ] = None

    def check(self, results: Sequence[Path], inputs: Sequence[Path]) -> None:
        """Refuse what cannot be done, before any long work."""
        from hopstack.runtime.store.writing import check_output

        if self.coverage is not None:
            from hopstack.validation.sets import check_coverage

            check_coverage(self.coverage)
        if (path := self.embeddings) is None:
            return
        if path.suffix.lower() not in _EMBEDDING_SUFFIXES:
            raise InputError(f"End --embeddings {path} in .csv, .tsv, .parquet or .npy.")
        own = path.resolve()
        if any(own.is_relative_to(r) or r.is_relative_to(own) for r in map(Path.resolve, results)):
            raise InputError(f"{path} is needed for the other results. Change --embeddings.")
        try:
            check_output([path], inputs)
        except InputError as error:
            raise InputError(str(error).replace("hange --out", "hange --embeddings")) from error

    def rows(self) -> Lines:
        return [] if self.embeddings is None else [("Embeddings", str(self.embeddings))]


def addition_rows(summary: dict[str, Any]) -> Lines:
    """On the sets, the intervals and the queue, where there are any."""
    rows = []
    if sets := summary["prediction_sets"]:
        size = f"{sets['mean_size']:.2f} labels on average"
        rows.append(("Sets", f"{100 * sets['coverage']:g}% coverage, with {size}"))
    if ranges := summary.get("intervals"):
        width = f"typically {amount(ranges['median_width'])} wide"
        rows.append(("Intervals", f"{100 * ranges['coverage']:g}% coverage, {width}"))
    return [*rows, *queue_rows(summary.get("queue"))]
