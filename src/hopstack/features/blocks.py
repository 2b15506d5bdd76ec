"""`Blocks`: a data set as models see it, in named blocks of columns. Each is made once.

Model files name these blocks, so what a name means must never change.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from hopstack.features.columns.scalers import Standardiser
from hopstack.features.degrees import degree_statistics
from hopstack.features.embedding import Pca
from hopstack.features.inputs import Inputs
from hopstack.runtime.progress import Callback
from hopstack.runtime.store.rows import Matrix, Tall, dense
from hopstack.runtime.store.store import Store
from hopstack.targets.examples import Examples, Supervision
from hopstack.targets.target import Target

Made = TypeVar("Made")
# What the blocks learned from the training data, without its labels, by the name of the part.
Basis = dict[str, Any]


class learned(Generic[Made]):  # noqa: N801
    """Like `cached_property`, for a part of the basis. A fit learns it when it is first needed."""

    def __init__(self, learn: Callable[[Any, int], Made]) -> None:
        self.learn, self.name = learn, learn.__name__

    def __get__(self, blocks: "Blocks", owner: type) -> Made:
        if self.name not in blocks.basis and blocks.seed is not None:
            blocks.basis[self.name] = self.learn(blocks, blocks.seed)
        return blocks.basis[self.name]


class Blocks(ABC):
    """A block has a row for each entity, and is computed when it is first asked for.

    Attributes:
        labels: Those that a model may read. Once it is fitted, those that it finds again by id.
        seed: For learning the basis. It is `None` once the model is fitted.
        device: Where a network is to score them.
        own_features: The block that holds each entity's features, and nothing of its edges.
        made_from_labels: The blocks that change with the labels.
        only_for_scoring: The wide blocks, which nothing reads once the outputs are made.
    """

    own_features: ClassVar[str]
    made_from_labels: ClassVar[tuple[str, ...]] = ()
    only_for_scoring: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self, inputs: Inputs, labels: Supervision, basis: Basis, seed: int | None, device: str
    ) -> None:
        self.inputs, self.labels, self.basis = inputs, labels, basis
        self.seed, self.device = seed, device
        self._shared: dict[str, Any] = {}
        self._own: dict[Hashable, Any] = {}

    @abstractmethod
    def compute(self, name: str) -> Tall: ...

    @abstractmethod
    def structure(self) -> Matrix:
        """Features for each node of a graph that has none."""

    @abstractmethod
    def overview(self) -> list[str]:
        """A few cheap blocks that together say the most, in any graph."""

    @abstractmethod
    def points(self, rows: np.ndarray) -> Matrix:
        """Columns in which these rows lie close together if they are alike, and copies coincide."""

    @abstractmethod
    def parts(self) -> list[int]:
        """Where to cut those columns into parts that could vary apart, from 0 to their number."""

    def __getitem__(self, name: str) -> Tall:
        if name in self.made_from_labels:
            return self.once(name, lambda: self.compute(name))
        return self.shared(name, lambda: self.compute(name))

    def shared(self, name: str, make: Callable[[], Made]) -> Made:
        """Something that needs no labels, made the first time that any fold asks for it."""
        if name not in self._shared:
            self._shared[name] = make()
        return self._shared[name]

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """Something that depends on the labels, made the first time that it is asked for."""
        if key not in self._own:
            self._own[key] = make()
        return self._own[key]

    @property
    def union(self) -> "Blocks":
        """The blocks of all the node types as one graph, whose first rows are these."""
        return self

    def of_linked_tables(self) -> list[str]:
        """The blocks that sum up the columns of other tables, and need no labels."""
        return []

    def degrees(self) -> np.ndarray:
        """For each entity, a number that rises with how many edges it has."""
        return np.diff(self.inputs.reach.undirected.indptr)[: self.inputs.num_rows]

    def featured(self) -> Inputs:
        """The inputs as a network reads them: with the `structure`, if they have no features."""
        if self.inputs.features.shape[1]:
            return self.inputs
        return self.shared("featured", lambda: replace(self.inputs, features=self.structure()))

    def prepare(self, progress: Callback) -> None:  # noqa: B027
        """Make ahead of `auto` what takes long enough to need a progress bar."""

    def release(self) -> None:
        for name in self.only_for_scoring:
            self._shared.pop(name, None)

    def supervised(self, labels: Supervision) -> Self:
        """The same data with other labels. The blocks that need no labels are shared."""
        other = copy(self)
        other.labels, other._own = labels, {}
        return other

    def knowing(self, known: Examples) -> Self:
        """With these labels to train on, and none to choose by."""
        other = self.supervised(Supervision.only(known))
        if known is self.known:
            other._own = self._own
        return other

    def on(self, inputs: Inputs, known: Examples) -> Self:
        """Other data, seen through the same basis."""
        return type(self)(inputs, Supervision.only(known), self.basis, None, self.device)

    def learn_everything(self, but: Collection[str] = ()) -> None:
        """Before the blocks are sent to workers, whose learning would not come back."""
        for cls in type(self).__mro__:
            for part in vars(cls).values():
                if isinstance(part, learned) and part.name not in but:
                    getattr(self, part.name)

    @property
    def known(self) -> Examples:
        return self.labels.train

    @property
    def target(self) -> Target:
        return self.labels.target

    @property
    def store(self) -> Store:
        return self.inputs.store

    def label_matrix(self, dtype: type) -> np.ndarray:
        """The known labels' `matrix` and then a one, in a row for each entity. The rest is zero."""
        given: np.ndarray = np.zeros((self.inputs.num_rows, self.target.width + 1), dtype)
        given[self.known.rows, :-1], given[self.known.rows, -1] = self.known.matrix(), 1
        given[self.known.rows] *= self.known.row_weights()[:, None]
        return given

    def labelled(self, name: str) -> Matrix:
        """A block's rows for the known labels."""
        return self.store.stored(self.store.rowwise(self[name].__getitem__, self.known.rows))

    @learned
    def pca(self, seed: int) -> Pca:
        return Pca.fit(self.inputs, seed)

    @learned
    def roles(self, seed: int) -> Standardiser:
        return Standardiser.fit(self._degrees())

    def _degrees(self) -> np.ndarray:
        """Each node's `degree_statistics`."""
        graph = self.inputs.adjacency, self.inputs.directed
        make = partial(degree_statistics, *graph, self.store)
        return dense(self.shared("degrees", lambda: self.store.block(make, "roles", *graph)))
