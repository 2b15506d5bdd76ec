"""Logs as they are, with an outcome to predict. The truth is worked out here, without hopstack."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.data.dated import HORIZON, RETAIL_ASKED
from benchmarks.data.places import TABLES
from benchmarks.data.problem import Draw, Problem
from benchmarks.data.truth import Posed

RETAIL, CDNOW = TABLES / "online_retail/online_retail.csv.gz", TABLES / "cdnow/CDNOW_master.txt"
FORMULA1 = TABLES / "formula1/database"
CDNOW_OPENED, CDNOW_WEEKS, CDNOW_LATER_WEEKS = date(1997, 1, 1), 39, 52
RACES_ASKED = [date(year, 7, 1) for year in range(2019, 2025)]
EARLIER_RACES_ASKED = [date(year, 7, 1) for year in range(2003, 2009)]


def within(start: date, span: timedelta) -> pl.Expr:
    return pl.col("when").is_between(start, start + span, closed="left")


def retail(outcome: str, folder: Path, draw: Draw) -> Posed:
    """The `churn` or `spend` of every earlier buyer, as `dated.retail` has them."""
    asked, amount = RETAIL_ASKED - HORIZON * draw.development, pl.col("amount")
    lines = pl.read_csv(RETAIL, try_parse_dates=True, infer_schema_length=None)
    lines = lines.select(
        id="CustomerID", when="InvoiceDate", amount=pl.col("Quantity") * pl.col("UnitPrice")
    )
    bought = lines.drop_nulls().filter(amount > 0).group_by("id")
    spend = bought.agg(pl.min("when"), prediction=amount.filter(within(asked, HORIZON)).sum())
    spend = spend.filter(pl.col("when") < asked).drop("when")
    data = {"events": RETAIL, "id": "CustomerID", "time": "InvoiceDate", "horizon": "90d"}
    data |= {"where": "Quantity * UnitPrice > 0", "at": str(asked)}
    if outcome == "spend":
        data["outcome"] = "sum(Quantity * UnitPrice)"
        return Problem("NodeRegressor", data, draw.seed), spend
    data["outcome"] = "count(*) = 0"
    return Problem("NodeClassifier", data, draw.seed), spend.select(
        "id", p_true=pl.col("prediction") == 0
    )


def cdnow(folder: Path, draw: Draw) -> Posed:
    """On how many days each customer buys in 13 weeks. BG/NBD counts a day's purchases as one."""
    weeks = CDNOW_LATER_WEEKS if draw.development else CDNOW_WEEKS
    asked = CDNOW_OPENED + timedelta(weeks=weeks)
    rows = [line.split()[:2] for line in CDNOW.read_text().splitlines()[1:]]
    days = pl.DataFrame(rows, ["id", "when"], orient="row").unique()
    days = days.with_columns(pl.col("id").cast(pl.Int64), pl.col("when").str.to_date("%Y%m%d"))
    truth = days.group_by("id").agg(prediction=within(asked, timedelta(weeks=13)).sum()).sort("id")
    data = {"events": CDNOW, "id": "customer_id", "time": "date", "horizon": "13w"}
    data |= {"outcome": "count(distinct date)", "at": str(asked)}
    return Problem("NodeRegressor", data, draw.seed), truth


def formula1(folder: Path, draw: Draw) -> Posed:
    """The mean position in 60 days of those who raced in the last year. Each draw is a year."""
    asked = (EARLIER_RACES_ASKED if draw.development else RACES_ASKED)[draw.number]
    results, races = (
        pl.read_csv(FORMULA1 / f"{name}.csv", infer_schema_length=None)
        for name in ("results", "races")
    )
    races = races.select("raceId", when=pl.col("date").str.to_date())
    year, place = timedelta(365), pl.col("positionOrder")
    drivers = results.join(races, "raceId").group_by(id="driverId")
    drivers = drivers.agg(
        prediction=place.filter(within(asked, timedelta(60))).mean(),
        active=within(asked - year, year).any(),
    )
    data = {"database": FORMULA1, "nodes": "drivers", "events": "results", "time": "races.date"}
    data |= {"outcome": "avg(positionOrder)", "horizon": "60d", "active": "1y", "at": str(asked)}
    truth = drivers.filter("active").drop("active").drop_nulls()
    return Problem("NodeRegressor", data, draw.first_seed), truth


def purchases(events: int, seed: int) -> pl.DataFrame:
    """Fourteen spans of 30 days, in which 100 events fall to a customer."""
    random, customers = np.random.default_rng(seed), events // 100
    pace = random.gamma(1.5, size=customers)
    seconds = np.sort(random.integers(14 * 30 * 86_400, size=events))
    columns = {
        "customer_id": random.choice(customers, events, p=pace / pace.sum()),
        "product_id": random.integers(1000, size=events),
        "date": np.datetime64("2024-01-01", "ms") + 1000 * seconds,
        "amount": random.lognormal(3, size=events).round(2),
    }
    return pl.DataFrame(columns)
