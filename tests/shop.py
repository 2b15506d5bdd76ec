"""A small generated database, in which a customer's label shows only in what they bought."""

import sqlite3
from contextlib import closing

import numpy as np
import polars as pl


def frames(customers=240, labelled=120, seed=0, random_labels=False):
    """The tables, and every customer's true label."""
    random = np.random.default_rng(seed)
    leaves = random.random(customers) < 0.5
    buyer = np.repeat(np.arange(customers), 3)
    product = 2 * random.integers(15, size=len(buyer)) + (
        leaves[buyer] != (random.random(len(buyer)) < 0.1)
    )
    truth = np.where(random.permutation(leaves) if random_labels else leaves, "leaves", "stays")
    tables = {
        "customers": {
            "customer_id": 1 + np.arange(customers),
            "status": [each if k < labelled else None for k, each in enumerate(truth.tolist())],
            "age": random.integers(18, 80, customers),
        },
        "orders": {
            "order_id": 1 + random.permutation(len(buyer)),
            "customer_id": 1 + buyer,
            "product_id": 1 + product,
            "quantity": random.integers(1, 5, len(buyer)),
        },
        "products": {
            "product_id": 1 + np.arange(30),
            "brand_id": 1 + np.arange(30) % 6,
            "price": random.integers(2, 40, 30),
        },
        "brands": {"brand_id": 1 + np.arange(6), "founded": random.integers(1900, 2000, 6)},
    }
    return {name: pl.DataFrame(columns) for name, columns in tables.items()}, truth


def write_folder(folder, tables):
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")
    return folder


def write_sqlite(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path
