"""On a large graph, only the work that pays: proxy models say which costly blocks to make."""

from functools import partial

from hopstack.domains.graphs.node_blocks import NodeBlocks
from hopstack.domains.graphs.node_candidates import also_unweighted, node_candidates
from hopstack.domains.graphs.proxies import proxy_models
from hopstack.models.learners.collective import WIDEST, Collective
from hopstack.models.selection.candidate import Candidate
from hopstack.models.selection.model_selection import ModelSelection
from hopstack.models.selection.selection import Field
from hopstack.models.selection.stacking import Prior
from hopstack.models.training.run import Run

# With fewer, the held-out labels could not tell a small gain from none.
_FEWEST_LABELS = 1000
_COSTLY = frozenset({"positions", "roles"})


def is_worth_racing(blocks: NodeBlocks, run: Run) -> bool:
    """Without features, the costly blocks are all that there is to read."""
    inputs, labels = blocks.inputs, blocks.labels
    return (
        run.effort != "thorough"
        and blocks.is_large
        and bool(inputs.features.shape[1] and inputs.adjacency.nnz)
        and len(labels.train) + len(labels.val) >= _FEWEST_LABELS
    )


def raced(blocks: NodeBlocks, selection: ModelSelection) -> Field:
    """A block is skipped unless its proxy model improves on the candidates that do without it."""
    run = selection.run

    def candidates(without: frozenset[str]) -> list[Candidate]:
        run.progress("Stacking hops", 0, 1)
        blocks.learn_everything(without)
        run.progress("Stacking hops", 1, 1)
        return also_unweighted(blocks, partial(_of_large, selection=selection, without=without))

    cheap = candidates(_COSTLY)
    ahead = proxy_models(_least_of(cheap))
    heat = [*cheap, *ahead.values()]
    scorer = selection.enter(heat)
    skipped = [block for block, proxy in ahead.items() if not scorer.needs(proxy, heat)]
    final = candidates(frozenset(skipped))
    reads = {each.name: each.reads for each in final}
    selection.withdraw([each for each in cheap if reads.get(each.name) != each.reads])
    return Field(final, skipped, tuple(ahead[block] for block in skipped))


def _of_large(
    blocks: NodeBlocks, selection: ModelSelection, without: frozenset[str]
) -> list[Candidate]:
    found = node_candidates(blocks, len(selection.trials.each), selection.run, without=without)
    if blocks.target.width > WIDEST:
        return found
    # Taught among known labels, it would be too sure of itself in a graph that has none.
    prior = _least_of(found)
    return [*found, Candidate("neighbours' guesses", Collective.fit, "both", prior, portable=False)]


def _least_of(others: list[Candidate]) -> Prior:
    return Prior(min(each.prior.share for each in others))
