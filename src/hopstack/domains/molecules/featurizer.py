"""The encoder of a table of molecules."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hopstack.chemistry.atoms import WIDTHS
from hopstack.features.columns.encoder import Encoder
from hopstack.features.columns.scalers import Bags
from hopstack.features.compounds import Compounds
from hopstack.features.groups import Encoded, FeatureGroup
from hopstack.features.inputs import Inputs
from hopstack.graph.graph import Graph
from hopstack.graph.molecules import Molecules
from hopstack.graph.units import Data, units_of
from hopstack.runtime.messages import InputError
from hopstack.runtime.progress import Callback, no_progress
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import dense
from hopstack.runtime.store.store import IN_MEMORY, Store


@stored("molecule encoder")
@dataclass(frozen=True, eq=False, kw_only=True)
class MoleculeEncoder(Encoder):
    """Its encodings are those of the other columns. `smiles` names the column of molecules."""

    smiles: str

    @classmethod
    def of(cls, data: Molecules, bags: Bags, progress: Callback) -> Self:
        table = replace(data.table, labels=data.labels, splits=data.splits)
        return cls(**vars(Encoder.fit(table, bags, progress)), smiles=data.written.name)

    def rows(self, data: Data) -> Graph:
        return _checked(data).table

    def transform(
        self, data: Data, store: Store = IN_MEMORY, progress: Callback = no_progress
    ) -> Inputs:
        data = _checked(data)
        own = Encoder(self.encodings, self.dropped).transform(data.table, store, progress)
        stops = np.cumsum([*WIDTHS.values()]).tolist()
        groups = (
            FeatureGroup(name, "category", stop - width, stop)
            for (name, width), stop in zip(WIDTHS.items(), stops, strict=True)
        )
        return Inputs(
            adjacency=data.union.adjacency,
            features=dense(data.union.features),
            groups=tuple(groups),
            ids=data.union.ids,
            units=units_of(data),
            store=store,
            compounds=Compounds(data.structures, Encoded(own.features, own.groups)),
        )

    def describe(self) -> list[dict[str, Any]]:
        atoms = {"column": self.smiles, "type": "molecule", "encoding": "atoms and bonds"}
        return [atoms | {"width": sum(WIDTHS.values())}, *super().describe()]


def _checked(data: Data) -> Molecules:
    if not isinstance(data, Molecules):
        raise InputError("The model was fitted on molecules. Give their table with --molecules.")
    return data
