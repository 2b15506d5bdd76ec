"""The one kind of module that PyG's explainers hand an edge mask to."""

from torch import Tensor
from torch_geometric.nn import MessagePassing


class MaskHolder(MessagePassing):
    """Passes no messages itself. It only holds the mask for a layer's own product."""

    def edge_mask(self) -> Tensor | None:
        """The share of each edge's message that is let through, while it is being explained."""
        if not self.explain:
            return None
        return self._edge_mask.sigmoid() if self._apply_sigmoid else self._edge_mask
