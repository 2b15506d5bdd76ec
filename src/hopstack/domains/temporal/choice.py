"""Which histories a fit keeps, and which columns of each table."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import sparse

from hopstack.domains.temporal.aggregations import Aggregation
from hopstack.domains.temporal.evidence import Evidence
from hopstack.domains.temporal.narrow import Narrow, Wide
from hopstack.domains.temporal.point_in_time import PointInTimeJoin, TableKey
from hopstack.domains.temporal.waits import timed
from hopstack.features.setup import Setup
from hopstack.graph.task import Task
from hopstack.schema.times import ALWAYS

ENTITY: TableKey = ("own", "entity")
NODE: TableKey = ("own", "node")

_MOST_OF_EDGES, _MOST_OF_LABELS = 24, 6
_OF_AN_EVENT, _OF_ITS_OWN, _RAREST_OF_ITS_OWN = 16, 200, 0.01
_TOTALLED = 3
# A column is judged by its mean over an entity's few latest events, and over as many as is cheap.
_FEW, _MANY, _EVENTS_IN_ALL = 4, (16, 256), 200_000


def choose(
    join: PointInTimeJoin,
    candidates: dict[str, Aggregation],
    task: Task,
    learned: np.ndarray,
    sample: np.ndarray,
    setup: Setup,
) -> tuple[list[str], dict[TableKey, Narrow]]:
    """The aggregations to keep, the best first, and the columns of each table.

    The `join` is of a `sample` of the entities that are `learned` from, and has no columns yet.
    """
    dataset, cutoff = join.dataset, task.cutoff

    def of_nodes(name: str, times: np.ndarray | None = None) -> Wide:
        nodes = replace(
            dataset.node_types[name], times=dataset.dates(name) if times is None else times
        )
        early = np.flatnonzero(dataset.dates(name) < cutoff)
        return Wide.fit(name, nodes, early, times is not None, setup)

    tables = {key: of_nodes(key[1]) for key in join.tables if key[0] == "nodes"}
    for name, edges in dataset.edge_types.items():
        early = np.flatnonzero(dataset.times_of(edges) < cutoff)
        tables["edges", name] = Wide.fit(name, timed(dataset, edges), early, False, setup)
    assert task.dated is not None
    asked = np.full(len(dataset.nodes), ALWAYS)  # When each node was last learned from.
    np.maximum.at(asked, task.dated.nodes[learned], task.dated.times[learned])
    entities = replace(task.table, times=task.dated.times)
    own = {
        ENTITY: Wide.fit("labels", entities, learned, True, setup),
        NODE: of_nodes(dataset.predicted, asked),
    }
    evidence = Evidence.of(task.take(sample), task.trainable[sample])
    for (key, table), rows in zip(own.items(), (sample, join.entities.nodes), strict=True):
        if not table.is_small:
            ones = np.ones(len(rows), np.float32), rows, np.arange(len(rows) + 1)
            picked = sparse.csr_array(ones, (len(rows), len(table.table)))
            evidence.weigh(table.averaged(picked), table=key)
    best = _best_aggregations(join, candidates, tables, evidence)
    used = {key for name in best for key in join.tables_of(candidates[name])}
    near = {
        key for name in best if candidates[name].windows for key in join.tables_of(candidates[name])
    }
    narrow = {
        key: table.narrowed(
            _OF_AN_EVENT * (key in used),
            evidence.for_columns(key),
            totalled=_TOTALLED * (key in near),
        )
        for key, table in tables.items()
    }
    for key, table in own.items():  # All are read alike, so they keep the table's order.
        found = table.narrowed(_OF_ITS_OWN, evidence.for_columns(key), _RAREST_OF_ITS_OWN)
        narrow[key] = replace(found, kept=np.sort(found.kept))
    join.shared.tables.update({k: table.encoded(narrow[k]) for k, table in (tables | own).items()})
    return best, narrow


def _best_aggregations(
    join: PointInTimeJoin,
    candidates: dict[str, Aggregation],
    tables: Mapping[TableKey, Wide],
    evidence: Evidence,
) -> list[str]:
    """The best first, and else in the order given. It adds to the `evidence` on the tables."""
    many = int(np.clip(_EVENTS_IN_ALL // max(len(join.entities), 1), *_MANY))
    of_edges = [name for name, each in candidates.items() if each.at == "edges"]
    of_labels = [name for name in candidates if name not in of_edges]
    crowded = {
        name
        for names, most in ((of_edges, _MOST_OF_EDGES), (of_labels, _MOST_OF_LABELS))
        for name in names * (len(names) > most)
    }
    for name, each in candidates.items():
        if name in crowded:  # Its counts and ages, or its labels.
            evidence.weigh(join.columns(each).values, history=name)
        for key in join.tables_of(each):
            if not (table := tables[key]).width or (table.is_small and name not in crowded):
                continue
            for count in (_FEW, many) if len(each.spans) > 1 else (many,):
                means = join.means(each, key, count)
                rows = np.flatnonzero(np.diff(means.indptr))
                evidence.weigh(table.averaged(means[rows]), rows, history=name, table=key)

    def promise(name: str) -> float:
        """A far history is often only an echo of a near one."""
        each = candidates[name]
        return np.inf if each.at == "all" else evidence.for_history(name) / (1 + len(each.followed))

    ranked = sorted(candidates, key=promise, reverse=True)
    kept = [k for k in ranked if k in of_edges][:_MOST_OF_EDGES]
    kept += [k for k in ranked if k in of_labels][:_MOST_OF_LABELS]
    return [name for name in ranked if name in kept]
