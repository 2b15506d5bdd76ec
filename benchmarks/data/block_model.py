"""Labelled graphs of any size: a degree-corrected block model, with Gaussian features."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl


@dataclass(frozen=True)
class BlockModel:
    """Nodes come in random order, so that neighbours do not lie together in memory.

    Attributes:
        homophily: The share of edges within a class. Chance is 0.15 with 8 classes.
        signal: The length of each class's mean, against a deviation of 1 in every feature.
        tail: Expected degrees follow a Pareto law of this shape, cut off at √(2·edges).
    """

    nodes: int
    edges: int
    features: int = 64
    classes: int = 8
    homophily: float = 0.4
    signal: float = 1.0
    tail: float = 2.0
    labelled: float = 0.01
    seed: int = 0

    def write(self, folder: Path) -> None:
        """nodes.parquet and edges.parquet, and each node's true class in truth.npy."""
        random = np.random.default_rng(self.seed)
        sizes = np.arange(1, self.classes + 1) ** -0.5
        truth = random.choice(self.classes, self.nodes, p=sizes / sizes.sum()).astype(np.int16)
        folder.mkdir(parents=True, exist_ok=True)
        self._edge_table(truth, random).write_parquet(folder / "edges.parquet")
        self._node_table(truth, random).write_parquet(folder / "nodes.parquet")
        np.save(folder / "truth.npy", truth)

    def _node_table(self, truth: np.ndarray, random: np.random.Generator) -> pl.DataFrame:
        given = random.choice(self.nodes, round(self.labelled * self.nodes), replace=False)
        labels = pl.repeat(None, self.nodes, dtype=pl.Int16, eager=True)
        columns = {"id": np.arange(self.nodes), "label": labels.scatter(given, truth[given])}
        means = random.standard_normal((self.features, self.classes), np.float32)
        means *= self.signal / np.linalg.norm(means, axis=0)
        for place, by_class in enumerate(means):
            columns[f"x{place}"] = by_class[truth] + random.standard_normal(self.nodes, np.float32)
        return pl.DataFrame(columns)

    def _edge_table(self, truth: np.ndarray, random: np.random.Generator) -> pl.DataFrame:
        """Exactly `edges` rows in random order, with no loop and no repeat."""
        weights = 1 + random.pareto(self.tail, self.nodes)
        degrees = np.minimum(weights * 2 * self.edges / weights.sum(), (2 * self.edges) ** 0.5)
        # Each node stands in the urn once for each edge that it expects, beside its class.
        by_class = np.argsort(truth, kind="stable").astype(np.int32)
        urn = np.repeat(by_class, np.maximum(degrees[by_class].round(), 1).astype(int))
        counts = np.bincount(truth[urn], minlength=self.classes)
        starts = counts.cumsum() - counts

        keys = np.zeros(0, np.int64)
        while missing := self.edges - len(keys):
            sources = random.choice(urn, missing)
            start, count = starts[truth[sources]], counts[truth[sources]]
            within = random.random(missing) < self.homophily
            places = np.where(
                within,
                start + random.integers(count),
                (start + count + random.integers(len(urn) - count)) % len(urn),
            )
            targets = urn[places]
            drawn = np.minimum(sources, targets) * np.int64(self.nodes)
            drawn += np.maximum(sources, targets)
            keys = np.sort(np.concatenate([keys, drawn[sources != targets]]))
            keys = keys[np.diff(keys, prepend=-1) > 0]
        sources, targets = np.divmod(random.permutation(keys), self.nodes)
        return pl.DataFrame({"source": sources, "target": targets})
