"""Words as present or absent, however often they occur. It is often the steadier evidence."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from hopstack.features.embedding import Embedding, bag_columns
from hopstack.features.inputs import Inputs
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Tall, reciprocal

# With a higher cosine than this to the features as given, it would add nothing.
_SAME = 0.97


@stored("presence")
@dataclass(frozen=True, eq=False)
class PresenceEmbedding:
    """The few-label embedding of the words that each node has, weighted by their rarity."""

    columns: np.ndarray
    rarity: np.ndarray
    embedding: Embedding

    @classmethod
    def fit(cls, inputs: Inputs, seed: int) -> tuple[Self, np.ndarray] | None:
        """The embedding and these nodes in it, unless there are no words or they have no counts."""
        columns = bag_columns(inputs)
        words = _words(inputs, columns)
        rows_with = inputs.store.total(lambda rows: (rows > 0).sum(axis=0), words)
        rarity = 1 + np.log((1 + inputs.num_rows) / (1 + rows_with))
        agreement = inputs.store.total(
            lambda rows: _present(rows, rarity).multiply(rows).sum(), words
        )
        if agreement >= _SAME * inputs.store.total(lambda rows: _lengths(rows).sum(), words):
            return None
        embedding, placed = Embedding.fit(_only(inputs, words, rarity), inputs.hops, seed)
        return cls(columns, rarity, embedding), placed

    def transform(self, inputs: Inputs) -> np.ndarray:
        only_words = _only(inputs, _words(inputs, self.columns), self.rarity)
        return self.embedding.transform(only_words, inputs.hops)


def _words(inputs: Inputs, columns: np.ndarray) -> Tall:
    return inputs.store.rowwise(lambda rows: sparse.csr_array(rows[:, columns]), inputs.features)


def _only(inputs: Inputs, words: Tall, rarity: np.ndarray) -> Inputs:
    present = inputs.store.rowwise(lambda rows: _present(rows, rarity), words)
    return replace(inputs, features=inputs.store.stored(present), groups=())


def _present(words: sparse.csr_array, rarity: np.ndarray) -> sparse.csr_array:
    present = words.copy()
    present.data = rarity[words.indices] * (words.data > 0)
    present.data *= np.repeat(reciprocal(_lengths(present)), np.diff(words.indptr))
    return present.astype(np.float32)


def _lengths(matrix: sparse.csr_array) -> np.ndarray:
    return np.sqrt(matrix.power(2).sum(axis=1))
