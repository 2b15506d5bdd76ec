"""Which given labels look wrong."""

import numpy as np

from hopstack.analysis.explain.probe import largest
from hopstack.targets.categorical import categorical
from hopstack.validation.held_out import HeldOut


def suspects(held_out: HeldOut, count: int) -> np.ndarray:
    """Positions among the held-out labels that the model contradicts, least believable first."""
    target, rows = (
        categorical(held_out.examples.target),
        (held_out.examples.values, held_out.outputs),
    )
    found = np.flatnonzero(target.contradicted(*rows))
    return found[largest(-target.support(*rows)[found], count)]
