"""The models that `auto` tries on nodes, and what the graph alone says of them."""

from dataclasses import replace
from functools import partial

import numpy as np

from hopstack.auto.blend import Prior
from hopstack.auto.forest import TREES, Forest
from hopstack.auto.linear import Linear
from hopstack.auto.networks import Network
from hopstack.auto.node_blocks import NodeView
from hopstack.auto.propagation import Propagation
from hopstack.auto.selection import Candidate
from hopstack.auto.self_training import ClassShares, SelfTrained
from hopstack.training.problem import Effort, Run, Supervision

_FILTER, _COMMUNITIES = "self-trained filter", "self-trained communities"
# Between these correlations of linked nodes' features, the filter's prior rises to its most.
_AGREEMENTS, _MOST_FAVOUR = (0.2, 0.4), 0.9
_COMMUNITY_FAVOUR = 0.3
_FEW_PER_CLASS = 10

# A deep network needs many labels. Its work is counted in nodes and edges, over all the trials.
_DEEP_LABELS = 1000
_DEEP_WORK: dict[Effort, float] = {"quick": 0, "standard": 4e5, "thorough": 1e7}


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
        reads = "graph only" if block == "positions" else "both"
        return Candidate(name, fit, reads, Prior(1, knows_sizes=True), block != "positions")

    labels, roles = "neighbours' labels", ("roles", "neighbours' roles")
    found = []
    if has_features:
        found += [
            Candidate("linear on features", linear(0.1, {"features": 1}), "features only"),
            Candidate("trees on features", trees("features"), "features only"),
        ]
    else:
        found.append(Candidate("trees on roles", trees(*roles), "graph only"))
    if has_edges:
        by_id = {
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
            found.append(self_trained(_FILTER, "embedding"))
        # A few labels could not lift these above a filter that the graph speaks for.
        if not (few and favour > 0.5) or run.effort == "thorough":
            everything = trees("filter bank", "roles", "positions", labels)
            found += [
                Candidate("trees on filter bank", trees("filter bank", "roles"), "both"),
                Candidate("trees on everything", everything, "both", portable=False),
            ]
        found += _networks(view, trials, run)
    if has_features:
        return _favouring(found, _FILTER, favour)
    return _favouring(found, _COMMUNITIES, _COMMUNITY_FAVOUR)


def _networks(view: NodeView, trials: int, run: Run) -> list[Candidate]:
    work = trials * (view.inputs.num_rows + view.inputs.adjacency.nnz)
    found = {}
    if len(view.known) >= _DEEP_LABELS and work <= _DEEP_WORK[run.effort]:
        found["fb-snowball"] = {"width": 24, "depth": 8, "epochs": 150, "holdout": 0.1}
    return [
        Candidate(
            name, partial(Network.fit, model=name, settings=own, run=run), "both", costly=True
        )
        for name, own in found.items()
    ]


def _favouring(candidates: list[Candidate], name: str, favour: float) -> list[Candidate]:
    """One candidate gets this part of the prior, and all share the rest evenly."""
    even = (1 - favour) / len(candidates)
    return [
        replace(each, prior=each.prior._replace(share=even + favour * (each.name == name)))
        for each in candidates
    ]
