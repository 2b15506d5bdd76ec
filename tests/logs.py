"""Invented logs of purchases, flat or as a database."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

START = datetime(2024, 1, 1)


def purchases(customers: int = 150, days: int = 300, seed: int = 0) -> pl.DataFrame:
    """Each customer buys at a pace of their own, and some stop. One line is one order."""
    random = np.random.default_rng(seed)
    counts = random.poisson(days / random.uniform(5, 30, customers))
    who = np.repeat(np.arange(customers), counts)
    when = random.uniform(0, days, len(who))
    size = random.choice([1, 2, 6], customers)[who]
    log = pl.DataFrame(
        {
            "customer_id": who + 1,
            "product_id": random.integers(30, size=len(who)) + 100,
            "date": [START + timedelta(seconds=int(day * 86_400)) for day in when],
            "quantity": random.integers(1, 2 * size + 1),
        }
    )
    stays = when < random.exponential(1.5 * days, customers)[who]
    return log.filter(stays).sort("date").with_columns(price=pl.col("product_id") % 7 + 1.5)


def as_database(log: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The lines take their date from their order, and every fifth order is cancelled."""
    log, number = log.with_row_index("order_id"), pl.col("order_id")
    status = pl.when(number % 5 == 0).then(pl.lit("cancelled")).otherwise(pl.lit("paid"))
    return {
        "customers": log.select(pl.col("customer_id").unique().sort()).with_columns(
            region=pl.col("customer_id") % 3
        ),
        "products": log.select("product_id", "price").unique().sort("product_id"),
        "orders": log.select("order_id", "customer_id", "date", status=status),
        "order_items": log.select("order_id", "product_id", "quantity"),
    }
