"""The models that `auto` tries on nodes, and what the graph alone says of them."""

from dataclasses import replace
from functools import partial

import numpy as np

from hopstack.auto.blend import Prior
from hopstack.auto.learners.forest import TREES, Forest
from hopstack.auto.learners.linear import Linear
from hopstack.auto.learners.propagation import Propagation
from hopstack.auto.learners.self_training import ClassShares, SelfTrained
from hopstack.auto.networks import Network
from hopstack.auto.selection import Candidate
from hopstack.features.node_blocks import NodeView
from hopstack.models.spec import Settings
from hopstack.training.problem import Effort, Run, Supervision

_COMMUNITIES = "self-trained communities"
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
    view: NodeView, supervision: Supervision, trials: int, run: Run
) -> list[Candidate]:
    has_features, has_edges = view.inputs.features.shape[1] > 0, view.inputs.adjacency.nnz > 0
    favour = _MOST_FAVOUR * float(np.interp(view.feature_agreement(), _AGREEMENTS, (0, 1)))
    if view.multilabel:
        favour = 0
    few = len(view.known) < _FEW_PER_CLASS * view.num_classes

    def linear(penalty: float, blocks: dict[str, float]) -> partial[Linear]:
        return partial(Linear.fit, blocks=blocks, penalty=penalty)

    def trees(*blocks: str) -> partial[Forest]:
        return partial(Forest.fit, blocks=list(blocks), trees=TREES[run.effort], seed=run.seed)

    def self_trained(name: str, block: str) -> Candidate:
        fit = partial(SelfTrained.fit, block=block, belief=ClassShares.of(supervision))
        prior, portable = Prior(1, knows_sizes=True), block != "positions"
        return Candidate(name, fit, "both" if portable else "graph only", prior, portable)

    labels, roles = "neighbours' labels", ("roles", "neighbours' roles")
    filters = {"self-trained filter": "embedding"}
    if view.basis.presence is not None:
        filters["self-trained filter on presence"] = "presence"
    found = []
    if has_features:
        found += [
            Candidate("linear on features", linear(0.1, {"features": 1}), "features only"),
            Candidate("trees on features", trees("features"), "features only"),
        ]
        if view.basis.compactor.components.size:
            fit = linear(0.1, {"leading": 1})
            found.append(Candidate("linear on components", fit, "features only"))
    else:
        found.append(Candidate("trees on roles", trees(*roles), "graph only"))
    if has_edges:
        by_id: dict[str, partial] = {
            "label propagation": partial(Propagation.fit, steps=20, restart=0.1),
            "short label propagation": partial(Propagation.fit, steps=3, restart=0.5),
            "linear on positions": linear(0.1, {"positions": 1}),
            "linear on structure": linear(0.2, {"positions": 1, "roles": 1, labels: 1}),
            "trees on structure": trees("positions", *roles, labels),
        }
        found += [Candidate(name, fit, "graph only", portable=False) for name, fit in by_id.items()]
        if not view.multilabel:
            found.append(self_trained(_COMMUNITIES, "positions"))
    if has_features and has_edges:
        stack = {"features": 1, "one hop": 1, "two hops": 1, "roles": 0.3}
        smoothed = {"embedding": 1, "positions": 0.5, "features": 0.5}
        found += [
            Candidate("linear on hop stack", linear(0.2, stack), "both"),
            Candidate("linear on smoothed", linear(0.2, smoothed), "both", portable=False),
        ]
        if not view.multilabel:
            found += [self_trained(name, block) for name, block in filters.items()]
        # A few labels could not lift these above a filter that the graph speaks for.
        if not (few and favour > 0.5) or run.effort == "thorough":
            everything = trees("filter bank", "roles", "positions", labels)
            found += [
                Candidate("trees on filter bank", trees("filter bank", "roles"), "both"),
                Candidate("trees on everything", everything, "both", portable=False),
            ]
        found += _networks(view, trials, run)
    if has_features:
        return _favouring(found, list(filters), favour)
    return _favouring(found, [_COMMUNITIES], _COMMUNITY_FAVOUR)


def _networks(view: NodeView, trials: int, run: Run) -> list[Candidate]:
    """With many labels a deep filter bank; with fewer, small networks kept consistent."""
    inputs = view.inputs
    extra = inputs.adjacency.nnz / _EDGES_PER_NODE + inputs.features.size / _VALUES_PER_NODE
    if inputs.work or trials * (inputs.num_rows + extra) > _MOST_WORK[run.effort]:
        return []
    found: dict[str, Settings] = {}
    if len(view.known) >= _DEEP_LABELS:
        found["fb-snowball"] = _DEEP | {"epochs": _DEEP_EPOCHS[run.effort]}
    elif run.effort == "thorough":
        found["krylov"] = _SHALLOW | _CONSISTENT | {"blocks": 8, "weight_decay": 2e-3}
        found["linear-snowball"] = _SHALLOW | _CONSISTENT | {"depth": 5}
    if run.effort == "thorough":
        found["fb-gcn"] = {"width": 32, "epochs": 200}
    fits = {name: partial(Network.fit, model=name, settings=found[name], run=run) for name in found}
    return [Candidate(name, fit, "both", costly=True) for name, fit in fits.items()]


def _favouring(candidates: list[Candidate], names: list[str], favour: float) -> list[Candidate]:
    """The named candidates get this part of the prior, and all share the rest evenly."""
    even, extra = (1 - favour) / len(candidates), favour / len(names)
    return [
        replace(each, prior=each.prior._replace(share=even + extra * (each.name in names)))
        for each in candidates
    ]
