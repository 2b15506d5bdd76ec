"""Every experiment by name, and the cells that a user's filters pick."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache

from hopstack.papers import ceiling, missing_half
from hopstack.papers.experiment import Cell, Experiment
from hopstack.papers.figures import FIGURES
from hopstack.runtime.messages import InputError, unknown_name


@cache
def experiments() -> dict[str, Experiment]:
    found = [*ceiling.experiments(), *missing_half.experiments()]
    for name, figure in FIGURES.items():
        cells = (Cell(f"{name}/{p.name}", p, p.runs, p.name) for p in figure.parts)
        found.append(Experiment(name, figure.title, tuple(cells)))
    return {experiment.name: experiment for experiment in found}


def select(experiment: str | None, filters: Sequence[str] = ()) -> list[Cell]:
    """The cells of one experiment, or of all, that pass any filter.

    A cell passes if each word of the filter matches one part of its name.

    >>> [cell.name for cell in select("ceiling-3", ["krylov c[oi]* public"])]
    ['ceiling-3/krylov/cora/public', 'ceiling-3/krylov/citeseer/public']
    """
    known = experiments()
    if experiment is not None and experiment.lower() not in known:
        raise unknown_name("experiment", experiment, known)
    chosen = known.values() if experiment is None else [known[experiment.lower()]]
    cells = [cell for each in chosen for cell in each.cells]
    for words in filters:
        if not any(_passes(cell, words) for cell in cells):
            raise InputError(
                f"No cell matches `only={words!r}`. Give parts of a name such as "
                f"{cells[-1].name}. `list_cells` shows the names."
            )
    return [cell for cell in cells if not filters or any(_passes(cell, f) for f in filters)]


def _passes(cell: Cell, words: str) -> bool:
    parts = cell.name.lower().split("/")
    wanted = words.lower().replace("/", " ").split()
    return all(any(fnmatchcase(part, word) for part in parts) for word in wanted)
