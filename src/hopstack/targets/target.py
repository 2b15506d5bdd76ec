"""`Target`: what is predicted. No other code knows what a label is.

Three forms pass through it. *Values* are labels, one entry to a row. *Scores* are what models add
up, `width` numbers to a row. *Outputs* are scores through the link, such as probabilities.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.runtime.messages import InputError, unknown_name
from hopstack.targets.scales import scale_of

# Scores outputs against the true values. `scales.py` says how to read the figure.
Metric = Callable[[Any, np.ndarray, np.ndarray], float]

_ABOUT_THE_SAME = 0.25
_FIFTHS = ("Lowest fifth", "Second fifth", "Middle fifth", "Fourth fifth", "Highest fifth")


class Explained(NamedTuple):
    """One number for each row, `of` the outputs.

    Attributes:
        noun: What it is called, in a sentence and as a key.
        label: The class that it is about, if any.
    """

    noun: str
    label: str | None
    of: Callable[[np.ndarray], np.ndarray]


class NetworkLoss(ABC):
    """What a network minimises, on torch's tensors."""

    @abstractmethod
    def __call__(self, scores: Any, values: Any, counts: Any = None) -> Any:
        """The mean loss of these rows, each times its sample weight in `counts`."""

    def gradient(self, scores: Any, values: Any, counts: Any = None) -> Any:
        """With respect to the scores, which are on the CPU."""
        scores = scores.detach().requires_grad_()
        self(scores, values, counts).backward()
        return scores.grad

    def weight(self, values: Any) -> float:
        """How much these rows count for in a mean over more."""
        return float(len(values))

    def inconsistency(self, passes: Any, temperature: float) -> Any:
        """How far the scores of noisy passes, `(passes, rows, width)`, are from agreeing."""
        return (passes - passes.detach().mean(0)).square().mean()


