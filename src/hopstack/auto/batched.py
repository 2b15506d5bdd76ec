"""A blend's scores for a graph in the work folder. A task is one batch of rows, here or on Ray."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hopstack.auto.blend import Blend
from hopstack.auto.learners.forest import Forest
from hopstack.auto.learners.linear import Linear
from hopstack.auto.view import View
from hopstack.parallel import run_tasks
from hopstack.store.rows import Matrix, row_cells, spans
from hopstack.store.work_folder import WorkFolder
from hopstack.training.problem import Examples

if TYPE_CHECKING:
    from hopstack.auto.ensemble import Member

# Trees are slow to start on a batch, so these are this many times larger than others.
_LARGER = 4


def scores_in_batches(
    work: WorkFolder, view: View, members: Mapping[str, Sequence["Member"]], blend: Blend
) -> np.ndarray:
    count = view.inputs.num_rows
    total = np.tile(blend.offsets.astype(np.float32), (count, 1))
    rowwise = []
    for name, weight in blend.weights.items():
        for member in members[name]:
            share = weight / len(members[name])
            if isinstance(member, Linear | Forest):
                rowwise.append((share, member))
            else:
                total += share * member.scores(view, slice(None))
    blocks = {name: view[name] for _, member in rowwise for name in member.blocks}
    if not blocks:
        return total

    def tasks() -> Iterator[tuple[slice, _Batch]]:
        for rows in spans(count, row_cells([*blocks.values()]) // _LARGER):
            yield rows, _Batch({name: block[rows] for name, block in blocks.items()}, view)

    done = 0
    for (rows, _), scores in run_tasks(_score, tasks(), rowwise):
        total[rows] += scores
        done += len(scores)
        work.progress("Predicting", done, count)
    return total


class _Batch(View):
    """Some rows of another view's blocks, without the graph or the labels."""

    def __init__(self, blocks: dict[str, Matrix], whole: View) -> None:
        self._blocks, self.num_classes = blocks, whole.num_classes
        self.known = Examples(whole.known.rows[:0], whole.known.targets[:0])

    def compute(self, name: str) -> Matrix:
        return self._blocks[name]

    __getitem__ = compute


def _score(task: tuple[slice, _Batch], members: list[tuple[float, "Member"]]) -> np.ndarray:
    return np.sum([share * member.scores(task[1], slice(None)) for share, member in members], 0)
