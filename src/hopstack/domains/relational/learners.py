"""Learners on metapaths. Each fit picks the metapaths that its own labels find of use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hopstack.domains.relational.blocks import MEANS, SUMMARY, TOTALS, VOTES, MetapathBlocks
from hopstack.features.blocks import Blocks
from hopstack.models.learners.linear import LinearModel
from hopstack.models.model import Fitted, RowwiseModel
from hopstack.models.training.run import Run
from hopstack.models.trees import MOST_COLUMNS
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix, dense, reciprocal
from hopstack.targets.target import Target

_MOST_SUMMARIES, _MOST_VOTES, _MOST_SCORED, _BEST_COLUMNS = 8, 6, 10_000, 3
_SUMMARY_COLUMNS = 96
# A block must explain this many times what the best columns of noise would.
_BEYOND_NOISE = 1.2


def useful(blocks: MetapathBlocks, family: str) -> list[str]:
    """The blocks of one family whose columns go most with the labels, in the metapaths' order."""

    def chosen() -> list[str]:
        metapaths = blocks.returning() if family == VOTES else [*blocks.paths]
        use = {family + name: _use(blocks, family + name) for name in metapaths}
        best = sorted(use, key=lambda name: -use[name])
        best = best[: _MOST_VOTES if family == VOTES else _MOST_SUMMARIES]
        return [name for name in use if name in best[:1] or (name in best and use[name] > 0)]

    return blocks.once(("useful", family), chosen)


def _use(blocks: Blocks, name: str) -> float:
    known = blocks.known.take(
        np.arange(0, len(blocks.known), 1 + len(blocks.known) // _MOST_SCORED)
    )
    columns, truth = dense(blocks[name][known.rows]), known.matrix()
    columns, truth = columns - columns.mean(axis=0), truth - truth.mean(axis=0)
    covariances = (columns.T @ truth / len(truth)) ** 2
    explained = covariances.sum(axis=1) * reciprocal(
        columns.var(axis=0).round(9) * truth.var(axis=0).sum()
    )
    best = np.sort(explained)[-_BEST_COLUMNS:]
    noise = (1 + 2 * np.log(len(explained)) / truth.shape[1] ** 0.5) / len(truth)
    return float(np.sum(best - _BEYOND_NOISE * noise))


def trees_on_metapaths(
    blocks: Any, run: Run, fit: Callable[..., Fitted], votes: bool, columns: int = _SUMMARY_COLUMNS
) -> Fitted:
    """Trees lose their way among many weak columns, so each summary gives only its best."""
    summaries, voting = useful(blocks, SUMMARY), useful(blocks, VOTES) if votes else []
    most = dict.fromkeys(["leading", *voting], MOST_COLUMNS)
    most |= dict.fromkeys(summaries, max(columns // len(summaries), 1))
    return fit(blocks, run, [*most], [*most.values()])


def linear_on_metapaths(blocks: Any, run: Run) -> Fitted:
    """Words are read in full, where trees get only their main directions."""
    metapaths = [name.removeprefix(SUMMARY) for name in useful(blocks, SUMMARY)]
    reads = [SUMMARY + name for name in metapaths]
    reads += [TOTALS + name for name in metapaths if not blocks.paths[name].returns]
    if blocks.inputs.num_rows <= _MOST_SCORED * 10:
        reads += [MEANS + name for name in metapaths if blocks.has_many_columns(name)]
    variances = dict.fromkeys(reads, 2 / len(reads))
    voting = useful(blocks, VOTES)
    variances |= dict.fromkeys(voting, 2 / max(len(voting), 1))
    if blocks.inputs.features.shape[1]:
        variances["features"] = 1
    return LinearModel.fit(blocks, run, variances, penalty=0.2)


@stored("vote")
@dataclass(frozen=True, eq=False)
class Vote(RowwiseModel):
    """The labels along one metapath, as they are. It has nothing to learn from a few labels."""

    reads: list[str]
    mean: np.ndarray
    floor: float

    @classmethod
    def fit(cls, blocks: Blocks, run: Run, metapath: str) -> Fitted:
        return Fitted(
            cls([VOTES + metapath], blocks.known.matrix().mean(axis=0), 0.05 / blocks.target.width)
        )

    def scores_of(self, columns: list[Matrix], target: Target) -> np.ndarray:
        outputs = self.mean + dense(columns[0])[:, :-1]
        # In a graph with only some of the labels, the votes are centred on another mean.
        return target.unlink(outputs.clip(0, 1) if target.width > 1 else outputs, self.floor)
