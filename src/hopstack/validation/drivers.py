"""`Drivers`: what a model's answers depend on, overall and for each row, in the user's units."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.features.measures import Measure
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix, dense
from hopstack.schema.times import DAY, span_in_words, written
from hopstack.targets.scales import amount, percent
from hopstack.validation.additive import Term, additive_terms, design_of

# A curve has a direction if its net rise or fall is this part of all its ups and downs.
_MONOTONE, _TURNS_BACK = 0.7, 0.25
# A median or commonest value that is odder than this would leave its many rows without a reason.
_ODD = 0.6
_AVERAGES = "mean", "share", "latest"
_LEVELS_SHOWN, _WORDS_NAMED, _ROWS_AVERAGED, _FEWEST_GAPS, _COMMON_WORD = 6, 3, 400, 5, 10
# Effects below these are left out: in probability, and as a part of a number's usual spread.
_LEAST_CHANCE, _LEAST_SPREAD = 0.0005, 0.005


@stored("answer scale")
@dataclass(frozen=True, eq=False)
class Scale:
    """On which effects add up: log odds for chances, and for numbers one with compressed tails.

    Attributes:
        centres: For chances, how far beyond 0 and 1 the log odds reach infinity.
        sizes: For chances, the weight of each class.
    """

    of_chances: bool
    centres: np.ndarray
    sizes: np.ndarray

    @classmethod
    def fit(cls, answers: np.ndarray, of_chances: bool) -> Self:
        if of_chances:
            shares = answers.mean(axis=0)
            return cls(
                True, 0.01 * np.minimum(shares, 1 - shares) + 1e-6, answers.std(axis=0) + 1e-9
            )
        centres = np.median(answers, axis=0)
        return cls(False, centres, 2 * np.abs(answers - centres).mean(axis=0) + 1e-30)

    def link(self, answers: np.ndarray) -> np.ndarray:
        if self.of_chances:
            return self.sizes * np.log((answers + self.centres) / (1 - answers + self.centres))
        return np.arcsinh((answers - self.centres) / self.sizes)

    def unlink(self, scores: np.ndarray) -> np.ndarray:
        if self.of_chances:
            return (0.5 + (0.5 + self.centres) * np.tanh(scores / self.sizes / 2)).clip(0, 1)
        return self.centres + self.sizes * np.sinh(scores)

    def of(self, columns: Any) -> Self:
        return replace(self, centres=self.centres[columns], sizes=self.sizes[columns])


@stored("driver")
@dataclass(frozen=True, eq=False, kw_only=True)
class Driver:
    """A `Measure`, and how the answers move with it.

    Attributes:
        about: What the summary says of it.
        knots, effects: For each knot, or level that is kept, its effect on each linked answer.
        levels: The name of each of those levels.
        usual: The effects of the typical value.
    """

    about: dict[str, Any]
    path: str
    family: str
    unit: str
    says: list[str]
    knots: np.ndarray
    levels: list[str]
    effects: np.ndarray
    usual: np.ndarray

    def pushes(self, values: Matrix, classes: np.ndarray) -> np.ndarray:
        """How far each value moves its linked answer for a class, from the typical value's."""
        found = design_of(values, self.knots) @ self.effects - self.usual
        found = found[np.arange(len(classes)), classes]
        if values.ndim == 2:
            return found * (self.unit == "category" or (values != 0).sum(axis=1) > 0)
        return found * (self.about["aggregate"] not in _AVERAGES or ~np.isnan(dense(values)))

    def phrases(self, values: Matrix, classes: np.ndarray, signs: np.ndarray) -> pl.DataFrame:
        """Each row's `value` in words, and the `phrase` that holds it and the typical one."""
        name, typical = self.about["name"], self.about["typical"]
        if values.ndim == 1:
            distinct, places = np.unique(values, return_inverse=True)
            shown = pl.Series([in_words(v, self.unit) for v in distinct.tolist()], dtype=pl.String)
            shown = shown.gather(places)
        else:
            shown = self._levels_of(values, classes, signs)
        before, after = self.says or (f"{name}{' is' if typical else ':'} ", "")
        absent = name if self.unit in ("embedding", "words") else f"{name}: none"
        phrase = pl.concat_str(pl.lit(before), "value", pl.lit(after)).fill_null(pl.lit(absent))
        if typical:
            usual = typical.removesuffix(" days") if self.unit == "duration" else typical
            in_days = pl.col("value").str.ends_with(" days")
            usual = pl.when(in_days).then(pl.lit(usual)).otherwise(pl.lit(typical))
            phrase = pl.concat_str(phrase, pl.lit(" (typical: "), usual, pl.lit(")"))
        return shown.to_frame("value").with_columns(phrase=phrase)

    def _levels_of(self, values: Matrix, classes: np.ndarray, signs: np.ndarray) -> pl.Series:
        """A row's category, its largest shares, or the words that push furthest its way."""
        found = pl.repeat(None, len(classes), dtype=pl.String, eager=True)
        if self.unit == "embedding":
            return found
        entries = sparse.coo_array(values[:, self.knots] if self.unit == "words" else values)
        (rows, levels), sizes = entries.coords, entries.data.astype(float)
        names, least = pl.Series(self.levels, dtype=pl.String).gather(levels), 1e-6
        if self.unit == "words":
            sizes, least = sizes * self.effects[levels, classes[rows]] * signs[rows], 0
        elif self.unit == "shares":
            names = names + " (" + pl.Series(100 * sizes).round().cast(int).cast(pl.String) + "%)"
        table = pl.DataFrame({"row": rows, "name": names, "size": sizes})
        table = table.filter(pl.col("size") > least).sort("size", "name", descending=[True, False])
        table = table.group_by("row").agg(pl.col("name").head(_WORDS_NAMED))
        return found.scatter(table["row"], table["name"].list.join(", "))


