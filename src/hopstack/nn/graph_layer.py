"""What every layer and network that reads edges shares."""

import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from hopstack.hops.operators import Edges, make_operator
from hopstack.hops.plain import needs_plain
from hopstack.hops.products import Features
from hopstack.hops.sparse import SparseMatrix


class GraphLayer(nn.Module):
    """Builds its operator from the edges, under the mask of PyG's explainers if they set one."""

    operator: str
    mask_holder: Any = None

    def reset_parameters(self) -> None:
        reset_children(self)

    def read(
        self, x: Features, edge_index: Edges, edge_weight: Tensor | None
    ) -> tuple[Features, SparseMatrix]:
        """The features and the operator, from any of the forms that a layer accepts."""
        x = checked_features(x)
        dtype = x.dtype if isinstance(x, Tensor) else x.values.dtype
        return x, make_operator(
            edge_index,
            edge_weight,
            num_nodes=x.shape[0],
            kind=self.operator,
            dtype=dtype,
            edge_mask=None if self.mask_holder is None else self.mask_holder.edge_mask(),
        )

    def named_modules(
        self, memo: set[nn.Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, nn.Module]]:
        """An explainer looks here for modules of PyG's kind to hand its mask to.

        Importing PyG would triple the start-up, so the layer gets one only once PyG is imported.
        """
        yield from super().named_modules(memo, prefix, remove_duplicate)
        if "torch_geometric.explain" in sys.modules and not needs_plain():
            from hopstack.nn.mask_holder import MaskHolder

            # Not a child, so that neither the state nor the printed layer depends on imports.
            vars(self)["mask_holder"] = holder = self.mask_holder or MaskHolder()
            name = f"{prefix}.mask_holder".removeprefix(".")
            yield from holder.named_modules(memo, name, remove_duplicate)


def checked_features(x: Features) -> Features:
    return SparseMatrix.from_torch(x) if isinstance(x, Tensor) and x.layout != torch.strided else x


def reset_children(module: nn.Module) -> None:
    for child in module.children():
        if reset := getattr(child, "reset_parameters", None):
            reset()
        else:
            reset_children(child)
