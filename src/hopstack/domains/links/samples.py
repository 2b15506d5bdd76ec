"""`Sample`: some sources of a hold-out, with their candidates, features and hidden links."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from hopstack.domains.links.hold_outs import HoldOut
from hopstack.domains.links.links import Edges
from hopstack.domains.links.matrices import lengths, only, rows_of, values_at, with_values
from hopstack.domains.links.prepared import Prepared, Query, Settings
from hopstack.domains.links.rankers import Baseline
from hopstack.features.block import Feature
from hopstack.runtime.store.rows import some_of

NEGATIVES = 10
_MOST_POSITIVES = 10_000


class Examples(NamedTuple):
    """Pairs, whose value is 1 if they are hidden links and else 0, and their features."""

    pairs: sparse.csr_array
    table: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        pairs, tables = zip(*parts, strict=True)
        return cls(sparse.vstack(pairs, format="csr"), np.vstack(tables))

    @property
    def truth(self) -> np.ndarray:
        return self.pairs.data > 0


@dataclass(frozen=True, eq=False)
class Sample:
    """Each matrix has a row for each of the sources.

    Attributes:
        weights: How many sources each stands for. Those with a hidden link are drawn more often.
        seen: Whether each was known at the time.
        listed: Their candidates.
        drawn: Hidden links, and pairs that were drawn at random.
        odds: How many pairs each of those stands for.
        baselines: Each one's lists.
        offered: How many targets there were.
        new_targets, repeated: How many hidden links have a target without links, or were known.
    """

    time: float
    symmetric: bool
    weights: np.ndarray
    seen: np.ndarray
    hidden: sparse.csr_array
    features: list[Feature]
    listed: Examples
    drawn: Examples
    odds: np.ndarray
    baselines: dict[Baseline, sparse.csr_array]
    offered: int
    new_targets: int
    repeated: int

    @classmethod
    def of(
        cls, hold_out: HoldOut, settings: Settings, most: int, top: int, seed: int, judged: bool
    ) -> Self:
        """With up to `most` sources that have a hidden link. The hold-out is canonical."""
        links, random = hold_out.known, np.random.default_rng(seed)
        prepared, hidden = Prepared(links, settings), hold_out.hidden
        if not settings.repeats:
            hidden = only(hidden, values_at(links.matrix, hidden) == 0)
        seen, active = links.present(links.sources), lengths(hidden) > 0
        strata = np.flatnonzero(active), np.flatnonzero(seen & ~active)
        chosen = [some_of(strata[0], most, random)]
        chosen.append(some_of(strata[1], max(len(chosen[0]), 100), random))
        sources, counts = np.concatenate(chosen), list(map(len, chosen))
        weights = np.repeat(np.divide(list(map(len, strata)), np.maximum(counts, 1)), counts)
        hidden, seen, targets = hidden[sources], seen[sources], np.flatnonzero(prepared.present)
        share = min(1, _MOST_POSITIVES / max(hidden.nnz, 1))
        positives = only(hidden, seen[rows_of(hidden)] & (random.random(hidden.nnz) < share))
        rate = NEGATIVES * max(positives.nnz, 10) / max(weights @ seen, 1) * bool(len(targets))
        rows = np.repeat(np.arange(len(sources)), random.poisson(rate * weights * seen))
        negatives = Edges(rows, random.choice(targets, len(rows))).pattern(hidden.shape)
        negatives = only(negatives, values_at(hidden, negatives) == 0)
        drawn = (positives + negatives).sorted_indices()

        def answer(query: Query, part: slice) -> tuple:
            def examples(pairs: sparse.csr_array) -> Examples:
                truth = with_values(pairs, values_at(hidden[part], pairs))
                return Examples(truth, query.table(pairs))

            listed = query.candidates(top)
            if not links.dated:
                listed = only(listed, active[query.sources][rows_of(listed)])
            rivals = Baseline.all_of(query) if judged else []
            given = only(drawn[part], query.is_open(drawn[part]))
            lists = {each: each.lists(query, top) for each in rivals}
            return query.features, examples(listed), examples(given), lists

        features, listed, given, lists = zip(*prepared.each(answer, sources), strict=True)
        pairs = Examples.joined(given)
        return cls(
            time=links.at,
            symmetric=links.symmetric,
            weights=weights,
            seen=seen,
            hidden=hidden,
            features=features[0],
            listed=Examples.joined(listed),
            drawn=pairs,
            odds=np.where(pairs.truth, weights[:1].sum() / share, len(targets) / (rate or 1)),
            baselines={k: sparse.vstack([each[k] for each in lists], "csr") for k in lists[0]},
            offered=len(targets),
            new_targets=int((links.matrix.sum(axis=0)[hidden.indices] == 0).sum()),
            repeated=int(values_at(links.matrix[sources], hidden).sum()),
        )
