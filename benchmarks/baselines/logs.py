"""What an analyst does with a log that has no labels."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from benchmarks.baselines.boosting import answers, lightgbm
from benchmarks.baselines.histories import DAY, EVER, history, seconds
from benchmarks.baselines.peer import Columns, Kept
from benchmarks.data.problem import Problem

AMOUNT, HORIZON = pl.col("amount"), timedelta(90)


def _invoices(problem: Problem) -> pl.DataFrame:
    text = dict.fromkeys(["InvoiceNo", "StockCode"], pl.String)
    lines = pl.read_csv(problem.data["events"], try_parse_dates=True, schema_overrides=text)
    return (
        lines.drop_nulls("CustomerID")
        .group_by("InvoiceNo", id="CustomerID")
        .agg(
            when=seconds("InvoiceDate").min(),
            amount=(pl.col("Quantity") * pl.col("UnitPrice")).sum(),
            lines=pl.len(),
        )
    )


def _spend_from(day: date, invoices: pl.DataFrame) -> pl.DataFrame:
    """Of all who came before its horizon ended, with when each first did."""
    now = (day - date(1970, 1, 1)).days * DAY
    soon = pl.col("when").is_between(now, now + HORIZON.days * DAY, closed="left") & (AMOUNT > 0)
    found = invoices.group_by("id").agg(
        now=pl.lit(now, pl.Int64), first=pl.min("when"), spend=AMOUNT.filter(soon).sum()
    )
    return found.sort("id")


def retail(problem: Problem, kept: Kept) -> Columns:
    """Labels at six dates 30 days apart, and then as `histories.retail`."""
    invoices, asked = _invoices(problem), date.fromisoformat(problem.data["at"])
    days = [*(asked - HORIZON - timedelta(30 * k) for k in range(6)), asked]
    rows = pl.concat(_spend_from(day, invoices) for day in days).filter(
        pl.col("first") < pl.col("now")
    )
    figures = [AMOUNT.sum(), AMOUNT.mean(), AMOUNT.max(), pl.sum("lines")]
    table = [
        history(rows, invoices.filter(AMOUNT > 0), figures, 30, 90, EVER),
        history(rows, invoices.filter(AMOUNT < 0), [AMOUNT.sum()], EVER),
    ]
    known, spend = (rows["now"] < rows["now"][-1]).to_numpy(), rows["spend"].to_numpy()
    model = lightgbm(problem, **{"objective": "tweedie"} if problem.numbers else {})
    found = answers(
        model, np.hstack(table), spend if problem.numbers else (spend == 0) * 1, known, kept
    )
    column, values = (
        ("prediction", found["prediction"]) if problem.numbers else ("p_true", found["p_1"])
    )
    return {"id": rows["id"].to_numpy()[~known], column: values[~known]}


def spend_again(problem: Problem, kept: Kept) -> Columns:
    last = _spend_from(date.fromisoformat(problem.data["at"]) - HORIZON, _invoices(problem))
    return {"id": last["id"].to_numpy(), "prediction": last["spend"].to_numpy()}


def position_again(problem: Problem, kept: Kept) -> Columns:
    """A driver's mean position in the last 60 days, or else in the last year."""
    results, races = (
        pl.read_csv(f"{problem.data['database']}/{name}.csv", infer_schema_length=None)
        for name in ("results", "races")
    )
    ago = (
        pl.lit(date.fromisoformat(problem.data["at"])) - pl.col("date").str.to_date()
    ).dt.total_days()
    results = results.join(races.select("raceId", ago=ago), "raceId")
    means = (
        pl.col("positionOrder").filter(pl.col("ago").is_between(1, k)).mean() for k in (60, 365)
    )
    found = results.group_by(id="driverId").agg(prediction=pl.coalesce(means)).drop_nulls()
    return {column.name: column.to_numpy() for column in found}
