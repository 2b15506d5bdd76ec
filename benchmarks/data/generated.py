"""Jobs of any size."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.data.block_model import BlockModel
from benchmarks.data.problem import Draw, Problem
from benchmarks.data.truth import Posed, held_back, hidden

YEAR = 365 * 86_400


def blocks(nodes: int, folder: Path, draw: Draw) -> Posed:
    """Eight classes, with ten edges for each node."""
    BlockModel(nodes, 10 * nodes, seed=draw.seed).write(folder)
    data = {"edges": folder / "edges.parquet", "nodes": folder / "nodes.parquet", "label": "label"}
    tested = pl.read_parquet(data["nodes"], columns=["label"])["label"].is_null()
    truth = held_back(tested, prediction=np.load(folder / "truth.npy"))
    return Problem("NodeClassifier", data, draw.seed), truth


def shop(rows: int, folder: Path, draw: Draw) -> Posed:
    """Five tables. Whether a customer leaves shows in what and where they bought."""
    random = np.random.default_rng(draw.seed)
    customers, orders, items, products, shops = (
        int(rows * s) for s in (0.1, 0.3, 0.59, 0.009, 0.001)
    )
    leaves, poor = random.random(customers) < 0.3, random.random(products) < 0.5
    buyer, order = random.integers(customers, size=orders), random.integers(orders, size=items)
    first, second = random.integers(products, size=(2, items))
    product = np.where(leaves[buyer[order]] & poor[second], second, first)
    tested = random.random(customers) > 0.1
    given = pl.Series(np.where(leaves, "yes", "no")).set(pl.Series(tested), None)
    tables = {
        "customers": {"leaves": given, "age": random.integers(18, 80, customers)},
        "orders": {
            "customer_id": buyer,
            "shop_id": random.integers(shops, size=orders),
            "delay": random.exponential(2 + leaves[buyer]),
        },
        "items": {"order_id": order, "product_id": product, "count": random.poisson(2, items)},
        "products": {
            "stars": random.normal(4 - poor),
            "aisle": random.choice([*"abcdefgh"], products),
        },
        "shops": {"region": random.choice(["north", "east", "south", "west"], shops)},
    }
    (database := folder / "shop").mkdir()
    for name, columns in tables.items():
        pl.DataFrame(columns).with_row_index("id").write_parquet(database / f"{name}.parquet")
    data = {"database": database, "nodes": "customers", "label": "leaves"}
    truth = held_back(tested, prediction=np.where(leaves, "yes", "no"))
    return Problem("NodeClassifier", data, draw.seed), truth


def payments(events: int, folder: Path, draw: Draw) -> Posed:
    """Two years of payments, and ten dates on which each account is asked about."""
    random, accounts = np.random.default_rng(draw.seed), events // 100
    risk = random.normal(size=accounts)
    payer, payee = random.integers(accounts, size=(2, events))
    columns = {
        "source": payer,
        "target": payee,
        "weight": random.lognormal(0.3 * risk[payer]),
        "at": 50 * YEAR + random.integers(2 * YEAR, size=events),
    }
    pl.DataFrame(columns).write_parquet(edges := folder / "payments.parquet")
    ids, turns = np.tile(np.arange(accounts), 10), np.repeat(np.arange(1, 11), accounts)
    bad = (risk[ids] + random.normal(size=len(ids)) > 1.5).astype(np.int8)
    rows = pl.DataFrame({"id": ids, "at": 50 * YEAR + turns * YEAR // 5, "bad": bad})
    hidden(rows, "bad", turns < 10).write_parquet(labels := folder / "questions.parquet")
    data = {"edges": edges, "labels": labels, "label": "bad", "time": "at", "horizon": "30d"}
    return Problem("NodeClassifier", data, draw.seed), held_back(turns == 10, p_1=bad)
