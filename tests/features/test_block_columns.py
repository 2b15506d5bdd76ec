"""Each column of each block knows its table, its column, its aggregate and its span."""

import generated
import numpy as np
import polars as pl
import pytest
import shop
from compounds import compounds

from hopstack import Graph, read_graphs
from hopstack.domains.relational.blocks import MEANS, SUMMARY, TOTALS, VOTES
from hopstack.graph.collection import GraphCollection
from hopstack.runtime.store.rows import dense

OF_NODES = ["features", "compact", "leading", "one hop", "two hops", "filter bank", "embedding"]
OF_NODES += ["positions", "roles", "sampled roles", "neighbours' roles", "neighbours' labels"]
OF_GRAPHS = ["nodes' features", "pooled features", "pooled hops", "pooled roles", "profile"]
OF_GRAPHS += ["subtrees", "bare subtrees"]


def people(directed):
    """`bio` has too many words to stay as it is, so it becomes principal components."""
    random, size = np.random.default_rng(0), 90
    nodes = {
        "id": range(size),
        "team": random.choice(["a", "b"], size),
        "age": random.normal(size=size),
        "city": random.choice(["Oslo", "Lima"], size),
        "bio": [" ".join(f"w{k}" for k in random.integers(100, size=9)) for _ in range(size)],
    }
    edges = dict(zip(("source", "target"), random.integers(size, size=(2, 400)), strict=True))
    return Graph.from_frames(
        pl.DataFrame(edges), pl.DataFrame(nodes), label="team", directed=directed
    )


def checked(blocks, name):
    """A block's values by what each column means, which is never the same for two."""
    values, columns = dense(blocks[name]), blocks.columns(name)
    assert len(set(columns)) == len(columns) == values.shape[1], name
    assert all(each.span is None for each in columns)
    return dict(zip(columns, values.T, strict=True))


def one(block, table, column, aggregate=None):
    [found] = [values for each, values in block.items() if each[1:4] == (table, column, aggregate)]
    return found


def sources(block):
    return {(each.table, each.column) for each in block}


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("directed", [False, True], ids=["plain", "directed"])
def test_the_columns_of_a_graph(directed):
    graph = people(directed)
    blocks = generated.blocks_of(graph)
    found = {name: checked(blocks, name) for name in OF_NODES}
    for name in OF_NODES[:6]:
        assert sources(found[name]) == {("node", "age"), ("node", "city"), ("node", "bio")}
    assert sources(found["roles"]) == sources(found["positions"]) == {("node", None)}
    assert sources(found["neighbours' labels"]) == {("node", "team")}

    age, links = one(found["compact"], "node", "age"), graph.adjacency.toarray()
    assert np.corrcoef(age, graph.columns["age"])[0, 1] == pytest.approx(1)
    ways = {" (outgoing)": links, " (incoming)": links.T} if directed else {"": links}
    for way, matrix in ways.items():
        walk = matrix / matrix.sum(axis=1, keepdims=True).clip(1e-9)
        expected = {
            "neighbours' mean": walk @ age,
            "two-hop mean": walk @ walk @ age,
            "own less neighbours' mean": age - walk @ age,
            "neighbours' total": walk @ age * (matrix > 0).sum(axis=1),
        }
        for how, values in expected.items():
            assert_close(one(found["filter bank"], "node", "age", how + way), values)
        for name, how in {"one hop": "neighbours' mean", "two hops": "two-hop mean"}.items():
            assert_close(one(found[name], "node", "age", how + way), expected[how])


def test_the_columns_of_a_database():
    tables, _ = shop.frames()
    graph = Graph.from_frames(database=tables, nodes="customers", label="status")
    blocks = generated.blocks_of(graph)
    names = [family + name for family in (SUMMARY, TOTALS, MEANS) for name in blocks.paths]
    names += [VOTES + name for name in blocks.returning()]
    found = {name: checked(blocks, name) for name in OF_NODES + names}
    features = {("customers", "age"), ("orders", "quantity")}
    features |= {("products", "price"), ("brands", "founded")}
    named = {each for block in found.values() for each in sources(block) if each[1]}
    assert named == features | {("customers", "status")}
    # An order is an edge, which the union has no columns for.
    assert sources(checked(blocks.union, "compact")) == features - {("orders", "quantity")}
    assert sources(checked(blocks.union, "roles")) == {("customers", None)}

    bought = tables["orders"].join(tables["products"], on="product_id")
    means = bought.group_by("customer_id").mean().sort("customer_id")
    block = found[f"{SUMMARY}its products"]
    assert_close(one(block, "products", None, "count"), np.log1p(3))
    for table, column in (("orders", "quantity"), ("products", "price")):
        values = one(block, table, column, "mean")
        assert np.corrcoef(values, means[column])[0, 1] == pytest.approx(1)


def test_the_columns_of_whole_graphs():
    random, (shapes, names) = np.random.default_rng(0), generated.shapes()
    graphs = [
        generated.with_nodes(
            each, columns=pl.DataFrame(random.random((each.num_nodes, 2)), [*"xy"])
        )
        for each in shapes
    ]
    collection = GraphCollection.from_graphs(graphs, names)
    blocks, table = generated.blocks_of(collection), collection.dataset.predicted
    found = {name: checked(blocks, name) for name in OF_GRAPHS}
    assert sources(found["profile"]) == {(table, "x"), (table, "y"), (table, None)}

    y, links = one(found["nodes' features"], table, "y"), collection.union.adjacency
    hop = links @ y / links.sum(axis=1)
    for name, how, pooling, values in (
        ("pooled features", "mean", np.mean, y),
        ("pooled features", "greatest", np.max, y),
        ("pooled hops", "deviation of hop 1", np.std, hop),
        ("pooled hops", "mean distance from hop 1", np.mean, np.abs(y - hop)),
        ("pooled hops", "greatest of hop 2", np.max, links @ hop / links.sum(axis=1)),
    ):
        expected = [pooling(each) for each in np.split(values, collection.offsets[1:-1])]
        assert_close(one(found[name], table, "y", how), expected)


def test_the_columns_of_molecules():
    pytest.importorskip("rdkit")
    table = compounds()
    blocks = generated.blocks_of(read_graphs(molecules=table, label="active"))
    names = [*OF_GRAPHS, "columns", "descriptors", "common fragments"]
    found = {name: checked(blocks, name) for name in names}
    for name, block in found.items():
        expected = {("molecules", "smiles")} if name != "columns" else set()
        if name in ("columns", "pooled features", "profile"):
            expected.add(("molecules", "length"))
        assert sources(block) == expected, name
    lengths = one(found["pooled features"], "molecules", "length")
    assert np.corrcoef(lengths, table["length"])[0, 1] == pytest.approx(1)
    assert "MolWt" in {each.name for each in found["descriptors"]}
    assert len(blocks.columns("fingerprints")) == blocks["fingerprints"].shape[1]
