"""RDKit's descriptors of a whole molecule, such as its weight, logP and polar surface."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hopstack.runtime.messages import InputError

# These take a third of the time of all, and the last two overflow on large molecules.
_LEFT_OUT = ("qed", "BCUT2D", "Ipc", "AvgIpc")


def descriptor_names() -> list[str]:
    return [name for name in _functions() if not name.startswith(_LEFT_OUT)]


def descriptors_of(molecule: Any, names: Sequence[str]) -> np.ndarray:
    """NaN for one that is not defined, as partial charges are not for metals."""
    values, functions = np.full(len(names), np.nan), _functions()
    for place, name in enumerate(names if molecule is not None else ()):
        if name not in functions:
            raise InputError(
                f"The model uses the descriptor {name!r}, which this RDKit lacks. Install the "
                "version that it was fitted with, or fit again."
            )
        try:
            values[place] = functions[name](molecule)
        except (ArithmeticError, LookupError, RuntimeError, ValueError):
            continue
    return values


def _functions() -> dict[str, Any]:
    from rdkit.Chem import Descriptors

    return dict(Descriptors.descList)
