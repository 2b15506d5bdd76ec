"""The data of a command."""

import os
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path
from typing import TYPE_CHECKING

from hopstack.cli.options import warn_of_unused
from hopstack.options.data import DataOptions
from hopstack.runtime import imports
from hopstack.runtime.messages import InputError

if TYPE_CHECKING:
    from hopstack.graph.data import Data
    from hopstack.io.read import Cut
    from hopstack.pipeline.links import LinkPipeline
    from hopstack.pipeline.pipeline import Pipeline
    from hopstack.runtime.store.budget import MemoryBudget

_SMALL_BYTES = 8 << 20


@dataclass(frozen=True)
class DataFlags(DataOptions):
    def __post_init__(self) -> None:
        super().__post_init__()
        # On small tables, waking polars' threads takes longer than the work that they are given.
        if imports.owns_the_process and self.is_small():
            os.environ.setdefault("POLARS_MAX_THREADS", "1")

    def is_small(self) -> bool:
        """Unlike `paths`, it does not import polars, which would start its threads."""
        paths = [*self.named_paths(), *filter(None, [self.database])]
        with suppress(OSError):  # The reader will say what is wrong.
            # A server, a pattern or a pipe may hold any amount.
            local = all(isinstance(p, Path) and (p.is_file() or p.is_dir()) for p in paths)
            if local and not self.dataset:
                files = (file for each in paths for file in chain([each], each.rglob("*")))
                sizes = (file.stat().st_size for file in files)
                return all(total < _SMALL_BYTES for total in accumulate(sizes))
        return False

    def paths(self) -> list[Path]:
        """The input files, which no command may overwrite."""
        from hopstack.io.read import paths_of

        return paths_of(self)

    def load(self, to_fit: bool, budget: "MemoryBudget | None" = None, cut: bool = False) -> "Data":
        """If large data may be `cut`, it comes as a sample, with the `parts` of all of it."""
        from hopstack.io.read import read

        data = read(self, budget=budget, to_fit=to_fit, cut="always" if cut else "never")
        if to_fit and self.task is None and self.dataset is None:
            _check_kind_of_labels(data)
        return data

    def load_for(
        self,
        pipeline: "Pipeline | LinkPipeline",
        budget: "MemoryBudget | None" = None,
        cut: bool = False,
    ) -> "Data":
        """By a model's schema."""
        from hopstack.io.read import read

        if self.text_model is not None and pipeline.schema.options.text_model is None:
            warn_of_unused("--text-model", "the model was fitted without one")
        on_graphs = pipeline.plan.level == "graphs"
        when: Cut = "always" if cut else "never"
        return read(
            self, pipeline.schema_to_score(), "graphs" if on_graphs else None, budget, cut=when
        )


def _check_kind_of_labels(data: "Data") -> None:
    """In Python the choice of a classifier or a regressor settles it."""
    from hopstack.graph.labels import is_task_unclear

    if (labels := data.labels) is not None and is_task_unclear(labels):
        raise InputError(
            f"The {len(labels.classes):,} different values of {labels.name!r} could be a "
            "measurement or the codes of classes. Pass `task='regression'` or "
            "`task='classification'`."
        )
