"""Random shops whose rows can be handed to a scorer bit by bit, in each layout of dated data."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

import hopstack

START, DAYS = datetime(2023, 1, 1), 120
LAYOUTS = ("orders", "amounts", "events", "log", "labels", "files")
_ORDERS = {"nodes": "orders", "time": "date", "horizon": "5d"}
_CHURN = {"outcome": "count(*) = 0", "horizon": "15d", "time": "date"}
OPTIONS = {
    "orders": _ORDERS | {"label": "late"},
    "amounts": _ORDERS | {"label": "delay", "task": "regression"},
    "events": _CHURN
    | {"nodes": "customers", "events": "lines", "where": "orders.channel <> 'post'"}
    | {"outcome": "sum(quantity * products.price)"},
    "log": _CHURN | {"id": "customer_id", "where": "quantity > 1"},
    "labels": {"nodes": "customers", "label": "left", "time": "date", "horizon": "5d"},
    "files": {"label": "late", "time": "date", "horizon": "5d", "link_by": "customer_id"},
}


def tables(layout, seed):
    """Parents come before their children. The seed also decides the shape and the dates' unit."""
    random = np.random.default_rng(seed)
    step = timedelta(days=1) if seed % 2 else timedelta(hours=7)

    def dates(count):
        return [START + step * int(k) for k in random.integers(timedelta(DAYS) / step, size=count)]

    def some(prefix, among, count):
        shares = 1 / np.arange(1, among + 1)
        return [f"{prefix}{k}" for k in random.choice(among, count, p=shares / shares.sum())]

    customers = pl.DataFrame({"customer_id": [f"c{k}" for k in range(60)]}).with_columns(
        age=random.integers(18, 80, 60), town=pl.Series(some("town ", 6, 60))
    )
    products = pl.DataFrame({"product_id": [f"p{k}" for k in range(30)]}).with_columns(
        price=random.gamma(2, 10, 30).round(2), kind=pl.Series(some("kind ", 4, 30))
    )
    orders = pl.DataFrame(
        {
            "order_id": [f"o{k}" for k in range(300)],
            "customer_id": some("c", 60, 300),
            "date": sorted(dates(300)),
            "channel": random.choice(["web", "shop", "post", None], 300).tolist(),
            "weight": random.gamma(2, 2, 300).round(1),
        }
    )
    orders = orders.with_columns(
        due_date=pl.col("date") + pl.duration(days=pl.Series(random.integers(2, 9, 300)))
    )
    delay = (orders["weight"] + random.normal(size=300) * 2).round(1)
    known = pl.Series(random.random(300) < 0.9)
    labels = {"delay": delay} if layout == "amounts" else {"late": (delay > 4).cast(pl.Int64)}
    labelled = orders.with_columns(pl.when(known).then(v).alias(k) for k, v in labels.items())
    lines = pl.DataFrame(
        {
            "order_id": [f"o{k}" for k in random.integers(300, size=700)],
            "product_id": some("p", 30, 700),
            "quantity": random.integers(1, 6, 700),
        }
    )
    if seed % 3:  # A third key makes each line a node, where it was an edge.
        lines = lines.with_columns(store_id=pl.Series(some("s", 5, 700)))
    stores = pl.DataFrame({"store_id": [f"s{k}" for k in range(5)], "area": range(5)})
    found = {"customers": customers, "products": products} | (
        {"stores": stores} if seed % 3 else {}
    )
    if layout == "log":
        log = lines.join(orders, on="order_id", maintain_order="left")
        return {"events": log.select("customer_id", "product_id", "date", "quantity", "channel")}
    if layout == "files":
        return {"nodes": labelled.rename({"order_id": "id"})}
    found |= {"orders": labelled if layout in ("orders", "amounts") else orders, "lines": lines}
    if layout == "labels":
        asked = pl.DataFrame({"date": [START + timedelta(k) for k in range(20, DAYS, 10)]})
        asked = customers.select("customer_id").join(asked, how="cross")
        found["labels"] = asked.with_columns(left=random.choice(["yes", "no"], len(asked)))
    return found


def parted(frames, day):
    """The rows before a day with those that they need, and the rest."""
    early = {
        k: v.filter(pl.col("date") < START + timedelta(day))
        for k, v in frames.items()
        if "date" in v
    }
    if "lines" in frames:
        early["lines"] = frames["lines"].join(
            early["orders"], on="order_id", how="semi", maintain_order="left"
        )
        for name, child in (("customers", "orders"), ("products", "lines")):
            key = f"{name[:-1]}_id"
            keep = early[child] if "labels" not in frames else frames[name]
            early[name] = frames[name].join(keep, on=key, how="semi", maintain_order="left")
    early = frames | early
    later = {
        k: v.join(early[k], on=v.columns[:3], how="anti", maintain_order="left")
        for k, v in frames.items()
    }
    return early, later


def data(layout, frames):
    if layout in ("log", "files"):
        return frames
    labels = {k: v for k, v in frames.items() if k == "labels"}
    return {"database": {k: v for k, v in frames.items() if k != "labels"}} | labels


def fitted(layout, frames):
    graph = hopstack.Graph.from_frames(**data(layout, frames), **OPTIONS[layout])
    is_number = layout in ("amounts", "events")
    kind = hopstack.NodeRegressor if is_number else hopstack.NodeClassifier
    return kind(effort="quick", random_state=0).fit(graph)


def batch(model, layout, frames, reasons=0, **options):
    graph = hopstack.Graph.from_frames(**data(layout, frames), schema=model.schema_, **options)
    return model.predict_frame(graph, reasons=reasons)
