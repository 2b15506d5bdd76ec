"""Encoded columns, and which of the user's each came from."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from hopstack.runtime.store.rows import Matrix


@dataclass(frozen=True)
class FeatureGroup:
    """The encoded columns `start:stop`, which all come from one of the user's columns.

    A "bag" is sparse and not negative, such as the words of a text. A "number" is standardised.
    A "meaning" is a text's vector from a pretrained model, which has its weight already.
    """

    name: str
    kind: Literal["number", "category", "bag", "meaning"]
    start: int
    stop: int


class Encoded(NamedTuple):
    features: Matrix
    groups: tuple[FeatureGroup, ...]

    def take(self, rows: np.ndarray) -> "Encoded":
        return Encoded(self.features[rows], self.groups)
