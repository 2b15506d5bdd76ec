"""`auto` for dated entities."""

from dataclasses import replace

import numpy as np

from hopstack.domains.temporal.blocks import TemporalBlocks
from hopstack.domains.temporal.candidates import dated_candidates, needs_tweedie
from hopstack.features.blocks import Blocks
from hopstack.models.selection.candidate import Candidate
from hopstack.models.selection.ensemble import Ensemble
from hopstack.models.selection.model_selection import ModelSelection
from hopstack.models.selection.selection import Field
from hopstack.models.selection.trials import Trials
from hopstack.models.training.run import Run
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Rows, Tall, dense

# A faint spread is mostly luck, so the leeway falls faster than it does.
_STEEPNESS, _LEAST_LEEWAY = 1.5, 0.01


@stored("temporal ensemble")
class TemporalEnsemble(Ensemble):
    reads_labels = False

    @classmethod
    def candidates(cls, blocks: TemporalBlocks, trials: Trials, run: Run) -> list[Candidate]:
        return [*dated_candidates(blocks, run)]

    @classmethod
    def keeps_form(cls, blocks: Blocks, run: Run) -> bool:
        return needs_tweedie(blocks.known, run)

    @classmethod
    def field(cls, selection: ModelSelection) -> Field:
        """The weaker the signal, the less each weight may stray from its share.

        Small weights would else stray by more than their total, and the luck of a few periods
        would give the whole ensemble to one candidate.
        """
        candidates = super().field(selection).candidates
        scorer = selection.enter(candidates)
        if not scorer.learnable.any():
            return Field(candidates)
        target, scores = scorer.held.target, scorer.stack(candidates).scores(scorer.scores)
        spread = np.sqrt(target.centred(scores[scorer.learnable]).var(axis=0).mean())
        leeway = float(np.clip((spread / target.total_weight) ** _STEEPNESS, _LEAST_LEEWAY, 1))
        # A small share strays by less, unless the signal is clear.
        priors = [c.prior._replace(leeway=leeway * max(c.prior.share, leeway)) for c in candidates]
        return Field([replace(c, prior=p) for c, p in zip(candidates, priors, strict=True)])

    def embeddings(self, blocks: Blocks) -> Tall:
        """The near history and the scores. The far history would sort the entities by date."""
        near = [dense(blocks[name]) for name in blocks.overview()]
        weight = np.sqrt(sum(each.shape[1] for each in near))

        def of(rows: np.ndarray) -> np.ndarray:
            parts = [*(each[rows] / weight for each in near), self.scores(blocks, rows)]
            return np.hstack(parts, dtype=np.float32)

        return Rows(of, np.arange(blocks.inputs.num_rows))
