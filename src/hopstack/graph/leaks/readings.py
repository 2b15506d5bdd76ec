"""What some entities see of each column and each link, in whichever table it is."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from hopstack.graph.dataset import Dataset, Step
from hopstack.graph.entities import Molecules, WholeGraphs
from hopstack.graph.leaks.sample import Sample
from hopstack.graph.metapaths import walk
from hopstack.graph.tables import FeatureTable
from hopstack.runtime.store.codec import stored
from hopstack.schema.cells import MISSING_MARKS, as_text
from hopstack.schema.dates import ISO, parse_dates
from hopstack.schema.table import COLUMN_TYPES
from hopstack.schema.times import DAY, earliest_first

# A column with more different numbers than this is a quantity, and no set of codes.
_FEW_VALUES = 12
WIDEST_MATRIX = 256
# In a tangled schema, no more walks than this end with one edge type in one direction.
_MOST_CROSSINGS = 4
_MOST_PAIRS, _MOST_EDGES_EACH = 50_000, 32
# A table with more columns of numbers than this is screened first.
_WIDE = 100
MORE, WORDS = "|after the first", "|words"
# A free text has so many words on average. So many characters are read at each of its ends.
_FEWEST_WORDS, _TEXT_END = 3, 200
_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_FOLDED = _TRUTH | dict.fromkeys(["", *MISSING_MARKS])
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")

Path = tuple[Step, ...]
# Which of some columns of numbers to read, given each row's entity.
Screen = Callable[[np.ndarray, np.ndarray], np.ndarray]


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

    def along(self, path: Path) -> str:
        """What a model file calls one reading of it."""
        return "|".join([self.kind, self.table, self.column, *_spelt(path)])

    def __str__(self) -> str:
        if self.kind == "link":
            return f"the link {self.table!r}"
        return repr(f"feature {self.column}" if self.kind == "matrix" else self.name)


@dataclass(frozen=True, eq=False)
class Reading:
    """The cells of one source that a sample of entities reach along one `path`.

    Attributes:
        reached: Which entities got as far as a row that could have a cell.
        owners, codes: Each filled cell's entity, and its place in `distinct`. Owners ascend.
        distinct: Texts, or ascending numbers.
        shared: Whether many entities reach the same row, as tracks do an album.
        keep_as: The `type` that would keep it, if any can.
        aspect: What tells it from another reading along the same path.
    """

    source: Source
    path: Path
    reached: np.ndarray
    owners: np.ndarray
    codes: np.ndarray
    distinct: pl.Series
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
    def checksums(self) -> np.ndarray:
        """Of the `distinct` values. A model file keeps these, and not the values."""
        return np.array([zlib.crc32(each.encode()) for each in as_text(self.distinct).to_list()])

    @cached_property
    def cells(self) -> np.ndarray:
        return self.distinct.to_numpy()[self.codes]

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """Each entity's mean, or NaN."""
        if self.distinct.dtype == pl.String:
            return None
        counts = np.bincount(self.owners, minlength=len(self.reached))
        sums = np.bincount(self.owners, self.cells, len(self.reached))
        return sums / np.where(counts, counts, np.nan)

    @property
    def is_quantity(self) -> bool:
        return self.distinct.dtype != pl.String and len(self.distinct) > _FEW_VALUES

    @property
    def is_to_many(self) -> bool:
        return len(self.owners) > self.filled.sum()


