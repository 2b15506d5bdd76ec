"""Tables of SMILES."""

from pathlib import Path

import polars as pl

from benchmarks.data.places import MOLECULES
from benchmarks.data.problem import Draw, Problem
from benchmarks.data.truth import Posed, at_random, held_back, hidden

TOX21_LABELLED, TOX21_COLUMNS = 0.8, 12


def scaffolds(name: str, folder: Path, draw: Draw) -> Posed:
    """OGB's `train` and `val` rows against its `test`, or in development `train` against `val`."""
    table = pl.read_csv(MOLECULES / f"{name}_ogb.csv").select("smiles", "split", label=pl.nth(1))
    if draw.development:
        table = table.filter(pl.col("split") != "test")
    tested = (table["split"] == ("val" if draw.development else "test")).to_numpy()
    hidden(table.drop("split"), "label", ~tested).write_csv(file := folder / "molecules.csv")
    numbers = table["label"].dtype.is_float()
    kind, column = ("Regressor", "prediction") if numbers else ("Classifier", "p_1")
    problem = Problem(f"Graph{kind}", {"molecules": file, "label": "label"}, draw.seed)
    return problem, held_back(tested, **{column: table["label"]})


def tox21(folder: Path, draw: Draw, labelled: float = TOX21_LABELLED) -> Posed:
    """A random part keeps its labels. No side is scored on the SMILES that RDKit refuses."""
    from rdkit import Chem, rdBase

    table = pl.read_csv(MOLECULES / "tox21.csv")
    labels = table.columns[:TOX21_COLUMNS]
    shown = at_random(len(table), labelled * len(table), draw.seed)
    hidden(table, labels, shown).write_csv(file := folder / "tox21.csv")
    with rdBase.BlockLogs():
        tested = [
            not s and bool(Chem.MolFromSmiles(each))
            for s, each in zip(shown, table["smiles"], strict=True)
        ]
    truth = held_back(pl.Series(tested), **{f"p_{name}": table[name] for name in labels})
    return Problem("GraphClassifier", {"molecules": file, "label": labels}, draw.seed), truth


def bbbp_as_published(folder: Path, draw: Draw) -> Posed:
    """Every row has its label, so there is an estimate and no score."""
    data = {"molecules": MOLECULES / "BBBP.csv", "label": "p_np"}
    return Problem("GraphClassifier", data, draw.seed), pl.DataFrame(schema={"row": pl.UInt32})
