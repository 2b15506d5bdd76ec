"""Rows as of a date. Development asks about earlier dates than those that are reported."""

from datetime import date, timedelta
from pathlib import Path

import polars as pl

from benchmarks.data.places import TABLES
from benchmarks.data.problem import Draw, Problem
from benchmarks.data.truth import Posed, held_back

HORIZON = timedelta(90)
QUARTERS = [date(2013 + k // 4, 1 + 3 * (k % 4), 1) for k in range(9)]
EARLIER_QUARTERS = [date(2012, month, 1) for month in (1, 4, 7, 10)]
RETAIL_ASKED, RETAIL_FIRST = date(2011, 9, 10), date(2011, 1, 13)
RACES_HORIZON = {"dnf": "30d", "top3": "30d", "position": "60d"}


def formula1(task: str, folder: Path, draw: Draw) -> Posed:
    """The test rows keep their labels, since each row sees all that precedes it."""
    rows = pl.read_csv(TABLES / f"formula1/driver-{task}.csv", try_parse_dates=True)
    if draw.development:
        split = pl.when(pl.col("split") == "val").then(pl.lit("test"))
        split = split.when(pl.col("date") >= date(2002, 1, 1)).then(pl.lit("val"))
        rows = rows.filter(pl.col("split") != "test").with_columns(split=split.otherwise("split"))
    rows.write_csv(labels := folder / "labels.csv")
    data = {"database": TABLES / "formula1/database", "nodes": "drivers", "labels": labels}
    data |= {"label": "target", "time": "date", "horizon": RACES_HORIZON[task]}
    kind, column = ("Regressor", "prediction") if task == "position" else ("Classifier", "p_1")
    truth = held_back(rows["split"] == "test", **{column: rows["target"]})
    return Problem(f"Node{kind}", data, draw.seed), truth


def bitcoin(folder: Path, draw: Draw) -> Posed:
    """Who is flagged in a quarter. Each draw is another quarter, with the same seed."""
    quarters = EARLIER_QUARTERS if draw.development else QUARTERS
    turn, quarter = divmod(draw.number, len(quarters))
    rows = pl.read_csv(TABLES / "bitcoin_otc/flagged.csv", try_parse_dates=True)
    split = pl.when(pl.col("date") + HORIZON < quarters[quarter]).then(pl.lit("train"))
    split = split.when(pl.col("date") == quarters[quarter]).then(pl.lit("test"))
    rows.with_columns(split=split).write_csv(labels := folder / "labels.csv")
    data = {"edges": TABLES / "bitcoin_otc/ratings.csv", "labels": labels, "label": "flagged"}
    data |= {"time": ["date", "timestamp"], "horizon": "90d"}
    truth = held_back(rows["date"] == quarters[quarter], p_1=rows["flagged"])
    return Problem("NodeClassifier", data, draw.first_seed + turn), truth


def retail(label: str, folder: Path, draw: Draw) -> Posed:
    """Every earlier customer's `spend` in 90 days, or `churn` if there is none.

    A purchase is a line with a positive amount. The labels are from dates 30 days apart, of which
    the last is a horizon before the date that is asked about. The file of lines ends on that date.
    """
    asked = RETAIL_ASKED - HORIZON * draw.development
    lines = pl.read_csv(TABLES / "online_retail/online_retail.csv.gz", infer_schema=False)
    when = pl.col("InvoiceDate").str.to_datetime()
    amount = pl.col("Quantity").cast(pl.Float64) * pl.col("UnitPrice").cast(pl.Float64)
    bought = lines.select("CustomerID", when=when, amount=amount).drop_nulls()
    bought = bought.filter(pl.col("amount") > 0)

    def as_of(day: date) -> pl.DataFrame:
        soon = pl.col("when").is_between(day, day + HORIZON, closed="left")
        return (
            bought.group_by("CustomerID", maintain_order=True)
            .agg(date=day, first=pl.min("when"), spend=pl.col("amount").filter(soon).sum().round(2))
            .filter(pl.col("first") < day)
            .with_columns(churn=(pl.col("spend") == 0).cast(pl.Int8))
        )

    days = [*pl.date_range(RETAIL_FIRST, asked - HORIZON, "30d", eager=True), asked]
    rows = pl.concat(map(as_of, days))
    shown = rows.select("CustomerID", "date", pl.when(pl.col("date") < asked).then(label))
    shown.write_csv(labels := folder / "labels.csv")
    lines.filter(when < asked).write_csv(edges := folder / "lines.csv")
    data = {"edges": edges, "source": "CustomerID", "target": "StockCode"}
    data |= {"other_kind": ["StockCode"], "edge_features": True, "labels": labels, "label": label}
    data |= {"time": ["InvoiceDate", "date"], "horizon": "90d"}
    kind, column = ("Regressor", "prediction") if label == "spend" else ("Classifier", "p_1")
    truth = held_back(rows["date"] == asked, **{column: rows[label]})
    return Problem(f"Node{kind}", data, draw.seed), truth
