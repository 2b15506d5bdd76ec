"""What some entities see of each column and each link, in whichever table it is."""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from hopstack.graph.dataset import Dataset, Step
from hopstack.graph.entities import Molecules, WholeGraphs
from hopstack.graph.metapaths import walk
from hopstack.graph.tables import FeatureTable
from hopstack.graph.task import Task
from hopstack.runtime.store.codec import stored
from hopstack.schema.cells import MISSING_MARKS
from hopstack.schema.dates import ISO, parse_dates
from hopstack.schema.table import COLUMN_TYPES
from hopstack.schema.times import DAY

# A column with more different numbers than this is a quantity, and no set of codes.
FEW_VALUES = 12
WIDEST_MATRIX = 256
# In a tangled schema, no more walks than this end with one edge type in one direction.
_MOST_CROSSINGS = 4
_MOST_PAIRS, _MOST_EDGES_EACH = 50_000, 32
_MORE = "|after the first"
_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}


@stored("leak source")
@dataclass(frozen=True)
class Source:
    """Something that can be left out.

    Attributes:
        kind: The table is that of the predicted "nodes", of the "entities" themselves, of
            "other nodes" or of "edges". A "link" is a whole edge type, and a "matrix" has numbers
            for names.
    """

    kind: str
    table: str
    column: str

    @property
    def name(self) -> str:
        """As `ignore` and `type` take it."""
        linked = self.kind in ("other nodes", "edges")
        return f"{self.table}.{self.column}" if linked else self.column

    def along(self, path: tuple[Step, ...]) -> str:
        """What a model file calls one reading of it."""
        steps = (f"{'<' if backwards else '>'}{name}" for name, backwards in path)
        return "|".join([self.kind, self.table, self.column, *steps])

    def __str__(self) -> str:
        if self.kind == "link":
            return f"the link {self.table!r}"
        return repr(f"feature {self.column}" if self.kind == "matrix" else self.name)


@dataclass(frozen=True, eq=False)
class Reading:
    """The cells of one source that a sample of entities reach along one `path`.

    Attributes:
        reached: Which entities got as far as a row that could have a cell.
        owners, cells: Each filled cell, as a number or as text, and its entity. Owners ascend.
        shared: Whether many entities reach the same row, as tracks do an album.
        keep_as: The `type` that would keep it, if any can.
        aspect: What tells it from another reading along the same path.
    """

    source: Source
    path: tuple[Step, ...]
    reached: np.ndarray
    owners: np.ndarray
    cells: pl.Series
    shared: bool
    keep_as: str | None
    aspect: str = ""

    @property
    def key(self) -> str:
        return self.source.along(self.path) + self.aspect

    @cached_property
    def filled(self) -> np.ndarray:
        return self.having(slice(None))

    def having(self, some: np.ndarray | slice) -> np.ndarray:
        """Which entities have any of these cells."""
        return np.bincount(self.owners[some], minlength=len(self.reached)) > 0

    @cached_property
    def distinct(self) -> pl.Series:
        return self.cells.unique().sort()

    @cached_property
    def codes(self) -> np.ndarray:
        """Each cell's place among the `distinct` ones."""
        return self.cells.rank("dense").to_numpy().astype(np.int64) - 1

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """Each entity's mean, or NaN."""
        if self.cells.dtype == pl.String:
            return None
        counts = np.bincount(self.owners, minlength=len(self.reached))
        sums = np.bincount(self.owners, self.cells.to_numpy(), len(self.reached))
        return sums / np.where(counts, counts, np.nan)

    @property
    def is_quantity(self) -> bool:
        return self.cells.dtype != pl.String and len(self.distinct) > FEW_VALUES

    @property
    def is_to_many(self) -> bool:
        return len(self.owners) > self.filled.sum()


class _Pairs(NamedTuple):
    """Entities, as ascending places in the sample, and a row of some table for each."""

    owners: np.ndarray
    rows: np.ndarray


