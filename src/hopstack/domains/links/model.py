"""`LinkModel` holds no node, so it serves any links. A `Recommender` is one with its links."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hopstack.domains.links.links import Edges, Links
from hopstack.domains.links.matrices import entries, ranks, rows_of, values_at, with_values
from hopstack.domains.links.prepared import CANDIDATES, Prepared, Query, Settings
from hopstack.domains.links.rankers import Calibration, Ranker, Reranker
from hopstack.features.block import Feature
from hopstack.runtime.messages import InputError, listed
from hopstack.runtime.store.codec import stored


class Ranked(NamedTuple):
    """The sources' lists, one after another. Ranks start at 1."""

    sources: np.ndarray
    targets: np.ndarray
    ranks: np.ndarray
    scores: np.ndarray


@stored("link model")
@dataclass(frozen=True, eq=False)
class LinkModel:
    """Two scorers of the same features.

    Attributes:
        features: Their names.
        ranker: It orders a source's candidates.
        pair_trees: They tell links from random pairs, and so can score any pair.
    """

    settings: Settings
    features: list[str]
    ranker: Ranker
    calibration: Calibration
    pair_trees: Reranker
    pair_calibration: Calibration

    @property
    def repeats(self) -> bool:
        return self.settings.repeats

    @property
    def horizon(self) -> float | None:
        return self.settings.horizon

    @property
    def chosen(self) -> str:
        return self.ranker.name

    def prepare(self, links: Links) -> "Recommender":
        return Recommender(self, links)


class Recommender:
    """It takes and gives nodes by their numbers in `links`. Threads may share it."""

    def __init__(self, model: LinkModel, links: Links) -> None:
        if links.dated != (model.horizon is not None):
            raise InputError(f"The model was fitted on links with{'out' * links.dated} dates.")
        self.model, self.sources, self.targets = model, links.sources, links.offered
        self.prepared = Prepared(links.canonical, model.settings)
        self.columns = Query(self.prepared, np.zeros(0, np.int32)).features
        fitted, given = model.features, [each.name for each in self.columns]
        if fitted != given:
            raise InputError(
                "These links do not have the weights, features and other relations that the model "
                f"was fitted with. They differ in {listed(sorted(set(fitted) ^ set(given)))}."
            )

    def top(self, sources: np.ndarray, count: int, added: Edges | None = None) -> Ranked:
        """The `added` rows count for their own sources alone, which may be past the last."""

        def answer(query: Query, part: slice) -> Ranked:
            lists = self.model.ranker.lists(query, count)
            rows, places = rows_of(lists), ranks(lists)
            best = np.flatnonzero(places < count)
            best = best[np.lexsort((places[best], rows[best]))]
            targets = self.targets.order[lists.indices[best]]
            chances = self.model.calibration.chances(lists.data[best])
            return Ranked(sources[part][rows[best]], targets, places[best] + 1, chances)

        sources = np.asarray(sources, int)
        if added is not None:
            added = self.prepared.links.as_links(added.renumbered(self.sources, self.targets))
            added = added.take(added.ends < len(self.targets))
        parts = self.prepared.each(answer, self.sources.placed(sources), added)
        return Ranked(*map(np.concatenate, zip(*parts, strict=True)))

    def score(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """NaN where either is −1. Without a direction, a pair has one score either way round."""
        sources, targets = np.asarray(sources, int), np.asarray(targets, int)
        found, valid = np.full(len(sources), np.nan), (sources >= 0) & (targets >= 0)
        if valid.any():
            edges = Edges(sources[valid], targets[valid])
            edges = edges.both_ways() if self.prepared.links.symmetric else edges
            chances = self._of_pairs(self._chances, edges)
            found[valid] = chances.reshape(-1, valid.sum()).mean(axis=0)
        return found

    def features(self, starts: np.ndarray, ends: np.ndarray) -> tuple[list[Feature], np.ndarray]:
        """A row for each pair. The days since a link that there never was are NaN."""
        table = self._of_pairs(Query.table, Edges(starts, ends))
        waits = np.array([(each.aggregate or "").startswith("days") for each in self.columns])
        return self.columns, np.where(waits & (table == 0), np.nan, table)

    def _of_pairs(self, answer: Callable[..., np.ndarray], edges: Edges) -> np.ndarray:
        edges = edges.renumbered(self.sources, self.targets)
        sources, rows = np.unique(edges.starts, return_inverse=True)
        pairs = Edges(rows, edges.ends).pattern((len(sources), len(self.targets)))
        parts = self.prepared.each(lambda query, part: answer(query, pairs[part]), sources)
        return np.concatenate(list(parts))[entries(pairs, rows, edges.ends)]

    def _chances(self, query: Query, pairs: sparse.csr_array) -> np.ndarray:
        model = self.model
        found = model.pair_calibration.chances(model.pair_trees.log_odds(query.table(pairs)))
        if model.horizon is not None:
            # A probability has to be the same here as in a list.
            lists = model.ranker.lists(query, CANDIDATES)
            in_list = values_at(with_values(lists, model.calibration.chances(lists.data)), pairs)
            found = np.where(in_list > 0, in_list, found)
        if not model.repeats:
            found[values_at(query.known, pairs) > 0] = model.horizon is None
        if self.prepared.links.one_type:
            found[pairs.indices == query.sources[rows_of(pairs)]] = 0
        return found
