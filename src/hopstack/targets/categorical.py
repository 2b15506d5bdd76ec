"""What the targets share whose outputs are the probabilities of named classes."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from hopstack.runtime.messages import InputError, listed, note_left_out, unknown_name
from hopstack.schema.cells import as_text
from hopstack.schema.ids import tidy
from hopstack.targets.metrics import Curve, Tally, calibration_error, curve, pr_auc, roc_auc
from hopstack.targets.target import Explained, Metric, Target

ClassShares = Mapping[Any, float] | Sequence[float] | np.ndarray

_FEW_PER_CLASS = 3
_STRENGTHS, _MOST_FORESEEN = np.linspace(0, 1, 17), 20_000
# Where favouring costs the metric that was asked for, it has to gain this much of another.
_LEAST_GAIN = 0.02
_SINKHORN_ROWS, _SINKHORN_ROUNDS = 2500, 20


@dataclass(frozen=True, eq=False)
class Categorical(Target):
    """There is a score for each class.

    Attributes:
        classes: The distinct labels as the user gave them, sorted.
        separator: What joins several classes in one cell.
        favour: What `decide` adds to each class's score. It never changes a probability.
        multilabel: Whether a row can have several classes.
    """

    classes: np.ndarray
    separator: str = field(default=";", kw_only=True)
    favour: np.ndarray | None = field(default=None, kw_only=True)
    multilabel: ClassVar[bool]
    read_as = "classification"
    metrics: ClassVar[Mapping[str, Metric]] = {
        "accuracy": lambda target, *rows: target.accuracy(*rows),
        "balanced-accuracy": lambda target, *rows: target.balanced_accuracy(*rows),
        "macro-f1": lambda target, *rows: target.tally(*rows).macro_f1(),
        "micro-f1": lambda target, *rows: target.tally(*rows).micro_f1(),
        "roc-auc": lambda target, *rows: roc_auc(target.curves(*rows)),
        "pr-auc": lambda target, *rows: pr_auc(target.curves(*rows)),
    }

    @property
    def width(self) -> int:
        return len(self.classes)

    @property
    def favours(self) -> bool:
        return self.favour is not None

    @cached_property
    def names(self) -> list[str]:
        return [str(name) for name in self.classes]

    @abstractmethod
    def flags(self, values: np.ndarray) -> np.ndarray:
        """For each row and class, whether the row has it."""

    @abstractmethod
    def counts(self, values: np.ndarray) -> np.ndarray:
        """How many rows each class has."""

    @abstractmethod
    def hits(self, values: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """For each class, how many rows were rightly given it."""

    @abstractmethod
    def labels(self, values: np.ndarray) -> np.ndarray:
        """Values as an estimator returns them."""

    @abstractmethod
    def moved(self, values: np.ndarray, positions: np.ndarray, width: int) -> np.ndarray:
        """Values among `width` classes, with each of ours at its position there, or at −1."""

    @abstractmethod
    def confidence(self, probabilities: np.ndarray) -> np.ndarray:
        """The chance that each row's answer is right."""

    @abstractmethod
    def sureness(self, probabilities: np.ndarray) -> np.ndarray:
        """The probability of each single decision in `decide`, flattened."""

    @abstractmethod
    def forecasts(
        self, values: np.ndarray, probabilities: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The chances that calibration is scored by, and whether each came true."""

    @abstractmethod
    def support(self, values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """How believable each row's given label is."""

    @abstractmethod
    def contradicted(self, values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Which given labels a model had a fair chance to agree with, and does not."""

    @abstractmethod
    def contention(self, chances: np.ndarray) -> np.ndarray:
        """For one row, higher for the classes that its answer turns on."""

    @abstractmethod
    def objection(self, value: Any, chances: np.ndarray) -> list[tuple[str, float]]:
        """For one row, what was given and what a model says instead, with their probabilities."""

    @abstractmethod
    def class_weights(self, values: np.ndarray, weighting: str, metric: str) -> np.ndarray | None:
        """By how much a network's loss favours each class, if it does."""

    @abstractmethod
    def _towards_rare(self, shares: np.ndarray, metric: str) -> tuple[np.ndarray, str]:
        """The most favour that classes of these shares could need, and the metric it is for."""

    @abstractmethod
    def _favoured(self, probabilities: np.ndarray) -> np.ndarray:
        """The chances that the decision goes by."""

    @abstractmethod
    def _odds(self, scores: np.ndarray) -> np.ndarray:
        """What a class's offset multiplies, once it is exponentiated."""

    @abstractmethod
    def _mean_per_factor(self, odds: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """Each class's mean probability once its odds have a factor, divided by that factor."""

    def matrix(self, values: np.ndarray) -> np.ndarray:
        return self.flags(values).astype(np.float32)

    def columns(self, outputs: np.ndarray, given: pl.Series) -> dict[str, Any]:
        return {
            "prediction": self.text(self.decide(outputs)),
            "confidence": self.confidence(outputs),
            "given": given,
        } | {f"p_{name}": outputs[:, k] for k, name in enumerate(self.names)}

    def deciding(self, values: np.ndarray, outputs: np.ndarray, metric: str) -> Self:
        """No label has a say, so scoring the decision on the same rows does not flatter it."""
        outputs = outputs[:: 1 + len(outputs) // _MOST_FORESEEN]
        expected = outputs.sum(axis=0, dtype=np.float64)
        direction, aim = self._towards_rare((expected + 1) / (len(outputs) + 2), metric)
        plain = replace(self, favour=None)
        if not (direction.any() and len(outputs)):
            return plain
        if aim == "balanced-accuracy":  # Its best decision is known: undo the shares wholly.
            return replace(self, favour=direction)

        choices = [plain, *(replace(self, favour=each * direction) for each in _STRENGTHS[1:])]
        scores = np.array([each.foreseen(aim, outputs) for each in choices])
        scores[0] += 0 if aim == metric else _LEAST_GAIN
        return choices[scores.argmax()]

    def foreseen(self, metric: str, outputs: np.ndarray) -> float | None:
        if metric == "accuracy":
            return float(self.confidence(outputs).mean())
        if metric not in ("macro-f1", "micro-f1"):
            return None
        given = self.flags(self.decide(outputs))
        tally = Tally((outputs * given).sum(axis=0), outputs.sum(axis=0), given.sum(axis=0))
        return tally.micro_f1() if metric == "micro-f1" else tally.macro_f1()

    def curvature(self, scores: np.ndarray) -> np.ndarray:
        chances = self.link(scores)
        return chances * (1 - chances)

    def shift(self, before: np.ndarray, after: np.ndarray) -> tuple[float, float]:
        """Each yes or no of a set is one answer. What moves is a share of the probability."""
        moved = np.abs(before - after).sum(axis=1) / (before + after).sum(axis=1).clip(1e-12)
        return float(np.mean(self.decide(before) == self.decide(after))), float(moved.mean())

    def bands(self, outputs: np.ndarray) -> tuple[np.ndarray, list[str]]:
        return outputs.argmax(axis=1), self.names

    def explained(self, outputs: np.ndarray, label: Any) -> Explained:
        asked = int(self._favoured(outputs).argmax()) if label is None else self.position(label)
        return Explained("probability", self.names[asked], lambda chances: chances[:, asked])

    def summary(self, values: np.ndarray) -> dict[str, Any]:
        counts = dict(zip(self.names, self.counts(values).tolist(), strict=True))
        return {"multilabel": self.multilabel, "classes": counts}

    def joined(self, flags: np.ndarray, separator: str) -> pl.Series:
        """The names of each row's classes, as one text."""
        parts = [pl.when(pl.Series(flags[:, k])).then(pl.lit(n)) for k, n in enumerate(self.names)]
        return pl.select(pl.concat_str(parts, separator=separator, ignore_nulls=True)).to_series()

    def positions(self, wanted: Iterable[Any]) -> np.ndarray:
        """Where each label is among the classes, or −1. `1` matches `"1"`, and `Spam` `spam`."""

        def keys(names: list[str]) -> list[str]:
            return class_keys(pl.Series(names, dtype=pl.String)).to_list()

        names = [str(label) for label in wanted]
        exact = {name: position for position, name in enumerate(self.names)}
        loose = {key: position for position, key in enumerate(keys(self.names))}
        pairs = zip(names, keys(names), strict=True)
        return np.array([exact.get(name, loose.get(key, -1)) for name, key in pairs], dtype=int)

    def position(self, label: Any) -> int:
        if (found := int(self.positions([label])[0])) < 0:
            raise unknown_name("class", str(label), self.names)
        return found

    def learned(self, train: np.ndarray, seen: np.ndarray) -> tuple[Self, np.ndarray]:
        """A class that only the test labels have leaves no trace."""
        trained = self.classes[self.counts(train) > 0]
        if not (len(trained) and self.is_enough(train)):
            found = f"only the class {str(trained[0])!r}" if len(trained) else "no class"
            raise InputError(
                f"The training labels in {self.name!r} hold {found}. Label at least one example "
                "of a second class."
            )
        kept = self.counts(seen) > 0
        if self.multilabel and not kept.all():
            absent = listed(np.array(self.names)[~kept].tolist())
            note_left_out("warning", f"Left out the label {absent}, since no training row has it.")
        target = replace(self, classes=self.classes[kept])
        return target, self.moved(seen, np.where(kept, kept.cumsum() - 1, -1), target.width)

    def aligned(
        self, other: Target, values: np.ndarray, outputs: np.ndarray
    ) -> tuple[Target, np.ndarray, np.ndarray]:
        """A class that the model never saw gets a column of zeros, so its rows count as missed."""
        other = categorical(other)
        positions = self.positions(other.classes)
        unseen = np.flatnonzero(positions < 0)
        positions[unseen] = self.width + np.arange(len(unseen))
        classes = np.array(self.names + [other.names[k] for k in unseen])
        favour = None if self.favour is None else np.pad(self.favour, (0, len(unseen)))
        both = replace(other, classes=classes, favour=favour)
        padded = np.pad(outputs, ((0, 0), (0, len(unseen))))
        return both, other.moved(values, positions, both.width), padded

    def can_cross_validate(self, values: np.ndarray) -> bool:
        """With one label in each class, every held-out row is of a class that the fit never saw."""
        return bool(self.counts(values).max() > 1)

    def caveats(self, held: np.ndarray) -> list[str]:
        if not (scarce := int(np.sum(self.counts(held) < _FEW_PER_CLASS))):
            return []
        return [
            f"{scarce} of the {self.width} classes had fewer than {_FEW_PER_CLASS} held-out "
            "labels. The estimate cannot tell how well those are found, and a class's only "
            "example is always missed once it is held out."
        ]

    def shares(self, given: ClassShares, learned: "Categorical") -> np.ndarray:
        """A user's shares of these classes, by name or in order, for the classes of a fit."""
        if isinstance(given, Mapping):
            shares = np.full(self.width, np.nan)
            shares[[self.position(name) for name in given]] = list(given.values())
        else:
            shares = np.asarray(given, dtype=float)
        kept = self.positions(learned.classes)
        if shares.shape != (self.width,) or not (np.isfinite(shares) & (shares > 0))[kept].all():
            raise InputError(
                f"The class shares need a positive number for each class: {', '.join(self.names)}."
            )
        return shares[kept]

    def offsets_towards(self, scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """What to add to a class's scores to make its mean probability its share (Sinkhorn)."""
        odds = self._odds(scores[:: max(1, len(scores) // _SINKHORN_ROWS)].astype(np.float64))
        shares, factors = shares.clip(1e-6), np.ones(self.width)
        for _ in range(_SINKHORN_ROUNDS):
            factors = shares / self._mean_per_factor(odds, factors)
        return np.log(factors)

    def tally(self, values: np.ndarray, probabilities: np.ndarray) -> Tally:
        answers = self.decide(probabilities)
        return Tally(self.hits(values, answers), self.counts(values), self.counts(answers))

    def accuracy(self, values: np.ndarray, probabilities: np.ndarray) -> float:
        """The share of rows whose whole answer is right."""
        right = (self.decide(probabilities) == values).reshape(len(values), -1)
        return (right | ~self.observed(values)).all(axis=1).mean()

    def balanced_accuracy(self, values: np.ndarray, probabilities: np.ndarray) -> float:
        return self.tally(values, probabilities).mean_recall()

    def curves(self, values: np.ndarray, probabilities: np.ndarray) -> list[Curve]:
        flags = self.flags(values)
        seen = np.broadcast_to(self.observed(values), flags.shape)
        sought = self._sought(self.counts(values))
        return [curve(flags[seen[:, k], k], probabilities[seen[:, k], k]) for k in sought]

    def _sought(self, counts: np.ndarray) -> np.ndarray:
        """The classes whose ranking is scored."""
        return np.flatnonzero(counts)

    def calibration_error(self, values: np.ndarray, probabilities: np.ndarray) -> float:
        return calibration_error(*self.forecasts(values, probabilities))


def categorical(target: Target) -> Categorical:
    """The target, for work that only makes sense with classes."""
    if not isinstance(target, Categorical):
        raise InputError(f"This needs classes, and the labels in {target.name!r} are not classes.")
    return target


def class_keys(labels: pl.Series) -> pl.Series:
    """What makes labels one class: their text without case, extra spaces, a final `.` or `.0`."""
    folded = tidy(as_text(labels).str.normalize("NFKC")).str.to_lowercase()
    return folded.str.replace_all(r"\s+", " ").str.replace(r"(\pL)\.$", "$1")