def readings(
    dataset: Dataset, task: Task, sample: np.ndarray, only: Container[str] | None = None
) -> Iterator[list[Reading]]:
    """A list for each table and each way to it, the nearest first, or `only` those of some keys.

    Typed columns are not read.
    """
    everyone, entities, nearest = np.arange(len(sample)), task.entities, dict[Source, int]()
    own_rows = task.dated is not None and task.dated.own_rows

    def is_wanted(source: Source, path: tuple[Step, ...], shared: bool, aspect: str = "") -> bool:
        # By a longer way round, through a hub, an entity sees the rows of a few others.
        detour = nearest.setdefault(source, len(path)) < len(path) and shared
        return not detour if only is None else source.along(path) + aspect in only

    def read(
        source: Source, path: tuple[Step, ...], pairs: _Pairs, cells: pl.Series, shared: bool
    ) -> Reading:
        cells, keep_as = _plain(cells)
        if (
            keep_as == "date"
            and task.dated is not None
            and not path
            and (own_rows or source.kind == "entities")
        ):
            cells = (cells - task.dated.times[sample]) // DAY  # As the model reads it.
        filled = cells.is_not_null().to_numpy()
        reached = np.bincount(pairs.owners, minlength=len(sample)) > 0
        keep_as = None if source.kind == "matrix" else keep_as
        owners = pairs.owners[filled]
        return Reading(source, path, reached, owners, cells.drop_nulls(), shared, keep_as)

    def of_table(
        kind: str, name: str, table: FeatureTable, path: tuple[Step, ...], pairs: _Pairs
    ) -> list[Reading]:
        columns = {
            Source(kind, name, each.name): each
            for each in table.columns
            if table.column_types.get(each.name) not in COLUMN_TYPES
        }
        shared = bool(path) and _are_shared(pairs.rows)
        found = [
            read(source, path, pairs, cells.gather(pairs.rows), shared)
            for source, cells in columns.items()
            if is_wanted(source, path, shared)
        ]
        matrix = table.features if kind == "nodes" and not isinstance(entities, Molecules) else None
        if isinstance(matrix, np.ndarray) and matrix.shape[1] <= WIDEST_MATRIX:
            for place, values in enumerate(matrix[pairs.rows].T):
                if is_wanted(source := Source("matrix", "", str(place)), path, shared):
                    found.append(read(source, path, pairs, pl.Series(values), shared))
        return found

    own = _Pairs(everyone, sample if task.dated is None else task.dated.nodes[sample])
    if isinstance(entities, WholeGraphs):
        own = _spread(everyone, entities.offsets[sample], entities.offsets[sample + 1])
    yield of_table("entities", "", task.table, (), _Pairs(everyone, sample))
    yield of_table("nodes", "", dataset.nodes, (), own)
    if entities.level != "nodes":
        return

    for path, before, edges, nodes in _walks(dataset, task, sample, own):
        relation, end = dataset.edge_types[path[-1][0]], dataset.end_of(list(path))
        link = Source("link", relation.name, "")
        # Edges among the predicted nodes are the graph itself, unless they are a column of keys.
        is_graph = relation.source == relation.target and (
            np.bincount(relation.starts).max(initial=0) > 1 or relation.symmetric
        )
        tables = [relation, *[dataset.node_types[end]] * (end != dataset.predicted)]
        typed = any(kind in COLUMN_TYPES for t in tables for kind in t.column_types.values())
        far = relation.sides(path[-1][1])[1][edges.rows]
        if not (is_graph or typed) and is_wanted(link, path, shared := _are_shared(far)):
            ids = dataset.node_types[end].ids.gather(far)
            yield [Reading(link, path, before, edges.owners, ids, shared, None)]
        # Every order may have a first email, while more come only with a complaint.
        if (
            own_rows
            and len(path) == 1
            and not (is_graph or typed)
            and is_wanted(link, path, False, _MORE)
        ):
            more = np.flatnonzero(np.diff(edges.owners, prepend=-1) == 0)
            ids = dataset.node_types[end].ids.gather(far[more])
            if relation.times is None and dataset.node_types[end].inherits:
                yield [Reading(link, path, before, edges.owners[more], ids, False, None, _MORE)]
        yield of_table("edges", relation.name, relation, path, edges)
        if end != dataset.predicted:
            yield of_table("other nodes", end, dataset.node_types[end], path, nodes)


