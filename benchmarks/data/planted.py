"""Databases and logs in which one cause sets the label, among 30 other columns."""

from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

CUSTOMERS, REGIONS, DAYS, WINDOW = 1200, 60, 540, 90
CUTOFFS, FIRST_DAY = (270, 330, 390, 450, 510), date(2022, 1, 1)
# How many numbers and categories each table has: 31 columns in all.
COLUMNS = {"customers": (8, 2), "regions": (5, 1), "orders": (8, 2), "tickets": (4, 1)}
LEVELS = ("ash", "birch", "cedar", "elm")


class Cause(NamedTuple):
    """`level` is the value of a category that matters. `sign` is the direction of the effect."""

    form: str
    table: str
    column: str | None
    aggregate: str | None
    sign: int
    numeric: bool
    level: str | None = None


# fmt: off
CAUSES = [
    Cause("database", "customers", "c3", None, 1, False),
    Cause("database", "customers", "c9", None, -1, True, "birch"),
    Cause("database", "regions", "r1", None, -1, False),
    Cause("database", "regions", "r5", None, 1, True, "cedar"),
    Cause("database", "orders", "o2", "mean", 1, True),
    Cause("database", "tickets", None, "count", -1, False),
    Cause("database", "orders", "o5", "total", 1, False),
    Cause("database", "orders", "o8", "share", -1, False, "elm"),
    Cause("dated database", "customers", "c1", None, -1, True),
    Cause("dated database", "customers", "c8", None, 1, False, "ash"),
    Cause("dated database", "regions", "r2", None, 1, False),
    Cause("dated database", "tickets", "t1", "mean", -1, False),
    Cause("dated database", "orders", None, "count", 1, True),
    Cause("dated database", "tickets", None, "days since the latest", -1, True),
    Cause("log", "orders", "o17", "mean", -1, True),
    Cause("log", "orders", "o4", "mean", 1, False),
    Cause("log", "orders", None, "count", -1, False),
    Cause("log", "orders", "o11", "total", 1, True),
    Cause("log", "orders", None, "days since the latest", 1, False),
    Cause("log", "orders", "o28", "share", 1, False, "birch"),
]
# fmt: on


def planted(cause: Cause, folder: Path, seed: int) -> dict[str, Any]:
    """Writes the files, and returns the keywords of `read_graph`. Class "yes" is the rarer."""
    random = np.random.default_rng(seed)
    widths = {"orders": (26, 5)} if cause.form == "log" else COLUMNS
    tables = {name: _table(name, *width, random) for name, width in widths.items()}
    cutoffs = (DAYS,) if cause.form == "database" else CUTOFFS
    values = pl.concat(_cause(cause, tables, cutoff) for cutoff in cutoffs)
    ranks = values["value"].cast(pl.Float64).fill_null(strategy="mean").rank().to_numpy()
    signal = cause.sign * (ranks - ranks.mean()) / ranks.std()
    label = (
        (100 + 20 * signal + 20 * random.normal(size=len(signal))).round(1)
        if cause.numeric
        else np.where(1.5 * signal - 1.2 + random.logistic(size=len(signal)) > 0, "yes", "no")
    )
    labels = values.select("customer_id", "day", label=label)
    keywords: dict[str, Any] = {"label": "label", "task": "regression" if cause.numeric else None}
    if cause.form == "database":
        tables["customers"] = tables["customers"].join(labels.drop("day"), on="customer_id")
        tables = {name: each.drop("day", strict=False) for name, each in tables.items()}
    else:
        _write(labels.rename({"customer_id": "id"}), folder / "labels.csv")
        keywords |= {"labels": folder / "labels.csv", "time": "date", "horizon": "30d"}
    (folder / "shop").mkdir()
    for name, table in tables.items():
        _write(table, folder / "shop" / f"{name}.csv")
    if cause.form != "log":
        return keywords | {"database": folder / "shop", "nodes": "customers"}
    ends = {"source": "customer_id", "target": "product", "other_kind": "product"}
    return keywords | ends | {"edges": folder / "shop" / "orders.csv", "edge_features": True}


def _table(name: str, numbers: int, categories: int, random: np.random.Generator) -> pl.DataFrame:
    """A table's numbers are correlated, so the others follow the label too, only less closely."""
    keys: dict[str, Any]
    if name in ("customers", "regions"):
        owners = np.arange(CUSTOMERS if name == "customers" else REGIONS)
        keys = {f"{name[:-1]}_id": [f"{name[0]}{k}" for k in owners]}
        if name == "customers":
            keys["region_id"] = [f"r{k}" for k in random.integers(REGIONS, size=CUSTOMERS)]
    else:
        owners = np.repeat(np.arange(CUSTOMERS), 1 + random.poisson(random.gamma(3, 4, CUSTOMERS)))
        keys = {"customer_id": [f"c{k}" for k in owners]}
        keys["day"] = random.integers(DAYS, size=len(owners))
        if numbers > 20:
            keys["product"] = [f"p{k}" for k in random.integers(50, size=len(owners))]
    size = CUSTOMERS, numbers + categories
    habits = (0.6 * random.normal(size=(CUSTOMERS, 1)) + 0.8 * random.normal(size=size))[owners]
    cells = habits + 0.5 * random.normal(size=habits.shape)
    columns = [*np.exp(3 + 0.6 * cells[:, :numbers]).round(2).T]
    columns += [*np.array(LEVELS)[np.digitize(cells[:, numbers:], [-0.7, 0, 0.7])].T]
    return pl.DataFrame(keys | {f"{name[0]}{k}": each for k, each in enumerate(columns)})


def _cause(cause: Cause, tables: dict[str, pl.DataFrame], cutoff: int) -> pl.DataFrame:
    """Each customer's `value` of it, on the `day` of the cutoff."""
    table = tables[cause.table]
    cell = pl.col(cause.column or "day")
    cell = cell == cause.level if cause.level else cell
    if cause.aggregate is None:
        table = tables["customers"].join(table, "region_id") if cause.table == "regions" else table
        return table.select("customer_id", day=cutoff, value=cell).sort("customer_id")
    recent = pl.col("day") >= (0 if cause.form == "database" else cutoff - WINDOW)
    value = {
        "mean": cell.mean(),
        "share": cell.mean(),
        "count": recent.sum(),
        "total": cell.filter(recent).sum(),
        "days since the latest": cutoff - pl.col("day").max(),
    }[cause.aggregate]
    found = table.filter(pl.col("day") < cutoff).group_by("customer_id").agg(value=value)
    return found.select("customer_id", day=cutoff, value="value").sort("customer_id")


def _write(table: pl.DataFrame, path: Path) -> None:
    if "day" in table.columns:
        table = table.with_columns(date=FIRST_DAY + pl.duration(days="day")).drop("day")
    table.write_csv(path)
