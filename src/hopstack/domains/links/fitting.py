"""Fits a `LinkModel`: learns from some hold-outs, and chooses and estimates on others."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hopstack.domains.links.estimate import JUDGED_SOURCES, Trial
from hopstack.domains.links.hold_outs import HoldOut, hidden_at_random, window
from hopstack.domains.links.links import Evidence, Links
from hopstack.domains.links.matrices import (
    lengths,
    ones,
    only,
    ranks,
    rows_of,
    values_at,
)
from hopstack.domains.links.model import LinkModel
from hopstack.domains.links.prepared import Settings
from hopstack.domains.links.rankers import Calibration, Ranker, Reranker
from hopstack.domains.links.samples import NEGATIVES, Sample
from hopstack.models.training.run import Effort
from hopstack.runtime.messages import InputError, counted, note, note_left_out
from hopstack.runtime.parallel.threads import threaded
from hopstack.runtime.progress import Callback, no_progress
from hopstack.schema.times import span_in_words

_FEWEST_LINKS, _MANY_LINKS = 20, 10_000
_SHARE, _NEW_NODES, _OFTEN_REPEATED = 0.1, 0.02, 0.05
_JUDGED_PERIODS, _NEGATIVES_PER_HIT, _FEWEST_NEGATIVES = 3, 12, 10_000


class Work(NamedTuple):
    """The most lists and hold-outs to learn from, and how many trees."""

    lists: int
    hold_outs: int
    trees: int


_WORK: dict[Effort, Work] = {
    "quick": Work(3000, 4, 60),
    "standard": Work(10_000, 10, 120),
    "thorough": Work(30_000, 20, 400),
}


class Plan(NamedTuple):
    """No link that is judged is among those to learn from, or in their graphs."""

    judged: list[HoldOut]
    learned: Iterator[HoldOut]
    method: str


def fit_links(
    links: Links,
    *,
    top: int = 10,
    horizon: float | None = None,
    repeats: bool | None = None,
    seed: int = 0,
    effort: Effort = "standard",
    progress: Callback = no_progress,
) -> tuple[LinkModel, dict[str, Any]]:
    """The model, and its estimate as JSON values. `horizon` is in seconds."""
    links, work = links.canonical, _WORK[effort]
    _check(links, horizon, repeats)
    plan = _at_random(links, work, seed) if horizon is None else _by_date(links, work, horizon)
    if repeats is None:
        repeats = links.dated and _links_repeat(plan.judged)
    sources, targets = links.shape
    if not repeats and links.matrix.nnz == sources * (targets - links.one_type):
        raise InputError(
            f"There is nothing to predict, since every possible link is in '{links.name}' already."
        )
    rank = int(np.clip(2**26 // sum(links.shape), 32, 256))
    relations = [each.name for each in links.evidence if not _is_copy(each, links)]
    settings = Settings(horizon, repeats, rank, relations)
    learned: list[Sample] = []
    done = 0
    for turn, hold_out in enumerate(plan.learned):
        progress("Learning from hidden links", done, work.lists)
        # With dates, no one period may stand for all.
        most = min(work.lists - done, work.lists // 4 if links.dated else work.lists)
        learned.append(Sample.of(hold_out, settings, most, 1, seed + turn, judged=False))
        if (done := done + int((lengths(learned[-1].hidden) > 0).sum())) >= work.lists:
            break
    most = JUDGED_SOURCES // len(plan.judged)
    judged = [Sample.of(each, settings, most, top, seed, judged=True) for each in plan.judged]
    trees, pair_trees = _trees(learned or judged, work, seed)
    trial = Trial(judged, trees if learned else None, top)
    ranker = trial.winner()
    estimate = trial.estimate(ranker, pair_trees, plan.method)
    if not learned:
        estimate["pairs"]["roc_auc"] = None
    calibrations = _calibration(trial, ranker), _pair_calibration(trial, ranker, pair_trees)
    if links.dated and learned:
        # The latest periods are the most like the next one.
        refitted, pair_trees = _trees([*judged, *learned], work, seed)
        ranker = refitted if ranker is trees else ranker
    features = [each.name for each in judged[0].features]
    parts = ranker, calibrations[0], pair_trees, calibrations[1]
    return LinkModel(settings, features, *parts), estimate


def _check(links: Links, horizon: float | None, repeats: bool | None) -> None:
    if links.dated and not horizon:
        raise InputError("Say how far ahead to predict links, such as `horizon='30d'`.")
    if not links.dated and (horizon is not None or repeats):
        option = "repeats" if repeats else "horizon"
        raise InputError(f"`{option}` needs links with dates. Name their column with `time`.")
    if (count := links.matrix.nnz // (1 + links.symmetric)) < _FEWEST_LINKS:
        raise InputError(
            f"'{links.name}' has {counted(count, 'link')}, and at least {_FEWEST_LINKS} are needed."
        )


def _at_random(links: Links, work: Work, seed: int) -> Plan:
    # The fewer are hidden, the closer the estimate's graph is to the whole one.
    share = _SHARE / 2 if links.matrix.nnz > _MANY_LINKS // 2 else _SHARE
    judged = hidden_at_random(links, share, seed)
    # Between two types, hiding links at random seldom leaves a node with none.
    described = any(each.start == "target" for each in links.evidence)
    new = {} if links.one_type else {"new_sources": _NEW_NODES}
    if new and (described or links.offered.vectors is not None):
        new["new_targets"] = _NEW_NODES
    turns = range(work.hold_outs)
    learned = (hidden_at_random(judged.known, _SHARE, seed + 1 + k // 10, k, **new) for k in turns)
    return Plan([judged], learned, f"{share:.0%} of the links, hidden at random")


def _by_date(links: Links, work: Work, horizon: float) -> Plan:
    assert links.seen.times is not None
    times = np.unique(links.seen.times[np.isfinite(links.seen.times)])
    starts: list[float] = []
    end = links.end
    while len(times) and times[0] < end and len(starts) < work.hold_outs + _JUDGED_PERIODS:
        # Periods without a link are passed over.
        latest = times[np.searchsorted(times, end) - 1]
        end -= horizon * max(np.ceil((end - latest) / horizon), 1)
        if end <= times[0]:
            break
        starts.append(float(end))
    if not starts:
        length = span_in_words(times[-1] - times[0] if len(times) else 0)
        raise InputError(
            f"The links cover {length}, which is too short to learn from with a horizon of "
            f"{span_in_words(horizon)}. Give a shorter `horizon`."
        )
    count = int(np.clip(len(starts) // 2, 1, _JUDGED_PERIODS))
    judged = [window(links, start, horizon) for start in starts[:count][::-1]]
    learned = (window(links, start, horizon) for start in starts[count:])
    periods = "period" if count == 1 else f"{count} periods"
    return Plan(judged, learned, f"the last {periods} of {span_in_words(horizon)}")


def _links_repeat(periods: Sequence[HoldOut]) -> bool:
    again = np.concatenate([values_at(each.known.matrix, each.hidden) for each in periods])
    share = again.sum() / max(len(again), 1)
    repeats = bool(share >= _OFTEN_REPEATED)
    outcome = "may be predicted again" if repeats else "are not predicted again"
    note(
        "guessed",
        f"Known links {outcome}, since {share:.0%} of the latest links were repeats. To change "
        f"that, pass `repeats='{'no' if repeats else 'yes'}'`.",
    )
    return repeats


def _is_copy(relation: Evidence, links: Links) -> bool:
    """Whether it is mostly the links themselves, so that it would still show a hidden one."""
    if links.sides_of(relation) != (links.sources, links.offered):
        return False
    if links.dated and relation.edges.times is not None:
        return False
    known = links.undirected if links.one_type else links.matrix
    same = values_at(known, links.matrix_of(relation))
    if copy := bool(same.sum() > len(same) / 2):
        note_left_out(
            "repaired",
            f"'{relation.name}' was left out, since {same.mean():.0%} of its pairs are also in "
            f"'{links.name}'. It would have revealed the links that are hidden for the test.",
        )
    return copy


def _trees(samples: Sequence[Sample], work: Work, seed: int) -> tuple[Reranker, Reranker]:
    """Those that rank candidates, and those for any pair."""
    random, listed, drawn = np.random.default_rng(seed), [], []
    hits = np.concatenate([each.listed.truth for each in samples])
    if not len(hits) or not any(len(each.odds) for each in samples):
        raise InputError(
            "There is nothing to learn from: the sources are already linked to all the targets "
            "that have a link. Give the links of more sources."
        )
    share = max(_NEGATIVES_PER_HIT * hits.sum(), _FEWEST_NEGATIVES) / len(hits)
    for each in samples:
        truth, rows = each.listed.truth, rows_of(each.listed.pairs)
        kept = truth | (random.random(len(truth)) < share)
        weights = (each.weights / each.weights[:1])[rows]
        listed.append((each.listed.table[kept], truth[kept], weights[kept]))
        drawn.append((each.drawn.table, each.drawn.truth, np.ones(len(each.odds))))
    # Candidates differ little, so their cuts are random. The best ones would fit noise.
    found = threaded(lambda x: Reranker.fit(x, work.trees, seed, x is listed), [listed, drawn])
    return next(found), next(found)


def _calibration(trial: Trial, ranker: Ranker) -> Calibration:
    """On the upper part of each list, since that is what is shown."""
    lists, weights = trial.lists[ranker], np.concatenate([each.weights for each in trial.samples])
    lists = only(lists, trial.seen[rows_of(lists)] & (ranks(lists) < max(2 * trial.top, 20)))
    return Calibration.fit(lists.data, values_at(trial.hidden, lists), weights[rows_of(lists)])


def _pair_calibration(trial: Trial, ranker: Ranker, trees: Reranker) -> Calibration:
    """With dates, to the chance of a pair that is in no list. Without, to even odds."""
    parts = []
    for k, each in enumerate(trial.samples):
        scores, truth = trees.log_odds(each.drawn.table), each.drawn.truth
        if np.isfinite(each.time):
            lists = trial.lists[ranker][trial.periods == k]
            kept = values_at(ones(lists), each.drawn.pairs) == 0
            parts.append((scores[kept], truth[kept], each.odds[kept]))
        else:
            parts.append((scores, truth, np.where(truth, NEGATIVES, 1)))
    return Calibration.fit(*map(np.concatenate, zip(*parts, strict=True)))
