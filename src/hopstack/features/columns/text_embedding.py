"""Text columns through a pretrained model, as more columns beside their word counts."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import polars as pl

from hopstack.features.columns import convert, readers
from hopstack.features.columns.choose import Encoding
from hopstack.features.columns.scalers import Kind
from hopstack.features.embedding import principal_axes
from hopstack.graph.graph import Graph
from hopstack.runtime.messages import listed, note
from hopstack.runtime.progress import Callback, no_progress
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix, dense
from hopstack.text.model import USUAL_OWNER, TextModel
from hopstack.text.vectors import vectors_of

_COMPONENTS, _MOST_ROWS = 128, 50_000
# A row's usual length, where that of its word counts is 1.
_LENGTH = 2.0
_FEW_LABELS, _FEWEST_WORDS, _SAMPLED = 1000, 3, 1000


@stored("meaning")
@dataclass(frozen=True, eq=False)
class TextEmbedding:
    """The main directions of a text's vector, about the mean. An empty cell gives zeros."""

    column: str
    model: TextModel
    centre: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(cls, graph: Graph, column: str, model: TextModel, progress: Callback) -> Self:
        vectors = _vectors(graph, _texts(graph, column).drop_nulls(), model, progress)
        vectors = vectors[:: 1 + len(vectors) // _MOST_ROWS]
        centre, axes = principal_axes(vectors)
        # A few texts span few directions, and the rest would be arbitrary.
        axes = axes[:, : min(_COMPONENTS, max(len(np.unique(vectors[:, 0])) - 1, 1))]
        length = np.sqrt(np.mean(np.sum(((vectors - centre) @ axes) ** 2, axis=1)))
        return cls(column, model, centre, axes * np.float32(_LENGTH / max(length, 1e-3)))

    def read(self, graph: Graph) -> Matrix:
        texts = _texts(graph, self.column)
        found = np.zeros((len(texts), self.axes.shape[1]), np.float32)
        if texts.count():
            vectors = _vectors(graph, texts.drop_nulls(), self.model, no_progress)
            found[texts.is_not_null().to_numpy()] = (vectors - self.centre) @ self.axes
        return found

    def names(self) -> list[str]:
        return [f"{self.column} (meaning) {place}" for place in range(self.axes.shape[1])]


@stored("embedded")
@dataclass(frozen=True)
class Embedded:
    """The reader has scaled it already."""

    kind: ClassVar[Kind] = "meaning"
    model: str

    def scale(self, matrix: Matrix) -> Matrix:
        return dense(matrix)

    def describe(self) -> str:
        return self.model


def meanings_of(graph: Graph, encodings: list[Encoding], progress: Callback) -> list[Encoding]:
    """An encoding for each text column, if the graph was read with a text model."""
    if (name := graph.reading.get("text_model")) is None:
        return []
    told = [column for column, kind in graph.column_types.items() if kind == "text"]
    told = [column for column in told if column in graph.columns and _texts(graph, column).count()]
    if not (columns := dict.fromkeys([*_text_columns(encodings), *told])):
        return []
    model = TextModel.named(name)
    found = [TextEmbedding.fit(graph, column, model, progress) for column in columns]
    scaler = Embedded(str(model).removeprefix(f"{USUAL_OWNER}/"))
    return [Encoding(f"{m.column} (meaning)", [m.column], "text", m, scaler) for m in found]


def embed_ahead(graph: Graph, encodings: list[Encoding], progress: Callback) -> None:
    """Fill the cache under a progress bar, which a reader has not."""
    for reader in (each.reader for each in encodings if isinstance(each.reader, TextEmbedding)):
        if len(texts := _texts(graph, reader.column).drop_nulls()):
            _vectors(graph, texts, reader.model, progress)


def advise_on_text_model(graph: Graph, columns: list[dict[str, str]], labels: int) -> None:
    """Of one that would help, or that has nothing to read. `columns` describe an encoder's."""
    texts = [each["column"] for each in columns if each["type"] == "text"]
    if "text_model" in graph.reading:
        if not texts:
            remedy = "If one is, say so with --type COL=text."
            note("warning", f"--text-model does nothing, since no column is text. {remedy}")
        return
    prose = [name for name in texts if name in graph.columns and _is_prose(_texts(graph, name))]
    if prose and labels < _FEW_LABELS:
        note(
            "hint",
            f"With so few labels, a pretrained model is likely to read {listed(prose)} better than "
            "word counts do. Try --text-model all-MiniLM-L6-v2, which needs the extra 'text'.",
        )


def _text_columns(encodings: list[Encoding]) -> list[str]:
    return [each.name for each in encodings if isinstance(each.reader, readers.Words)]


def _is_prose(texts: pl.Series) -> bool:
    sample = texts.drop_nulls().head(_SAMPLED)
    return len(convert.as_words(sample)) >= _FEWEST_WORDS * len(sample)


def _texts(graph: Graph, column: str) -> pl.Series:
    return readers.cells_of(graph, column).cast(pl.String).str.strip_chars().replace("", None)


def _vectors(graph: Graph, texts: pl.Series, model: TextModel, progress: Callback) -> np.ndarray:
    folder, digest = model.files(graph.reading.get("text_model"))
    return vectors_of(texts.to_list(), folder, digest, progress)
