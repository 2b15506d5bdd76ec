"""The blocks of dated questions. They learn nothing, since later questions are among the rows."""

from collections.abc import Collection

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.runtime.store.rows import Matrix, Tall


class TemporalBlocks(Blocks):
    own_features = "own"

    def learn_everything(self, but: Collection[str] = ()) -> None:
        pass

    def compute(self, name: str) -> Tall:
        features = self.inputs.features
        return features if name == "features" else features[:, self.inputs.sections[name]]

    def structure(self) -> Matrix:
        return self.inputs.features

    def overview(self) -> list[str]:
        return [name for name in ("own", "near") if len(self.inputs.sections[name])] or ["far"]

    def points(self, rows: np.ndarray) -> Matrix:
        return self.inputs.features[rows]

    def parts(self) -> list[int]:
        return [0, *(group.stop for group in self.inputs.groups)]
