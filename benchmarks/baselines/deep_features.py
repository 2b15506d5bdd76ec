"""featuretools' default features as of each row's date, and boosted trees.

It runs in an environment of its own, with the packages of requirements-featuretools.txt.
"""

import featuretools as ft
import pandas as pd

from benchmarks.baselines.boosting import answers, lightgbm
from benchmarks.baselines.peer import Columns, Kept
from benchmarks.data.problem import Problem


def featuretools(problem: Problem, kept: Kept) -> Columns:
    """Customers and their lines. With invoices between them it is slower, and scores the same."""
    lines = pd.read_csv(
        problem.data["edges"], parse_dates=["InvoiceDate"], dtype={"InvoiceNo": str}
    )
    lines = lines.dropna(subset="CustomerID").astype({"CustomerID": int})
    lines["Amount"] = lines["Quantity"] * lines["UnitPrice"]
    shop = ft.EntitySet().add_dataframe(
        lines.drop(columns="Description"),
        "lines",
        index="line",
        make_index=True,
        time_index="InvoiceDate",
        logical_types=dict.fromkeys(["InvoiceNo", "StockCode", "Country"], "Categorical"),
    )
    shop.normalize_dataframe("lines", "customers", "CustomerID")
    rows = pd.read_csv(problem.data["labels"], parse_dates=["date"])
    cutoffs = rows[["CustomerID", "date"]].rename(columns={"date": "time"})
    table, _ = ft.dfs(
        entityset=shop,
        target_dataframe_name="customers",
        cutoff_time=cutoffs,
        include_cutoff_time=False,
    )
    labels = rows[problem.data["label"]]
    table.columns = [f"x{k}" for k in range(table.shape[1])]
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="category"), float))
    return answers(lightgbm(problem), table, labels.to_numpy(), labels.notna().to_numpy(), kept)
