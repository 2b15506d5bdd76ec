"""Stacks the candidates by their out-of-fold scores, and says how well the ensemble does."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hopstack.models.model import Fitted, Model
from hopstack.models.selection.candidate import BASELINES, Candidate
from hopstack.models.selection.model_selection import ModelSelection
from hopstack.models.selection.stacking import Stacking
from hopstack.models.training.device import warn_of_idle_gpu
from hopstack.targets.categorical import categorical
from hopstack.targets.examples import Examples
from hopstack.validation.held_out import HeldOut

# Further candidates, given the held-out errors of those that read no labels.
Correcting = Callable[[Examples], list[Candidate]]
# An ensemble, given its trained members, their stacking, and the portable ones' stacking.
Builder = Callable[[dict[str, list[Model]], Stacking, Stacking], Model]


class Field(NamedTuple):
    """The candidates for an ensemble.

    Attributes:
        skipped: Present after a race: the costly blocks that did not earn their place. Candidates
            then have to earn theirs too.
        proxies: Proxy models of the skipped blocks. They count towards the graph-only baseline.
    """

    candidates: list[Candidate]
    skipped: list[str] | None = None
    proxies: tuple[Candidate, ...] = ()


def select(
    selection: ModelSelection, field: Field, correcting: Correcting | None, build: Builder
) -> Fitted:
    """The ensemble of the candidates that earn a weight."""
    candidates = field.candidates
    if not any(candidate.costly for candidate in candidates):
        warn_of_idle_gpu(selection.run.device, "auto tries no network on this data at this effort")
    scorer = selection.enter(candidates)
    portable = [candidate for candidate in candidates if candidate.portable]
    if correcting and len(held := scorer.held):
        errors = held.matrix() - scorer.cross_fitted(portable)[0].astype(np.float32)
        candidates = candidates + correcting(replace(held, values=errors))
        scorer = selection.enter(candidates)
    by_source = {
        source: [each for each in (*candidates, *field.proxies) if each.source == source]
        for source in BASELINES
    }
    baselines = {source: scorer.cross_fitted(some)[0] for source, some in by_source.items() if some}

    if field.skipped is not None:
        candidates, portable = scorer.fewest(candidates), scorer.fewest(portable)
    stacking = scorer.stack(candidates)
    fallback = stacking if portable == candidates else scorer.stack(portable)
    chosen = [each for each in candidates if each.name in {*stacking.weights, *fallback.weights}]
    chosen += [each for each in portable if each.name in fallback.weights and each not in chosen]

    method = selection.trials.method
    outputs, stackings = scorer.cross_fitted(candidates)
    held_out = HeldOut(scorer.held, outputs, method, baselines, picking=scorer.picking(stackings))
    blocks, members = selection.blocks, selection.members(chosen)
    target = blocks.target.deciding(scorer.held.values, outputs, selection.run.metric)
    dropped = selection.dropped
    details: dict[str, Any] = {
        "blend": dict(sorted(stacking.shares.items(), key=lambda pair: -pair[1])),
        "candidates": {
            each.name: dropped[each.name] if each.name in dropped else scorer.alone(each)
            for each in field.candidates
        },
        "dropped": [*dropped],
    } | ({} if field.skipped is None else {"skipped": field.skipped})
    if (shares := blocks.labels.class_shares) is not None:
        scores = build(members, stacking, fallback).scores(blocks, slice(None))
        stacking = stacking.shifted(categorical(blocks.target).offsets_towards(scores, shares))
    details["tilted"] = target.favours
    return Fitted(build(members, stacking, fallback), held_out, details, target=target)
