"""Weights for held-out molecules, when those to predict are a few series of close relatives.

A model that tells series apart may be poor within one, and no trait of a single row shows that.
"""

import numpy as np
from scipy import sparse

from hopstack.chemistry.fingerprints import tanimoto
from hopstack.runtime.store.rows import spans
from hopstack.validation.comparison import Ranks

# What is nobody's neighbour keeps this much of the mean weight.
_NEIGHBOURS, _FLOOR = 20, 0.05


def neighbourly(held: sparse.csr_array, rest: sparse.csr_array) -> np.ndarray:
    """How often each held-out fingerprint is among the nearest of one to predict."""
    counts = np.zeros(held.shape[0])
    for part in spans(rest.shape[0], len(counts)):
        order = np.argsort(-tanimoto(rest[part], held), axis=1, kind="stable")
        counts += np.bincount(order[:, :_NEIGHBOURS].ravel(), minlength=len(counts))
    return counts / counts.mean() + _FLOOR


def with_answers(ranks: Ranks, held: np.ndarray, rest: np.ndarray) -> Ranks:
    """With two more traits for each of the model's outputs: how high it is, and how extreme."""
    middle = np.median(rest, axis=0)
    own, theirs = (np.hstack([each, np.abs(each - middle)]).T for each in (held, rest))
    more = [Ranks.among(*pair) for pair in zip(own, theirs, strict=True)]
    return Ranks(*map(np.column_stack, zip(ranks, *more, strict=True)))
