"""The blocks that each kind of unit has."""

from hopstack.features.blocks import Basis, Blocks
from hopstack.features.graph_blocks import GraphBlocks
from hopstack.features.inputs import Inputs
from hopstack.features.molecule_blocks import MoleculeBlocks
from hopstack.features.node_blocks import NodeBlocks
from hopstack.features.path_blocks import PathBlocks
from hopstack.features.question_blocks import QuestionBlocks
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
        return QuestionBlocks
    return _BLOCKS[inputs.units.task] if inputs.web is None else PathBlocks