@stored("drivers")
@dataclass(frozen=True, eq=False)
class Drivers:
    """The strongest first.

    Attributes:
        classes: What each column of the answers is the probability of. Empty for a number.
        rows: How many they were measured on.
        held_out: Whether the model had learned from none of those.
    """

    each: list[Driver]
    classes: list[str]
    scale: Scale
    rows: int
    held_out: bool = True

    @classmethod
    def fit(cls, measures: list[Measure], answers: np.ndarray, classes: Sequence[str]) -> Self:
        """From the measures of some rows in random order, and a model's answers for them."""
        answers = answers.astype(float)
        bare = cls([], [*classes], Scale.fit(answers, bool(classes)), len(answers))
        scores = bare.scale.link(answers)
        terms = additive_terms([*map(_filled, measures)], scores) if len(answers) > 3 else []
        return replace(bare, each=[bare._driver(*term, scores) for term in terms])

    def summary(self) -> list[dict[str, Any]]:
        return deepcopy([each.about for each in self.each])

    def wanted(self) -> dict[str, set[str]]:
        paths = {each.path for each in self.each}
        return {path: {each.family for each in self.each if each.path == path} for path in paths}

    def strongest(
        self, measures: list[Measure], answers: np.ndarray, count: int, about: int | None = None
    ) -> pl.DataFrame:
        """For each `row` and `rank`, the `driver`'s place, its `value`, `effect` and `text`.

        An effect is how far the answer would fall if that value were typical. It is `about` one
        column of the answers, or else each row's highest.
        """
        classes = answers.argmax(axis=1) if about is None else np.full(len(answers), about)
        scale, own = self.scale.of(classes), answers[np.arange(len(answers)), classes].astype(float)
        named = {(each.path, each.feature.name): each.values for each in measures}
        values = [named.get((each.path, each.about["name"])) for each in self.each]
        effects, scores = np.zeros((len(own), len(self.each))), scale.link(own)
        for k, (driver, each) in enumerate(zip(self.each, values, strict=True)):
            if each is not None:
                effects[:, k] = own - scale.unlink(scores - driver.pushes(each, classes))
        least = _LEAST_CHANCE if self.classes else _LEAST_SPREAD * self.scale.sizes[0] / 2
        ranks = np.argsort(np.argsort(-np.abs(effects), axis=1, kind="stable"), axis=1)
        parts = [pl.DataFrame(schema=_STRONGEST)]
        for k, (driver, each) in enumerate(zip(self.each, values, strict=True)):
            rows = np.flatnonzero((ranks[:, k] < count) & (np.abs(effects[:, k]) >= least))
            if each is not None and len(rows):
                found = driver.phrases(each[rows], classes[rows], np.sign(effects[rows, k]))
                text = found["phrase"] + ", " + self._moves(effects[rows, k])
                if len(self.classes) > 1 and about is None:
                    text += " for " + pl.Series(self.classes).gather(classes[rows])
                columns = (
                    rows,
                    ranks[rows, k],
                    np.full(len(rows), k),
                    found["value"],
                    effects[rows, k],
                    text,
                )
                parts.append(pl.DataFrame(dict(zip(_STRONGEST, columns, strict=True)), _STRONGEST))
        return pl.concat(parts)

    def reasons(self, measures: list[Measure], answers: np.ndarray, count: int) -> pl.DataFrame:
        """The columns `reason_1` and so on, which are empty where a row has fewer."""
        found, columns = self.strongest(measures, answers, count), {}
        for rank, name in enumerate(reason_columns(count)):
            some = found.filter(pl.col("rank") == rank)
            empty = pl.repeat(None, len(answers), dtype=pl.String, eager=True)
            columns[name] = empty.scatter(some["row"], some["text"])
        return pl.DataFrame(columns)

    def of_row(self, measures: list[Measure], answers: np.ndarray, about: int = 0) -> list[Any]:
        """All the reasons of a single row, as JSON values."""
        found = self.strongest(measures, answers, len(self.each), about).sort("rank")
        keys = "name", "table", "column", "aggregate", "span", "typical"
        return [
            {key: self.each[place].about[key] for key in keys}
            | {"path": self.each[place].path, "value": value, "effect": effect, "text": text}
            for _, _, place, value, effect, text in found.iter_rows()
        ]

    def _moves(self, effects: np.ndarray) -> pl.Series:
        if self.classes:
            effects = (100 * effects).round(1)
            effects = np.where(np.abs(effects) < 1, effects, effects.round())
        distinct, places = np.unique(effects, return_inverse=True)
        unit = " points" if self.classes else ""
        texts = [f"{'+' * (each > 0)}{amount(each, 3)}{unit}" for each in distinct.tolist()]
        return pl.Series(texts).str.replace(r"^(.1 point)s", "$1").gather(places)

    def _driver(self, term: Term, share: float, effects: np.ndarray, scores: np.ndarray) -> Driver:
        measure, design, unit = term.measure, term.design, term.measure.unit
        # Of several classes, the one that it moves most.
        about = int(term.fitted.var(axis=0).argmax())
        typical, usual, shown, at = (_numbers if measure.values.ndim == 1 else _levels)(
            term, effects[:, about]
        )
        others = scores[:_ROWS_AVERAGED] - design[:_ROWS_AVERAGED] @ effects

        def answers_at(at: np.ndarray, k: int) -> np.ndarray:
            """Of numbers the median, since a few rows in a long tail would set their mean."""
            found = self.scale.of(k).unlink(others[:, [k]] + at @ effects[:, k])
            return found.mean(axis=0) if self.classes else np.median(found, axis=0)

        curve, by_class = answers_at(at, about), []
        pairs, missing = [[*pair] for pair in zip(shown, curve.tolist(), strict=False)], None
        if len(self.classes) > 1 and measure.values.ndim == 2 and shown:
            for k in np.argsort(-term.fitted.var(axis=0), kind="stable")[:_LEVELS_SHOWN]:
                *_, (level, *_), at = _levels(term, effects[:, k], scores[:, k])
                by_class.append([level, self.classes[k], float(answers_at(at, k)[0])])
        if measure.values.ndim == 1:  # The last place of its curve is for gaps.
            direction = _direction(curve[:-1], (rows := design.sum(axis=0))[:-1])
            # Where most rows are at one end, the plot may still turn back at the other.
            net, travelled = curve[-2] - curve[0], np.abs(np.diff(curve[:-1])).sum()
            direction = direction if abs(net) > _TURNS_BACK * travelled else "mixed"
            missing = float(curve[-1]) if rows[-1] >= _FEWEST_GAPS else None
        else:
            direction, pairs = "mixed", sorted(pairs, key=lambda pair: -pair[1])
        name, table, column, aggregate, span = measure.feature
        found = {
            "name": name,
            "table": table,
            "column": column,
            "aggregate": aggregate,
            "span": span_in_words(span) if span and span < np.inf else None,
            "direction": direction,
            "importance": round(share, 4),
            "class": self.classes[about] if self.classes else None,
            "typical": typical,
            "curve": pairs,
            "if_missing": missing,
            "by_class": by_class,
            "highest": float(np.nanmax(dense(measure.values)))
            if measure.values.ndim == 1
            else None,
        }
        levels = [measure.levels[k] for k in term.knots] if unit == "words" else measure.levels
        return Driver(
            about=found,
            path=measure.path,
            family=measure.family,
            unit=unit,
            says=[*measure.says],
            knots=term.knots,
            levels=[*levels] if unit != "embedding" else [],
            effects=effects.astype(np.float32),
            usual=usual @ effects.astype(np.float32),
        )


