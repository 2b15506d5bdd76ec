import numpy as np
import polars as pl
import pytest
from generated import examples, task_of
from hypothesis import given
from hypothesis import strategies as st

from hopstack import InputError
from hopstack.graph.labels import Groups, Labels
from hopstack.pipeline.splits import make_splits
from hopstack.targets.examples import Supervision
from hopstack.validation.splitter import GroupSplitter


@given(st.lists(st.integers(0, 9), min_size=2, max_size=60), st.integers(2, 6))
def test_each_row_is_held_out_once_and_no_group_is_divided(groups, count):
    groups = np.array(groups)
    folds = GroupSplitter(groups, "groups").split(examples(np.arange(len(groups)) % 2), count, 0)
    assert len(folds) == min(count, len(set(groups)))
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(len(groups)))
    assert not any(set(groups[kept]) & set(groups[held]) for kept, held in folds)


def test_a_large_group_gets_a_fold_to_itself():
    groups = np.append(np.arange(1, 41), np.zeros(20, int))
    folds = GroupSplitter(groups, "groups").split(examples(np.arange(60) >= 40, 2), 3, 0)
    assert [len(held) for _, held in folds] == [20, 20, 20]


def test_unfair_validation_labels_are_held_out_with_their_groups_and_never_trained_on():
    everything, groups = examples(np.arange(40) % 2), np.arange(40) % 10
    labels = Supervision(everything.take(np.arange(20)), everything.take(np.arange(20, 40)))
    trials = GroupSplitter(groups, "groups", fair_validation=False).trials(labels, 5, 0)
    assert sorted(np.concatenate([held.rows for _, held in trials])) == list(range(40))
    for seen, held in trials:
        assert seen.train.rows.max() < 20 <= seen.val.rows.min()
        assert not set(groups[held.rows]) & set(groups[[*seen.train.rows, *seen.val.rows]])


@pytest.mark.parametrize("spec", ["group:4", "folds:4"])
def test_a_split_into_folds_keeps_groups_whole(spec):
    groups = Groups.of("ward", pl.Series(np.arange(40) // 5))
    splits = make_splits(
        task_of(Labels.from_values(np.arange(40) % 2), (), groups), spec, 1, 0, True
    )
    assert sum(split.test for split in splits).tolist() == [1] * 40
    for split in splits:
        assert not set(groups.codes[split.train]) & set(groups.codes[split.test])


def test_a_split_by_group_needs_enough_groups():
    labels, groups = Labels.from_values([0, 1] * 4), Groups.of("ward", pl.Series([0, 0, 1, 1] * 2))
    with pytest.raises(InputError, match="`group`"):
        make_splits(task_of(labels), "group:2", 1, 0, True)
    with pytest.raises(InputError, match="more folds than the 2 labelled groups of 'ward'"):
        make_splits(task_of(labels, (), groups), "group:3", 1, 0, True)
