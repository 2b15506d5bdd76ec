"""How good the lists are, judged on hidden links against all targets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from hopstack.domains.links.hold_outs import HoldOut
from hopstack.domains.links.matrices import lengths, only, ranks, rows_of, values_at, with_values
from hopstack.domains.links.model import LinkModel
from hopstack.domains.links.rankers import Ranker, Reranker
from hopstack.domains.links.samples import Sample
from hopstack.runtime.messages import counted
from hopstack.targets.metrics import curve, roc_auc
from hopstack.validation.estimate import share_interval

JUDGED_SOURCES, _FEW_LINKS = 4000, 50
# So few periods say little about how periods differ, so their spread is pooled with a usual one,
# in log odds, that counts as so many more. On real logs the interval then holds 9 times in 10.
_USUAL_SWING, _USUAL_PERIODS = 0.15, 4


def list_metrics(
    lists: sparse.csr_array, hidden: sparse.csr_array, top: int
) -> dict[str, np.ndarray]:
    """For each row of scores. Average precision is divided by the most hits that were possible."""
    places, hits = ranks(lists), np.zeros((lists.shape[0], top))
    found = (places < top) & (values_at(hidden, lists) > 0)
    hits[rows_of(lists)[found], places[found]] = 1
    wanted, place = lengths(hidden).clip(1), np.arange(1, top + 1)
    possible, gains = np.minimum(wanted, top), 1 / np.log2(place + 1)
    return {
        "recall": hits.sum(axis=1) / wanted,
        "ndcg": hits @ gains / np.cumsum(gains)[possible - 1],
        "map": (hits * hits.cumsum(axis=1) / place).sum(axis=1) / possible,
        "precision": hits.mean(axis=1),
        "hit_rate": hits.max(axis=1),
    }


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None


class Trial:
    """The lists of some rankers for the same samples, one sample after another.

    Attributes:
        counted: The sources that the figures are about: those known, with a hidden link.
    """

    def __init__(self, samples: Sequence[Sample], trees: Reranker | None, top: int) -> None:
        self.samples, self.top = samples, top
        self.hidden = sparse.vstack([each.hidden for each in samples], "csr")
        self.lists: dict[Ranker, sparse.csr_array] = {
            rival: sparse.vstack([each.baselines[rival] for each in samples], "csr")
            for rival in samples[0].baselines
        }
        if trees is not None:
            pairs = sparse.vstack([each.listed.pairs for each in samples], "csr")
            scores = np.concatenate([trees.log_odds(each.listed.table) for each in samples])
            self.lists[trees] = with_values(pairs, scores)
        self.metrics = {k: list_metrics(each, self.hidden, top) for k, each in self.lists.items()}
        self.seen = np.concatenate([each.seen for each in samples])
        self.active = lengths(self.hidden) > 0
        self.counted = self.active & self.seen if (self.active & self.seen).any() else self.active
        self.periods = np.repeat(np.arange(len(samples)), [len(each.seen) for each in samples])

    def recalls(self, ranker: Ranker) -> np.ndarray:
        return self.metrics[ranker]["recall"][self.counted]

    def winner(self) -> Ranker:
        """A baseline has to beat the trees by two standard errors, since there are several."""
        best = max(self.lists, key=lambda ranker: self.recalls(ranker).sum())
        trees = next((each for each in self.lists if isinstance(each, Reranker)), best)
        lead = self.recalls(best) - self.recalls(trees)
        return best if lead.sum() ** 2 > 4 * lead @ lead else trees

    def _rivals(self, rows: np.ndarray) -> dict[str, float | None]:
        """Where a baseline has several spans, that of the best over all the samples."""
        rising = sorted(self.lists, key=lambda ranker: self.recalls(ranker).sum())
        return {each.name: _mean(self.metrics[each]["recall"][rows]) for each in rising}

    def _interval(self, ranker: Ranker) -> tuple[float, float]:
        """At 90%. It allows for which sources were drawn, and for how periods differ."""
        from scipy.special import stdtrit

        recalls, periods = self.recalls(ranker), self.periods[self.counted]
        value, count = recalls.mean(), len(recalls)
        # A link without a direction is in two lists.
        variance = recalls.var() / count * (1 + self.samples[0].symmetric)
        if np.isfinite(self.samples[0].time):
            means = np.array([recalls[periods == each].mean() for each in np.unique(periods)])
            usual = variance * len(means) + (_USUAL_SWING * value * (1 - value)) ** 2
            freedom = len(means) - 1 + _USUAL_PERIODS
            swing = (means.var() * len(means) + _USUAL_PERIODS * usual) / freedom
            variance = swing * (1 + 1 / len(means)) * (stdtrit(freedom, 0.95) / 1.645) ** 2
        return share_interval(value, value * (1 - value) / variance if variance else count)

    def estimate(self, ranker: Ranker, pair_trees: Reranker, method: str) -> dict[str, Any]:
        """As JSON values. A figure that is unknown is `None`."""
        samples, links, lists = self.samples, self.hidden.nnz, self.lists[ranker]
        found = {name: _mean(each[self.counted]) for name, each in self.metrics[ranker].items()}
        recalls = self.metrics[ranker]["recall"]
        low, high = map(float, self._interval(ranker)) if links else (None, None)
        by_date = [
            {"time": each.time, "value": _mean(recalls[rows]), "sources": int(rows.sum())}
            | {"baselines": self._rivals(rows)}
            for k, each in enumerate(samples)
            if np.isfinite(each.time) and (rows := self.counted & (self.periods == k)).any()
        ]
        offered = only(lists, (ranks(lists) < self.top) & self.active[rows_of(lists)]).indices
        truth = np.concatenate([each.drawn.truth for each in samples])
        scores = np.concatenate([pair_trees.log_odds(each.drawn.table) for each in samples])
        few = f"The estimate is based on only {counted(links, 'hidden link')}, so it is rough."
        return {
            "metric": "recall",
            "top": self.top,
            "value": found.pop("recall"),
            "low": low,
            "high": high,
            **found,
            "labels": links,
            "sources": int(self.counted.sum()),
            "method": method,
            "baselines": self._rivals(self.counted),
            "by_date": by_date,
            "value_new": _mean(recalls[self.active & ~self.seen]),
            "new_sources": _mean(~self.seen[self.active]),
            "new_targets": sum(each.new_targets for each in samples) / max(links, 1),
            "repeated": sum(each.repeated for each in samples) / max(links, 1),
            "coverage": len(np.unique(offered)) / max(1, *(each.offered for each in samples)),
            "pairs": {
                "roc_auc": roc_auc([curve(truth, scores)]) if truth.any() else None,
                "negatives": "pairs drawn at random, which are much easier to reject than the "
                "candidates for a top list",
            },
            "caveats": [few] * (links < _FEW_LINKS),
        }


def judge(model: LinkModel, hold_outs: Sequence[HoldOut], top: int, seed: int) -> dict[str, Any]:
    """The estimate's figures for a fitted model, on every source that has a hidden link."""
    samples = [
        Sample.of(each.canonical, model.settings, 5 * JUDGED_SOURCES, top, seed, judged=True)
        for each in hold_outs
    ]
    trial = Trial(samples, model.ranker if isinstance(model.ranker, Reranker) else None, top)
    return trial.estimate(model.ranker, model.pair_trees, counted(len(samples), "hold-out"))
