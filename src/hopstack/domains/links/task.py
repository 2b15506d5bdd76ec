"""Any graph, log or database as a task about its links."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.domains.links.leaks import without_counts
from hopstack.domains.links.relations import Relation, relations_from
from hopstack.graph.adjacency import no_edges
from hopstack.graph.assembly.edge_rows import weights_in
from hopstack.graph.assembly.events.calendar import said_of_thin_end, whole_until
from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import DatedNodes
from hopstack.graph.leaks.check import announced
from hopstack.graph.leaks.overwritten import in_catalogues
from hopstack.graph.leaks.removal import without
from hopstack.graph.pairs import IS_LINK, Pairs
from hopstack.graph.tables import EdgeType, NodeType
from hopstack.graph.task import Task
from hopstack.runtime.messages import InputError, counted, listed, note, note_left_out, unknown_name
from hopstack.schema.node_types import are_named_alike
from hopstack.schema.schema import TableSchema
from hopstack.schema.table import Table
from hopstack.schema.times import ALWAYS, DAY, date_columns


def as_links(data: Data, relation: str | None = None, to_fit: bool = False) -> Data:
    """With a task of `Pairs`, and a dataset of only the links, their evidence and their nodes.

    With dates, nothing is left of what came from `at` on.
    """
    dataset, dated, options = data.dataset, data.task.dated, data.schema.options
    if data.task.entities.level != "nodes":
        raise InputError("Links are predicted in one graph, and this data holds many.")
    found = [*relations_from(data, dataset.predicted)]
    chosen = _chosen(found, data, relation, say=to_fit)
    chosen, rest = _parted(chosen)
    links = _weighed(chosen, data)
    if dated is not None and links.times is None:
        raise InputError(
            f"The links of {chosen.table!r} have no dates. Name their column with `time`."
        )
    if to_fit and not options.time:
        _refuse_dates(chosen, dataset)
    if to_fit and options.task != "links":
        _refuse_two_types_as_one(links, data)
    edge_types = [links, *rest, *_evidence(chosen, found, data)]
    pairs = Pairs(np.arange(len(dataset.nodes)), links.name, dataset.directed)
    if dated is not None and to_fit:
        ends = dict.fromkeys([links.target, links.source])
        # Beyond a log that `at` has cut short, a date may be of a later event, and not planned.
        end = np.inf if dated.calendar and dated.calendar.is_cut else dataset.period[1] + DAY
        late = in_catalogues(dataset, ends, dated, ALWAYS, end)
        # The columns of the links' own rows are not read.
        used = {each: why for each, why in late if each.table in ("", links.target)}
        dataset = without(data, announced(used)).dataset
    dataset = _with_only(dataset, edge_types)
    if dated is not None:
        at = dated.at if dated.at < np.inf else (data.dataset.period[1] // DAY + 1) * DAY
        dataset = _known_before(dataset, at)
        # An event has a direction, such as who wrote to whom.
        directed = dataset.directed or not (links.symmetric or options.undirected)
        active = dataset.nodes.ids.is_in(data.ids.implode()) if options.active else True
        sources = np.flatnonzero(np.ones(len(dataset.nodes), bool) & np.asarray(active))
        pairs = Pairs(sources, links.name, directed, at, dated.horizon or None, dated.counted_in)
        pairs = replace(pairs, whole_until=_whole_until(links, dated, at)) if to_fit else pairs
    elif to_fit:
        dataset = without_counts(dataset, links)
    task = Task(pairs, NodeType(dataset.nodes.ids.gather(pairs.sources)))
    return data.changed(dataset=dataset, task=task)


def _chosen(found: list[Relation], data: Data, relation: str | None, say: bool) -> Relation:
    schema, predicted = data.schema, data.dataset.predicted
    if schema.table is not None and relation is None:  # Not a key of the predicted table's own.
        found = [each for each in found if each.keys]
    if (log := schema.tables.get("events")) and relation is None:
        found = _of_log(found, log, schema.options.target)
    if not found or data.dataset.link_nearest:
        raise InputError(
            "There are no links to learn from. Give them with `edges`, or as `events` with "
            "`target`. In a database, the links are a table with one foreign key that leads to "
            "`nodes` and another to the table of targets."
        )
    if name := relation or schema.events:
        names = [(each.table, ".".join([each.table, *each.keys[:1]])) for each in found]
        named = [each for each, both in zip(found, names, strict=True) if _is_among(name, both)]
        if not named and relation:
            raise unknown_name(f"relation of {predicted!r} called", name, dict(names))
        if not (found := named):
            raise InputError(
                f"The rows of {name!r} do not refer to anything that could be recommended. Name "
                "another table with `events`, or add a key with `key`."
            )
    if not any(each.keys for each in found):
        if schema.options.edge_type and len(found) > 1:
            types = listed((each.table for each in found), "or")
            raise InputError(f"Name the type of edges to predict with `relation`: {types}.")
        return found[0]
    found = [each for each in found if each.keys]
    if target := schema.options.target:
        fitting = [
            e
            for e in found
            if _is_among(target, (e.keys[1], f"{e.table}.{e.keys[1]}", e.edges.target))
        ]
        if not fitting:
            raise unknown_name("key for `target` called", target, {e.keys[1]: 0 for e in found})
        found = fitting
    if others := [each for each in found if not each.mirrors(found[0])]:
        choices = [f"{each.keys[1]!r} of {each.table!r}" for each in (found[0], *others)]
        raise InputError(
            f"The links of {predicted!r} could lead to {' or '.join(dict.fromkeys(choices))}. Name "
            "the column with `target`, and its table with `relation` or `events`."
        )
    if say and not target:
        note("guessed", f"The links lead to {found[0].keys[1]!r} of {found[0].table!r}.")
    return found[0]


def _of_log(found: list[Relation], log: TableSchema, target: str | None) -> list[Relation]:
    """Those that lead from its column of ids."""
    others = [name for name in log.names if name != log.roles.get("id")]
    if target and not _is_among(target, others):
        raise unknown_name("other column of the events for `target` called", target, others)
    if not (found := [each for each in found if each.keys[:1] == (log.roles.get("id"),)]):
        raise InputError(
            "Cannot tell what to recommend. Use `target` to name the column: "
            f"{listed(others, 'or')}."
        )
    return found


def _is_among(name: str, names: Sequence[str]) -> bool:
    return name.strip().casefold() in map(str.casefold, names)


def _parted(relation: Relation) -> tuple[Relation, list[EdgeType]]:
    """The rows that pass `where` are the links, and the others are evidence."""
    if IS_LINK not in (edges := relation.edges).columns:
        return relation, []
    passes, name = edges.columns[IS_LINK].to_numpy(), f"other {relation.table}"
    rest = replace(edges, name=name, columns=pl.DataFrame()).take(np.flatnonzero(~passes))
    return replace(relation, edges=edges.take(np.flatnonzero(passes))), [rest]


def _weighed(relation: Relation, data: Data) -> EdgeType:
    """The links. A file of edges has had its weights read already, and a table has not."""
    links, column = replace(relation.edges, name=relation.table), data.schema.options.weight
    if column and relation.keys:
        table = Table(links.columns, repr(relation.table))
        links = replace(links, weights=weights_in(table, table.require(column), True, None))
    links = replace(links, columns=pl.DataFrame())
    if links.weights is not None and (count := int(np.sum(links.weights <= 0))):
        text = f"Left out {counted(count, 'row')} of {relation.table!r}"
        note("repaired", f"{text} with a weight of 0 or less.", count)
        return links.take(np.flatnonzero(links.weights > 0))
    return links


def _refuse_dates(relation: Relation, dataset: Dataset) -> None:
    """Links that are hidden at random are far easier to find than the next ones."""
    parents = {name: dataset.node_types[name] for name in relation.parents}
    for name, rows in ({relation.table: relation.edges} | parents).items():
        # A column without a name has only its cells to show that it counts Unix seconds.
        called = {re.sub(r"^column_\d+$", r"\g<0> timestamp", k): k for k in rows.columns.columns}
        cells = rows.columns.rename({name: longer for longer, name in called.items()})
        for column in map(called.get, date_columns(Table(cells, name))):
            raise InputError(
                f"The links are dated by {column!r} of {name!r}, so an estimate that ignores time "
                f"would be too high. Pass `time={column!r}` and `horizon` to predict the next "
                "links, or `time='none'` to predict those that are missing at any time."
            )


def _refuse_two_types_as_one(links: EdgeType, data: Data) -> None:
    """Tables that were read for labels may have put readers and books in one node type."""
    roles = (data.schema.tables.get("edges") or TableSchema()).roles
    names = [
        getattr(data.schema.options, end) or roles.get(end) or "" for end in ("source", "target")
    ]
    if links.source != links.target or data.schema.options.other_kind or are_named_alike(*names):
        return
    from scipy.sparse.csgraph import connected_components

    matrix = data.dataset.matrix
    # A graph is bipartite if its double cover has twice as many components.
    cover = sparse.block_array([[None, matrix], [matrix, None]])
    counts = [connected_components(each, directed=False)[0] for each in (matrix, cover)]
    if matrix.nnz and counts[1] == 2 * counts[0]:
        raise InputError(
            f"{names[0]!r} and {names[1]!r} were read as one node type, but look like two. Read "
            "the data with `task='links'`."
        )


def _evidence(links: Relation, of_sources: list[Relation], data: Data) -> list[EdgeType]:
    """The other relations of either end, each once."""
    source, target = links.edges.source, links.edges.target
    of_targets = [] if source == target else relations_from(data, target)
    kept = [links]
    for each in (*of_sources, *(each for each in of_targets if each.edges.target != source)):
        # Without dates, what else the links' own rows name would still show a hidden link.
        shows = links.edges.times is None and {each.table, *each.parents} & {
            links.table,
            *links.parents,
        }
        same = any(each.mirrors(other) for other in kept)
        kept += [] if shows or same else [each]
    return [replace(each.edges, name=_name_of(each), columns=pl.DataFrame()) for each in kept[1:]]


def _name_of(relation: Relation) -> str:
    return f"{relation.table} ({' to '.join(relation.keys)})" if relation.keys else relation.table


def _whole_until(links: EdgeType, dated: DatedNodes, at: float) -> float:
    """A log of events has been looked at already, and a file of edges has not."""
    if dated.calendar is not None:
        return float(dated.calendar.end)
    assert links.times is not None
    times = np.sort(links.times[np.isfinite(links.times) & (links.times < at)])
    # A longer lull may be real, and then it is the best guide to the next period.
    if not len(times) or not at - DAY <= (whole := whole_until(times, at, dated)) < at:
        return at
    text, count = said_of_thin_end(times, whole, dated)
    note_left_out("guessed", f"{text}That period is left out of the training and the test.", count)
    return whole


def _with_only(dataset: Dataset, edge_types: list[EdgeType]) -> Dataset:
    ends = {name: dataset.node_types[name] for e in edge_types for name in (e.source, e.target)}
    by_name = {each.name: each for each in edge_types}
    return Dataset(ends, no_edges(len(dataset.nodes)), by_name, dataset.directed)


def _known_before(dataset: Dataset, at: float) -> Dataset:
    """Without later edges, and without the nodes that only those name."""
    for edges in dataset.edge_types.values():
        if edges.times is not None and not (early := edges.times < at).all():
            dataset = dataset.with_edge_types(edges.take(np.flatnonzero(early)))
    known = {name: nodes.since < at for name, nodes in dataset.node_types.items()}
    for edges in dataset.edge_types.values():
        known[edges.source][edges.starts] = known[edges.target][edges.ends] = True
    for name, mask in known.items():
        dataset = dataset if mask.all() else dataset.subgraph(np.flatnonzero(mask), name)
    return dataset
