"""What every layer and network that reads edges shares."""

import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from hopstack.hops.operators import Edges, make_operator
from hopstack.hops.products import Features
from hopstack.hops.sparse import SparseMatrix


class GraphLayer(nn.Module):
    """Builds its operator from the edges, under the mask of PyG's explainers if they set one."""

    operator: str
    _listener: Any = None

    def reset_parameters(self) -> None:
        reset_children(self)

    def read(
        self, x: Features, edge_index: Edges, edge_weight: Tensor | None
    ) -> tuple[Features, SparseMatrix]:
        """The features and the operator, from any of the forms that a layer accepts."""
        x = checked_features(x)
        dtype = x.dtype if isinstance(x, Tensor) else x.values.dtype
        options: dict[str, Any] = {"num_nodes": x.shape[0], "kind": self.operator, "dtype": dtype}
        return x, make_operator(edge_index, edge_weight, edge_mask=self.edge_mask(), **options)

    def edge_mask(self) -> Tensor | None:
        return None if self._listener is None else mask_of(self._listener)

    def named_modules(self, *args: Any, **options: Any) -> Iterator[tuple[str, nn.Module]]:
        """An explainer hands its mask to the `MessagePassing` modules that it finds here.

        Importing PyG takes seconds, so the layer gets one only once PyG has been imported.
        """
        pyg = sys.modules.get("torch_geometric.nn")
        if self._listener is None and pyg is not None and not torch.compiler.is_compiling():
            vars(self)["_listener"] = self._modules["_listener"] = pyg.MessagePassing()
        return super().named_modules(*args, **options)


def mask_of(module: Any) -> Tensor | None:
    """The share of each edge's message that an explainer lets through a `MessagePassing`."""
    if not module.explain:
        return None
    mask = module._edge_mask  # noqa: SLF001
    return mask.sigmoid() if module._apply_sigmoid else mask  # noqa: SLF001


def checked_features(x: Features) -> Features:
    return SparseMatrix.from_torch(x) if isinstance(x, Tensor) and x.layout != torch.strided else x


def reset_children(module: nn.Module) -> None:
    for child in module.children():
        if reset := getattr(child, "reset_parameters", None):
            reset()
        else:
            reset_children(child)
