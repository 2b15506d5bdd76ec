"""The trained candidates with their blend, and how a model file holds them."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from hopstack.auto.batched import scores_in_batches
from hopstack.auto.blend import Blend
from hopstack.auto.learners.forest import Forest
from hopstack.auto.learners.linear import Linear
from hopstack.auto.learners.propagation import Propagation
from hopstack.auto.learners.self_training import SelfTrained
from hopstack.auto.networks import Network
from hopstack.auto.view import View
from hopstack.training.problem import State

# Model files hold these names, and the names of these classes' fields.
_STORED: dict[str, type] = {
    "forest": Forest,
    "linear": Linear,
    "network": Network,
    "propagation": Propagation,
    "self-trained": SelfTrained,
}


class Member(Protocol):
    """A trained candidate."""

    def scores(self, view: View, rows: np.ndarray | slice) -> np.ndarray:
        """A logit for each class, for each of these rows."""


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Members by name. Where a name has several, their scores are averaged.

    Attributes:
        portable: The blend for a graph that has none of the training graph's nodes.
    """

    members: dict[str, list[Member]]
    blend: Blend
    portable: Blend

    def scores(self, view: View, portable: bool = False) -> np.ndarray:
        blend = self.portable if portable else self.blend
        if view.inputs.work is not None:
            return scores_in_batches(view.inputs.work, view, self.members, blend)
        each = {
            name: np.mean([member.scores(view, slice(None)) for member in self.members[name]], 0)
            for name in blend.weights
        }
        return blend.scores(each)

    def has_networks(self) -> bool:
        return any(isinstance(members[0], Network) for members in self.members.values())

    def state(self) -> State:
        return {
            "members": {name: [*map(_stored, members)] for name, members in self.members.items()},
            "blend": dict(vars(self.blend)),
            "portable": dict(vars(self.portable)),
        }

    @classmethod
    def restore(cls, state: State, device: str) -> Self:
        members = {
            name: [_restored(part, device) for part in parts]
            for name, parts in state["members"].items()
        }
        return cls(members, Blend(**state["blend"]), Blend(**state["portable"]))


def _stored(member: Member) -> State:
    kind = next(name for name, cls in _STORED.items() if isinstance(member, cls))
    fields = member.state() if isinstance(member, Network) else dict(vars(member))
    return {"class": kind, "fields": fields}


def _restored(state: State, device: str) -> Member:
    cls = _STORED[state["class"]]
    return Network.restore(state["fields"], device) if cls is Network else cls(**state["fields"])
