"""The featurizers of molecules' atoms, and of the counter-ions that they came with."""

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

_ION = "counter-ion"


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


@stored("counter-ions")
@dataclass(frozen=True, eq=False)
class CounterIons(Featurizer):
    """Whether each row's salt had each of these `ions`, which are no part of its molecule."""

    smiles: str
    ions: list[str]

    @classmethod
    def fit(cls, dataset: Dataset, task: Task, setup: Setup) -> Self | None:
        if isinstance(task.entities, Molecules) and (
            ions := task.entities.structures.common_ions()
        ):
            return cls(task.entities.written.name, ions)
        return None

    def transform(self, dataset: Dataset, task: Task, setup: Setup) -> Block:
        assert isinstance(task.entities, Molecules)  # `Atoms` has refused anything else.
        group = FeatureGroup(_ION, "category", 0, len(self.ions))
        columns = (Feature(f"{_ION} = {name}", Molecules.noun, self.smiles) for name in self.ions)
        return Block(task.entities.structures.has_ions(self.ions), (group,), tuple(columns))

    def reads(self) -> dict[str, list[str]]:
        return {Molecules.noun: [self.smiles]}

    def describe(self) -> list[dict[str, Any]]:
        return [
            {"column": _ION, "type": "category", "encoding": "one-hot", "width": len(self.ions)}
        ]
