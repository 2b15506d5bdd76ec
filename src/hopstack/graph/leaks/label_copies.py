"""The labels over again: in one-hot form, or in a dated table."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from hopstack.graph.data import Data
from hopstack.graph.labels import Labels
from hopstack.graph.leaks.readings import Source
from hopstack.graph.leaks.removal import sources_in
from hopstack.graph.tables import FeatureTable
from hopstack.runtime.messages import listed, note_left_out
from hopstack.schema.cells import as_text
from hopstack.schema.guesses import Guess
from hopstack.schema.role_columns import role_name
from hopstack.schema.table import COLUMN_TYPES
from hopstack.targets.categorical import class_keys
from hopstack.targets.classes import Classes

# Among fewer labelled rows, fair features could agree with the labels by chance.
_FEWEST_ROWS = 10


def one_hot_copies(data: Data, labels: Labels) -> list[Source]:
    nodes, dated = data.dataset.nodes, data.task.dated
    if not (data.task.entities.share_ids or (dated is not None and dated.own_rows)):
        return []
    found = _one_hot(nodes.columns, labels.take(np.arange(len(nodes))))
    if copies := [name for name in found if nodes.column_types.get(name) not in COLUMN_TYPES]:
        Guess.LABEL_COPIES.say(len(copies), names=listed(copies), label=labels.name)
    return [Source("nodes", "", name) for name in copies]


def dated_copies(data: Data, labels: Labels, seen: np.ndarray) -> Iterator[Source]:
    """A table that repeats the dated labels would show each before its horizon has passed."""
    if data.task.dated is None:
        return

    def counts(times: np.ndarray, cells: pl.Series) -> pl.DataFrame:
        pairs = pl.DataFrame({"time": times, "label": class_keys(as_text(cells))})
        return pairs.drop_nulls().group_by(pl.all()).len()

    rows, dataset = np.flatnonzero(seen & labels.known), data.dataset
    ours = counts(data.task.dated.times[rows], labels.target.text(labels.values[rows]))
    tables: dict[str, Mapping[str, FeatureTable]] = {
        "other nodes": dataset.node_types,
        "edges": dataset.edge_types,
    }
    for source in sources_in(data):
        if source.kind not in tables or source.column.casefold() != labels.name.casefold():
            continue
        if (table := tables[source.kind][source.table]).times is not None:
            theirs = counts(table.times, table.columns[source.column])
            if 2 * ours.join(theirs, on=ours.columns, how="semi")["len"].sum() > ours["len"].sum():
                note_left_out("repaired", f"Left out {source}, which repeats the labels.")
                yield source


def _one_hot(columns: pl.DataFrame, labels: Labels) -> list[str]:
    """Those that are called after the class that they mark, or complete a label of 0 and 1."""
    if not isinstance(labels.target, Classes) or labels.known.sum() < _FEWEST_ROWS:
        return []
    classes = [role_name(str(name)) for name in labels.classes]
    codes, rows = labels.values[labels.known], np.flatnonzero(labels.known)
    binary = classes in (["0", "1"], ["false", "true"])
    numeric = columns.select(pl.selectors.numeric() | pl.selectors.boolean())
    if binary and numeric.width:  # A few rows rule out nearly all of a wide table.
        marks = numeric[rows[codes == 1][:100]].to_numpy().astype(bool).any(axis=0)
        names = np.array(numeric.columns)[~marks].tolist()
    else:
        endings = tuple(filter(None, classes))
        names = [name for name in numeric.columns if role_name(name).endswith(endings)]
    flags = {
        name: marked
        for name in names
        if (marked := _as_flags(numeric[name].gather(rows))) is not None
    }
    if binary:
        others = [name for name, marked in flags.items() if not marked[codes == 1].any()]
        stem = labels.name.rpartition("_")[0]  # As in club_a and club_b, from get_dummies.
        akin = len(others) > 1 or (bool(stem) and all(name.startswith(stem) for name in others))
        complete = (
            akin and len(others) > 0 and (sum(flags[name] for name in others) + codes == 1).all()
        )
        return others if complete else []
    return [
        name
        for name, marked in flags.items()
        if np.array_equal(marked, codes == (code := codes[marked.argmax()]))
        and role_name(name).endswith(classes[code])
    ]


def _as_flags(cells: pl.Series) -> np.ndarray | None:
    values = cells.cast(pl.Float32).to_numpy()
    return values == 1 if values.any() and ((values == 0) | (values == 1)).all() else None
