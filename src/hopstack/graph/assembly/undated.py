"""Finding the dates of the predicted rows and of their events, in data read without `time`."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from hopstack.graph.assembly.given import Tables
from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset
from hopstack.graph.row_dates import RowDates
from hopstack.graph.tables import EdgeType, FeatureTable
from hopstack.runtime.messages import InputError
from hopstack.schema.ids import positions_in
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table
from hopstack.schema.time_columns import seconds_in
from hopstack.schema.times import DAY, are_births, date_columns

# So many keys are followed, as from a customer to the payments of its orders.
_DEEPEST = 3


def row_dates(data: Data, given: Tables, roles: Roles) -> RowDates | None:
    """`None` if the predicted rows have no date, and so no `time` could place them."""
    dataset, ids = data.dataset, data.dataset.nodes.ids
    own = _dates(dataset.nodes)
    if given.labels is not None:
        for name, (nodes, times) in _of_file(given.labels, ["id"], data, roles).items():
            own.setdefault(name, _latest(nodes, times, len(ids)))
    keys = [e for e in dataset.edge_types.values() if _is_key(e, data)]
    for key in (key for key in keys if key.source == dataset.predicted) if not own else ():
        for name, times in _dates(dataset.node_types[key.target]).items():
            own[f"{key.target}.{name}"] = _latest(key.starts, times[key.ends], len(ids))
    if not own:
        return None
    last = dict(_last_events(dataset, keys, [dataset.predicted])) if given.database else {}
    for table in given.edges:
        for nodes, times in _of_file(table, ["source", "target"], data, roles).values():
            last[table.name] = np.fmax(
                last.get(table.name, np.nan), _latest(nodes, times, len(ids))
            )
    latest = np.fmax.reduce([np.full(len(ids), np.nan), *last.values()])
    own = {k: v for k, v in own.items() if not (np.isnan(v).all() or are_births(latest - v))}
    if not own:
        return None
    # A row begins at the date that all have, and that comes first.
    order = sorted(own, key=lambda k: (round(np.isnan(own[k]).mean(), 1), np.nanmedian(own[k])))
    # What is made with a row, such as the lines of an order, does not follow it.
    after = {k: np.where(v - own[order[0]] >= DAY, v - own[order[0]], 0) for k, v in last.items()}
    return RowDates(ids, {name: own[name] for name in order}, after, bool(data.splits))


def _is_key(edges: EdgeType, data: Data) -> bool:
    declared = any(key.startswith(f"{edges.name}=") for key in data.schema.foreign_keys)
    return declared and edges.source != edges.target


def _dates(table: FeatureTable | Table) -> dict[str, np.ndarray]:
    cells, found = table if isinstance(table, Table) else Table(table.columns, ""), {}
    for name in date_columns(cells):
        with suppress(InputError):
            found[name] = seconds_in(cells, name)
    return found


def _latest(nodes: np.ndarray, times: np.ndarray, count: int) -> np.ndarray:
    """For each node. Node −1 is none."""
    latest = np.full(count + 1, np.nan)
    np.fmax.at(latest, nodes, times)
    return latest[:-1]


def _of_file(
    table: Table, naming: list[str], data: Data, roles: Roles
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each column of dates, the nodes in the columns of these roles, and the date of each."""
    told = [getattr(roles, role) and table.find(getattr(roles, role)) for role in naming]
    inferred = [table.schema.roles.get(role) or table.known_as(role) for role in naming]
    names = [name for a, b in zip(told, inferred, strict=True) if (name := a or b)]
    dates = _dates(roles.usable(table).without([*names, *map(table.find, roles.label_names)]))
    names = [name for name in names if name not in map(table.find, roles.other_kind)]
    if not (names and dates):
        return {}
    nodes = np.concatenate([positions_in(table.text(name), data.ids) for name in names])
    return {name: (nodes, np.tile(times, len(names))) for name, times in dates.items()}


def _last_events(
    dataset: Dataset, keys: list[EdgeType], path: list[str]
) -> Iterator[tuple[str, np.ndarray]]:
    """Each dated table that points to the last of these node types, with each node's last date."""
    count = dataset.sizes[path[-1]]
    for name, edges in dataset.edge_types.items():
        sides = [(edges.source, edges.starts), (edges.target, edges.ends)]
        if ends := [nodes for node_type, nodes in sides if node_type == path[-1]]:
            for times in [*_dates(edges).values()][:1]:
                yield repr(name), _latest(np.concatenate(ends), np.tile(times, len(ends)), count)
    for key in (key for key in keys if key.target == path[-1] and key.source not in path):
        own = [(repr(key.source), each) for each in _dates(dataset.node_types[key.source]).values()]
        below = _last_events(dataset, keys, [*path, key.source]) if len(path) < _DEEPEST else ()
        for name, times in (*own[:1], *below):
            yield name, _latest(key.ends, times[key.starts], count)
