"""Measure a fit on links that it never sees: hidden at random, or in the last periods."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from hopstack.domains.links.estimate import judge
from hopstack.domains.links.hold_outs import HoldOut, hidden_at_random, window
from hopstack.domains.links.links import Links
from hopstack.domains.links.model import LinkModel
from hopstack.graph.pairs import Pairs
from hopstack.runtime.messages import InputError, muted_notes

Fit = Callable[[Links], tuple[LinkModel, dict[str, Any]]]


def link_runs(
    fit: Fit, links: Links, pairs: Pairs, split: str, top: int, seed: int
) -> Iterator[dict[str, Any]]:
    """The scores of one seed on each hold-out that has a link, as JSON values."""
    for hold_out in (each for each in _hold_outs(links, pairs, split, seed) if each.hidden.nnz):
        start = time.perf_counter()
        with muted_notes():
            model, expected = fit(hold_out.known)
        found, parts = judge(model, [hold_out], top, seed), 1 + links.symmetric
        others = {name: found[name] for name in ("ndcg", "map", "precision", "hit_rate")}
        yield {
            "seed": seed,
            "time": pairs.written(hold_out.known.at) if links.dated else None,
            "labels": {
                "train": hold_out.known.matrix.nnz // parts,
                "test": hold_out.hidden.nnz // parts,
            },
            "scores": {"recall": found["value"], **others, "roc-auc": found["pairs"]["roc_auc"]},
            "baselines": {k: v for k, v in found["baselines"].items() if k != model.chosen},
            "expected": expected["value"],
            "seconds": round(time.perf_counter() - start, 2),
        }


def _hold_outs(links: Links, pairs: Pairs, split: str, seed: int) -> list[HoldOut]:
    kind, _, number = split.partition(":")
    if links.dated and kind == "time" and number.isdecimal():
        horizon = pairs.horizon or 0
        return [window(links, links.end - k * horizon, horizon) for k in range(int(number), 0, -1)]
    is_share = number.replace(".", "", 1).isdecimal() and 0 < float(number) < 1
    if not links.dated and kind == "rate" and is_share:
        # The fit hides links by its own seed too, and must not draw the same ones.
        return [hidden_at_random(links, 1 - float(number), seed + 2**32)]
    how = "without dates are split by the share to learn from, as in `split='rate:0.9'`"
    if links.dated:
        how = "with dates are tested on their last periods, as in `split='time:4'`"
    raise InputError(f"Links {how}, and not by {split!r}.")
