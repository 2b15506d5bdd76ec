"""PyG's GCN on the whole of a generated graph at once.

python -m benchmarks.baselines.full_batch_gcn FOLDER OUT
"""

import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import torch
from scipy import sparse
from torch_geometric.nn import GCN
from torch_geometric.nn.conv.gcn_conv import gcn_norm

WIDTH, EPOCHS, EPOCHS_BETWEEN_CHECKS, PATIENCE = 64, 200, 5, 15


def main(folder: str, out: str) -> None:
    """Two `GCNConv` layers on a CSR matrix that is normalised once, and not in each layer.

    A tenth of the labels choose the epoch. The features have unit noise, and so need no scaling.
    """
    torch.manual_seed(0)
    nodes = pl.read_parquet(Path(folder, "nodes.parquet"))
    x, y = (
        nodes.drop("id", "label").to_torch().contiguous(),
        nodes["label"].fill_null(-1).to_torch(),
    )
    sources, targets = pl.read_parquet(Path(folder, "edges.parquet")).to_numpy().T
    links = sparse.csr_array((np.ones(len(sources), "f"), (sources, targets)), (len(x),) * 2)
    links = links + links.T
    parts = links.indptr.astype(np.int64), links.indices.astype(np.int64), links.data
    adjacency, _ = gcn_norm(torch.sparse_csr_tensor(*parts, links.shape))
    # With 32-bit indices the backward pass is a fifth faster.
    parts = adjacency.crow_indices().int(), adjacency.col_indices().int(), adjacency.values()
    adjacency = torch.sparse_csr_tensor(*parts, links.shape)
    del nodes, sources, targets, links, parts

    labelled, y = (y >= 0).nonzero()[:, 0], y.long()
    val, train = labelled[torch.randperm(len(labelled))].tensor_split([len(labelled) // 10])
    model = GCN(x.shape[1], WIDTH, 2, int(y.max()) + 1, dropout=0.5, normalize=False)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    best, best_epoch, start = -1.0, 0, time.perf_counter()
    for epoch in range(1, EPOCHS + 1):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model.train()(x, adjacency)[train], y[train]).backward()
        optimiser.step()
        if epoch % EPOCHS_BETWEEN_CHECKS:
            continue
        with torch.no_grad():
            answers = model.eval()(x, adjacency).argmax(1)
        score = float((answers[val] == y[val]).float().mean())
        print(
            f"  epoch {epoch}: {score:.1%} held out, {time.perf_counter() - start:.0f} s",
            flush=True,
        )
        if score > best:
            best, best_epoch = score, epoch
            pl.DataFrame({"prediction": answers.numpy()}).write_csv(Path(out, "predictions.csv"))
        elif epoch >= best_epoch + PATIENCE:
            break


if __name__ == "__main__":
    main(*sys.argv[1:])
