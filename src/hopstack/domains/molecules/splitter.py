"""Splitters of molecules: twins stay together, and so does a scaffold where the job is new ones."""

from dataclasses import dataclass

import numpy as np

from hopstack.graph.entities import Molecules
from hopstack.graph.labels import Split
from hopstack.graph.task import Task
from hopstack.runtime.messages import counted, note
from hopstack.validation.splitter import GroupSplitter, Splitter, merged_groups


class TwinSplitter(GroupSplitter):
    """It never parts two rows that are one molecule."""

    needs = "molecules. Give them with `molecules`"

    @classmethod
    def of(cls, task: Task, rows: np.ndarray, base: Splitter, count: int) -> Splitter | None:
        if not isinstance(task.entities, Molecules):
            return None
        twins = task.entities.structures.twins[rows]
        if len(np.unique(twins)) in (1, len(rows)):
            return base
        noun = base.noun if isinstance(base, GroupSplitter) else "distinct molecules"
        return cls(merged_groups(base.groups(np.arange(len(task))), rows, twins), noun)


@dataclass(frozen=True, eq=False)
class ScaffoldSplitter(TwinSplitter):
    """No held-out molecule has the scaffold of one that is trained on."""

    always, usual_count = False, 5

    @classmethod
    def of(cls, task: Task, rows: np.ndarray, base: Splitter, count: int) -> Splitter | None:
        if not isinstance(task.entities, Molecules):
            return None
        scaffolds = task.entities.structures.scaffolds[rows]
        group_of = merged_groups(base.groups(np.arange(len(task))), rows, scaffolds)
        return cls(group_of, "scaffolds", fair_validation=base.fair_validation)


def warn_of_parted_twins(task: Task, split: Split) -> None:
    if isinstance(task.entities, Molecules):
        twins = task.entities.structures.twins
        if count := int(np.isin(twins[split.test], twins[split.train]).sum()):
            text = (
                f"For {counted(count, 'test row')}, the same molecule is also in the training rows"
            )
            note("warning", f"{text}, which makes the test score too high.", count)
