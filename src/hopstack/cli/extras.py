"""The flags that ask `fit` and `predict` for more than labels."""

from collections.abc import Sequence
from pathlib import Path

from hopstack.cli.terminal import Lines
from hopstack.options.commands import AnswerOptions
from hopstack.runtime.messages import InputError

_EMBEDDING_SUFFIXES = (".csv", ".tsv", ".parquet", ".npy")


class ExtraOptions(AnswerOptions):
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
        check_output([path], inputs, "embeddings")

    def lines(self) -> Lines:
        return [] if self.embeddings is None else [("Embeddings", str(self.embeddings))]
