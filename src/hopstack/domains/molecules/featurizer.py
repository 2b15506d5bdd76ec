"""The featurizers of molecules' atoms, and of the counter-ions that they came with."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hopstack.chemistry.atoms import ELEMENTS, WIDTHS
from hopstack.chemistry.descriptors import descriptor_names, readable_descriptors
from hopstack.features.block import Block, Feature, FeatureGroup
from hopstack.features.featurizer import Featurizer
from hopstack.features.measures import Measure, Sample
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

    def measures(self, sample: Sample) -> Iterator[Measure]:
        """The descriptors that have a plain meaning, and the atoms of each element."""
        molecules = sample.task.entities
        assert isinstance(molecules, Molecules)
        names, readable = descriptor_names(), readable_descriptors()
        # Those of `auto` have been worked out already.
        names = names if "descriptors" in sample.blocks.basis else [*readable]
        values = molecules.structures.take(sample.rows).descriptors(names).T
        found = {readable[k]: each for k, each in zip(names, values, strict=True) if k in readable}
        owners = np.repeat(np.arange(len(sample.rows)), molecules.sizes[sample.rows])
        atoms = dense(sample.blocks.inputs.features[molecules.nodes_of(sample.rows)])
        for element, flags in zip(ELEMENTS, atoms.T, strict=False):
            found[f"number of {element} atoms"] = np.bincount(owners, flags, len(sample.rows))
        for name, each in found.items():
            aggregate = "count" if name.startswith("number of") else None
            yield Measure(Feature(name, Molecules.noun, self.smiles, aggregate), each, name)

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

    def measures(self, sample: Sample) -> Iterator[Measure]:
        assert isinstance(sample.task.entities, Molecules)
        flags = sample.task.entities.structures.take(sample.rows).has_ions(self.ions)
        feature = Feature(_ION, Molecules.noun, self.smiles)
        yield Measure(feature, flags, _ION, unit="category", levels=self.ions)

    def describe(self) -> list[dict[str, Any]]:
        return [
            {"column": _ION, "type": "category", "encoding": "one-hot", "width": len(self.ions)}
        ]
