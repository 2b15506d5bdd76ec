"""`auto` for known positives: hide some, and learn what sets the hidden apart from other nodes."""

from dataclasses import dataclass, field

import numpy as np

from hopstack.domains.graphs.near_positives import nearness_to_positives
from hopstack.features.blocks import Blocks
from hopstack.models.learners.linear import regression
from hopstack.models.model import Fitted, Model, Which
from hopstack.models.ranked import other_rows
from hopstack.models.training.run import Effort, Run
from hopstack.runtime.messages import InputError
from hopstack.runtime.progress import counted
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Tall
from hopstack.targets.classes import Classes
from hopstack.targets.examples import Examples
from hopstack.targets.positives import Positives

_HIDINGS: dict[Effort, int] = {"quick": 5, "standard": 10, "thorough": 20}
_OTHERS, _PENALTY = 20_000, 60.0
_HIDDEN = Classes(np.array([False, True]))


@stored("finder")
@dataclass(frozen=True, eq=False)
class Finder(Model):
    """A logistic regression on each node's `nearness_to_positives`."""

    weights: dict[str, float]
    intercept: float
    linked: list[str] = field(default_factory=list)
    reads_labels = True

    @classmethod
    def fit(cls, blocks: Blocks, run: Run) -> Fitted:
        blocks.union.learn_everything()
        folds = run.folds.partition(blocks.known, _HIDINGS[run.effort], run.seed)
        others = other_rows(blocks, _OTHERS, np.random.default_rng(run.seed))
        linked = blocks.of_linked_tables()
        tables, hidden, counts = [], [], []
        each = counted(run.progress, "Hiding positives", folds, len(folds))
        for done, (shown, asked) in enumerate(each):
            rows = np.append(blocks.known.rows[asked], others[done :: len(folds)])
            measures = nearness_to_positives(blocks, blocks.known.rows[shown], rows, linked)
            tables.append(np.column_stack([*measures.values()]))
            hidden.append(np.arange(len(rows)) < len(asked))
            counts += [blocks.known.row_weights()[asked], np.ones(len(rows) - len(asked))]
        table = np.vstack(tables)
        means, deviations = table.mean(axis=0), table.std(axis=0).clip(1e-6)
        rows, scaled = np.arange(len(table)), ((table - means) / deviations).astype(np.float32)
        taught = Examples(_HIDDEN, rows, np.concatenate(hidden).astype(int), np.concatenate(counts))
        (both,), intercepts = regression([(scaled, scaled.var(axis=0).sum())], taught, _PENALTY)
        slopes = (both[:, 1] - both[:, 0]).astype(float)
        weights = slopes / deviations
        model = cls(
            dict(zip(measures, weights.tolist(), strict=True)),
            float(intercepts[1] - intercepts[0] - means @ weights),
            linked,
        )
        evidence = dict(zip(measures, slopes.round(3).tolist(), strict=True))
        return Fitted(model, details={"evidence": evidence})

    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        if not len(positives := blocks.known.rows):
            raise InputError(
                "This graph has none of the known positives that the model ranks by. Fit again "
                "with the positives of this graph."
            )
        measures = nearness_to_positives(
            blocks, positives, np.arange(blocks.inputs.num_rows), self.linked
        )
        terms = (weight * measures[name] for name, weight in self.weights.items())
        return Positives().ranked(sum(terms, np.array(self.intercept)), positives)[rows]

    def embeddings(self, blocks: Blocks) -> Tall:
        return blocks.union["embedding"][: blocks.inputs.num_rows]
