"""The engine of links: what it may see, what its answers depend on, and whom it serves."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from hopstack import InputError
from hopstack.domains.links import prepared
from hopstack.domains.links.estimate import list_metrics
from hopstack.domains.links.fitting import fit_links
from hopstack.domains.links.hold_outs import HoldOut, hidden_at_random, window
from hopstack.domains.links.links import Edges, Evidence, Links, Side
from hopstack.domains.links.prepared import Prepared, Query, Settings
from hopstack.domains.links.rankers import Baseline, Reranker
from hopstack.domains.links.samples import Sample

DAY, GROUPS, SOURCES, TARGETS = 86_400, 6, 150, 120
KINDS = ["undirected", "directed", "two types", "dated", "dated, one type"]


def side(name, count):
    """Its features name its group."""
    features = np.eye(GROUPS, dtype=np.float32)[np.arange(count) % GROUPS]
    ids = pl.Series([f"{name} {k}" for k in range(count)])
    return Side(name, ids, features, since=np.full(count, -np.inf))


def rows(count, targets, seed, loyalty=0.9):
    random = np.random.default_rng(seed)
    starts, anywhere = random.integers(SOURCES, size=count), random.integers(targets, size=count)
    own = anywhere - anywhere % GROUPS + starts % GROUPS
    ends = np.where(random.random(count) < loyalty, own, anywhere)
    return Edges(
        starts, ends, random.integers(1, 6, count) * 1.0, random.uniform(0, 80 * DAY, count)
    )


def made(kind, count=1200, loyalty=0.9):
    """With weights, features and another relation."""
    targets = side("book", TARGETS) if kind in ("two types", "dated") else None
    edges, friends = rows(count, len(targets or range(SOURCES)), 0, loyalty), rows(200, SOURCES, 1)
    if "dated" not in kind:
        edges, friends = replace(edges, times=None), replace(friends, times=None)
    evidence = [Evidence("friends", "source", "source", friends)]
    at = 80 * DAY if "dated" in kind else np.inf
    return Links(
        "likes", side("reader", SOURCES), targets, edges, kind != "undirected", evidence, at
    )


def horizon_of(links):
    return 10 * DAY if links.dated else None


def settings_of(links):
    return Settings(horizon_of(links), links.dated, 32, ["friends"])


def fitted(links, **options):
    return fit_links(links, horizon=horizon_of(links), effort="quick", **options)


def all_features(links):
    """Of every pair."""
    query = Query(Prepared(links, settings_of(links)), np.arange(SOURCES))
    return query.table(sparse.csr_array(np.ones(links.shape, np.float32)))


def same(one, other):
    return all(np.array_equal(a, b) for a, b in zip(one, other, strict=True))


@pytest.fixture(scope="module", params=["undirected", "two types", "dated, one type"])
def fit(request):
    return (links := made(request.param)), *fitted(links)


@pytest.mark.parametrize("kind", ["undirected", "two types", "dated"])
def test_on_a_random_graph_the_estimate_is_chance(kind):
    links = made(kind, 3000, loyalty=0)
    estimate = fitted(links, top=20, repeats=links.dated)[1]
    unlinked = links.shape[1] - links.matrix.nnz / SOURCES * (not links.dated)
    assert estimate["value"] == pytest.approx(20 / unlinked, abs=0.06)
    assert estimate["pairs"]["roc_auc"] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("kind", KINDS)
def test_no_hidden_link_reaches_its_own_features(kind):
    """They are those of a graph that never had it, degrees and embeddings included."""
    links = made(kind)
    held = window(links, 70 * DAY, 10 * DAY) if links.dated else hidden_at_random(links, 0.2, 0)
    edges, friends = links.edges, links.evidence[0]
    if links.dated:
        earlier = replace(friends, edges=friends.edges.take(friends.edges.times < 70 * DAY))
        never = replace(held.known, edges=edges.take(edges.times < 70 * DAY), evidence=[earlier])
    else:
        never = replace(links, edges=edges.take(held.hidden[edges.starts, edges.ends] == 0))
    sample = Sample.of(held, settings_of(links), SOURCES, 10, 0, judged=False)
    # A sample has the sources with a hidden link first.
    sources = np.argsort(held.hidden.sum(axis=1) == 0, kind="stable")
    without, whole = (all_features(each).reshape(*links.shape, -1) for each in (never, links))
    for examples in (sample.listed, sample.drawn):
        places, targets = examples.pairs.tocoo().coords
        assert examples.truth.sum() > 50
        assert np.array_equal(examples.table, without[sources[places], targets])
        assert (examples.table != whole[sources[places], targets]).any(axis=1).all()


def test_the_links_that_are_judged_are_in_no_graph_that_is_learned_from(monkeypatch):
    seen, make = [], Sample.of

    def noting(hold_out: HoldOut, *arguments, judged):
        seen.append((judged, hold_out))
        return make(hold_out, *arguments, judged=judged)

    monkeypatch.setattr(Sample, "of", noting)
    fitted(made("undirected", 400))
    (tested,) = (each.hidden for judged, each in seen if judged)
    assert len(seen) > 2
    for judged, each in seen:
        assert not tested.multiply(each.known.matrix).nnz
        assert judged or not tested.multiply(each.hidden).nnz


def test_later_links_change_nothing_in_a_dated_fit():
    links = replace(made("dated"), at=60 * DAY)
    friends = replace(links.evidence[0], edges=links.evidence[0].edges.before(links.at))
    found = []
    for each in (links, replace(links, edges=links.edges.before(links.at), evidence=[friends])):
        model, estimate = fitted(each)
        found.append((estimate, model.prepare(each).top(np.arange(SOURCES), 5)))
    assert found[0][0] == found[1][0]
    assert same(found[0][1], found[1][1])


def test_a_list_does_not_depend_on_its_batch(fit, monkeypatch):
    links, model, _ = fit
    recommender, sources = model.prepare(links), np.arange(SOURCES)
    whole = recommender.top(sources, 5)
    scores = recommender.score(whole.sources, whole.targets)
    assert same(recommender.top([17], 5), [each[whole.sources == 17] for each in whole])
    assert recommender.score(whole.sources[40:41], whole.targets[40:41]) == scores[40]
    monkeypatch.setattr(prepared, "_SOURCES_AT_ONCE", 47)
    assert same(recommender.top(sources, 5), whole)


def test_neither_fit_nor_list_depends_on_the_order_of_rows_or_nodes(fit):
    links, model, estimate = fit
    random = np.random.default_rng(0)
    order = random.permutation(SOURCES)
    place = np.argsort(order)

    def shuffled(edges, both):
        edges = edges.take(random.permutation(len(edges)))
        return replace(
            edges, starts=place[edges.starts], ends=place[edges.ends] if both else edges.ends
        )

    readers, friends = links.sources, links.evidence[0]
    other = replace(
        links,
        sources=replace(readers, ids=readers.ids.gather(order), features=readers.features[order]),
        edges=shuffled(links.edges, links.one_type),
        evidence=[replace(friends, edges=shuffled(friends.edges, True))],
    )
    again, said = fitted(other)
    ours, theirs = model.prepare(links).top(order, 5), again.prepare(other).top(place[order], 5)
    assert said == estimate
    assert links.offered.ids[ours.targets].equals(other.offered.ids[theirs.targets])
    assert np.array_equal(ours.scores, theirs.scores)


def test_new_sources_and_new_targets_are_served_by_their_features():
    links = made("two types")
    later = replace(links, sources=side("reader", SOURCES + 30), targets=side("book", TARGETS + 12))
    recommender = fitted(links)[0].prepare(later)
    new = recommender.top(np.arange(SOURCES, SOURCES + 30), 5)
    assert len(new.sources) == 150
    assert np.mean(new.sources % GROUPS == new.targets % GROUPS) > 0.8
    old = recommender.top(np.arange(SOURCES), 5)
    offered = old.targets >= TARGETS
    assert len(set(old.targets[offered])) == 12
    assert np.mean((old.sources % GROUPS == old.targets % GROUPS)[offered]) > 3 / GROUPS


def test_links_that_are_added_count_for_their_source_without_preparing_again(fit):
    links, model, _ = fit
    recommender, sources = model.prepare(links), np.array([3, SOURCES, SOURCES + 1])
    before, ends = recommender.top(sources, 5), np.array([2, 8, 14, 20, 26, 32])
    times = np.full(6, links.at + 1) if links.dated else None
    added = Edges(np.full(6, SOURCES), ends, np.ones(6), times)
    after = recommender.top(sources, 5, added)
    changed = after.sources == SOURCES
    assert same([each[~changed] for each in after], [each[~changed] for each in before])
    assert np.mean(after.targets[changed] % GROUPS == 2) >= 0.8
    assert model.repeats or not set(after.targets[changed]) & set(ends)


def test_the_trees_beat_popularity_where_groups_matter(fit):
    recalls = fit[2]["baselines"]
    assert recalls["trees"] > 2 * recalls["popularity"]


def test_a_baseline_ranks_where_it_clearly_beats_the_trees():
    """Sources move on to other targets until the last periods, and then keep to their own."""
    period, starts = np.divmod(np.arange(8 * SOURCES), SOURCES)
    ends = np.random.default_rng(0).integers(TARGETS, size=(5, SOURCES))[period.clip(max=4), starts]
    edges = Edges(starts, ends, times=(10 * period + 5.0) * DAY)
    links = replace(made("dated"), edges=edges, evidence=[])
    model, estimate = fitted(links, top=1)
    assert (model.chosen, model.repeats, estimate["value"]) == ("own history", True, 1)
    assert estimate["baselines"]["trees"] < 0.5
    assert np.array_equal(model.prepare(links).top(np.arange(SOURCES), 1).targets, ends[-SOURCES:])


def test_a_baseline_that_wins_offers_new_targets_by_their_features():
    """The log is too short to test trees on."""
    links = replace(made("dated", 4000), at=20 * DAY, evidence=[])
    links = replace(links, edges=replace(links.edges, times=links.edges.times / 4))
    model = fitted(links)[0]
    assert isinstance(model.ranker, Baseline)
    for ranker in (model.ranker, replace(model.ranker, name="popularity", signal=0)):
        later = replace(links, targets=side("book", TARGETS + 12))
        lists = replace(model, ranker=ranker).prepare(later).top(np.arange(SOURCES), 20)
        new = lists.targets >= TARGETS
        assert new.sum() > SOURCES / 2
        assert np.mean((lists.sources % GROUPS == lists.targets % GROUPS)[new]) > 0.9


def test_features_that_go_with_links_are_told_from_those_that_do_not():
    links = made("undirected", 3000)
    noise = np.random.default_rng(0).normal(size=(SOURCES, 30)).astype(np.float32)
    readers = replace(links.sources, features=np.hstack([links.sources.features, noise]))
    query = Query(Prepared(replace(links, sources=readers), settings_of(links)), np.arange(SOURCES))
    pairs, groups = sparse.csr_array(np.ones(links.shape, np.float32)), np.arange(SOURCES) % GROUPS
    fits = {
        each.feature.name: np.corrcoef(each.at(pairs), (groups == groups[:, None]).ravel())[0, 1]
        for each in query.signals
        if each.feature.name.startswith("likeness")
    }
    plain = fits["likeness of their features"]
    assert fits["likeness in the features that go with links"] > plain + 0.2


def test_the_interval_depends_little_on_whether_one_two_or_three_periods_were_tested():
    links = replace(made("dated", 3000), evidence=[])
    found = [fitted(replace(links, at=days * DAY))[1] for days in (40, 60, 80)]
    assert [len(each["by_date"]) for each in found] == [1, 2, 3]
    widths = [each["high"] - each["low"] for each in found]
    assert 0.1 < min(widths) < max(widths) < 1.6 * min(widths)


def test_a_source_with_every_link_gets_no_list_and_a_complete_graph_is_refused():
    links = made("two types")
    full = Edges(np.zeros(TARGETS, int), np.arange(TARGETS), np.ones(TARGETS))
    links = replace(links, edges=links.edges + full)
    assert set(fitted(links)[0].prepare(links).top(np.arange(3), 5).sources) == {1, 2}
    complete = Links("knows", side("reader", 9), None, Edges(*np.triu_indices(9, 1)), False)
    with pytest.raises(InputError, match="nothing to predict"):
        fitted(complete)


def test_links_that_teach_nothing_give_lists_or_a_refusal():
    readers, books = (Side(name, side(name, 40).ids) for name in ("reader", "book"))
    apart = Links("likes", readers, books, Edges(np.arange(40), np.arange(40)))
    assert len(fitted(apart)[0].prepare(apart).top(np.arange(40), 3).targets) == 120
    with pytest.raises(InputError, match="nothing to learn from"):
        fitted(replace(apart, edges=Edges(np.zeros(40, int), np.arange(40))))


def test_the_quick_sum_of_leaves_is_that_of_a_walk_down_each_tree():
    table = np.random.default_rng(0).normal(size=(4000, 5)).astype(np.float32)
    truth = table[:, 0] * table[:, 1] > table[:, 2]
    trees = Reranker.fit([(table, truth, np.ones(4000))], 30, 0, random_cuts=False)
    rows, nodes = np.arange(len(table))[:, None], np.tile(trees.roots, (len(table), 1))
    for _ in range(16):
        right = table[rows, trees.columns[nodes]] > trees.thresholds[nodes]
        nodes = trees.children[nodes, right.astype(int)]
    walked = trees.shares.toarray()[nodes, 0].sum(axis=1)
    assert walked.std() > 1
    assert trees.log_odds(table) == pytest.approx(walked, abs=1e-4)


def test_the_figures_of_a_list_are_those_worked_out_by_hand():
    lists = sparse.csr_array(np.float32([[-1, -3, 2, 1, 0]]))
    found = list_metrics(lists, sparse.csr_array(np.float32([[1, 1, 1, 0, 1]])), 3)
    ndcg = 1.5 / (1.5 + 1 / np.log2(3))
    wanted = {"recall": 0.5, "ndcg": ndcg, "map": 5 / 9, "precision": 2 / 3, "hit_rate": 1}
    assert {name: each[0] for name, each in found.items()} == pytest.approx(wanted)