class _Pairs(NamedTuple):
    """Entities, as ascending places in the sample, and a row of some table for each."""

    owners: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Reader:
    """It reads the columns that have no given type: `only` those of some keys, or else all.

    Of a wide table it reads those that pass the `screen`.
    """

    dataset: Dataset
    sample: Sample
    only: Collection[str] | None = None
    screen: Screen | None = None
    _nearest: dict[Source, int] = field(default_factory=dict)

    def __iter__(self) -> Iterator[list[Reading]]:
        """A list for each table and each way to it, the nearest first."""
        task, rows, dataset = self.sample.task, self.sample.rows, self.dataset
        everyone, entities = np.arange(len(rows)), task.entities
        own = _Pairs(everyone, rows if task.dated is None else task.dated.nodes[rows])
        if isinstance(entities, WholeGraphs):
            own = _spread(everyone, entities.offsets[rows], entities.offsets[rows + 1])
        yield [*self._columns("entities", "", task.table, (), _Pairs(everyone, rows))]
        yield [*self._columns("nodes", "", dataset.nodes, (), own), *self._matrix(own)]
        if entities.level != "nodes":
            return
        for path, before, edges, nodes in _walks(dataset, self.sample, own, self.only):
            name, end = path[-1][0], dataset.end_of(list(path))
            yield [*self._links(path, before, edges)]
            yield [*self._columns("edges", name, dataset.edge_types[name], path, edges)]
            if end != dataset.predicted:
                yield [*self._columns("other nodes", end, dataset.node_types[end], path, nodes)]

    def _wants(self, source: Source, path: Path, shared: bool, aspect: str = "") -> bool:
        if self.only is not None:
            return source.along(path) + aspect in self.only
        # By a longer way round, through a hub, an entity sees the rows of a few others.
        return not (self._nearest.setdefault(source, len(path)) < len(path) and shared)

    def _links(self, path: Path, before: np.ndarray, edges: _Pairs) -> Iterator[Reading]:
        dataset, dated = self.dataset, self.sample.task.dated
        relation, end = dataset.edge_types[path[-1][0]], dataset.end_of(list(path))
        # Edges among the predicted nodes are the graph itself, unless they are a column of keys.
        if relation.source == relation.target and (
            relation.symmetric or np.bincount(relation.starts).max(initial=0) > 1
        ):
            return
        nodes, link = dataset.node_types[end], Source("link", relation.name, "")
        tables = [relation] if end == dataset.predicted else [relation, nodes]
        if has_typed_columns(*tables):
            return
        far, codes = _coded(relation.sides(path[-1][1])[1][edges.rows])
        shared = 2 * len(far) < len(codes)
        whole = Reading(link, path, before, edges.owners, codes, nodes.ids[far], shared, None)
        if self._wants(link, path, shared):
            yield whole
        # Every order may have a first email, while more come only with a complaint.
        inherits = (
            dated is not None and dated.own_rows and relation.times is None and nodes.inherits
        )
        if inherits and len(path) == 1 and self._wants(link, path, False, MORE):
            more = np.diff(edges.owners, prepend=-1) == 0
            owners = edges.owners[more]
            yield replace(whole, owners=owners, codes=codes[more], shared=False, aspect=MORE)

    def _matrix(self, own: _Pairs) -> Iterator[Reading]:
        matrix, atoms = (
            self.dataset.nodes.features,
            isinstance(self.sample.task.entities, Molecules),
        )
        if isinstance(matrix, np.ndarray) and matrix.shape[1] <= WIDEST_MATRIX and not atoms:
            names = [str(place) for place in range(matrix.shape[1])]
            table = FeatureTable(columns=pl.DataFrame(matrix[own.rows], names, orient="row"))
            found = self._columns(
                "matrix", "", table, (), _Pairs(own.owners, np.arange(len(table)))
            )
            yield from (replace(each, keep_as=None) for each in found)

    def _columns(
        self, kind: str, name: str, table: FeatureTable, path: Path, pairs: _Pairs
    ) -> Iterator[Reading]:
        if not table.columns.width:
            return
        rows, places = _coded(pairs.rows)
        shared, dated = bool(path) and 2 * len(rows) < len(places), self.sample.task.dated
        reached = np.bincount(pairs.owners, minlength=len(self.sample)) > 0
        for column in self._screened(table.columns, pairs):
            source = Source(kind, name, column)
            aspects = [each for each in ("", WORDS) if self._wants(source, path, shared, each)]
            if not aspects or table.column_types.get(column) in COLUMN_TYPES:
                continue
            numbers, texts, keep_as = plain_cells(table.columns[column].gather(rows))
            if keep_as == "date" and dated and not path and (dated.own_rows or kind == "entities"):
                distinct, codes = _numbered((numbers[places] - self.sample.times) // DAY)
            else:
                distinct, codes = _numbered(numbers)
                codes = codes[places]
            values = pl.Series(distinct) if texts is None else texts
            owners, codes = pairs.owners[codes >= 0], codes[codes >= 0]
            found = Reading(source, path, reached, owners, codes, values, shared, keep_as)
            words = _words(found) if texts is not None and WORDS in aspects else None
            if "" in aspects:
                yield found if words is None else replace(found, keep_as="text")
            if words is not None:
                yield words

    def _screened(self, columns: pl.DataFrame, pairs: _Pairs) -> list[str]:
        if self.screen is None or columns.width <= _WIDE:
            return columns.columns
        numeric = columns.select(pl.selectors.numeric() | pl.selectors.boolean())
        if numeric.width <= _WIDE:
            return columns.columns
        some = slice(None, None, 1 + len(pairs.rows) // len(self.sample))
        passed = self.screen(pairs.owners[some], numeric[pairs.rows[some]].to_numpy().astype(float))
        failed = set(np.array(numeric.columns)[~passed])
        return [name for name in columns.columns if name not in failed]


def _spelt(path: Path) -> list[str]:
    return [f"{'<' if backwards else '>'}{name}" for name, backwards in path]


def has_typed_columns(*tables: FeatureTable) -> bool:
    return any(kind in COLUMN_TYPES for each in tables for kind in each.column_types.values())


def _walks(
    dataset: Dataset, sample: Sample, own: _Pairs, only: Collection[str] | None
) -> Iterator[tuple[Path, np.ndarray, _Pairs, _Pairs]]:
    """Each short path, the entities that got to its last step, and the edges and nodes there."""
    # An edge's column may repeat the label of either end.
    dataset = dataset.with_edge_types(
        *(replace(each, symmetric=False) for each in dataset.edge_types.values())
    )
    crossings, dated = Counter[Step](), sample.task.dated
    reached: dict[Path, _Pairs] = {(): own}

    def follows(steps: list[Step], step: Step) -> bool:
        ended = steps and dataset.end_of(steps) == dataset.predicted
        turns = steps and step == dataset.reverse(steps[-1])
        return not (ended or turns or crossings[step] == _MOST_CROSSINGS)

    for steps in walk(dataset, follows):
        crossings[steps[-1]] += 1
        if only is not None and not any("|".join(_spelt(tuple(steps))) in key for key in only):
            continue
        start, relation = reached[tuple(steps[:-1])], dataset.edge_types[steps[-1][0]]
        (near, far), (left, end) = relation.sides(steps[-1][1]), dataset.ends_of(steps[-1])
        wanted = np.zeros(dataset.sizes[left], bool)
        wanted[start.rows] = True
        edges = np.flatnonzero(wanted[near])
        times, cutoffs = np.zeros(len(edges)), np.ones(len(sample))
        if dated is not None:
            times = dataset.times_of(relation)[edges]
            # A row sees what takes its date from it.
            cutoffs = np.nextafter(sample.times, np.inf) if dated.own_rows else sample.times
        # Ordered by node and then by time, a node's edges before a cutoff are one run.
        earliest, count = earliest_first(times), len(edges) + 1
        keys = np.sort(near[edges[earliest]].astype(np.int64) * count + np.arange(len(edges)))
        firsts = start.rows.astype(np.int64) * count
        lasts = firsts + np.searchsorted(times[earliest], cutoffs)[start.owners]
        owners, places = _spread(start.owners, *np.searchsorted(keys, [firsts, lasts]))
        crossed = edges[earliest[keys[places] % count]]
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


def _coded(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique` with `return_inverse`, for the rows of a table, without a sort."""
    met = np.zeros(rows.max(initial=0) + 1, bool)
    met[rows] = True
    return np.flatnonzero(met), met.cumsum(dtype=np.int32)[rows].astype(int) - 1


def _numbered(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different finite ones, and each one's place among those, or −1."""
    codes, finite = np.full(len(numbers), -1), np.isfinite(numbers)
    distinct, codes[finite] = np.unique(numbers[finite] + 0.0, return_inverse=True)
    return distinct, codes


def plain_cells(cells: pl.Series) -> tuple[np.ndarray, pl.Series | None, str]:
    """Numbers, or places among some folded texts, with NaN for no value; and the column's type."""
    kind = "date" if cells.dtype.is_temporal() else "number"
    if cells.dtype in (pl.Date, pl.Datetime):
        cells = cells.dt.epoch("s")
    elif not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        cells = cells.cast(pl.String)
    # Dated tables are still text, since only their early rows may decide a type.
    if (numbers := cells.cast(pl.Float64, strict=False)).null_count() == cells.null_count():
        return numbers.to_numpy(), None, kind
    distinct, places = _distinct(cells.fill_null(""))
    folded = [each.strip().lower() for each in distinct.to_list()]
    kind = kind if _TRUTH.keys().isdisjoint(folded) else "category"
    texts = [_FOLDED.get(each, each) for each in folded]
    text, ordered = pl.Series(texts, dtype=pl.String), sorted(filter(None, set(texts)))
    numbers = text.cast(pl.Float64, strict=False)
    if ordered and all(map(_ISO_DAY.match, ordered)):
        dates = parse_dates(text.str.to_uppercase(), ISO)
        kind, numbers = "date", dates.dt.epoch("s").cast(pl.Float64)
    if numbers.null_count() == text.null_count():
        return numbers.to_numpy()[places], None, kind
    codes: dict[str | None, float] = {None: np.nan, **{k: i for i, k in enumerate(ordered)}}
    return np.array([codes[each] for each in texts])[places], pl.Series(ordered), "category"


def _distinct(texts: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The different ones, and each one's place among those."""
    distinct = texts.unique(maintain_order=True)
    return distinct, texts.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(int)


def _words(reading: Reading) -> Reading | None:
    """Of a free text, to which something may be added after the event."""
    texts = reading.distinct
    if reading.shared or len(texts) <= _FEW_VALUES:
        return None
    some = texts.gather_every(1 + len(texts) // 100).to_list()
    if sum(len(each.split()) for each in some) < _FEWEST_WORDS * len(some):
        return None
    ends = texts.str.head(_TEXT_END) + " " + texts.str.slice(_TEXT_END).str.tail(_TEXT_END)
    cells = pl.DataFrame({"owner": reading.owners, "word": ends[reading.codes]})
    cells = cells.with_columns(pl.col("word").str.extract_all(r"\w+")).explode("word").drop_nulls()
    distinct, codes = _distinct(cells["word"])
    pairs = np.unique(cells["owner"].to_numpy() * len(distinct) + codes)
    owners, codes = np.divmod(pairs, max(len(distinct), 1))
    found = replace(reading, owners=owners, codes=codes, distinct=distinct)
    return replace(found, keep_as="text", aspect=WORDS)
