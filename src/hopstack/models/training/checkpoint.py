"""The state of unfinished training, from which it goes on to the same result."""

import hashlib
import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from hopstack.features.inputs import Inputs
from hopstack.runtime.messages import InputError, note
from hopstack.runtime.store.writing import whole_file
from hopstack.targets.examples import Supervision

SECONDS_BETWEEN = 30.0
# Saving waits longer where it is slow, so that it takes at most this share of the time.
_MOST_TIME_SAVING = 0.05


def fingerprint(inputs: Inputs, labels: Supervision, recipe: object) -> str:
    """A digest of the data, the labels and whatever else decides the result of a fit."""
    digest = hashlib.sha256(repr(recipe).encode())
    examples = labels.train.rows, labels.train.values, labels.val.rows, labels.val.values
    arrays: list[Any] = [inputs.adjacency, inputs.features, inputs.entities.offsets, *examples]
    arrays += [] if labels.train.weights is None else [labels.train.weights]
    for data in arrays:
        for part in (data.indptr, data.indices, data.data) if hasattr(data, "indptr") else (data,):
            digest.update(b"|" if part is None else np.ascontiguousarray(part).data)
    return digest.hexdigest()[:32]


class Checkpoint:
    """One file, named by a fit's fingerprint so that no other fit can pick it up."""

    def __init__(self, folder: Path, name: str) -> None:
        self.path = folder / f"{name}.safetensors"
        self._due = time.monotonic() + SECONDS_BETWEEN

    def load(self, resume: bool) -> tuple[list[Tensor], dict[str, list[float]]] | None:
        if not self.path.exists():
            return None
        if not resume:
            note(
                "warning",
                "An earlier run of this fit left a checkpoint. Pass `resume` to continue from it.",
            )
            return None
        try:
            with safe_open(self.path, framework="pt") as file:
                tensors = [file.get_tensor(str(index)) for index in range(len(file.keys()))]
                return tensors, json.loads(file.metadata()["curves"])
        except SafetensorError:
            note("warning", f"The checkpoint {self.path} is damaged, so this fit starts afresh.")
            return None

    def save_if_due(
        self, tensors: Callable[[], Sequence[Tensor]], curves: dict[str, list[float]], last: bool
    ) -> None:
        """The last epoch of a fit that was long enough for a checkpoint is always saved."""
        start = time.monotonic()
        if start < self._due and not (last and self.path.exists()):
            return
        named = {str(index): tensor.detach() for index, tensor in enumerate(tensors())}
        try:
            with whole_file(self.path) as path:
                save_file(named, path, metadata={"curves": json.dumps(curves)})
        except (InputError, SafetensorError):
            note(
                "warning",
                f"A checkpoint could not be written to {self.path.parent}, whose disk may be full. "
                "The fit goes on, but free some space for its results.",
            )
        taken = time.monotonic() - start
        self._due = start + max(SECONDS_BETWEEN, SECONDS_BETWEEN and taken / _MOST_TIME_SAVING)
