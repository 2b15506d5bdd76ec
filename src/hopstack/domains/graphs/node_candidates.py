"""The models that `auto` tries on nodes, and what the graph alone says of them."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hopstack.domains.graphs.many_classes import for_many_classes, has_many_classes
from hopstack.domains.graphs.node_blocks import NodeBlocks
from hopstack.models.learners.boosted import FEWEST_TO_BOOST, Boosted
from hopstack.models.learners.floored import Floored
from hopstack.models.learners.forest import Forest
from hopstack.models.learners.linear import LinearModel
from hopstack.models.learners.nearest_label import NearestLabel, labels_lie_far
from hopstack.models.learners.own_label_hidden import OwnLabelHidden
from hopstack.models.learners.propagation import Propagation
from hopstack.models.learners.self_training import Belief, SelfTrained
from hopstack.models.learners.unweighted import Unweighted
from hopstack.models.model import Fitted
from hopstack.models.recipe import Settings
from hopstack.models.selection.candidate import Candidate, Source
from hopstack.models.selection.stacking import Prior
from hopstack.models.training.run import Effort, Run
from hopstack.runtime.store.batched import Batched
from hopstack.targets.classes import Classes
from hopstack.targets.numbers import Numbers

_COMMUNITIES = "self-trained communities"
_LABELS = "neighbours' labels"
# Between these correlations of linked nodes' features, the filter's prior rises to its most.
_AGREEMENTS, _MOST_FAVOUR = (0.2, 0.4), 0.9
_COMMUNITY_FAVOUR = 0.3
_FEW_PER_CLASS = 10

# A network's work is counted in nodes, over all the trials. So many edges or values cost as one.
_MOST_WORK: dict[Effort, float] = {"quick": 0, "standard": 6e4, "thorough": 5e5}
_EDGES_PER_NODE, _VALUES_PER_NODE = 50, 300
_DEEP_LABELS = 1000
_DEEP = {"width": 16, "depth": 12, "dropout": 0.1, "gamma": 0.0, "norm_eps": 1e-5}
_DEEP |= {"lr": 0.02, "weight_decay": 1e-4, "holdout": 0.1, "patience": 40, "halve_lr_every": 0}
_DEEP_EPOCHS: dict[Effort, int] = {"standard": 200, "thorough": 500}
_SHALLOW = {"epochs": 100, "epochs_after_fit": 0, "holdout": 0.0, "weight_decay": 5e-3, "lr": 0.02}
_CONSISTENT = {"width": 16, "dropout": 0.2, "input_dropout": 0.0, "node_dropout": 0.5}
_CONSISTENT |= {"consistency": 1.0}


def node_candidates(
    blocks: NodeBlocks,
    trials: int,
    run: Run,
    asked: NodeBlocks | None = None,
    without: Collection[str] = (),
) -> list[Candidate]:
    """Those that have something to read.

    Args:
        asked: The blocks of the nodes to predict, if these also hold other node types.
        without: Positions or roles, if no candidate is to read them.
    """
    has_features, has_edges = blocks.inputs.features.shape[1] > 0, blocks.inputs.adjacency.nnz > 0
    # Self-training sharpens its guesses towards one class for each node.
    self_trains, favour = isinstance(blocks.target, Classes), 0.0
    if self_trains:
        asked = asked or blocks
        agreement = asked.shared("agreement", asked.feature_agreement)
        favour = _MOST_FAVOUR * float(np.interp(agreement, _AGREEMENTS, (0, 1)))
    few = len(blocks.known) < _FEW_PER_CLASS * blocks.target.width

    def reading(name: str, source: Source, fit: partial[Fitted], reads: list[str]) -> Candidate:
        portable = not {"positions", _LABELS} & {*reads}
        return Candidate(name, fit, source, portable=portable, reads=tuple(reads))

    def left(reads: Iterable[str]) -> list[str]:
        return [name for name in reads if name.removeprefix("neighbours' ") not in without]

    def linear(name: str, source: Source, penalty: float, given: dict[str, float]) -> Candidate:
        variances = {name: given[name] for name in left(given)}
        fit = partial(LinearModel.fit, variances=variances, penalty=penalty)
        return reading(name, source, fit, [*variances])

    def trees(name: str, source: Source, *reads: str, kind: Any = Forest) -> Candidate:
        return reading(name, source, partial(kind.fit, reads=left(reads)), left(reads))

    def by_id(name: str, fit: Callable[..., Fitted], **settings: float) -> Candidate:
        fit = partial(fit, **settings)
        if isinstance(blocks.target, Numbers):  # A class only grows surer by its own label.
            fit = partial(OwnLabelHidden.fit, fit=fit)
        return Candidate(name, fit, "graph only", portable=False)

    def self_trained(name: str, block: str) -> Candidate:
        fit = partial(SelfTrained.fit, block=block, belief=Belief.of(blocks.labels, run.folds))
        found = reading(name, "graph only" if block == "positions" else "both", fit, [block])
        return replace(found, prior=Prior(1, knows_sizes=True))

    roles = "roles", "neighbours' roles"
    filters = {"self-trained filter": "embedding"}
    if self_trains and blocks.presence is not None:
        filters["self-trained filter on presence"] = "presence"
    found = []
    if has_features:
        found += [
            linear("linear on features", "features only", 0.1, {"features": 1}),
            trees("trees on features", "features only", "features"),
        ]
        if blocks.pca.components.size:
            found.append(linear("linear on components", "features only", 0.1, {"leading": 1}))
    else:
        found.append(trees("trees on roles", "graph only", *roles))
    if has_edges:
        structure = {"positions": 1.0, "roles": 1, _LABELS: 1}
        found += [
            by_id("label propagation", Propagation.fit, steps=20, restart=0.1),
            by_id("short label propagation", Propagation.fit, steps=3, restart=0.5),
        ]
        if "positions" not in without:
            found.append(linear("linear on positions", "graph only", 0.1, {"positions": 1}))
        found += [
            linear("linear on structure", "graph only", 0.2, structure),
            trees("trees on structure", "graph only", "positions", *roles, _LABELS),
        ]
        if blocks.once("far", partial(labels_lie_far, blocks)):
            found.append(by_id("nearest label", NearestLabel.fit))
        if self_trains and "positions" not in without:
            found.append(self_trained(_COMMUNITIES, "positions"))
    if has_features and has_edges:
        stack = {"features": 1, "one hop": 1, "two hops": 1, "roles": 0.3}
        smoothed = {"embedding": 1, "positions": 0.5, "features": 0.5}
        found += [
            linear("linear on hop stack", "both", 0.2, stack),
            linear("linear on smoothed", "both", 0.2, smoothed),
        ]
        if self_trains:
            found += [self_trained(name, block) for name, block in filters.items()]
        # A few labels could not lift these above a filter that the graph speaks for.
        if not (few and favour > 0.5) or run.effort == "thorough":
            found += [
                trees("trees on filter bank", "both", "filter bank", "roles"),
                trees("trees on everything", "both", "filter bank", "roles", "positions", _LABELS),
            ]
        found += _networks(blocks, trials, run)
    if has_many_classes(blocks, run):
        return for_many_classes(blocks, found)
    if len(blocks.known) >= FEWEST_TO_BOOST:
        reads = ("filter bank", "roles") if has_features else roles
        source: Source = "both" if has_features else "graph only"
        found.append(trees("boosted trees", source, *reads, kind=Boosted))
    if has_features:
        return _favouring(found, list(filters), favour)
    return _favouring(found, [_COMMUNITIES], _COMMUNITY_FAVOUR)


def also_unweighted(
    blocks: NodeBlocks, candidates: Callable[[NodeBlocks], list[Candidate]]
) -> list[Candidate]:
    """Where uneven weights may hide the graph, those that read it are tried without them too."""
    found = candidates(blocks)
    if blocks.unweighted_basis is None:
        return found
    return found + [
        replace(each, name=f"{each.name}, unweighted", fit=partial(Unweighted.fit, fit=each.fit))
        for each in candidates(blocks.unweighted)
        if each.source != "features only" and not each.costly
    ]


def _networks(blocks: NodeBlocks, trials: int, run: Run) -> list[Candidate]:
    """With many labels a deep filter bank; with fewer, small networks kept consistent."""
    inputs = blocks.inputs
    extra = inputs.adjacency.nnz / _EDGES_PER_NODE + inputs.features.size / _VALUES_PER_NODE
    work = trials * (inputs.num_rows + extra)
    if isinstance(inputs.store, Batched) or work > _MOST_WORK[run.effort]:
        return []
    # For numbers, the spread residuals gain as much in a sixth of the time.
    if isinstance(blocks.target, Numbers) and run.effort != "thorough":
        return []
    found: dict[str, Settings] = {}
    if len(blocks.known) >= _DEEP_LABELS:
        found["fb-snowball"] = _DEEP | {"epochs": _DEEP_EPOCHS[run.effort]}
    elif run.effort == "thorough":
        found["krylov"] = _SHALLOW | _CONSISTENT | {"blocks": 8, "weight_decay": 2e-3}
        found["linear-snowball"] = _SHALLOW | _CONSISTENT | {"depth": 5}
    if run.effort == "thorough":
        found["fb-gcn"] = {"width": 32, "epochs": 200}
    fits = {name: partial(Floored.fit, name=name, **found[name]) for name in found}
    return [Candidate(name, fit, "both", costly=True) for name, fit in fits.items()]


def _favouring(candidates: list[Candidate], names: list[str], favour: float) -> list[Candidate]:
    """The named candidates get this part of the prior, and all share the rest evenly."""
    even, extra = (1 - favour) / len(candidates), favour / len(names)
    return [
        replace(each, prior=each.prior._replace(share=even + extra * (each.name in names)))
        for each in candidates
    ]
