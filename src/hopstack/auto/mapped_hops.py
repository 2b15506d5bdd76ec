"""The same moves as `Hops`, made in blocks of columns through the work folder."""

from functools import cached_property

import numpy as np
from scipy import sparse

from hopstack.hops.hops import Hops, loop_weights, reciprocal, without_returns
from hopstack.hops.scaled import Scaled, krylov_filter, one_hop, propagate, row_totals
from hopstack.store.rows import Rows, Tall, dense, entry_spans, strip
from hopstack.store.work_folder import WorkFolder
from hopstack.training.problem import Inputs

_STAGE = "Stacking hops"


def hops_of(inputs: Inputs) -> Hops:
    return Hops(inputs) if inputs.work is None else MappedHops(inputs, inputs.work)


class MappedHops(Hops):
    """What comes from the features is kept in the folder. What comes from labels is not."""

    def __init__(self, inputs: Inputs, work: WorkFolder) -> None:
        super().__init__(inputs)
        self._work = work

    @cached_property
    def degrees(self) -> np.ndarray:
        loops, typical = self._loops
        return (self._totals + loops) / typical

    def smooth(self, columns: np.ndarray, steps: int, restart: float) -> np.ndarray:
        start = columns.astype(np.float32, copy=False)
        return dense(propagate(self._work, krylov_filter, start, self._diffusion, steps, restart))

    def smooth_features(self, columns: Tall, steps: int, restart: float) -> Tall:
        operator = self._diffusion
        return propagate(self._work, krylov_filter, columns, operator, steps, restart, stage=_STAGE)

    def step(self, channel: int, columns: Tall) -> Tall:
        return one_hop(self._work, columns, self._walks[channel], _STAGE)

    def counts(self, channel: int) -> np.ndarray:
        return np.diff(self._walks[channel].adjacency.indptr)

    def near_and_next(self, channel: int, given: np.ndarray) -> tuple[Tall, Tall]:
        walk, back = self._walks[channel], self._walks[-1 - channel]
        near = one_hop(self._work, given, walk)
        strips = (strip(back.adjacency, rows) for rows in entry_spans(back.adjacency.indptr))
        squares = (part.astype(np.float64).power(2) @ walk.left for part in strips)
        returning = (back.left * np.concatenate(list(squares)))[:, None]
        return near, Rows(without_returns, one_hop(self._work, near, back), returning, given)

    @cached_property
    def _totals(self) -> np.ndarray:
        return row_totals(self._inputs.undirected_adjacency())

    @cached_property
    def _loops(self) -> tuple[np.ndarray, float]:
        return loop_weights(self._inputs.undirected_adjacency(), self._totals)

    @cached_property
    def _diffusion(self) -> Scaled:
        loops = self._loops[0]
        scale = (self._totals + loops) ** -0.5
        return Scaled(self._inputs.undirected_adjacency(), scale, scale, loops * scale**2)

    @cached_property
    def _walks(self) -> list[Scaled]:
        channels = [self._inputs.adjacency]
        if self._inputs.directed:
            channels.append(self._work.scratch(sparse.csr_array(channels[0].T)))
        ones, zeros = np.ones(self._inputs.num_rows), np.zeros(self._inputs.num_rows)
        return [Scaled(links, reciprocal(row_totals(links)), ones, zeros) for links in channels]
