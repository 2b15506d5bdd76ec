"""Counts of links: those of a source, of a target and of the pair, and how recent they are."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from hopstack.domains.links.links import Edges, Links
from hopstack.domains.links.matrices import entries, lengths, with_values
from hopstack.domains.links.signals import Filter, OfSource, OfTarget, Own, Reached, Signal
from hopstack.features.block import Feature
from hopstack.runtime.store.rows import reciprocal
from hopstack.schema.times import DAY, span_in_words

# A link's weight falls by a factor of e over so many horizons.
_SPANS = (0.25, 1, 4, 16)


class Pairs:
    """Sums over the rows of each pair that `matrix` has. Times are in days, and days ago."""

    def __init__(self, rows: Edges, matrix: sparse.csr_array, at: float, spans: list[float]):
        self.matrix, self.weights, self.recent = matrix, None, {}
        if rows.weights is None and rows.times is None:
            return
        places = entries(matrix, rows.starts, rows.ends)

        def total(values: np.ndarray | None) -> sparse.csr_array:
            return with_values(matrix, np.bincount(places, values, matrix.nnz))

        if rows.weights is not None:
            self.weights = total(rows.weights.clip(0))
        if rows.times is not None:
            # A link that was added later counts as the newest.
            ages = np.maximum(at - rows.times, 1e-3)
            self.recent = {span: total(np.exp(-ages / span)) for span in spans}
            self.again, self.days = total(None) > 1, {}
            for words, pick in (("latest", np.fmin), ("first", np.fmax)):
                pick.at(days := np.full(matrix.nnz, np.nan), places, ages / DAY)
                self.days[words] = with_values(matrix, np.nan_to_num(days, posinf=0))


class Counts(Filter):
    """What needs no walk. The first signal is the target's degree."""

    def __init__(self, links: Links, horizon: float | None, present: np.ndarray) -> None:
        self.table, self.at, matrix = links.name, links.at, links.matrix
        self.spans = [each * horizon for each in _SPANS] if horizon else []
        self.degrees, pairs = matrix.sum(axis=0), Pairs(links.seen, matrix, links.at, self.spans)
        self.seen, self.fame = links.present(links.sources), np.log1p(self.degrees)

        def popularity(feature: Feature, values: np.ndarray) -> OfTarget:
            order = np.argsort(values, kind="stable")[::-1]
            return OfTarget(
                feature, values, order[present[order]], votes=0.25, baseline="popularity"
            )

        def usual(words: str, totals: np.ndarray) -> OfTarget:
            feature = Feature(f"usual {words}", self.table, aggregate="mean")
            return OfTarget(feature, np.expm1(totals * reciprocal(self.degrees)))

        self.of_targets = [
            popularity(self._count("links to the target"), self.degrees),
            usual("number of links of the target's sources", np.log1p(lengths(matrix)) @ matrix),
        ]
        if pairs.weights is not None:
            weights = pairs.weights.data
            self.unit = float(np.median(weights[weights > 0])) if weights.any() else 1
            totals = (pairs.weights / self.unit).log1p().sum(axis=0)
            self.of_targets.append(usual("weight of the target's links", totals))
        for feature, values in self._dated(pairs, 0, "to the target"):
            self.of_targets.append((popularity if feature.span else OfTarget)(feature, values))
        self.back: list[Reached] = []
        if links.one_type and links.directed:
            feature = Feature("the target links to the source", self.table)
            self.back.append(Reached(feature, matrix.T.tocsr(), votes=1))
            self.of_targets.append(OfTarget(self._count("links of the target"), lengths(matrix)))
            for span, recent in pairs.recent.items():
                self.back.append(
                    Reached(self._count("links back", span), recent.T.tocsr(), votes=0.5)
                )
            self.of_targets += [OfTarget(*each) for each in self._dated(pairs, 1, "of the target")]

    def _count(self, words: str, span: float | None = None) -> Feature:
        name = f"{words} in about {span_in_words(span)}" if span else words
        return Feature(name, self.table, aggregate="count", span=span)

    def _days(self, which: str, whose: str) -> Feature:
        since = f"days since the {which}"
        return Feature(f"{since} link {whose}", self.table, aggregate=since)

    def _dated(self, pairs: Pairs, axis: int, whose: str) -> Iterator[tuple[Feature, np.ndarray]]:
        if not self.spans:
            return
        for span, recent in pairs.recent.items():
            # One pair's many rows count for little more than one.
            yield self._count(f"links {whose}", span), recent.log1p().sum(axis=axis)
        for which, days in pairs.days.items():
            pick = days.min if which == "latest" else days.max
            yield self._days(which, whose), pick(axis, explicit=True).toarray()
        share = pairs.again.sum(axis=axis) / (pairs.matrix.sum(axis=axis) + 1)
        yield Feature(f"share of the links {whose} that repeat", self.table), share

    def signals(self, own: Own) -> Iterator[Signal]:
        table, counts = self.table, lengths(own.matrix)
        pairs = Pairs(own.rows, own.matrix, self.at, self.spans)
        yield from self.of_targets
        yield OfSource(self._count("links of the source"), counts)
        feature = Feature("usual popularity of its targets", table, aggregate="mean")
        yield OfSource(feature, np.expm1(own.matrix @ self.fame * reciprocal(counts)))
        yield OfSource(Feature("the source was seen before", table), own.of(self.seen) + counts > 0)
        yield from (OfSource(*each) for each in self._dated(pairs, 1, "of the source"))
        yield from (replace(each, matrix=own.of(each.matrix)) for each in self.back)
        if self.back:
            yield OfSource(self._count("links to the source"), own.of(self.degrees))
        if pairs.weights is not None:
            own.starts["its targets, by weight"] = (pairs.weights / self.unit).log1p()
        if self.spans:
            own.starts["its recent targets"] = pairs.recent[self.spans[1]].log1p()
            for span, recent in pairs.recent.items():
                feature = self._count("links of the pair", span)
                yield Reached(feature, recent, votes=1, baseline="own history")
            yield from (Reached(self._days(k, "of the pair"), v) for k, v in pairs.days.items())
            if pairs.weights is not None:
                yield Reached(Feature("weight of the pair's links", table), pairs.weights)
