"""The blocks that each kind of unit has."""

from hopstack.domains.graphs.collection_blocks import GraphBlocks
from hopstack.domains.graphs.node_blocks import NodeBlocks
from hopstack.domains.molecules.blocks import MoleculeBlocks
from hopstack.domains.relational.blocks import MetapathBlocks
from hopstack.domains.temporal.blocks import TemporalBlocks
from hopstack.features.blocks import Basis, Blocks
from hopstack.features.inputs import Inputs
from hopstack.graph.units import Task
from hopstack.targets.examples import Examples, Supervision

_BLOCKS: dict[Task, type[Blocks]] = {"nodes": NodeBlocks, "graphs": GraphBlocks}


def blocks_to_fit(inputs: Inputs, labels: Supervision, seed: int, device: str = "cpu") -> Blocks:
    """Blocks that learn their basis from these inputs."""
    return _kind_of(inputs)(inputs, labels, {}, seed, device)


def blocks_to_score(inputs: Inputs, known: Examples, basis: Basis, device: str) -> Blocks:
    return _kind_of(inputs)(inputs, Supervision.only(known), basis, None, device)


def _kind_of(inputs: Inputs) -> type[Blocks]:
    if inputs.compounds is not None:
        return MoleculeBlocks
    if inputs.times is not None:
        return TemporalBlocks
    return _BLOCKS[inputs.units.task] if inputs.web is None else MetapathBlocks
