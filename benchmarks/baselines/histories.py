"""An analyst's own aggregates of each row's earlier events, in a few windows, and boosted trees."""

from typing import Any

import numpy as np
import polars as pl

from benchmarks.baselines.boosting import answers, lightgbm
from benchmarks.baselines.peer import Columns, Kept
from benchmarks.data.problem import Problem

DAY, EVER = 86_400, 100_000
AGE = pl.col("now") - pl.col("when")


def history(
    rows: pl.DataFrame, events: pl.DataFrame, figures: list[pl.Expr], *windows: int
) -> np.ndarray:
    """Both have an `id`. The rows are as of `now` and the events happen at `when`, in seconds."""
    index = rows.select("id", "now").with_row_index()
    pairs = index.join(events, on="id").filter(AGE > 0)
    named = [
        each.alias(str(k)) for k, each in enumerate([pl.len(), AGE.min(), AGE.max(), *figures])
    ]
    made = (pairs.filter(days * DAY > AGE).group_by("index").agg(named) for days in windows)
    whole = (
        index.select("index").join(each, "index", "left", maintain_order="left") for each in made
    )
    return np.hstack([each.drop("index").cast(pl.Float64).to_numpy() for each in whole])


def seconds(column: str) -> pl.Expr:
    return pl.col(column).dt.epoch("s")


def formula1(problem: Problem, kept: Kept) -> Columns:
    """The driver's results, qualifying and standings, and the driver's age."""

    def read(name: str) -> pl.DataFrame:
        file = f"{problem.data['database']}/{name}.csv"
        return pl.read_csv(file, null_values=r"\N", infer_schema_length=None)

    def events(name: str) -> pl.DataFrame:
        return read(name).join(races, "raceId").rename({"driverId": "id"})

    races = read("races").select("raceId", when=pl.col("date").str.to_date().dt.epoch("s"))
    born = read("drivers").select(id="driverId", born=pl.col("dob").str.to_date().dt.epoch("s"))
    rows = pl.read_csv(problem.data["labels"], try_parse_dates=True).rename({"driverId": "id"})
    rows = rows.with_columns(now=seconds("date")).join(born, "id", "left", maintain_order="left")
    place = pl.col("position")
    results = [pl.mean(name) for name in ("positionOrder", "grid", "points", "laps")]
    results += [(pl.col("statusId") != 1).mean(), place.is_null().mean(), place.min()]
    latest = [pl.col(name).sort_by("when").last() for name in ("position", "points", "wins")]
    table = [
        history(rows, events("results"), results, 60, 365, EVER),
        history(rows, events("qualifying"), [place.mean(), (place <= 3).mean()], 60, 365),
        history(rows, events("driver_standings"), latest, 365),
        rows.select("now", pl.col("now").sub("born").alias("age")).to_numpy(),
    ]
    known = (rows["split"] != "test").to_numpy()
    model = lightgbm(problem, **{"objective": "l1"} if problem.numbers else {})
    return answers(model, np.hstack(table), rows["target"].to_numpy(), known, kept)


def _rows_and_invoices(problem: Problem) -> tuple[pl.DataFrame, pl.DataFrame]:
    text = dict.fromkeys(["InvoiceNo", "StockCode"], pl.String)
    lines = pl.read_csv(problem.data["edges"], try_parse_dates=True, schema_overrides=text)
    amount = pl.col("Quantity") * pl.col("UnitPrice")
    invoices = lines.group_by("InvoiceNo", id="CustomerID").agg(
        when=seconds("InvoiceDate").min(), amount=amount.sum(), lines=pl.len()
    )
    rows = pl.read_csv(problem.data["labels"], try_parse_dates=True)
    return rows.with_columns(id="CustomerID", now=seconds("date")), invoices


def retail(problem: Problem, kept: Kept) -> Columns:
    """Recency, frequency and money, and what was sent back. Spend has Tweedie's loss."""
    (rows, invoices), amount = _rows_and_invoices(problem), pl.col("amount")
    figures = [amount.sum(), amount.mean(), amount.max(), pl.sum("lines")]
    table = [
        history(rows, invoices.filter(amount > 0), figures, 30, 90, EVER),
        history(rows, invoices.filter(amount < 0), [amount.sum()], EVER),
    ]
    labels = rows[problem.data["label"]]
    model = lightgbm(problem, **{"objective": "tweedie"} if problem.numbers else {})
    return answers(
        model, np.hstack(table), labels.to_numpy(), labels.is_not_null().to_numpy(), kept
    )


def spend_again(problem: Problem, kept: Kept) -> Columns:
    """What the last 90 days came to. It learns nothing, and has a higher R² than the trees."""
    rows, invoices = _rows_and_invoices(problem)
    recent = history(rows, invoices.filter(pl.col("amount") > 0), [pl.sum("amount")], 90)
    return {"prediction": np.nan_to_num(recent[:, -1])}


def bitcoin(problem: Problem, kept: Kept, model: Any = None) -> Columns:
    """Counts, means, extremes and recency of the ratings given and received."""
    ratings = pl.read_csv(problem.data["edges"]).rename({"timestamp": "when"})
    rows = pl.read_csv(problem.data["labels"], try_parse_dates=True)
    rows, rating = rows.with_columns(now=seconds("date")), pl.col("weight")
    figures = [rating.mean(), rating.min(), (rating < 0).sum()]
    table = [
        history(rows, ratings.rename({side: "id"}), figures, 30, 180, EVER)
        for side in ("source", "target")
    ]
    known = rows["split"].eq_missing("train").to_numpy()
    model = model or lightgbm(problem, max_depth=4)
    return answers(model, np.hstack(table), rows["flagged"].to_numpy(), known, kept)


def bitcoin_by_sklearn(problem: Problem, kept: Kept) -> Columns:
    from sklearn.ensemble import HistGradientBoostingClassifier

    settings = {"learning_rate": 0.03, "max_iter": 200, "max_depth": 4, "l2_regularization": 5}
    trees = HistGradientBoostingClassifier(**settings, random_state=problem.seed)
    return bitcoin(problem, kept, trees)


def payments(problem: Problem, kept: Kept) -> Columns:
    """The payments made and received, and the account's earlier labels."""
    events = pl.read_parquet(problem.data["edges"]).rename({"at": "when"})
    rows = pl.read_parquet(problem.data["labels"]).rename({"at": "now"})
    figures = [pl.mean("weight"), pl.col("weight").log().mean()]
    outcomes = rows.select("id", "bad", when=pl.col("now") + 30 * DAY)
    table = [
        *(history(rows, events.rename({s: "id"}), figures, 90, EVER) for s in ("source", "target")),
        history(rows, outcomes, [pl.mean("bad")], EVER),
    ]
    labels, known = rows["bad"].to_numpy(), rows["bad"].is_not_null().to_numpy()
    return answers(lightgbm(problem), np.hstack(table), labels, known, kept)
