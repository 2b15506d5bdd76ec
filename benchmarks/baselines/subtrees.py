"""Counts of each graph's Weisfeiler-Lehman subtrees, and boosted trees."""

import numpy as np
import polars as pl
from scipy import sparse

from benchmarks.baselines.boosting import answers, lightgbm
from benchmarks.baselines.hops import links_among
from benchmarks.baselines.peer import Columns, Kept
from benchmarks.data.problem import Problem

ROUNDS = 3


def boosted(problem: Problem, kept: Kept) -> Columns:
    nodes, edges, graphs = (
        pl.read_csv(problem.data[k]) for k in ("nodes", "edges", "graph_labels")
    )
    links = links_among(nodes["id"], edges).astype(np.int64)
    colours, owners = nodes["kind"].rank("dense").to_numpy(), nodes["graph"].to_numpy()
    random, counts = np.random.default_rng(0), []
    for _ in range(ROUNDS + 1):
        counts.append(sparse.csr_array((np.ones(len(owners)), (owners, colours))))
        # A sum of random numbers stands for the multiset of the neighbours' colours.
        own, passed = random.integers(2**48, size=(2, colours.max() + 1))[:, colours]
        colours = np.unique(own + links @ passed, return_inverse=True)[1]
    table = sparse.csr_matrix(sparse.hstack([counts[0].sum(axis=1)[:, None], *counts]))
    labels, known = graphs["class"].to_numpy(), graphs["class"].is_not_null().to_numpy()
    return answers(lightgbm(problem), table, labels, known, kept)
