"""Rankings from known positives that learn nothing."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from benchmarks.baselines.hops import links_among
from benchmarks.baselines.peer import Columns, Kept
from benchmarks.data.problem import Problem

RESTART, STEPS = 0.5, 40


def _network(problem: Problem) -> tuple[np.ndarray, sparse.csr_array]:
    edges = pl.read_csv(problem.data["edges"]).filter(pl.nth(0) != pl.nth(1))
    ids = pl.read_csv(problem.data["edges"]).unpivot()["value"].unique()
    return ids.to_numpy(), links_among(ids, edges).sign()


def with_restart(problem: Problem, kept: Kept) -> Columns:
    ids, links = _network(problem)
    given = np.isin(ids, np.array(Path(problem.data["positives"]).read_text().split(), int))
    home = visits = given / given.sum()
    degrees = links.sum(axis=1).clip(1)
    for _ in range(STEPS):
        visits = RESTART * home + (1 - RESTART) * (links @ (visits / degrees))
    return {"id": ids, "score": visits}


def degree(problem: Problem, kept: Kept) -> Columns:
    ids, links = _network(problem)
    return {"id": ids, "score": links.sum(axis=1)}
