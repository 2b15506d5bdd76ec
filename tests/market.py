"""Dated tables in each layout. An account goes bad soon after its payments grow large."""

from datetime import date, timedelta

import numpy as np
import polars as pl

import hopstack
from hopstack.domains.temporal.featurizer import History
from hopstack.features.setup import Setup
from hopstack.runtime.messages import collecting_notes

START, STEP, DATES, ACCOUNTS = date(2023, 1, 1), 20, 9, 40
HORIZON = timedelta(STEP // 2)
LAST = START + timedelta(STEP * DATES)


def said_by(action, *arguments, **options):
    with collecting_notes() as notes:
        result = action(*arguments, **options)
    return result, " ".join(each.text for each in notes)


def days(numbers):
    return pl.Series([START + timedelta(int(each)) for each in numbers], dtype=pl.Date)


def tables(seed=0):
    """The questions of the last date have no label. Whole days make many ties."""
    random, count = np.random.default_rng(seed), 40 * ACCOUNTS
    strained = random.random((ACCOUNTS, DATES + 3)) < 0.3
    payer, day = (
        random.integers(ACCOUNTS, size=count),
        random.integers(STEP * (DATES + 2), size=count),
    )
    large = strained[payer, day // STEP + 1]
    accounts = {
        "account_id": [f"a{k}" for k in range(ACCOUNTS)],
        "date": days(-random.integers(1, 300, ACCOUNTS)),
        "region": random.choice(["north", "south"], ACCOUNTS),
    }
    payments = {
        "payment_id": [f"p{k}" for k in range(count)],
        "account_id": [f"a{k}" for k in payer],
        "payee": [f"a{k}" for k in random.integers(ACCOUNTS, size=count)],
        "date": days(day),
        "amount": random.normal(10 + 4 * large).round(2),
        "method": random.choice(["card", "cash", "wire"], count),
    }
    asked, turn = np.tile(np.arange(ACCOUNTS), DATES), np.repeat(np.arange(DATES) + 1, ACCOUNTS)
    state = pl.Series(np.where(strained[asked, turn], "bad", "good"))
    questions = {
        "account_id": [f"a{k}" for k in asked],
        "date": days(turn * STEP),
        "state": state.set(pl.Series(turn == DATES), None),
        "calls": random.poisson(3, len(asked)),
    }
    found = {"accounts": accounts, "payments": payments, "questions": questions}
    return {name: pl.DataFrame(columns) for name, columns in found.items()}


def _edges(frames):
    edges = (
        frames["payments"].drop("payment_id").rename({"account_id": "source", "payee": "target"})
    )
    return {"edges": edges, "edge_features": True}


def with_labels_apart(frames):
    return _edges(frames) | {"nodes": frames["accounts"], "labels": frames["questions"]}


def with_repeated_nodes(frames):
    return _edges(frames) | {"nodes": frames["questions"]}


def as_database(frames):
    """Receipts have no date but their payment's."""
    payments = frames["payments"]
    receipts = payments.select("payment_id", fee=pl.col("amount") / 10)
    database = {"accounts": frames["accounts"], "payments": payments, "receipts": receipts}
    return {"edges": database, "nodes": "accounts", "labels": frames["questions"]}


def as_own_rows(frames):
    """Each question is a row of one table, linked to its account's other rows."""
    rows = frames["questions"].with_columns(id=pl.format("{} {}", "account_id", "date"))
    return {"nodes": rows, "id": "id", "link_by": "account_id"}


LAYOUTS = [with_labels_apart, with_repeated_nodes, as_database, as_own_rows]


def read(frames, layout=with_labels_apart, **more):
    options = {"label": "state", "time": "date", "horizon": HORIZON} | layout(frames) | more
    return hopstack.Graph.from_frames(**options)


class Fitted:
    """The history's featurizer, fitted on one graph."""

    def __init__(self, graph):
        self.history = History.fit(graph.dataset, graph.task, Setup())

    def transform(self, graph):
        return self.history.transform(graph.dataset, graph.task, Setup())


def write(folder, frames):
    """The flags that name the files."""
    files = with_labels_apart(frames)
    flags = ["--edge-features"]
    for name in ("edges", "nodes", "labels"):
        files[name].write_csv(folder / f"{name}.csv")
        flags += [f"--{name}", folder / f"{name}.csv"]
    return flags