@dataclass(frozen=True, eq=False, kw_only=True)
class Target(ABC):
    """A new kind is a stored subclass. It writes the abstract methods, and may refine the rest.

    Attributes:
        name: The column that the labels came from.
        metrics: The metrics that apply to it.
        total_weight: What `auto`'s stacking expects its weights to add up to, in units of a
            candidate's spread of scores.
        sampled: Whether the labelled rows are meant to stand for the rest.
        needs_held_out: Whether its answers are incomplete without held-out labels.
        read_as: The `task` that reads a column as such labels.
    """

    name: str = "label"
    metrics: ClassVar[Mapping[str, Metric]]
    default_metric: ClassVar[str]
    total_weight: ClassVar[float] = 1.5
    sampled: ClassVar[bool] = True
    needs_held_out: ClassVar[bool] = False
    read_as: ClassVar[str | None] = None

    @property
    @abstractmethod
    def width(self) -> int:
        """How many scores a row has."""

    @abstractmethod
    def matrix(self, values: np.ndarray) -> np.ndarray:
        """The outputs of a model that is always right, in float32."""

    @abstractmethod
    def loss(self, scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The losses against a `matrix`, with a row each, and their gradients by the scores."""

    @abstractmethod
    def network_loss(self, values: np.ndarray, weighting: str, metric: str) -> NetworkLoss:
        """The same for a network that trains on these values, with its `class_weights`."""

    @abstractmethod
    def baseline(self, truth: np.ndarray) -> np.ndarray:
        """The scores of a row about which nothing is known, given the labels' `matrix`."""

    @abstractmethod
    def decide(self, outputs: np.ndarray) -> np.ndarray:
        """The answers, as values."""

    @abstractmethod
    def text(self, values: np.ndarray) -> pl.Series:
        """Values as the user would write them."""

    def link(self, scores: np.ndarray) -> np.ndarray:
        """Outputs from scores. By default they are the same."""
        return scores

    def unlink(self, outputs: np.ndarray, floor: float) -> np.ndarray:
        """Scores from outputs. `floor` keeps a certain answer's score finite."""
        return outputs

    @property
    def splits_cells_at(self) -> str | None:
        """What separates the parts of a label in a file's cell, if it has parts."""
        return None

    @property
    def favours(self) -> bool:
        """Whether an answer may be another than the likeliest."""
        return False

    def columns(self, outputs: np.ndarray, given: pl.Series) -> dict[str, Any]:
        """The columns of predictions.csv that follow the id."""
        return {"prediction": self.text(self.decide(outputs)), "given": given}

    def summary(self, values: np.ndarray) -> dict[str, Any]:
        """What summary.json says of the given labels, besides their number."""
        return {}

    def metric_for(self, values: np.ndarray) -> str:
        """The default for these training labels."""
        return self.default_metric

    def checked_metric(self, metric: str | None) -> str:
        """The metric's name, or the default's."""
        if metric and metric not in self.metrics:
            raise unknown_name("metric", metric, self.metrics)
        return metric or self.default_metric

    def score(self, metric: str, values: np.ndarray, outputs: np.ndarray) -> float:
        """One of `metrics`, or NaN if there are no rows."""
        measure = self.metrics[self.checked_metric(metric)]
        return float(measure(self, values, outputs)) if len(values) else float("nan")

    def score_before_link(self, metric: str, values: np.ndarray, scores: np.ndarray) -> float:
        """`score`, from scores and not outputs."""
        return self.score(metric, values, self.link(scores))

    def centred(self, scores: np.ndarray) -> np.ndarray:
        """Scores without the part that the link ignores."""
        return scores

    def only_axis(self) -> np.ndarray | None:
        """How the scores move with the last of them, if one number settles them all."""
        return np.ones(1, np.float32) if self.width == 1 else None

    def curvature(self, scores: np.ndarray) -> np.ndarray:
        """The second derivatives of `loss`."""
        return np.ones_like(scores)

    def emphasis(self, scores: np.ndarray, truth: np.ndarray, metric: str) -> np.ndarray | float:
        """Weights on the loss at these scores, under which a step serves the metric better."""
        return 1.0

    def observed(self, values: np.ndarray) -> np.ndarray:
        """For each row, which entries of `matrix` are known, or one column if all are."""
        return np.ones((len(values), 1), bool)

    def deciding(self, values: np.ndarray, outputs: np.ndarray, metric: str) -> Self:
        """With the decision that suits the metric, given these held-out values and outputs."""
        return self

    def unseen(self, values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Those same outputs, as if each row had taken no part in `deciding`."""
        return outputs

    def foreseen(self, metric: str, outputs: np.ndarray) -> float | None:
        """The score to expect of these outputs if they can be believed, where they say that."""
        return None

    def alternatives(self, values: np.ndarray) -> list[Self]:
        """Other forms in which these values might be learned better."""
        return []

    def watched(self, metric: str) -> str:
        """The metric of a network's curves, which has to rise towards 1."""
        return metric if scale_of(metric).sign > 0 else self.default_metric

    def pooled(self, outputs: np.ndarray, cohorts: int) -> np.ndarray:
        """Held-out outputs of so many cohorts, as if they were of one."""
        return outputs

    def as_held_out(self, outputs: np.ndarray) -> np.ndarray:
        """The outputs of rows that were held out together, in the form that metrics take."""
        return outputs

    def best_constant(self, values: np.ndarray, metric: str) -> np.ndarray | None:
        """The best outputs to give to every one of these rows alike, if that makes sense."""
        return self.link(self.baseline(self.matrix(values))[np.newaxis])[0]

    def shift(self, before: np.ndarray, after: np.ndarray) -> tuple[float, float]:
        """The share of the answers that stayed about the same, and how far they moved, up to 1."""
        moves = np.abs(before[:, 0] - after[:, 0]) / max(float(before[:, 0].std()), 1e-9)
        return float(np.mean(moves < _ABOUT_THE_SAME)), min(float(moves.mean()), 1.0)

    def bands(self, outputs: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """A few kinds of answer, for colouring a picture: each row's, and their names."""
        cuts = np.quantile(outputs[:, 0], np.linspace(0, 1, len(_FIFTHS) + 1)[1:-1])
        return np.searchsorted(cuts, outputs[:, 0]), list(_FIFTHS)

    def uncertainty(self, outputs: np.ndarray) -> np.ndarray:
        """For each row, from 0 to 1, how much a label would be worth."""
        return np.ones(len(outputs))

    def explained(self, outputs: np.ndarray, label: Any) -> Explained:
        """What to explain of a row that has these outputs. `label` is the user's choice."""
        if label is not None:
            raise InputError(f"{self.name!r} has no classes, so there is none to choose.")
        return Explained("prediction", None, self.decide)

    def members(self, values: np.ndarray) -> sparse.csr_array:
        """`matrix` as a sparse one, for very many rows."""
        return sparse.csr_array(self.matrix(values), dtype=np.float64)

    def with_gaps(self, values: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Values as PyG's `y`."""
        return np.where(known, values, np.nan).astype(np.float32)

    def native(self, texts: pl.Series) -> pl.Series:
        """`text` in the type that the labels came in."""
        return texts

    def learned(self, train: np.ndarray, seen: np.ndarray) -> tuple[Self, np.ndarray]:
        """The target of a fit that sees these values and trains on some, and `seen` in its form."""
        return self, seen

    def aligned(
        self, other: "Target", values: np.ndarray, outputs: np.ndarray
    ) -> tuple["Target", np.ndarray, np.ndarray]:
        """A target for scoring our outputs against another's values, and both in its form."""
        return self, values, outputs

    def is_enough(self, values: np.ndarray) -> bool:
        """Whether anything can be learned from these values."""
        return len(values) > 0

    def can_cross_validate(self, values: np.ndarray) -> bool:
        return len(values) > 1

    def strata(self, values: np.ndarray) -> np.ndarray:
        """A whole number for each row. Folds share out the rows of each evenly."""
        return np.zeros(len(values), int)

    def worth_holding_out(self, values: np.ndarray) -> np.ndarray:
        """Which rows say something about a model when they are held out."""
        return np.ones(len(values), bool)

    def learnable(self, known: np.ndarray, held: np.ndarray) -> np.ndarray:
        """Which held-out values a fit on the known ones had a chance of getting right."""
        return np.ones(len(held), bool)

    def caveats(self, held: np.ndarray) -> list[str]:
        """Sentences on what an estimate from these held-out values cannot tell."""
        return []
