"""BG/NBD: Fader, Hardie and Lee's model of repeat purchases (Marketing Science 24(2), 2005).

A customer buys as a Poisson process whose rate is Gamma(r, alpha), and leaves after each repeat
purchase with a chance that is Beta(a, b). Each is known by the number of repeat purchases, the time
of the last, and the time since the first, in weeks.
"""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import betaln, expit, gammaln, hyp2f1

from benchmarks.baselines.peer import Columns, Kept
from benchmarks.data.problem import Problem


def _log_odds_of_gone(
    parameters: np.ndarray, x: np.ndarray, last: np.ndarray, age: np.ndarray
) -> np.ndarray:
    r, alpha, a, b = parameters
    odds = np.log(a / (b + np.maximum(x, 1) - 1)) + (r + x) * np.log((alpha + age) / (alpha + last))
    return np.where(x > 0, odds, -np.inf)


def fit(x: np.ndarray, last: np.ndarray, age: np.ndarray) -> np.ndarray:
    """r, alpha, a and b, by maximum likelihood."""

    def loss(logarithms: np.ndarray) -> float:
        r, alpha, a, b = parameters = np.exp(logarithms)
        rate = gammaln(r + x) - gammaln(r) + r * np.log(alpha) - (r + x) * np.log(alpha + age)
        stayed = betaln(a, b + x) - betaln(a, b)
        either = np.logaddexp(0, _log_odds_of_gone(parameters, x, last, age))
        return -float(np.mean(rate + stayed + either))

    found = minimize(loss, np.zeros(4), method="L-BFGS-B", options={"ftol": 1e-12, "gtol": 1e-7})
    return np.exp(found.x)


def expected(
    parameters: np.ndarray, weeks: float, x: np.ndarray, last: np.ndarray, age: np.ndarray
) -> np.ndarray:
    """Each customer's purchases in the next weeks."""
    r, alpha, a, b = parameters
    ahead = weeks / (alpha + age + weeks)
    left = (1 - ahead) ** (r + x) * hyp2f1(r + x, b + x, a + b + x - 1, ahead)
    alive = expit(-_log_odds_of_gone(parameters, x, last, age))
    return alive * (a + b + x - 1) / (a - 1) * (1 - left)


def bg_nbd(problem: Problem, kept: Kept) -> Columns:
    rows = [line.split()[:2] for line in Path(problem.data["events"]).read_text().splitlines()[1:]]
    days = pl.DataFrame(rows, ["id", "day"], orient="row").unique()
    asked = pl.lit(date.fromisoformat(problem.data["at"]))
    ago = (asked - pl.col("day").str.to_date("%Y%m%d")).dt.total_days() / 7
    days = days.select(pl.col("id").cast(pl.Int64), ago=ago).filter(pl.col("ago") > 0)
    customers = days.group_by("id").agg(
        x=pl.len() - 1, last=pl.max("ago") - pl.min("ago"), age=pl.max("ago")
    )
    histories = customers.drop("id").to_numpy().T
    weeks = float(problem.data["horizon"].removesuffix("w"))
    answers = expected(kept(lambda: fit(*histories)), weeks, *histories)
    return {"id": customers["id"].to_numpy(), "prediction": answers}
