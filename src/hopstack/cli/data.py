"""The data of a command."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hopstack.cli.options import warn_of_unused
from hopstack.options.data import DataOptions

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

        return read(self, budget=budget, to_fit=to_fit)

    def load_for(self, pipeline: "Pipeline", budget: "MemoryBudget | None" = None) -> "Data":
        """By a model's schema."""
        from hopstack.io.read import read

        if self.text_model is not None and pipeline.schema.options.text_model is None:
            warn_of_unused("--text-model", "the model was fitted without one")
        return read(
            self, pipeline.schema, "graphs" if pipeline.plan.level == "graphs" else None, budget
        )
