from collections import Counter

import generated
import numpy as np
import pytest
from scipy import sparse

from hopstack import Graph
from hopstack.domains.graphs import collection_blocks, node_blocks
from hopstack.features import blocks
from hopstack.features.embedding import Embedding, Pca
from hopstack.graph.collection import GraphCollection
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.workspace import Resources, Workspace


@pytest.fixture
def calls(monkeypatch):
    """How often each block was computed, and each costly learner run."""
    calls = Counter()

    def count(owner, name, key):
        function = getattr(owner, name)

        def counted(*arguments):
            calls[key(*arguments)] += 1
            return function(*arguments)

        monkeypatch.setattr(owner, name, counted)

    def block(blocks, name):
        return (name, blocks.known.rows.tobytes()) if name in blocks.made_from_labels else name

    count(node_blocks.NodeBlocks, "compute", block)
    count(collection_blocks.GraphBlocks, "compute", block)
    count(collection_blocks.GraphBlocks, "_tokens", lambda _, name, *rest: f"tokens of {name}")
    count(node_blocks, "positions_of", lambda *_: "positions_of")
    count(blocks, "degree_statistics", lambda *_: "degree_statistics")
    count(Pca, "fit", lambda *_: "Pca.fit")
    # The embedding of which words are present has no groups.
    for name in ("fit", "transform"):
        at = int(name == "transform")
        count(Embedding, name, lambda *given, at=at: ("embedded", len(given[at].groups)))
    return calls


def with_words():
    adjacency, _, truth = generated.communities()
    random = np.random.default_rng(0)
    words = (random.random((90, 80)) < 0.1) * random.choice([1, 200], (90, 80))
    return Graph.from_scipy(adjacency, sparse.csr_array(words), [*truth[:30], *[None] * 60])


def fit_and_predict(data, **resources):
    plan = Plan.of(data)
    with Resources(device="cpu", **resources).open(plan.job(data), data) as (space, data):
        assert space.store.mapped == bool(resources)
        pipeline, blocks = Pipeline.fit(plan, data, space)
        pipeline.model.outputs(blocks)
        pipeline.model.embeddings(blocks)
    return pipeline


@pytest.mark.parametrize("mapped", [False, True], ids=["in memory", "mapped"])
@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (generated.labelled_graph()[0], {"two hops", ("embedded", 1), "Pca.fit"}),
        (with_words(), {"two hops", ("embedded", 1), ("embedded", 0), "Pca.fit"}),
        (generated.labelled_graph(features=False)[0], {"neighbours' roles"}),
    ],
    ids=["numbers", "words", "no features"],
)
@pytest.mark.usefixtures("any_budget")
def test_auto_makes_each_block_of_nodes_once(calls, graph, expected, mapped, tmp_path):
    fit_and_predict(graph, **({"memory": "1K", "work_folder": tmp_path} if mapped else {}))
    assert calls.keys() >= expected | {"positions_of", "degree_statistics", "roles", "positions"}
    assert set(calls.values()) == {1}, calls


def test_auto_makes_each_block_of_whole_graphs_once(calls):
    fit_and_predict(GraphCollection.from_graphs(*generated.shapes()))
    assert calls.keys() >= {"degree_statistics", "pooled roles", "tokens of bare subtrees"}
    assert set(calls.values()) == {1}, calls


def test_a_fitted_model_learns_nothing_and_makes_each_block_once(calls):
    pipeline = fit_and_predict(graph := with_words())
    calls.clear()
    blocks = pipeline.blocks(graph, Workspace("cpu"))
    pipeline.model.outputs(blocks)
    pipeline.model.embeddings(blocks)
    assert not calls.keys() & {"positions_of", "Pca.fit"}
    assert set(calls.values()) == {1}, calls


def test_other_labels_share_only_the_blocks_that_need_none():
    blocks = generated.blocks_of(generated.labelled_graph()[0])
    fold, name = blocks.knowing(blocks.known.take(np.arange(15))), "neighbours' labels"
    assert fold["two hops"] is blocks["two hops"]
    assert not np.array_equal(fold[name], blocks[name])
    assert blocks.knowing(blocks.known)[name] is blocks[name]
