"""Time the ways to multiply a sparse matrix by a dense one, in milliseconds.

python -m benchmarks.runners.sparse_kernels [--device cuda]
"""

import argparse
import statistics
import warnings

import numpy as np
import torch
from scipy import sparse
from torch_geometric.utils import scatter

from benchmarks.tools.machine import timed
from hopstack.hops.sparse import SparseMatrix

SIZES = [(2_708, 13_000, 64), (200_000, 2_400_000, 16), (200_000, 2_400_000, 128)]


def measure(nodes: int, entries: int, width: int, device: str) -> dict[str, float]:
    places = np.random.default_rng(0).integers(nodes, size=(2, entries))
    matrix = sparse.csr_array((np.ones(entries, np.float32), places), (nodes, nodes))
    ours, x = SparseMatrix.from_scipy(matrix).to(device), torch.randn(nodes, width, device=device)
    pattern, on_host = ours.pattern, x.cpu().numpy()
    with warnings.catch_warnings(action="ignore"):
        csr = torch.sparse_csr_tensor(pattern.offsets, pattern.columns, ours.values, ours.shape)
    rows, columns = pattern.rows.long(), pattern.columns.long()
    kernels = {
        "Ours (`embedding_bag`)": lambda: ours @ x,
        "torch CSR": lambda: csr @ x,
        "SciPy": lambda: matrix @ on_host,
        "PyG `edge_index`": lambda: scatter(ours.values[:, None] * x[columns], rows, 0, nodes),
    }
    repeats = max(3, 10**6 // entries)
    return {
        name: 1000 * statistics.median(timed(kernel, device) for _ in range(repeats))
        for name, kernel in kernels.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    results = {size: measure(*size, device) for size in SIZES}
    print(f"| Nodes, entries, columns | {' | '.join(results[SIZES[0]])} |\n{'|---' * 5}|")
    for size, times in results.items():
        cells = ["; ".join(f"{n:,}" for n in size), *(f"{t:.3g}" for t in times.values())]
        print(f"| {' | '.join(cells)} |")
