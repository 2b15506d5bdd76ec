import numpy as np
import polars as pl
import pytest
from compounds import RINGS, compounds
from generated import blocks_of, task_of, validation_of

from hopstack import InputError, read_graphs
from hopstack.pipeline.splits import make_splits
from hopstack.validation.held_out import HeldOut

pytest.importorskip("rdkit")

ROWS = pl.int_range(pl.len())


def read(table, shown=True):
    table = table.select("smiles", pl.when(shown).then("active"))
    return read_graphs(molecules=table, label="active")


def structures_of(molecules):
    return molecules.task.entities.structures


def folds_of(molecules):
    trials = validation_of(molecules).folds.trials(blocks_of(molecules).labels, 4, 0)
    return [(seen.train.rows, held.rows) for seen, held in trials]


def parted(kinds, folds):
    assert len(folds) > 1
    return any(np.isin(kinds[held], kinds[seen]).any() for seen, held in folds)


@pytest.mark.parametrize(
    ("shown", "new"), [(ROWS < 40, True), (ROWS % 3 > 0, False)], ids=["new", "old"]
)
def test_the_folds_have_new_scaffolds_if_the_rows_to_predict_have(shown, new):
    molecules = read(compounds(), shown)
    assert parted(structures_of(molecules).scaffolds, folds_of(molecules)) != new


def test_held_out_relatives_and_like_answers_count_for_more():
    """The last 48 rows are one series, of which the first half have labels."""
    series = [f"c1ccc2nc({ring})ccc2c1" for ring in ("C3CC3", "C3CCC3", "C3CCCC3")]
    series += [each.replace("C3C", "C3O") for each in series]
    molecules = read(compounds(RINGS + series), ROWS < 88)
    blocks, matching, rows = blocks_of(molecules), validation_of(molecules), np.arange(88)

    def weights(held, rest):
        held_out = HeldOut(blocks.known, np.c_[held, 1 - held], "")
        return matching.judged(held_out, lambda: np.tile([rest, 1 - rest], (112, 1)))[0].weights

    even = weights(np.full(88, 0.5), 0.5)
    assert even[64:].mean() > 2 * even[:64].mean()
    tilted = weights(np.where(rows % 2, 0.9, 0.5), 0.5)
    assert tilted[::2].mean() > 3 * tilted[1::2].mean()


def test_twins_stay_in_one_fold():
    salts = compounds().with_columns(pl.col("smiles") + ".Cl").head(20)
    molecules = read(pl.concat([compounds(), salts]))
    assert not parted(structures_of(molecules).twins, folds_of(molecules))


@pytest.mark.parametrize(
    ("spec", "count", "whole"), [("scaffold", 5, "scaffolds"), ("folds:3", 3, "twins")]
)
def test_evaluates_splits_test_each_valid_row_once(spec, count, whole):
    table = pl.concat([compounds()] * 2).with_columns(pl.col("smiles").replace("C1CC1C", "?"))
    molecules = read(table)
    structures = structures_of(molecules)
    splits = make_splits(molecules.task, spec, 1, 0, True)
    assert len(splits) == count
    assert np.array_equal(sum(split.test for split in splits), structures.valid)
    assert not parted(getattr(structures, whole), [(s.train, s.test) for s in splits])


def test_a_split_by_scaffold_needs_enough_of_them():
    molecules = read(compounds().head(16))
    with pytest.raises(InputError, match="more folds than the 2 labelled scaffolds"):
        make_splits(molecules.task, "scaffold", 1, 0, True)
    with pytest.raises(InputError, match="needs molecules"):
        make_splits(task_of(molecules.labels), "scaffold", 1, 0, True)
