"""The featurizer of molecules' atoms."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hopstack.chemistry.atoms import WIDTHS
from hopstack.features.block import Block, Feature, FeatureGroup
from hopstack.features.featurizer import Featurizer
from hopstack.features.setup import Setup
from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import Molecules
from hopstack.graph.task import Task
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import dense


@stored("atoms")
@dataclass(frozen=True, eq=False)
class Atoms(Featurizer):
    """Each atom's element, charge and so on. `smiles` names the column of molecules."""

    smiles: str
    of_nodes = True

    @classmethod
    def fit(cls, dataset: Dataset, task: Task, setup: Setup) -> Self | None:
        return cls(task.entities.written.name) if isinstance(task.entities, Molecules) else None

    def transform(self, dataset: Dataset, task: Task, setup: Setup) -> Block:
        if not isinstance(task.entities, Molecules):
            raise InputError(
                "The model was fitted on molecules. Give their table with `molecules`."
            )
        stops = np.cumsum([*WIDTHS.values()]).tolist()
        groups = (
            FeatureGroup(name, "category", stop - width, stop)
            for (name, width), stop in zip(WIDTHS.items(), stops, strict=True)
        )
        names = (f"{name} {k}" for name, width in WIDTHS.items() for k in range(width))
        columns = (Feature(name, Molecules.noun, self.smiles) for name in names)
        return Block(dense(dataset.nodes.features), tuple(groups), tuple(columns))

    def reads(self) -> dict[str, list[str]]:
        return {Molecules.noun: [self.smiles]}

    def describe(self) -> list[dict[str, Any]]:
        atoms = {"column": self.smiles, "type": "molecule", "encoding": "atoms and bonds"}
        return [atoms | {"width": sum(WIDTHS.values())}]
