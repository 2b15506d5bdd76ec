"""The blocks of dated questions. They learn nothing, since later questions are among the rows."""

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.store.rows import Matrix, Tall


class QuestionBlocks(Blocks):
    own_features = "own columns"

    def learn_everything(self) -> None:
        pass

    def compute(self, name: str) -> Tall:
        features = self.inputs.features
        return {"features": features, "own columns": features[:, : self.inputs.own_columns]}[name]

    def structure(self) -> Matrix:
        return self.inputs.features

    def overview(self) -> list[str]:
        return ["features"]

    def points(self, rows: np.ndarray) -> Matrix:
        return self.inputs.features[rows]

    def parts(self) -> list[int]:
        return [0, *(group.stop for group in self.inputs.groups)]
