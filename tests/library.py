"""An invented library, for tests of links: readers keep to one shelf, and befriend its readers."""

from datetime import date, timedelta

import numpy as np
import polars as pl

READERS, BOOKS, SHELVES, DAYS = 120, 96, 8, 140
START = date(2024, 1, 1)


def shelf_of(name):
    return int(str(name).lstrip("rb")) % SHELVES


def books():
    numbers = np.arange(BOOKS)
    return pl.DataFrame(
        {"book": [f"b{k}" for k in numbers], "shelf": [f"shelf {k % SHELVES}" for k in numbers]}
    )


def loans(count=1500, seed=0):
    """By date. Nine in ten are from the reader's own shelf."""
    random = np.random.default_rng(seed)
    readers = random.integers(READERS, size=count)
    own = readers % SHELVES + SHELVES * random.integers(BOOKS // SHELVES, size=count)
    taken = np.where(random.random(count) < 0.9, own, random.integers(BOOKS, size=count))
    days = np.sort(random.integers(DAYS, size=count))
    return pl.DataFrame(
        {
            "reader": [f"r{k}" for k in readers],
            "book": [f"b{k}" for k in taken],
            "date": [START + timedelta(int(day)) for day in days],
        }
    )


def likes():
    return loans(800).select("reader", "book").unique(maintain_order=True)


def friends(seed=0):
    random = np.random.default_rng(seed)
    one = random.integers(READERS, size=500)
    other = one % SHELVES + SHELVES * random.integers(READERS // SHELVES, size=500)
    pairs = np.unique(np.sort([one, other], axis=0)[:, one != other], axis=1)
    return pl.DataFrame(
        {"reader": [f"r{k}" for k in pairs[0]], "friend": [f"r{k}" for k in pairs[1]]}
    )


def on_own_shelf(table):
    """The share of a table's targets that are on their source's shelf."""
    pairs = zip(table["id"], table["target"], strict=True)
    return np.mean([shelf_of(source) == shelf_of(target) for source, target in pairs])
