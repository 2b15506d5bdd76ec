"""`auto` for known positives: hide some, and learn what sets the hidden apart from other nodes."""

from dataclasses import dataclass, field

import numpy as np

from hopstack.domains.graphs.near_positives import nearness_to_positives
from hopstack.features.blocks import Blocks
from hopstack.models.model import Fitted, Model, Which
from hopstack.models.ranked import other_rows
from hopstack.models.training.run import Effort, Run
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Tall
from hopstack.targets.positives import Positives

_HIDINGS: dict[Effort, int] = {"quick": 5, "standard": 10, "thorough": 20}
_OTHERS, _PENALTY = 20_000, 30.0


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
        from sklearn.linear_model import LogisticRegression

        blocks.union.learn_everything()
        folds = run.folds.partition(blocks.known, _HIDINGS[run.effort], run.seed)
        others = other_rows(blocks, _OTHERS, np.random.default_rng(run.seed))
        linked = blocks.of_linked_tables()
        tables, hidden, counts = [], [], []
        for done, (shown, asked) in enumerate(folds):
            run.progress("Hiding positives", done, len(folds))
            rows = np.append(blocks.known.rows[asked], others[done :: len(folds)])
            measures = nearness_to_positives(blocks, blocks.known.rows[shown], rows, linked)
            tables.append(np.column_stack([*measures.values()]))
            hidden.append(np.arange(len(rows)) < len(asked))
            counts += [blocks.known.row_weights()[asked], np.ones(len(rows) - len(asked))]
        table = np.vstack(tables)
        means, deviations = table.mean(axis=0), table.std(axis=0).clip(1e-6)
        found = LogisticRegression(C=1 / _PENALTY, max_iter=300)
        found.fit((table - means) / deviations, np.concatenate(hidden), np.concatenate(counts))
        weights = found.coef_[0] / deviations
        model = cls(
            dict(zip(measures, weights.tolist(), strict=True)),
            float(found.intercept_[0] - means @ weights),
            linked,
        )
        evidence = dict(zip(measures, found.coef_[0].round(3).tolist(), strict=True))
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
