"""Links by implicit's ALS, and by the usual rules of thumb.

Each scores dense blocks of sources × targets, as such scripts do.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import polars as pl
from scipy import sparse

from benchmarks.baselines.peer import Columns, Kept
from benchmarks.data.problem import Problem

# From some sources to their scores for all targets.
Scorer = Callable[[np.ndarray], np.ndarray]

CELLS_AT_ONCE = 2**24
# In horizons. The one that did best in the latest period is used.
HALF_LIVES = (0.125, 0.25, 0.5, 1, 2, 4, 8)


@dataclass(frozen=True)
class Known:
    """The rows of the links, by the places of their ids. `ages` are in horizons."""

    ids: tuple[np.ndarray, np.ndarray]
    starts: np.ndarray
    ends: np.ndarray
    ages: np.ndarray | None
    one_type: bool

    @classmethod
    def of(cls, problem: Problem) -> "Known":
        data, ages = problem.data, None
        file = np.ravel(data.get("edges") or data["events"])[0]
        read = partial(pl.read_csv, try_parse_dates=True, infer_schema_length=None)
        rows = (pl.read_parquet if str(file).endswith("parquet") else read)(str(file))
        if "time" in data:
            horizon = timedelta(int(data["horizon"].removesuffix("d")))
            ages = (datetime.fromisoformat(data["at"]) - rows[data["time"]]).to_numpy()
            rows, ages = rows.filter(ages > 0), ages[ages > 0] / np.timedelta64(horizon)
        ends = [np.array(each.to_list()) for each in rows[:, :2]]
        ids = np.unique(ends[0]), np.unique(ends[1])
        if one_type := "other_kind" not in data and "target" not in data:
            listed = read(data["nodes"])["id"].to_numpy() if "nodes" in data else ids[0]
            ids = (np.union1d(listed, np.append(*ids)),) * 2
        starts, ends = map(np.searchsorted, ids, ends)
        if one_type and ages is None:
            starts, ends = np.append(starts, ends), np.append(ends, starts)
        return cls(ids, starts, ends, ages, one_type)

    def matrix(self, values: np.ndarray | None = None) -> sparse.csr_array:
        """The sum of the values for each pair, or else 1."""
        cells = np.ones(len(self.starts), bool) if values is None else values
        found = sparse.csr_array((cells, (self.starts, self.ends)), tuple(map(len, self.ids)))
        return found.astype(np.float32)

    def lists(self, scorer: Scorer, top: int) -> np.ndarray:
        """Each source's best targets. Known links may repeat only if they have dates."""
        matrix, found = self.matrix(), []
        for sources in self._blocks():
            scores = np.array(scorer(sources))
            if self.ages is None:
                scores[matrix[sources].nonzero()] = -np.inf
            if self.one_type:
                scores[np.arange(len(sources)), sources] = -np.inf
            best = np.argpartition(-scores, top)[:, :top]
            order = np.argsort(-np.take_along_axis(scores, best, 1))
            found.append(np.take_along_axis(best, order, 1))
        return np.vstack(found)

    def _blocks(self) -> list[np.ndarray]:
        sources, targets = map(len, self.ids)
        return np.array_split(np.arange(sources), 1 + sources * targets // CELLS_AT_ONCE)

    def columns(self, lists: np.ndarray) -> Columns:
        sources, places = np.indices(lists.shape).reshape(2, -1)
        return {
            "id": self.ids[0][sources],
            "target": self.ids[1][lists.ravel()],
            "rank": places + 1,
        }

    def answers(self, scorer: Scorer, problem: Problem) -> Columns:
        if "top" in problem.asked:
            return self.columns(self.lists(scorer, problem.asked["top"]))
        starts, ends = map(np.searchsorted, self.ids, pl.read_csv(problem.asked["pairs"]))
        found = np.zeros(len(starts))
        for sources in self._blocks():
            rows = np.isin(starts, sources)
            found[rows] = scorer(sources)[starts[rows] - sources[0], ends[rows]]
        return {"score": found}


def als(problem: Problem, kept: Kept) -> Columns:
    """With a penalty of 30 and a confidence of 10, where implicit has 0.01 and 1."""
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")
    known = Known.of(problem)
    matrix = sparse.csr_matrix(known.matrix())

    def fit() -> AlternatingLeastSquares:
        factors = 256 if matrix.nnz > 500_000 else 64
        model = AlternatingLeastSquares(factors, 30, 10, random_state=problem.seed)
        model.fit(matrix, show_progress=False)
        return model

    model = kept(fit)
    if known.one_type:
        return known.answers(lambda rows: model.user_factors[rows] @ model.item_factors.T, problem)
    sources, top = np.arange(matrix.shape[0]), problem.asked["top"]
    return known.columns(model.recommend(sources, matrix, top, known.ages is None)[0])


def _shared(worth: Callable[[np.ndarray], np.ndarray], problem: Problem, kept: Kept) -> Columns:
    """Each shared neighbour has a worth by its degree. Popularity breaks ties in a list."""
    known = Known.of(problem)
    matrix = known.matrix().maximum(known.matrix().T)
    degrees = matrix.sum(axis=0, dtype=float)
    onward = sparse.diags_array(worth(degrees.clip(2))) @ matrix
    ties = 1e-9 * degrees * ("top" in problem.asked)
    return known.answers(lambda rows: (matrix[rows] @ onward).toarray() + ties, problem)


common_neighbours = partial(_shared, np.ones_like)
adamic_adar = partial(_shared, lambda degrees: 1 / np.log(degrees))
resource_allocation = partial(_shared, np.reciprocal)


def _popular(known: Known, half_life: float) -> Scorer:
    fading = None if known.ages is None else 0.5 ** (known.ages / half_life)
    counts = known.matrix(fading).log1p().sum(axis=0, dtype=float)
    return lambda rows: np.tile(counts / counts.max(), (len(rows), 1))


def _own(known: Known, half_life: float) -> Scorer:
    """Popular targets fill up a short history."""
    own, popular = known.matrix(0.5 ** (known.ages / half_life)), _popular(known, 0.5)
    return lambda rows: own[rows].toarray() + 1e-45 * popular(rows)


def _decayed(rule: Callable[[Known, float], Scorer], problem: Problem, kept: Kept) -> Columns:
    known = Known.of(problem)

    def precision(half_life: float) -> float:
        """The mean average precision in the latest period."""
        old, top = known.ages > 1, problem.asked["top"]
        past = replace(known, starts=known.starts[old], ends=known.ends[old], ages=known.ages[old])
        truth = known.matrix(~old).toarray() * (past.matrix().sum(axis=1) > 0)[:, None]
        hits = np.take_along_axis(truth, past.lists(rule(past, half_life), top), 1)
        sums = (hits * hits.cumsum(axis=1) / np.arange(1, top + 1)).sum(axis=1)
        return (sums / truth.sum(axis=1).clip(1, top)).sum()

    half_life = np.inf if known.ages is None else kept(lambda: max(HALF_LIVES, key=precision))
    return known.answers(rule(known, half_life), problem)


popularity, own_history = partial(_decayed, _popular), partial(_decayed, _own)