def _walks(
    dataset: Dataset, task: Task, sample: np.ndarray, own: _Pairs
) -> Iterator[tuple[tuple[Step, ...], np.ndarray, _Pairs, _Pairs]]:
    """Each short path, the entities that got to its last step, and the edges and nodes there."""
    # An edge's column may repeat the label of either end.
    dataset = dataset.with_edge_types(
        *(replace(each, symmetric=False) for each in dataset.edge_types.values())
    )
    crossings, reached = Counter[Step](), {tuple[Step, ...](): own}

    def follows(steps: list[Step], step: Step) -> bool:
        ended = steps and dataset.end_of(steps) == dataset.predicted
        turns = steps and step == dataset.reverse(steps[-1])
        return not (ended or turns or crossings[step] == _MOST_CROSSINGS)

    for steps in walk(dataset, follows):
        start, relation = reached[tuple(steps[:-1])], dataset.edge_types[steps[-1][0]]
        crossings[steps[-1]] += 1
        (near, far), (left, end) = relation.sides(steps[-1][1]), dataset.ends_of(steps[-1])
        wanted = np.zeros(dataset.sizes[left], bool)
        wanted[start.rows] = True
        edges = np.flatnonzero(wanted[near])
        times, cutoffs = np.zeros(len(edges)), np.ones(len(sample))
        if task.dated is not None:
            times, cutoffs = dataset.times_of(relation)[edges], task.dated.times[sample]
            # A row sees what takes its date from it.
            if task.dated.own_rows:
                cutoffs = np.nextafter(cutoffs, np.inf)
        # Ordered by node and then by time, a node's edges before a cutoff are one run.
        moments, ranks = np.unique(times, return_inverse=True)
        keys = near[edges].astype(np.int64) * (len(moments) + 1) + ranks
        order = np.argsort(keys, kind="stable")
        firsts = start.rows.astype(np.int64) * (len(moments) + 1)
        lasts = firsts + np.searchsorted(moments, cutoffs[start.owners])
        owners, places = _spread(start.owners, *np.searchsorted(keys[order], [firsts, lasts]))
        crossed = edges[order[places]]
        there = dataset.dates(end)[far[crossed]] < cutoffs[owners]
        reached[tuple(steps)] = nodes = _Pairs(owners[there], far[crossed[there]])
        before = np.bincount(start.owners, minlength=len(sample)) > 0
        yield tuple(steps), before, _Pairs(owners, crossed), nodes


def _spread(owners: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> _Pairs:
    """The last few places of each run."""
    most = np.clip(_MOST_PAIRS // max(len(owners), 1), 1, _MOST_EDGES_EACH)
    sizes = np.minimum(stops - starts, most)
    places = np.arange(sizes.sum()) + np.repeat(stops - sizes.cumsum(), sizes)
    return _Pairs(np.repeat(owners, sizes), places)


def _are_shared(rows: np.ndarray) -> bool:
    return 2 * pl.Series(rows).n_unique() < len(rows)


def _plain(cells: pl.Series) -> tuple[pl.Series, str | None]:
    """As finite numbers or as folded text, with null for no value; and the type that this is."""
    kind = "date" if cells.dtype.is_temporal() else "number"
    if cells.dtype in (pl.Date, pl.Datetime):
        cells = cells.dt.epoch("s")
    elif not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        text = cells.cast(pl.String).str.strip_chars().str.to_lowercase()
        kind, text = "category" if text.is_in([*_TRUTH]).any() else kind, text.replace(_TRUTH)
        text = text.set(text.is_in(["", *MISSING_MARKS]).fill_null(False), None)
        # Dated tables are still text, since only their early rows may decide a type.
        cells = text.cast(pl.Float64, strict=False)
        if cells.count() < text.count() and text.str.contains(r"^\d{4}-\d\d-\d\d").all():
            kind, cells = "date", parse_dates(text.str.to_uppercase(), ISO).dt.epoch("s")
        if cells.count() < text.count():
            return text, "category"
    numbers = cells.cast(pl.Float64) + 0.0
    return numbers.set(~numbers.is_finite().fill_null(True), None), kind
