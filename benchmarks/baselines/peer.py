"""Runs a peer of the table as a script of its own: MODULE.FUNCTION FOLDER OUT.

A peer takes a problem and `kept`, and returns columns of predictions.csv. It fits its model through
`kept`, which saves the model in OUT, so that a second run only reads the data and predicts.
"""

import pickle
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.data.problem import Problem

Kept = Callable[[Callable[[], Any]], Any]
Columns = dict[str, np.ndarray]


def main(name: str, folder: Path, out: Path) -> None:
    def kept(fit: Callable[[], Any]) -> Any:
        if (file := out / "model.pickle").exists():
            return pickle.loads(file.read_bytes())
        file.write_bytes(pickle.dumps(model := fit()))
        return model

    module, function = name.split(".")
    peer = getattr(import_module(f"benchmarks.baselines.{module}"), function)
    np.savez(out / "answers.npz", **peer(Problem.load(folder), kept))


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
