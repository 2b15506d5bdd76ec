"""Counts of links: those of a source, of a target and of the pair, and how recent they are."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from hopstack.domains.links.links import Links
from hopstack.domains.links.matrices import entries, lengths, with_values
from hopstack.domains.links.signals import Filter, OfSource, OfTarget, Reached, Signal
from hopstack.features.block import Feature
from hopstack.runtime.store.rows import reciprocal
from hopstack.schema.times import DAY, span_in_words

# A link's weight falls by a factor of e over so many horizons.
_SPANS = (0.25, 1, 4, 16)


class Pairs:
    """Sums over the rows of each known pair."""

    def __init__(self, links: Links) -> None:
        self.links, self.matrix = links, links.matrix

    @cached_property
    def entries(self) -> np.ndarray:
        """Each row's pair, as an entry of the matrix."""
        return entries(self.matrix, self.links.seen.starts, self.links.seen.ends)

    def total(self, values: np.ndarray | None = None) -> sparse.csr_array:
        return with_values(self.matrix, np.bincount(self.entries, values, self.matrix.nnz))

    def weights(self) -> sparse.csr_array:
        """On a log scale, and in units of the typical weight."""
        assert self.links.seen.weights is not None
        totals = self.total(self.links.seen.weights).data.clip(0)
        typical = np.median(totals[totals > 0]) if totals.any() else 1
        return with_values(self.matrix, np.log1p(totals / typical))


def popularity(feature: Feature, values: np.ndarray, present: np.ndarray, votes: float) -> OfTarget:
    order = np.argsort(values, kind="stable")[::-1]
    return OfTarget(feature, values, order[present[order]], votes=votes, baseline="popularity")


class Counts(Filter):
    """What needs no walk: tables of the pairs, and columns of the sources and of the targets.

    Attributes:
        starts: Each source's targets under other weights than 1, for walks to start from.
    """

    def __init__(self, links: Links, horizon: float | None, present: np.ndarray) -> None:
        table, matrix, pairs = links.name, links.matrix, Pairs(links)
        degrees = matrix.sum(axis=0)
        feature = Feature("links to the target", table, aggregate="count")
        self.of_targets: list[Signal] = [popularity(feature, degrees, present, 0.25)]
        busy = np.expm1(np.log1p(lengths(matrix)) @ matrix * reciprocal(degrees))
        feature = Feature("usual number of links of the target's sources", table, aggregate="mean")
        self.of_targets.append(OfTarget(feature, busy))
        self.of_sources = {
            Feature("links of the source", table, aggregate="count"): lengths(matrix),
            Feature("usual popularity of its targets", table, aggregate="mean"): np.expm1(
                matrix @ np.log1p(degrees) * reciprocal(lengths(matrix))
            ),
            Feature("the source was seen before", table): links.present(links.sources),
        }
        self.of_pairs: list[Reached] = []
        self.starts: dict[str, sparse.csr_array] = {}
        if links.seen.weights is not None:
            self.starts["its targets, by weight"] = weights = pairs.weights()
            feature = Feature("usual weight of the target's links", table, aggregate="mean")
            self.of_targets.append(OfTarget(feature, weights.sum(axis=0) * reciprocal(degrees)))
            self.of_pairs.append(Reached(Feature("weight of the pair's links", table), weights))
        if links.one_type and links.directed:
            feature = Feature("the target links to the source", table)
            self.of_pairs.append(Reached(feature, matrix.T.tocsr(), votes=1))
            self.of_sources[Feature("links to the source", table, aggregate="count")] = degrees
            feature = Feature("links of the target", table, aggregate="count")
            self.of_targets.append(OfTarget(feature, lengths(matrix)))
        if horizon is not None:
            self._add_dates(links, pairs, horizon, present)

    def _add_dates(self, links: Links, pairs: Pairs, horizon: float, present: np.ndarray) -> None:
        rows, table, (sources, targets) = links.seen, links.name, links.shape
        assert rows.times is not None
        ages, both_ways = links.at - rows.times, links.one_type and links.directed
        for multiple in _SPANS:
            span = multiple * horizon
            recent, lately = pairs.total(np.exp(-ages / span)), f"in about {span_in_words(span)}"

            def count(words: str, lately: str = lately, span: float = span) -> Feature:
                return Feature(f"{words} {lately}", table, aggregate="count", span=span)

            feature = count("links of the pair")
            self.of_pairs.append(Reached(feature, recent, votes=1, baseline="own history"))
            self.of_sources[count("links of the source")] = recent.sum(axis=1)
            # One source's many rows count for little more than one.
            damped = with_values(recent, np.log1p(recent.data))
            feature = count("links to the target")
            self.of_targets.append(popularity(feature, damped.sum(axis=0), present, 0.25))
            if both_ways:
                self.of_pairs.append(Reached(count("links back"), recent.T.tocsr(), votes=0.5))
                self.of_targets.append(OfTarget(count("links of the target"), recent.sum(axis=1)))
            if multiple == 1:
                self.starts["its recent targets"] = damped
        for words, pick in (("latest", np.fmin), ("first", np.fmax)):

            def days(groups: np.ndarray, size: int, pick: np.ufunc = pick) -> np.ndarray:
                pick.at(found := np.full(size, np.nan), groups, ages / DAY)
                return np.nan_to_num(found, posinf=0)

            since = f"days since the {words}"
            of_pair, of_source, of_target = (
                Feature(f"{since} link {whose}", table, aggregate=since)
                for whose in ("of the pair", "of the source", "to the target")
            )
            waits = with_values(links.matrix, days(pairs.entries, links.matrix.nnz))
            self.of_pairs.append(Reached(of_pair, waits))
            self.of_sources[of_source] = days(rows.starts, sources)
            self.of_targets.append(OfTarget(of_target, days(rows.ends, targets)))
        again = with_values(links.matrix, pairs.total().data > 1)
        feature = Feature("share of the source's links that repeat", table)
        self.of_sources[feature] = again.sum(axis=1) / (links.matrix.sum(axis=1) + 1)
        feature = Feature("share of the target's links that repeat", table)
        self.of_targets.append(
            OfTarget(feature, again.sum(axis=0) / (links.matrix.sum(axis=0) + 1))
        )

    def signals(self, sources: np.ndarray) -> Iterator[Signal]:
        yield from self.of_targets
        yield from (OfSource(each, values[sources]) for each, values in self.of_sources.items())
        yield from (replace(each, matrix=each.matrix[sources]) for each in self.of_pairs)
