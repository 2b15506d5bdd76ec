"""Words as present or absent, however often they occur. It is often the steadier evidence."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from hopstack.auto.embedding import Embedding, bag_columns
from hopstack.auto.hops import Hops, Matrix, reciprocal
from hopstack.training.problem import Inputs, State

# With a higher cosine than this to the features as given, it would add nothing.
_SAME = 0.97


@dataclass(frozen=True, eq=False)
class PresenceEmbedding:
    """The few-label embedding of the words that each node has, weighted by their rarity."""

    columns: np.ndarray
    rarity: np.ndarray
    embedding: Embedding

    @classmethod
    def fit(cls, inputs: Inputs, hops: Hops, seed: int) -> Self | None:
        """`None` if there are no words, or if they carry no counts."""
        columns = bag_columns(inputs)
        words = sparse.csr_array(inputs.features[:, columns])
        rarity = 1 + np.log((1 + inputs.num_rows) / (1 + (words > 0).sum(axis=0)))
        present = _present(words, rarity)
        if present.multiply(words).sum() >= _SAME * _lengths(words).sum():
            return None
        only_words = replace(inputs, features=present, groups=())
        return cls(columns, rarity, Embedding.fit(only_words, hops, seed))

    def transform(self, features: Matrix, hops: Hops) -> np.ndarray:
        words = sparse.csr_array(features[:, self.columns])
        return self.embedding.transform(_present(words, self.rarity), hops)

    def state(self) -> State:
        return vars(self) | {"embedding": dict(vars(self.embedding))}

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(state["columns"], state["rarity"], Embedding(**state["embedding"]))


def _present(words: sparse.csr_array, rarity: np.ndarray) -> sparse.csr_array:
    present = words.copy()
    present.data = rarity[words.indices] * (words.data > 0)
    present.data *= np.repeat(reciprocal(_lengths(present)), np.diff(words.indptr))
    return present.astype(np.float32)


def _lengths(matrix: sparse.csr_array) -> np.ndarray:
    return np.sqrt(matrix.power(2).sum(axis=1))
