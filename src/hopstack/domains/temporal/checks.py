"""Whether later dated data suits a fit: its edge types, its own columns and its dates."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.graph.assembly.edges import AGAINST
from hopstack.graph.dataset import Dataset
from hopstack.graph.labels import LabelHistory
from hopstack.graph.tables import EdgeType
from hopstack.graph.task import Task
from hopstack.runtime.messages import InputError, counted, listed, note
from hopstack.schema.times import ALWAYS, span_in_words


def matched_edge_types(
    dataset: Dataset, fitted: dict[str, list[str]], timed: Collection[str]
) -> dict[str, EdgeType]:
    """Under the fit's names, given its edge types' ends. Those that are `timed` need dates."""
    found = {name: _edge_type(dataset, name, fitted) for name in fitted}
    for name in sorted(timed):
        if len(found[name]) and dataset.times_of(found[name]).max() == ALWAYS:
            raise InputError(
                f"The model was fitted with a date for each of the edges {name!r}, which this data "
                "lacks. Give that column under the same name, or name it with `time`."
            )
    if new := [
        k for k, each in dataset.edge_types.items() if len(each) and each not in found.values()
    ]:
        note("warning", f"Ignored the edges {listed(new)}, since there were none in training.")
    return found


def _edge_type(dataset: Dataset, name: str, fitted: dict[str, list[str]]) -> EdgeType:
    """By name, or else the one that has taken its place, as a later file's would."""

    def is_alike(other: str, ends: list[str]) -> bool:
        return ends == fitted[name] and other.endswith(AGAINST) == name.endswith(AGAINST)

    here = {k: e for k, e in dataset.edge_types.items() if is_alike(k, [e.source, e.target])}
    if name in here:
        return here[name]
    gone = [each for each, ends in fitted.items() if is_alike(each, ends) and each not in here]
    new = [each for each in here if each not in fitted]
    if len(gone) == len(new) == 1:
        return here[new[0]]
    raise InputError(
        f"The model was fitted with the edges {name!r}, which this data lacks. Give the same files "
        "or tables as for the fit, under the same names."
    )


def with_own_columns(task: Task, names: list[str]) -> Task:
    """An entity that `at` makes has no row, and so none of these columns of one."""
    if not names:
        return task
    if not (columns := task.table.columns).width:
        empty = pl.repeat(None, len(task), dtype=pl.String, eager=True)
        columns = pl.DataFrame(dict.fromkeys(names, empty))
    blank = columns.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
    if len(asked := blank[~task.known]) and asked.all():
        note(
            "warning",
            f"The model learned from {listed(names)}, which the rows to predict lack, so it may do "
            "worse than its estimate. Give them those columns, or fit with `ignore`.",
        )
    return replace(task, table=replace(task.table, columns=columns))


def check_length_of_log(dataset: Dataset, earlier: LabelHistory, longest_span: float) -> None:
    """Refuse a log of only the events since the fit, in which every node would seem to be new."""
    first, last = dataset.period
    if ALWAYS < earlier.times.max(initial=ALWAYS) < first <= last < first + longest_span:
        raise InputError(
            f"The events cover only {span_in_words(last - first)}, all after the last training "
            f"label, but the model looks back {span_in_words(longest_span)} or more. Give `events` "
            "the earlier rows too, and not only the new ones."
        )


def warn_of_dates(
    dataset: Dataset, task: Task, earlier: LabelHistory, patience: float, has_events: bool
) -> None:
    """Where the entities, or their history, lie too early or too late for a fit."""
    entities, (first, last) = task.dated, dataset.period
    assert entities is not None
    learned = earlier.times.max(initial=ALWAYS)
    asked = entities.times[~task.known & task.asked]
    if count := int(np.sum(asked <= learned + entities.lag)):
        text = (
            "The model learned from labels that became known after the date of "
            f"{counted(count, 'unlabelled row')}"
        )
        note("warning", f"{text}, so the estimate does not apply to those rows.", count)
    if has_events and ALWAYS < learned < first < np.inf:
        note(
            "warning",
            f"The data begins on {entities.written(first)}, after the last training label, so the "
            "nodes will seem to have no earlier history. Give the earlier rows too.",
        )
    if last > ALWAYS and (count := int(np.sum(entities.times > last + patience))):
        note(
            "warning",
            f"The last event is on {entities.written(last)}, up to "
            f"{span_in_words(entities.times.max() - last)} before {counted(count, 'row')} to "
            "predict. They will look inactive because of that gap. Give more recent data, or "
            "predict for an earlier date.",
            count,
        )
