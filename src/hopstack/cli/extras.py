"""The flags that ask `fit` and `predict` for more than labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from hopstack.cli.options import panel
from hopstack.cli.terminal import Lines
from hopstack.options.output import RowOptions
from hopstack.runtime.messages import InputError

_EMBEDDING_SUFFIXES = (".csv", ".tsv", ".parquet", ".npy")


_option = panel("Output")


@dataclass(frozen=True)
class ExtraOptions(RowOptions):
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
        from hopstack.runtime.store.writing import check_output, refuse_url

        if self.coverage is not None:
            from hopstack.validation.sets import check_coverage

            check_coverage(self.coverage)
        if (path := self.embeddings) is None:
            return
        refuse_url(path)
        if path.suffix.lower() not in _EMBEDDING_SUFFIXES:
            raise InputError(f"End --embeddings {path} in .csv, .tsv, .parquet or .npy.")
        own = path.resolve()
        if any(own.is_relative_to(r) or r.is_relative_to(own) for r in map(Path.resolve, results)):
            raise InputError(f"{path} is needed for the other results. Change --embeddings.")
        try:
            check_output([path], inputs)
        except InputError as error:
            raise InputError(str(error).replace("`out`", "`embeddings`")) from error

    def lines(self) -> Lines:
        return [] if self.embeddings is None else [("Embeddings", str(self.embeddings))]
