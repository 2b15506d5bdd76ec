"""What an analyst might write: two hops in SciPy, then boosted trees with their defaults.

python -m benchmarks.baselines.plain_script FOLDER OUT
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier


def main(folder: Path, out: Path) -> None:
    """It takes for granted that the ids are the rows' numbers, which spares it matching them."""
    nodes = pl.read_parquet(folder / "nodes.parquet")
    x = nodes.drop("id", "label").to_numpy(order="c")
    sources, targets = pl.read_parquet(folder / "edges.parquet").to_numpy().T
    links = sparse.csr_array((np.ones(len(sources), "f"), (sources, targets)), (len(x),) * 2)
    links = links + links.T
    mean = sparse.diags_array(1 / np.maximum(links.sum(axis=1), 1)) @ links
    near = mean @ x
    stack = np.hstack([x, near, mean @ near])
    known = nodes["label"].is_not_null().to_numpy()
    model = HistGradientBoostingClassifier(random_state=0)
    model.fit(stack[known], nodes["label"].drop_nulls().to_numpy())
    answers = pl.DataFrame({"id": nodes["id"], "prediction": model.predict(stack)})
    answers.write_csv(out / "predictions.csv")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
