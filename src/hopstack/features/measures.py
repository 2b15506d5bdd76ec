"""`Measure`: something about each entity that a person can read, in its own unit.

Models read scaled and faded columns. Drivers and reasons are told in these exact ones instead.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse

from hopstack.features.block import Feature
from hopstack.features.columns import readers
from hopstack.features.columns.coded import coded
from hopstack.features.columns.encoder import Encoder
from hopstack.features.columns.encoding import Encoding
from hopstack.features.setup import Setup
from hopstack.graph.dataset import Dataset
from hopstack.graph.tables import FeatureTable
from hopstack.graph.task import Task
from hopstack.runtime.store.rows import Matrix, Tall, dense, reciprocal
from hopstack.schema.times import span_in_words
from hopstack.targets.categorical import Categorical

if TYPE_CHECKING:
    from hopstack.features.blocks import Blocks

# A wider matrix is one measure. Up to so many values of a category get a share each.
_MOST_NUMBERS, _MOST_SHARES = 64, 12
YES, NO = {"true", "t", "yes", "y", "1"}, {"false", "f", "no", "n", "0"}
# The span of an entity's latest event alone.
LATEST = 0.0


@dataclass(frozen=True, eq=False)
class Measure:
    """`values` are numbers with NaN for a gap, or a matrix with a column for each of the `levels`.

    Attributes:
        family: What it is about. Measures of one path and family make one driver.
        path: The rows that it sums up, such as "its orders". It is empty for an entity's own.
        unit: "number", "ordinal", "flag", "share", "duration", "date", or "score" for none. Levels
            are a "category", "shares" of several, "words", or an "embedding" of unnamed columns.
        says: The words before and after a value, if not its name and "is".
        complexity: Of two that explain about as much, the one with less is the driver.
    """

    feature: Feature
    values: Matrix
    family: str
    path: str = ""
    unit: str = "number"
    levels: Sequence[str] = ()
    says: Sequence[str] = ()
    complexity: float = 0

    @classmethod
    def of_columns(cls, features: Sequence[Feature], table: Matrix) -> list[Self]:
        """The spans of one aggregate of one column are a family."""
        return [
            cls(each, values, each.name if each.span is None else repr(each[1:4]))
            for each, values in zip(features, dense(table).T, strict=True)
        ]

    def named(self, name: str) -> Self:
        return replace(self, feature=self.feature._replace(name=name))

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, values=self.values[rows])

    def flags(self, only: set[str]) -> Iterator[Self]:
        """A measure for each of these levels."""
        places, name = [k for k, each in enumerate(self.levels) if each in only], self.feature.name
        known = np.where(self.values.sum(axis=1) > 0, 1, np.nan) if self.unit != "words" else 1
        for k, column in zip(places, dense(self.values[:, places]).T, strict=True):
            level = self.levels[k]
            text = f"{level!r} in {name}" if self.unit == "words" else f"{name} = {level}"
            flags = 1.0 * (column > 0) * known
            yield replace(self.named(text), values=flags, unit="flag", levels=())


@dataclass(frozen=True, eq=False)
class Sample:
    """Some `rows` of a task's entities, to be measured.

    Attributes:
        blocks: What the model reads. Their labels are those that it reads when it predicts.
        answers: The model's, for these rows.
        positive: The class that the answers are about, if there is only one.
        tables: Every featurizer's `watched` tables.
        wanted: The families to measure, by path. `None` asks for all that are worth trying.
    """

    dataset: Dataset
    task: Task
    setup: Setup
    blocks: "Blocks"
    rows: np.ndarray
    answers: np.ndarray
    positive: str | None
    tables: dict[str, tuple[Encoder, FeatureTable]]
    wanted: dict[str, set[str]] | None = None

    def wants(self, path: str, family: str | None = None) -> bool:
        if self.wanted is None:
            return True
        return path in self.wanted and (family is None or family in self.wanted[path])

    def labels(self) -> Measure | None:
        """Those that the model reads, with a row for each node."""
        known, count = self.blocks.known, self.blocks.inputs.num_rows
        if not len(known):
            return None
        target = known.target
        feature = Feature(target.name, self.dataset.predicted, target.name)
        if isinstance(target, Categorical):
            places = sparse.eye_array(count, format="csc")[:, known.rows]
            members = sparse.csr_array(places @ target.members(known.values))
            found = Measure(feature, members, "labels", unit="shares", levels=target.names)
            return next(found.flags({self.positive})) if self.positive else found
        values = np.full(count, np.nan if target.sampled else 0.0)
        values[known.rows] = known.values
        if target.sampled:
            return Measure(feature, values, "labels")
        return Measure(feature, values, "labels", unit="flag").named("a positive label")

    def columns(
        self,
        name: str,
        encoder: Encoder,
        table: FeatureTable,
        rows: np.ndarray,
        path: str = "",
        encoded: Tall | None = None,
    ) -> Iterator[Measure]:
        """Those that are wanted of `measures_of`."""
        return measures_of(
            name, encoder, table, self.setup, rows, encoded, partial(self.wants, path)
        )


def measures_of(
    name: str,
    encoder: Encoder,
    table: FeatureTable,
    setup: Setup,
    rows: np.ndarray,
    encoded: Tall | None = None,
    wants: Callable[[str | None], bool] = lambda family: True,
) -> Iterator[Measure]:
    """The columns of some rows of a table. Words and vectors are taken from `encoded`, if given."""
    stops = np.cumsum([0, *(len(each.reader.names()) for each in encoder.encodings)])
    # The columns of a matrix are families of their own.
    families = [each.name if len(each.sources) == 1 else None for each in encoder.encodings]
    wanted = [k for k, family in enumerate(families) if wants(family)]
    read = replace(encoder, encodings=[encoder.encodings[k] for k in wanted])
    table = replace(table, columns=read.matched(table.columns)).take(rows)
    encoded = encoded[rows] if encoded is not None and wanted else None
    for k, encoding in zip(wanted, read.encodings, strict=True):
        if (unit := _unit_of_levels(encoding)) is None:
            yield from _numbers(name, encoding, table, setup)
        elif encoded is None:
            [found] = coded(Encoder([encoding], {}), table, name, setup).values()
            yield _levels(name, encoding, unit, found.values[found.codes])
        else:
            yield _levels(name, encoding, unit, encoded[:, stops[k] : stops[k + 1]])


@dataclass(frozen=True, eq=False)
class Reach:
    """The rows of one `table` that each entity is linked to along a `path`.

    Attributes:
        totals: From values for those `rows` to each entity's totals, one for each of the `spans`.
        single: Whether no entity reaches more than one.
        of_levels: Whether `totals` also takes a matrix.
    """

    path: str
    table: str
    rows: np.ndarray
    totals: Callable[[Matrix], Sequence[Matrix]]
    complexity: float = 0
    single: bool = False
    spans: Sequence[float | None] = (None,)
    of_levels: bool = True

    @classmethod
    def along(cls, path: str, table: str, links: sparse.csr_array, steps: int = 1) -> Self:
        """`links` count how often each entity reaches each row of the table."""
        links, rows = compacted(links)
        return replace(cls.through(path, table, [links], rows), complexity=steps)

    @classmethod
    def through(
        cls, path: str, table: str, chain: list[sparse.csr_array], rows: np.ndarray
    ) -> Self:
        """Along a `chain` of links, the last of which has a column for each of the `rows`."""

        def totals(values: Matrix) -> list[Matrix]:
            return [reduce(lambda carried, links: links @ carried, reversed(chain), values)]

        single = bool(totals(np.ones(len(rows)))[0].max(initial=0) <= 1)
        return cls(path, table, rows, totals, len(chain), single)

    @classmethod
    def returning(
        cls, path: str, table: str, out: sparse.csr_array, back: sparse.csr_array, rows: np.ndarray
    ) -> Self:
        """Out from the entities in these `rows` and back, to any but themselves.

        `back` has a row for each column of `out`. Both hold only ones.
        """
        (back, theirs), returns = compacted(back), np.diff(out.indptr)
        linked = np.flatnonzero(returns)
        where = linked, np.searchsorted(theirs, rows[linked])
        own = sparse.csr_array((1.0 * returns[linked], where), (len(rows), len(theirs)))
        return cls(path, table, theirs, lambda values: [out @ (back @ values) - own @ values], 2)

    def counts(self, dates: np.ndarray | None = None) -> Iterator[Measure]:
        """Of the rows, or of their `dates`, given which rows are the first of a date."""
        base = Measure(Feature("", self.table), self.rows, "count")
        totals = self._sizes if dates is None else self.totals(dates)
        for span, found in zip(self.spans, totals, strict=True):
            if span != LATEST:
                rows = self._within(span).removeprefix("its ").removeprefix("the ")
                noun = rows if dates is None else f"dates with {rows}"
                how = "count" if dates is None else "distinct dates"
                made = self._measure(base, span, f"number of {noun}", how, found)
                yield replace(made, complexity=made.complexity - 1.5 * (dates is None))

    def summed_up(
        self, theirs: Measure, sample: Sample, only: set[str] | None = None
    ) -> Iterator[Measure]:
        """What a measure of those rows comes to for each entity. Of its levels, `only` some."""
        # Later data may have several rows where the fit had one, or one where it had several.
        later = sample.wanted is not None
        many, one = later or not self.single, later or self.single
        theirs = replace(theirs, path=self.path, complexity=self.complexity)
        name, values = theirs.feature.name, theirs.values
        if values.ndim == 1:
            yield from self._of_numbers(theirs, many, one)
            return
        if theirs.unit in ("category", "shares") and len(theirs.levels) <= _MOST_SHARES:
            only = only or {*theirs.levels}
        if only and (many or not self.of_levels):
            for flag in theirs.flags(only):
                yield from self._of_numbers(flag, many=True, one=False)
        if self.of_levels:
            count = self.totals(1.0 * (abs(values).sum(axis=1) > 0))[0]
            means = sparse.diags_array(reciprocal(count)) @ self.totals(values)[0]
            unit = "shares" if theirs.unit == "category" and not self.single else theirs.unit
            aggregate = None if self.single else "mean"
            feature = theirs.feature._replace(name=f"{name} of {self.path}", aggregate=aggregate)
            # One level's share has a direction, which a mixture of them lacks.
            more = self.complexity + 2 * (unit == "shares" and bool(only))
            yield replace(theirs, feature=feature, values=means, unit=unit, complexity=more)

    def _of_numbers(self, theirs: Measure, many: bool, one: bool) -> Iterator[Measure]:
        known, name = np.isfinite(theirs.values), theirs.feature.name
        totals = self.totals(np.where(known, theirs.values, 0))
        counts = self._sizes if known.all() else self.totals(1.0 * known)
        for span, total, count in zip(self.spans, totals, counts, strict=True):
            mean, rows = total / np.where(count > 0, count, np.nan), self._within(span)
            made = partial(self._measure, theirs, span)
            if span == LATEST:
                yield made(f"{name} in the latest of {self.path}", "latest", mean)
            elif many and theirs.unit == "flag":
                says = "", f" of {rows} have {name}"
                found = made(f"share of {rows} that have {name}", "share", mean)
                yield replace(found, unit="share", says=says)
                found = made(f"number of {rows} that have {name}", "count", total)
                yield replace(found, unit="number", says=says)
            elif many:
                yield made(f"mean {name} of {rows}", "mean", mean)
                if theirs.unit == "number":
                    yield made(f"total {name} of {rows}", "total", total)
            if one and span != LATEST:
                yield made(f"{name} of {rows}", None, mean)

    def _measure(
        self, theirs: Measure, span: float | None, name: str, how: str | None, values: Matrix
    ) -> Measure:
        """A total says how many rows there are too, so it is less plain than a mean or a count."""
        feature = Feature(name, theirs.feature.table, theirs.feature.column, how, span or None)
        more = (how in ("total", "count", "latest")) + (span is not None) / 4
        path, complexity = self.path, self.complexity + more
        return Measure(feature, values, theirs.family, path, theirs.unit, complexity=complexity)

    @cached_property
    def _sizes(self) -> Sequence[Matrix]:
        return self.totals(np.ones(len(self.rows)))

    def _within(self, span: float | None) -> str:
        if not span:
            return self.path
        return f"{self.path} in the last {span_in_words(span).removeprefix('1 ')}"


def compacted(links: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
    """Without its empty columns, and which columns are left."""
    used = np.bincount(links.indices, minlength=links.shape[1]) > 0
    parts = links.data, (used.cumsum() - 1)[links.indices], links.indptr
    return sparse.csr_array(parts, (links.shape[0], int(used.sum()))), np.flatnonzero(used)


def _unit_of_levels(encoding: Encoding) -> str | None:
    kind, width = encoding.scaler.kind, len(encoding.reader.names())
    if isinstance(encoding.reader, readers.Category):
        return "category"
    if kind == "embedding":
        return kind
    return "words" if kind == "bag" or width > _MOST_NUMBERS else None


def _levels(table: str, encoding: Encoding, unit: str, values: Matrix) -> Measure:
    column = encoding.sources[0] if len(encoding.sources) == 1 else None
    names = [each.removeprefix(f"{column} = ") for each in encoding.reader.names()]
    names = [each.removeprefix(f"{column}: ") for each in names]
    feature = Feature(encoding.name, table, column)
    true = [k for k, each in enumerate(names) if each.lower() in YES]
    if encoding.type == "boolean" and true:
        flags = np.where(values.sum(axis=1) > 0, dense(values[:, true])[:, 0], np.nan)
        return Measure(feature, flags, encoding.name, unit="flag")
    return Measure(feature, values, encoding.name, unit=unit, levels=names)


def _numbers(table: str, encoding: Encoding, rows: FeatureTable, setup: Setup) -> Iterator[Measure]:
    reader, features = encoding.reader, encoding.columns(table)
    if isinstance(reader, readers.Date):
        parts = [*dict.fromkeys(["time", *reader.parts])]
        seconds = dense(replace(reader, parts=parts).read(rows, setup))[:, 0]
        months = np.nan_to_num(seconds).astype("datetime64[s]").astype("datetime64[M]").astype(int)
        for part, name, values, unit in (
            ("time", "", seconds, "date"),
            ("season, sine", "month of ", months % 12 + 1 + 0 * seconds, "ordinal"),
            ("weekend", "weekday (1 is Monday) of ", (seconds // 86400 + 3) % 7 + 1, "ordinal"),
            ("hour, sine", "hour of ", seconds // 3600 % 24, "ordinal"),
        ):
            if part in reader.parts:
                feature = Feature(name + reader.column, table, reader.column)
                yield Measure(feature, values, encoding.name, unit=unit)
        return
    raw = dense(reader.read(rows, setup)).astype(float)
    # A gap is NaN here, so it needs no column of its own.
    raw = raw[:, :1] if isinstance(reader, readers.Number) else raw
    for feature, values in zip(features, np.where(np.isfinite(raw), raw, np.nan).T, strict=False):
        yield Measure(feature, values, encoding.name if feature.column else feature.name)
