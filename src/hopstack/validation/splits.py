"""Ways to divide labelled rows into train, val and test."""

import math
from dataclasses import replace

import numpy as np

from hopstack.chemistry.structures import Structures
from hopstack.domains.molecules.splitter import ScaffoldSplitter, with_twins
from hopstack.domains.temporal.splitter import forward_splits
from hopstack.graph.history import History
from hopstack.graph.labels import Groups, Labels, Split
from hopstack.runtime.messages import InputError, note, unknown_name
from hopstack.targets.categorical import categorical
from hopstack.targets.classes import Classes
from hopstack.targets.examples import Examples
from hopstack.validation.splitter import BY_ROW, GroupSplitter, Splitter

VAL_ROWS, TEST_ROWS = 500, 1000
_MOST_DRAWS = 100
_FOLDED = ("folds", "group", "scaffold")
_SCAFFOLD_FOLDS = "5"

_EXAMPLES = {
    "public": "public",
    "rate": "rate:0.005",
    "per-class": "per-class:3",
    "random": "random:30",
    "folds": "folds:10",
    "group": "group:5",
    "scaffold": "scaffold:5",
    "time": "time:4",
}


def make_splits(
    labels: Labels,
    own_splits: tuple[Split, ...],
    spec: str,
    runs: int,
    seed: int,
    validation: bool,
    groups: Groups | None = None,
    structures: Structures | None = None,
    history: History | None = None,
) -> list[Split]:
    """A split for each run, or for each fold of each run. Only labelled rows are in any part.

    Args:
        spec: `public` cycles through `own_splits`. `rate:R` trains on that share of each class,
            rounded up, `per-class:K` on K rows of each class, and `random:K` on any K rows. Of the
            other rows, these three test 1,000 and validate on 500, or two thirds and one third if
            there are fewer. `folds:K` is stratified cross-validation, with no validation part. It
            keeps `groups` whole, and `group:K` is the same but insists on them. With the
            `structures` of molecules it keeps twins together, and `scaffold:K` whole scaffolds.
            `time:N` tests each of the last N periods of a `history`, which takes no other split but
            its own.
        validation: Without it the validation part is empty, and the other two stay the same.
    """
    kind, amount = _parse(spec)
    if runs < 1:
        raise InputError(f"The number of runs must be at least 1, not {runs}.")
    examples = labels.examples(labels.known)
    rows = examples.rows
    generators = np.random.default_rng(seed).spawn(runs)
    if kind == "time" and history is None:
        raise InputError(f"The split {spec!r} needs dates. Name their column with --time.")
    if kind == "public":
        splits = _cycle(own_splits, labels.known, runs)
    elif history is not None:
        if kind != "time":
            raise InputError(
                f"The split {spec!r} would train on the future. With --time, use time:4."
            )
        splits = forward_splits(history, labels.known, int(amount)) * runs
    elif kind in _FOLDED:
        if kind == "group" and groups is None:
            raise InputError(f"The split {spec!r} needs groups. Name their column with --group.")
        folds: Splitter = BY_ROW if groups is None else GroupSplitter(groups.codes, groups.noun)
        if structures is not None:
            folds = (ScaffoldSplitter.over if kind == "scaffold" else with_twins)(
                folds, structures, rows
            )
        elif kind == "scaffold":
            raise InputError(f"The split {spec!r} needs molecules. Give them with --molecules.")
        if amount > (count := len(np.unique(folds.groups(rows)))):
            noun = f"labelled {folds.noun}" if isinstance(folds, GroupSplitter) else "labels"
            raise InputError(f"The split {spec!r} has more folds than the {count} {noun}.")
        splits = [
            _split(len(labels), rows[train], rows[:0], rows[held])
            for generator in generators
            for train, held in folds.split(examples, int(amount), generator)
        ]
    else:
        splits = [_draw_two_classes(labels, examples, spec, random) for random in generators]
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
            "for new groups. The split group:5 of evaluate keeps them whole.",
        )


def _parse(spec: str) -> tuple[str, float]:
    kind, _, text = spec.strip().lower().partition(":")
    if kind not in _EXAMPLES:
        raise unknown_name("split", spec, _EXAMPLES.values())
    try:
        amount = float(text or (_SCAFFOLD_FOLDS if kind == "scaffold" else ""))
    except ValueError:
        amount = math.nan
    if kind == "public":
        valid, needs = not text, "no number"
    elif kind == "rate":
        valid, needs = 0 < amount < 1, "a share between 0 and 1"
    else:
        least = 2 if kind in _FOLDED else 1
        valid, needs = amount.is_integer() and amount >= least, f"a whole number from {least} up"
    if not valid:
        raise InputError(f"The split {spec!r} needs {needs}, as in {_EXAMPLES[kind]}.")
    return kind, amount


def _cycle(own_splits: tuple[Split, ...], known: np.ndarray, runs: int) -> list[Split]:
    if not own_splits:
        raise InputError(
            "The data has no split of its own for 'public' to use. "
            "Name a column with --split-column, or use another split, such as folds:10."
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
