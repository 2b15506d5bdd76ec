"""The tables by which a job finds its featurizers, its splitter and its domain."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hopstack.domains.graphs.collection_blocks import GraphBlocks
from hopstack.domains.graphs.collection_ensemble import GraphEnsemble
from hopstack.domains.graphs.featurizer import GraphColumns, NodeColumns
from hopstack.domains.graphs.node_blocks import NodeBlocks
from hopstack.domains.graphs.node_ensemble import NodeEnsemble
from hopstack.domains.molecules.blocks import MoleculeBlocks
from hopstack.domains.molecules.ensemble import MoleculeEnsemble
from hopstack.domains.molecules.featurizer import Atoms, CounterIons
from hopstack.domains.molecules.matching import MoleculeMatching
from hopstack.domains.molecules.splitter import ScaffoldSplitter, TwinSplitter
from hopstack.domains.relational.blocks import MetapathBlocks
from hopstack.domains.relational.ensemble import MetapathEnsemble
from hopstack.domains.relational.featurizer import LinkedTables
from hopstack.domains.temporal.blocks import TemporalBlocks
from hopstack.domains.temporal.ensemble import TemporalEnsemble
from hopstack.domains.temporal.featurizer import History
from hopstack.domains.temporal.outlook import ForwardValidation
from hopstack.domains.temporal.pace import Pace
from hopstack.domains.temporal.past_outcomes import PastOutcomes
from hopstack.domains.temporal.splitter import ForwardSplitter
from hopstack.features.blocks import Basis, Blocks
from hopstack.features.featurizer import FeatureUnion, Featurizer
from hopstack.features.inputs import Inputs
from hopstack.features.setup import Setup
from hopstack.graph.data import Data
from hopstack.graph.entities import DatedNodes, Molecules, WholeGraphs
from hopstack.graph.task import Task
from hopstack.graph.written_types import with_written_types
from hopstack.models.selection.ensemble import Ensemble
from hopstack.runtime.messages import InputError
from hopstack.targets.examples import Examples, Supervision
from hopstack.validation.cross_validation import CrossValidation
from hopstack.validation.distance_matching import DistanceMatching
from hopstack.validation.splitter import BY_ROW, GroupSplitter, RandomSplitter, Splitter

# A job runs each that finds something in its data, and their columns go in this order.
FEATURIZERS: list[type[Featurizer]] = [
    Atoms,
    NodeColumns,
    GraphColumns,
    CounterIons,
    LinkedTables,
    History,
    PastOutcomes,
    Pace,
]

# By the name that `evaluate` knows each by. Each builds on those before it that apply.
SPLITTERS: dict[str, type[Splitter]] = {
    "folds": RandomSplitter,
    "group": GroupSplitter,
    "twins": TwinSplitter,
    "scaffold": ScaffoldSplitter,
    "time": ForwardSplitter,
}
_PERIODS = 5


class Domain(NamedTuple):
    """For one kind of inputs: the blocks, the candidates of `auto`, and the estimate."""

    suits: Callable[[Inputs], bool]
    blocks: type[Blocks]
    ensemble: type[Ensemble]
    validation: type[CrossValidation] = DistanceMatching


def _of(entities: type) -> Callable[[Inputs], bool]:
    return lambda inputs: isinstance(inputs.entities, entities)


# The first that suits.
DOMAINS = [
    Domain(_of(Molecules), MoleculeBlocks, MoleculeEnsemble, MoleculeMatching),
    Domain(_of(WholeGraphs), GraphBlocks, GraphEnsemble),
    Domain(_of(DatedNodes), TemporalBlocks, TemporalEnsemble, ForwardValidation),
    Domain(lambda inputs: inputs.hetero is not None, MetapathBlocks, MetapathEnsemble),
    Domain(lambda inputs: True, NodeBlocks, NodeEnsemble),
]


def domain_of(inputs: Inputs) -> Domain:
    return next(domain for domain in DOMAINS if domain.suits(inputs))


def featurize(data: Data, setup: Setup) -> tuple[FeatureUnion, Inputs]:
    """Fit a job's featurizers on data that has passed the leak check, and apply them."""
    data = with_written_types(data)
    return FeatureUnion.fit_transform(FEATURIZERS, data.dataset, data.task, setup)


def splitter_for(
    task: Task, rows: np.ndarray, named: str | None = None, count: int = _PERIODS
) -> Splitter:
    """Of these labelled rows: by all that the task calls for, and the one that is `named`."""
    found: Splitter = BY_ROW
    for name, kind in SPLITTERS.items():
        made = kind.of(task, rows, found, count) if kind.always or name == named else None
        if made is None and name == named:
            raise InputError(f"The split '{name}:{count}' needs {kind.needs}.")
        found = made or found
    return found


def blocks_to_fit(inputs: Inputs, labels: Supervision, seed: int, device: str = "cpu") -> Blocks:
    """Blocks that learn their basis from these inputs."""
    return domain_of(inputs).blocks(inputs, labels, {}, seed, device)


def blocks_to_score(inputs: Inputs, known: Examples, basis: Basis, device: str) -> Blocks:
    return domain_of(inputs).blocks(inputs, Supervision.only(known), basis, None, device)