_STRONGEST = pl.Schema(
    {"row": int, "rank": int, "driver": int, "value": str, "effect": float, "text": str}
)
# The typical value in words and as a row of the design, and some values to show, with their rows.
_Shown = tuple[str | None, np.ndarray, list[Any], np.ndarray]


def _filled(measure: Measure) -> Measure:
    """That there were no rows to average is for their count to say, so such a gap is typical."""
    if measure.feature.aggregate not in _AVERAGES or measure.values.ndim == 2:
        return measure
    gaps = np.isnan(values := dense(measure.values))
    if gaps.all() or not gaps.any():
        return measure
    return replace(measure, values=np.where(gaps, np.sort(values)[np.sum(~gaps) // 2], values))


def _numbers(term: Term, effects: np.ndarray) -> _Shown:
    """Typical is the median, or a gap if most are, or between two clusters the mean."""
    values, unit = np.sort(dense(term.measure.values)), term.measure.unit
    known = values[~np.isnan(values)]
    median, mean = known[len(known) // 2] if 2 * len(known) >= len(values) else np.nan, known.mean()
    mean = float(f"{mean:.3g}") if np.ptp(known) > abs(mean) else mean
    rows = dense(design_of(np.array([median, mean]), term.knots))
    odd = [_oddness(each, term, effects) for each in rows]
    text, usual = in_words(median, unit) or "none", rows[0]
    if odd[0] > _ODD and odd[1] < odd[0] / 2:
        text, usual = in_words(mean, unit) or "none", rows[1]
    return text, usual, term.knots.tolist(), np.eye(len(effects))


def _oddness(row: np.ndarray, term: Term, effects: np.ndarray) -> float:
    """How far its effect is from the mean effect, in standard deviations."""
    every = term.design @ effects
    return float(abs(row @ effects - every.mean()) / (every.std() or 1))


def _direction(curve: np.ndarray, rows: np.ndarray) -> str:
    """By every pair of knots, each of which counts for as many `rows` as are near it."""
    rises = np.triu((curve - curve[:, None]) * np.outer(rows, rows))
    if abs(rises.sum()) <= _MONOTONE * np.abs(rises).sum():
        return "mixed"
    return "up" if rises.sum() > 0 else "down"


def _levels(term: Term, effects: np.ndarray, raised: np.ndarray | None = None) -> _Shown:
    """Those that move the answers most are shown, or those that most raise the scores `raised`."""
    measure, counts = term.measure, (term.design != 0).sum(axis=0)
    usual, typical = term.design.mean(axis=0), None
    if measure.unit == "embedding":
        return None, usual, [], np.zeros((0, len(usual)))
    # A word's usual weight where it occurs, which is low for one as common as "the".
    weights = (
        usual * measure.values.shape[0] / counts if measure.unit == "words" else np.ones(len(usual))
    )
    sizes = (effects - np.average(effects, weights=counts)) * weights
    sizes *= np.sqrt(counts.clip(max=_COMMON_WORD) if measure.unit == "words" else counts)
    if raised is not None and measure.unit == "words":
        # A rare word's effect may only offset another's, so its rows must score higher too.
        sizes = sizes.clip(0) * ((term.design != 0).T @ (raised - raised.mean())) / counts
    shown = np.argsort(-(np.abs(sizes) if raised is None else sizes), kind="stable")[:_LEVELS_SHOWN]
    at = 1.0 * (shown[:, None] == np.arange(len(usual)))
    if measure.unit == "words":
        at = usual + at * weights
    elif measure.unit == "category":
        commonest = 1.0 * (np.arange(len(usual)) == counts.argmax())
        typical = measure.levels[term.knots[counts.argmax()]]
        if _oddness(commonest, term, effects) > _ODD:
            typical += f" in {percent(usual.max())}"
        else:
            usual = commonest
    return typical, usual, [measure.levels[k] for k in term.knots[shown]], at


def reason_columns(count: int) -> list[str]:
    return [f"reason_{rank + 1}" for rank in range(count)]


def in_words(value: float, unit: str) -> str | None:
    """
    >>> [in_words(0.25, unit) for unit in ("number", "share", "duration")], in_words(1, "flag")
    (['0.25', '25%', '6 hours'], 'true')
    """
    if np.isnan(value):
        return None
    match unit:
        case "flag" if value in (0, 1):
            return "true" if value else "false"
        case "flag":
            return f"true in {percent(value)} of rows"
        case "share":
            return percent(round(value, 9))
        case "duration":
            return span_in_words(value * DAY)
        case "date":
            return written(value // DAY * DAY)
    return str(int(value)) if value % 1 == 0 and abs(value) < 1e4 else amount(value)
