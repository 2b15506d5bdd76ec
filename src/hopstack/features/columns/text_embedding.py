"""Text columns through a pretrained model, as more columns beside their word counts."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hopstack.features.columns import convert, readers
from hopstack.features.columns.encoding import Encoding
from hopstack.features.columns.vectors import Embedded, Vectors, texts_of
from hopstack.features.setup import Setup
from hopstack.graph.data import Data
from hopstack.graph.tables import FeatureTable
from hopstack.runtime.messages import listed, note
from hopstack.runtime.store.codec import stored
from hopstack.text.model import USUAL_OWNER, TextModel
from hopstack.text.vectors import vectors_of

_COMPONENTS = 128
_FEW_LABELS, _FEWEST_WORDS, _SAMPLED = 1000, 3, 1000


@stored("text embedding")
@dataclass(frozen=True, eq=False, kw_only=True)
class TextEmbedding(Vectors):
    model: TextModel
    noun = "embedding"

    def vectors(self, texts: pl.Series, setup: Setup) -> np.ndarray:
        folder, digest = self.model.files(setup.schema.options.text_model)
        return vectors_of(texts.to_list(), folder, digest, setup.device, setup.progress)


def text_embeddings(table: FeatureTable, encodings: list[Encoding], setup: Setup) -> list[Encoding]:
    """An encoding for each text column, if the data was read with a text model."""
    if (name := setup.schema.options.text_model) is None:
        return []
    worded = [each.name for each in encodings if isinstance(each.reader, readers.Words)]
    told = [column for column, kind in table.column_types.items() if kind == "text"]
    told = [
        column for column in told if column in table.columns and texts_of(table, column).count()
    ]
    if not (columns := dict.fromkeys([*worded, *told])):
        return []
    model = TextModel.named(name)
    found = [
        TextEmbedding(column=c, model=model).fitted(table, _COMPONENTS, setup) for c in columns
    ]
    scaler = Embedded(str(model).removeprefix(f"{USUAL_OWNER}/"))
    return [Encoding(f"{e.column} (embedding)", [e.column], "text", e, scaler) for e in found]


def advise_on_text_model(data: Data, columns: list[dict[str, str]], labels: int) -> None:
    """Of one that would help, or that has nothing to read. `columns` describe the featurizers'."""
    texts = [each["column"] for each in columns if each["type"] == "text"]
    if data.schema.options.text_model is not None:
        if not texts:
            remedy = "If one is, say so with `type='COL=text'`."
            note("warning", f"`text_model` has no effect, since no column is text. {remedy}")
        return
    tables = data.dataset.nodes, data.task.table
    prose = [n for n in texts if any(n in t.columns and _is_prose(texts_of(t, n)) for t in tables)]
    if prose and labels < _FEW_LABELS:
        note(
            "hint",
            f"With so few labels, a pretrained model is likely to read {listed(prose)} better than "
            "word counts do. Try `text_model='all-MiniLM-L6-v2'`, which needs the extra 'text'.",
        )


def _is_prose(texts: pl.Series) -> bool:
    sample = texts.drop_nulls().head(_SAMPLED)
    return len(convert.as_words(sample)) >= _FEWEST_WORDS * len(sample)
