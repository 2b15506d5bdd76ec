"""Ways to divide labelled rows into train, val and test."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hopstack.graph.labels import Groups, Labels, Split
from hopstack.graph.task import Task
from hopstack.pipeline.domains import SPLITTERS, splitter_for
from hopstack.runtime.messages import InputError, note, unknown_name
from hopstack.targets.categorical import categorical
from hopstack.targets.classes import Classes
from hopstack.targets.examples import Examples
from hopstack.validation.splitter import GroupSplitter

VAL_ROWS, TEST_ROWS = 500, 1000
_MOST_DRAWS = 100
# The splits that are no folds, each with an example.
_DRAWN = {
    "public": "public",
    "rate": "rate:0.005",
    "per-class": "per-class:3",
    "random": "random:30",
}
_EXAMPLE_COUNTS = {"folds": 10, "time": 4}


def make_splits(
    task: Task,
    spec: str,
    runs: int,
    seed: int,
    validation: bool,
    find_copies: Callable[[], np.ndarray | None] = lambda: None,
) -> list[Split]:
    """A split for each run, or for each fold of each run. Only labelled rows are in any part.

    Args:
        spec: `public` cycles through the task's own. `rate:R` trains on that share of each class,
            rounded up, `per-class:K` on K rows of each class, and `random:K` on any K rows. Of the
            other rows, these three test 1,000 and validate on 500, or two thirds and one third if
            there are fewer. Any other name is one of `SPLITTERS`, with its number of folds, which
            have no validation part.
        validation: Without it the validation part is empty, and the other two stay the same.
        find_copies: It gives a number for each labelled row. Folds keep those that share one
            together, and a draw takes only the first of them. `public` does not ask.
    """
    (kind, amount), labels = _parse(spec), task.labels
    assert labels is not None
    if runs < 1:
        raise InputError(f"The number of runs must be at least 1, not {runs}.")
    if task.dated is not None and kind not in ("public", "time"):
        raise InputError(f"The split {spec!r} would train on the future. With `time`, use time:4.")
    examples = labels.examples(labels.known)
    rows, generators = examples.rows, np.random.default_rng(seed).spawn(runs)
    if (copies := None if kind == "public" else find_copies()) is not None:
        note("guessed", "Some labelled rows are copies of each other, so no split separates them.")
    if kind == "public":
        splits = _cycle(task.splits, labels.known, runs)
    elif kind in _DRAWN:
        if copies is not None:
            examples = examples.take(np.sort(np.unique(copies, return_index=True)[1]))
        splits = [_draw_two_classes(labels, examples, spec, random) for random in generators]
    else:
        splitter = splitter_for(task, rows, kind, int(amount))
        splitter = splitter if copies is None else splitter.joining(rows, copies, len(task))
        runs_of_folds = [splitter.split(examples, int(amount), random) for random in generators]
        if (count := len(runs_of_folds[0])) < amount:
            noun = "labelled " * isinstance(splitter, GroupSplitter) + splitter.noun
            raise InputError(
                f"The split {spec!r} has more folds than the {count} {noun} that can be held out."
            )
        pairs = (fold for folds in runs_of_folds for fold in folds)
        splits = [_split(len(labels), rows[train], rows[:0], rows[held]) for train, held in pairs]

    for split in splits:
        if not (split.train.any() and split.test.any()):
            raise InputError(
                f"The split {spec!r} leaves none of the {len(rows):,} labelled rows for "
                f"{'testing' if split.train.any() else 'training'}. Try another, such as folds:5."
            )
    return [replace(split, val=split.val & validation) for split in splits]


def warn_of_shared_groups(groups: Groups | None, split: Split) -> None:
    if groups is not None and np.isin(groups.codes[split.test], groups.codes[split.train]).any():
        note(
            "warning",
            f"Some {groups.noun} have both training and test rows, so the test score is too high "
            "for new groups. To keep each group together, run evaluate with the split group:5.",
        )


def _parse(spec: str) -> tuple[str, float]:
    kind, _, text = spec.strip().lower().partition(":")
    examples = _DRAWN | {name: f"{name}:{_EXAMPLE_COUNTS.get(name, 5)}" for name in SPLITTERS}
    if kind not in examples:
        raise unknown_name("split", spec, examples.values())
    try:
        amount = float(text or (kind in SPLITTERS and SPLITTERS[kind].usual_count) or "")
    except ValueError:
        amount = math.nan
    if kind == "public":
        valid, needs = not text, "no number"
    elif kind == "rate":
        valid, needs = 0 < amount < 1, "a share between 0 and 1"
    else:
        least = 1 if kind in (*_DRAWN, "time") else 2
        valid, needs = amount.is_integer() and amount >= least, f"a whole number from {least} up"
    if not valid:
        raise InputError(f"The split {spec!r} needs {needs}, as in {examples[kind]}.")
    return kind, amount


def _cycle(own_splits: tuple[Split, ...], known: np.ndarray, runs: int) -> list[Split]:
    if not own_splits:
        raise InputError(
            "The data has no split of its own for 'public' to use. "
            "Name a column with `split_column`, or use another split, such as folds:10."
        )
    chosen = (own_splits[run % len(own_splits)] for run in range(runs))
    return [Split(own.train & known, own.val & known, own.test & known) for own in chosen]


def _draw_two_classes(
    labels: Labels, examples: Examples, spec: str, random: np.random.Generator
) -> Split:
    """A random draw may hold one class, from which nothing can be learned. Then draw again."""
    for _ in range(_MOST_DRAWS):
        split = _draw(len(labels), examples, *_parse(spec), random)
        if labels.target.is_enough(labels.values[split.train]):
            break
    return split


def _draw(
    size: int, examples: Examples, kind: str, amount: float, random: np.random.Generator
) -> Split:
    shuffled = examples.take(random.permutation(len(examples)))
    if kind == "random" or (kind == "rate" and not isinstance(examples.target, Classes)):
        groups = [shuffled.rows]
    else:
        members = categorical(examples.target).members(shuffled.values).tocsc()
        groups = np.split(shuffled.rows[members.indices], members.indptr[1:-1])
    # Rounded first, because 100 × 0.07 is a little over 7 in floating point.
    counts = [round(len(group) * amount, 9) if kind == "rate" else amount for group in groups]
    chosen = [group[: math.ceil(count)] for group, count in zip(groups, counts, strict=True)]
    train = np.concatenate([shuffled.rows[:0], *chosen])
    # Shuffled afresh: the front of the first order has been emptied of the rare classes.
    rest = random.permutation(np.setdiff1d(examples.rows, train))
    val_size = min(VAL_ROWS, len(rest) // 3)
    return _split(size, train, rest[:val_size], rest[val_size : val_size + TEST_ROWS])


def _split(size: int, *parts: np.ndarray) -> Split:
    return Split(*(np.bincount(rows, minlength=size) > 0 for rows in parts))
