"""scikit-learn's forest, with more trees than its default, on RDKit's usual count fingerprints."""

import os

import numpy as np
import polars as pl
from rdkit import Chem, rdBase
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from benchmarks.baselines.peer import Columns, Kept
from benchmarks.data.problem import Problem

TREES, RADIUS, BITS = 500, 2, 2048


def forest(problem: Problem, kept: Kept) -> Columns:
    """Several columns share one forest. It is of numbers, so that a gap can be a column's mean."""
    table = pl.read_csv(problem.data["molecules"], infer_schema_length=None)
    count = GetMorganGenerator(radius=RADIUS, fpSize=BITS).GetCountFingerprintAsNumPy
    with rdBase.BlockLogs():
        molecules = [Chem.MolFromSmiles(each.strip()) or Chem.Mol() for each in table["smiles"]]
    counts, labels = np.array([*map(count, molecules)], "f"), table.select(problem.data["label"])
    known = labels.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    targets = labels.cast(pl.Float64).fill_null(strategy="mean").to_numpy().squeeze()
    settings = {"random_state": problem.seed, "n_jobs": int(os.environ.get("OMP_NUM_THREADS", -1))}

    def fitted(model: RandomForestClassifier | RandomForestRegressor):
        return kept(lambda: model.fit(counts[known], targets[known]))

    if problem.numbers:
        return {"prediction": fitted(RandomForestRegressor(TREES, **settings)).predict(counts)}
    if labels.width == 1:
        return {
            "p_1": fitted(RandomForestClassifier(TREES, **settings)).predict_proba(counts)[:, 1]
        }
    counts = sparse.csr_array(counts)
    model = RandomForestRegressor(TREES, max_features="sqrt", min_samples_leaf=2, **settings)
    chances = fitted(model).predict(counts).T
    return {f"p_{name}": each for name, each in zip(labels.columns, chances, strict=True)}
