from functools import cache

import generated
import numpy as np
import polars as pl
import pytest
import shop

from hopstack import Graph, InputError, NodeClassifier, NodeRanker, NodeRegressor, load
from hopstack.domains.relational.blocks import VOTES
from hopstack.runtime.messages import collecting_notes


def graph_of(tables, **options):
    return Graph.from_frames(database=tables, nodes="customers", **{"label": "status"} | options)


@cache
def fitted():
    tables, truth = shop.frames()
    return NodeClassifier(effort="quick").fit(graph_of(tables)), graph_of(tables), truth


def test_it_learns_from_other_tables_and_survives_saving(tmp_path):
    model, graph, truth = fitted()
    assert np.mean(model.predict(graph)[120:] == truth[120:]) > 0.88
    assert model.estimate_["value"] > model.estimate_["features_only"] + 0.2
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").predict_frame(graph).equals(model.predict_frame(graph))


def test_it_scores_new_rows_in_another_order():
    tables, truth = shop.frames()
    earlier = tables | {
        "customers": tables["customers"].head(180),
        "orders": tables["orders"].filter(pl.col("customer_id") <= 180),
    }
    model = NodeClassifier(effort="quick").fit(graph_of(earlier))
    later = graph_of({name: table.reverse() for name, table in tables.items()})
    assert np.mean(model.predict(later)[::-1][180:] == truth[180:]) > 0.85


def test_a_column_or_kind_that_has_gone_is_named():
    model, tables = fitted()[0], shop.frames()[0]
    with pytest.raises(InputError, match=r"'products'.*'price'"):
        model.predict(graph_of(tables | {"products": tables["products"].drop("price")}))
    with pytest.raises(InputError, match="'brands'"):
        model.predict(graph_of({k: v for k, v in tables.items() if k != "brands"}))


def with_copies(tables, truth):
    """The label again: renamed on each order, and as a table of its own that a key points to."""
    codes = pl.Series("code", (truth == "leaves") + 7)
    tables["orders"] = tables["orders"].with_columns(codes.gather(np.arange(720) // 3))
    tables["profiles"] = tables["customers"].select("customer_id", outcome=pl.Series(truth))
    tables["customers"] = tables["customers"].with_columns(segment=codes)
    return tables


@pytest.mark.parametrize("copied", [False, True])
def test_random_labels_score_at_chance(copied):
    tables, truth = shop.frames(random_labels=True)
    tables = with_copies(tables, truth) if copied else tables
    graph = graph_of(tables, ignore=["segment"] * copied)
    with collecting_notes() as notes:
        model = NodeClassifier(effort="quick").fit(graph)
    assert np.mean(model.predict(graph)[120:] == truth[120:]) < 0.64
    assert max(model.details_["candidates"].values()) < 0.68
    left_out = [each.text.split("'")[1] for each in notes if "repeats the label" in each.text]
    assert sorted(left_out) == ["orders.code", "profiles.outcome"] * copied


def test_a_rows_own_label_never_moves_its_votes():
    def votes(first):
        tables, _ = shop.frames()
        tables["customers"][0, "status"] = first
        blocks = generated.blocks_of(graph_of(tables))
        return np.hstack([blocks[VOTES + name] for name in blocks.returning()])

    leaves, stays = votes("leaves"), votes("stays")
    # All move a little with the mean label, which says nothing of any one row.
    assert np.abs(leaves - stays)[0].max() <= 1 / 120 < np.abs(leaves - stays).max()


def test_explain_names_paths_in_the_users_words():
    model, graph, _ = fitted()
    first = model.explain(graph, 200)["reasons"][0]
    assert first["name"] == "share of customers with the same product that have status = leaves"
    assert first["effect"] > 0.05


def test_a_named_network_reads_the_union_and_says_so(tmp_path):
    tables, truth = shop.frames()
    tables["products"] = tables["products"].with_columns(on_offer=pl.col("product_id") % 2)
    graph = graph_of(tables)
    with collecting_notes() as notes:
        model = NodeClassifier("gcn", settings={"epochs": 60}).fit(graph)
    assert any("merges all the edge types" in each.text for each in notes)
    assert np.mean(model.predict(graph)[120:] == truth[120:]) > 0.7
    assert len(model.transform(graph)) == 240
    model.save(tmp_path / "model")
    assert (load(tmp_path / "model").predict(graph) == model.predict(graph)).all()


def test_numbers_come_from_edge_features():
    tables, _ = shop.frames()
    total = tables["orders"]["quantity"].to_numpy().reshape(-1, 3).sum(axis=1).astype(float)
    graph = graph_of(tables, label=False, ignore=["status"])
    model = NodeRegressor(effort="quick").fit(graph, np.where(np.arange(240) < 120, total, np.nan))
    assert np.corrcoef(model.predict(graph)[120:], total[120:])[0, 1] > 0.95


def test_known_cases_are_found_through_other_kinds():
    tables, truth = shop.frames()
    graph, cases = graph_of(tables, label=False, ignore=["status"]), truth == "leaves"
    model = NodeRanker(effort="quick").fit(graph, cases & (np.arange(240) < 60))
    assert cases[(model.predict_frame(graph)["rank"] <= 30).arg_true()].mean() > 0.8


def test_opposite_relations_are_told_apart():
    random = np.random.default_rng(0)
    side, (starts, ends) = np.arange(200) % 2, random.integers(200, size=(2, 1200))
    edges = {
        "source": starts,
        "target": ends,
        "weight": np.where(side[starts] == side[ends], 1, -1),
    }
    nodes = pl.DataFrame({"id": np.arange(200), "label": [*side[:100].tolist(), *[None] * 100]})
    graph = Graph.from_frames(pl.DataFrame(edges), nodes)
    model = NodeClassifier(effort="quick").fit(graph)
    assert np.mean(model.predict(graph)[100:] == side[100:]) > 0.95
    assert "neighbours by the edge frame" in model.explain(graph, 150)["reasons"][0]["name"]
