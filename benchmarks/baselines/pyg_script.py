"""PyG's GCN with Kipf and Welling's settings, on sparse features and a matrix normalised once."""

import numpy as np
import polars as pl
import torch
from torch.nn import functional
from torch_geometric.nn import GCNConv
from torch_geometric.utils import to_torch_csr_tensor, to_undirected

from benchmarks.baselines.peer import Columns, Kept
from benchmarks.data.problem import Problem

WIDTH, EPOCHS, DROPOUT = 16, 200, 0.5


def gcn(problem: Problem, kept: Kept) -> Columns:
    """It takes for granted that the ids are the rows' numbers."""
    torch.manual_seed(problem.seed)
    labels = pl.read_csv(problem.data["nodes"], infer_schema_length=None)[problem.data["label"]]
    known, targets = labels.is_not_null().to_torch(), labels.drop_nulls().to_torch()
    words = functional.normalize(torch.from_numpy(np.load(problem.data["features"])).float(), p=1)
    words = words.to_sparse_csr()
    edges = to_undirected(pl.read_csv(problem.data["edges"]).to_torch().T)
    adjacency = to_torch_csr_tensor(edges, size=len(labels))

    def logits(layers: torch.nn.ModuleList) -> torch.Tensor:
        values = functional.dropout(words.values(), DROPOUT, layers.training)
        x = torch.sparse_csr_tensor(words.crow_indices(), words.col_indices(), values, words.shape)
        hidden = layers[0](x, adjacency).relu()
        return layers[1](functional.dropout(hidden, DROPOUT, layers.training), adjacency)

    layers = torch.nn.ModuleList(
        GCNConv(*sizes, cached=True)
        for sizes in ((words.shape[1], WIDTH), (WIDTH, int(targets.max()) + 1))
    )

    def fit() -> dict[str, torch.Tensor]:
        optimiser = torch.optim.Adam(layers.parameters(), 0.01, weight_decay=5e-4)
        for _ in range(EPOCHS):
            optimiser.zero_grad()
            functional.cross_entropy(logits(layers)[known], targets).backward()
            optimiser.step()
        return layers.state_dict()

    layers.load_state_dict(kept(fit))
    with torch.no_grad():
        return {"prediction": logits(layers.eval()).argmax(dim=1).numpy()}
