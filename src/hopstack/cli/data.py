"""The data of a command."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hopstack.cli.options import warn_of_unused
from hopstack.options.data import DataOptions
from hopstack.runtime.messages import InputError

if TYPE_CHECKING:
    from hopstack.graph.data import Data
    from hopstack.pipeline.pipeline import Pipeline
    from hopstack.runtime.store.budget import MemoryBudget


@dataclass(frozen=True)
class DataFlags(DataOptions):
    def paths(self) -> list[Path]:
        """The input files, which no command may overwrite."""
        from hopstack.io.read import paths_of

        return paths_of(self)

    def load(self, to_fit: bool, budget: "MemoryBudget | None" = None) -> "Data":
        from hopstack.io.read import read

        data = read(self, budget=budget, to_fit=to_fit)
        if to_fit and self.task is None and self.dataset is None:
            _check_kind_of_labels(data)
        return data

    def load_for(self, pipeline: "Pipeline", budget: "MemoryBudget | None" = None) -> "Data":
        """By a model's schema."""
        from hopstack.io.read import read

        if self.text_model is not None and pipeline.schema.options.text_model is None:
            warn_of_unused("--text-model", "the model was fitted without one")
        on_graphs = pipeline.plan.level == "graphs"
        return read(self, pipeline.schema_to_score(), "graphs" if on_graphs else None, budget)


def _check_kind_of_labels(data: "Data") -> None:
    """In Python the choice of a classifier or a regressor settles it."""
    from hopstack.graph.labels import is_task_unclear

    if (labels := data.labels) is not None and is_task_unclear(labels):
        raise InputError(
            f"The {len(labels.classes):,} different values of {labels.name!r} could be a "
            "measurement or the codes of classes. Pass `task='regression'` or "
            "`task='classification'`."
        )
