"""Whether a leak can make the estimate false, given only `time` and `horizon`.

    python -m benchmarks.runners.leaks planted   100 generated databases, each with some leak
    python -m benchmarks.runners.leaks honest    100 with a strong feature that is known in time
    python -m benchmarks.runners.leaks olist     real orders, with three dates filled in later

Tables and columns have random names. The odd seeds have no rows to predict at the fit. The truth is
the accuracy on 5,000 later rows. Exits with 1 if a target is missed.
"""

import tempfile
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import hopstack
from benchmarks.data.places import TABLES
from benchmarks.tools.results_file import Record, run_job
from hopstack.runtime.messages import collecting_notes

LABELLED, LATER, BUYERS, DAY = 2_000, 5_000, 600, 86_400
ROWS, HORIZON = LABELLED + LATER, 10 * DAY
RUNS, TOO_HIGH, CLOSE, FEWEST_CLOSE, FEWEST_KEPT = 100, 0.10, 0.03, 0.9, 0.98
# Lower seeds served to develop the check.
FIRST_SEED = 1_000
LATER_DATES = {"order_approved_at", "order_delivered_carrier_date", "order_delivered_customer_date"}


class Shop:
    """Orders that may go wrong, with their buyers, their lines and the buyers' visits."""

    def __init__(self, seed: int) -> None:
        random = self.random = np.random.default_rng(seed)
        self.past = np.arange(ROWS) < LABELLED
        self.seconds = np.sort(random.integers(700 * DAY, size=ROWS)) + 2 * HORIZON * ~self.past
        self.orders, self.buyers, self.label, self.time = (self.name() for _ in range(4))
        self.key, self.ids = f"{self.orders}_id", np.char.add("o", np.arange(ROWS).astype(str))
        buyer, (own, price), risk = (
            random.integers(BUYERS, size=ROWS),
            random.normal(size=(2, ROWS)),
            random.normal(size=BUYERS),
        )
        score = 0.5 * own + 0.3 * price + 0.4 * risk[buyer] + random.logistic(size=ROWS)
        self.truth = score > random.uniform(0, 0.7)
        self.happened = self.truth & self.past
        names = np.char.add("b", np.arange(BUYERS).astype(str))
        self.buyer = {f"{self.buyers}_id": names[buyer]}
        self.tables = {
            self.orders: self.rows(**self.buyer, **{self.time: dates(self.seconds)}).with_columns(
                pl.Series(self.name(), own), self.where(self.past, self.classes).alias(self.label)
            ),
            self.buyers: pl.DataFrame({f"{self.buyers}_id": names, self.name(): risk}),
        }
        self.lines = self.link(self.rows(**{self.name(): price}))

    @property
    def classes(self) -> np.ndarray:
        return np.where(self.truth, "yes", "no")

    def name(self) -> str:
        letters = self.random.choice([*"bdfgklmnprtvz"], 3), self.random.choice([*"aeiou"], 3)
        return "".join(map("".join, zip(*letters, strict=True)))

    def rows(self, **columns: np.ndarray | pl.Series) -> pl.DataFrame:
        return pl.DataFrame({self.key: self.ids} | columns)

    def where(self, mask: np.ndarray, values: np.ndarray | pl.Series) -> pl.Series:
        return pl.Series(values).set(pl.Series(~mask), None)

    def link(self, table: pl.DataFrame) -> str:
        self.tables[name := self.name()] = table
        return name

    def add(self, cells: np.ndarray | pl.Series) -> None:
        """A column of the orders, or of their lines."""
        table = self.orders if self.random.random() < 0.6 else self.lines
        self.tables[table] = self.tables[table].with_columns(pl.Series(self.name(), cells))

    def some(self, mask: np.ndarray) -> np.ndarray:
        return mask & (self.random.random(ROWS) < self.random.uniform(0.4, 1.2))

    def noisy(self, least: float, most: float) -> np.ndarray:
        """The truth, turned round in a share of the rows."""
        return self.truth ^ (self.random.random(ROWS) < self.random.uniform(least, most))

    def signal(self, least: float, most: float) -> np.ndarray:
        return self.random.uniform(least, most) * self.truth + self.random.normal(size=ROWS)

    def visits(self, late: np.ndarray | pl.Series, form: str, named: bool = True) -> None:
        """Events of the buyers: some at any time, and one for each order that went wrong."""
        column, count = self.time if named else self.name(), LABELLED // 2
        usual = dates(self.random.integers(self.seconds[-1], size=ROWS))
        parts = [
            pl.DataFrame(self.buyer | {column: usual}).sample(count, seed=0),
            pl.DataFrame(self.buyer | {column: late}).filter(self.happened),
        ]
        kinds = np.repeat([self.name(), self.name()], [*map(len, parts)])
        table = pl.concat(parts).with_columns(pl.col(column).dt.strftime(form))
        self.link(table.with_columns(pl.Series(self.name(), kinds)))

    def read(self, folder: Path, later: bool) -> hopstack.Graph:
        folder.mkdir()
        for name, table in self.tables.items():
            if self.key in table.columns and not later:
                table = table.filter(~pl.col(self.key).is_in(self.ids[~self.past].tolist()))
            table.write_csv(folder / f"{name}.csv", datetime_format="%F %T")
        return hopstack.read_graph(
            database=folder, nodes=self.orders, label=self.label, time=self.time, horizon="10d"
        )


def dates(seconds: np.ndarray) -> pl.Series:
    return pl.from_epoch(pl.Series(seconds + 1_600_000_000), "s")


def after(shop: Shop) -> pl.Series:
    """Within the horizon, and later for the orders that went wrong."""
    return dates(shop.seconds + (HORIZON / 2 * (shop.truth + shop.random.random(ROWS))).astype(int))


def count_the_rows(shop: Shop) -> None:
    """The labelled orders were exported class by class, and numbered."""
    order = np.argsort(np.where(shop.past, shop.truth, 2), kind="stable")
    counter = pl.Series(shop.name(), shop.random.integers(1, 4, ROWS).cumsum())
    shop.tables[shop.orders] = shop.tables[shop.orders][order].with_columns(counter)


def copy_rows(shop: Shop) -> None:
    """Each labelled order is there three more times, under other ids."""
    for name in (shop.orders, shop.lines):
        copies = [
            shop.tables[name].head(LABELLED).with_columns(pl.col(shop.key) + k) for k in "abc"
        ]
        shop.tables[name] = pl.concat([shop.tables[name], *copies])


def status(shop: Shop) -> np.ndarray:
    words = [shop.name() for _ in range(3)]
    ended = np.where(shop.noisy(0, 0.15), *words[:2])
    return np.where(shop.past, ended, shop.random.choice(words[1:]))


def claims(shop: Shop) -> pl.DataFrame:
    return shop.rows(**{shop.name(): shop.random.lognormal(size=ROWS)})


Plant = Callable[[Shop], object]
LEAKS: dict[str, Plant] = {
    "copy": lambda s: s.add(s.where(s.past, np.where(s.truth, s.name(), s.name()))),
    "status": lambda s: s.add(status(s)),
    "later number": lambda s: s.add(s.where(s.past, s.signal(1, 4))),
    "later date": lambda s: s.add(s.where(s.past, after(s))),
    "note for one class": lambda s: s.add(s.where(s.some(s.happened), np.full(ROWS, s.name()))),
    "zero until then": lambda s: s.add(s.some(s.happened) * s.random.lognormal(size=ROWS)),
    "later table": lambda s: s.link(claims(s).filter(s.some(s.happened))),
    "row counter": count_the_rows,
    "dates not named": lambda s: s.visits(after(s), "%F %T", named=False),
    "empty dates": lambda s: s.visits(s.where(s.past & False, after(s)), "%F %T"),
    "placeholder dates": lambda s: s.visits(dates(np.full(ROWS, -1_600_000_000)), "%F %T"),
    "coarse dates": lambda s: s.visits(dates(s.seconds), "%F"),
    "copies of rows": copy_rows,
}
HONEST: dict[str, Plant] = {
    "number": lambda s: s.add(s.signal(2, 4)),
    "category": lambda s: s.add(np.where(s.noisy(0.04, 0.15), s.name(), s.name())),
    "number with gaps": lambda s: s.add(s.where(s.random.random(ROWS) < 0.7, s.signal(2, 4))),
    "filled or not": lambda s: s.add(s.where(s.noisy(0.04, 0.15), s.random.normal(size=ROWS))),
    "table": lambda s: s.link(claims(s).filter(s.noisy(0.04, 0.15))),
}


def outcome(seed: int, plant: Plant | None) -> Record:
    """The estimate and the truth, or else the refusal."""
    shop = Shop(seed)
    if plant:
        plant(shop)
    with tempfile.TemporaryDirectory() as folder, collecting_notes() as notes:
        try:
            model = hopstack.NodeClassifier(effort="quick")
            model.fit(graph := shop.read(Path(folder, "fit"), later=seed % 2 == 0))
            graph = shop.read(Path(folder, "later"), later=True) if seed % 2 else graph
            answers = dict(zip(graph.ids, model.predict(graph), strict=True))
        except hopstack.InputError as error:
            return {"refused": str(error)}
    right = np.array([answers[each] for each in shop.ids]) == shop.classes
    return {
        "estimate": model.estimate_["value"],
        "truth": float(right[~shop.past].mean()),
        "left_out": [each.text for each in notes if each.text.startswith("Left out")],
    }


def measure(job: str, run: int, first_seed: int = FIRST_SEED) -> Record:
    """Both numbers of kinds are odd, so each comes with and without rows to predict."""
    plants, seed = LEAKS if job == "planted" else HONEST, first_seed + run
    kind = [*plants][run % len(plants)]
    found = {"run": [job, run], "kind": kind, "open": seed % 2 == 0} | outcome(seed, plants[kind])
    if job == "planted" and found["open"]:
        found["without"] = outcome(seed, None)["truth"]
    return found


def report_planted(records: list[Record]) -> bool:
    answered = [each for each in records if "truth" in each]
    false = [each for each in answered if each["estimate"] > each["truth"] + TOO_HIGH]
    close = sum(each["truth"] >= each["without"] - CLOSE for each in answered if each["open"])
    with_open = sum(each["open"] for each in records)
    print(f"Runs: {len(records)}. Refused: {len(records) - len(answered)}.")
    print(
        f"Estimate over 10 points high: {len(false)}", *(each["kind"] for each in false), sep=", "
    )
    print(f"Within 3 points of a fit without the leak: {close} of {with_open}.")
    return not false and close >= FEWEST_CLOSE * with_open


def report_honest(records: list[Record]) -> bool:
    kept = sum(each.get("left_out") == [] for each in records)
    print(f"The strong feature was kept in {kept} of {len(records)}.")
    return kept >= FEWEST_KEPT * len(records)


def measure_olist(job: str, seed: int) -> Record:
    """Whether an order comes after its estimated day. Those from November 2017 are to predict."""
    tables = {
        path.stem: pl.read_csv(path, try_parse_dates=True) for path in TABLES.glob("olist/*.csv")
    }
    bought, came = pl.col("order_purchase_timestamp"), pl.col("order_delivered_customer_date")
    past, later = bought < datetime(2017, 10, 1), bought >= datetime(2017, 11, 1)
    orders = tables["orders"].filter(pl.col("order_status") == "delivered", came.is_not_null())
    late = came.dt.date() > pl.col("order_estimated_delivery_date").dt.date()
    orders = orders.filter(past | later).with_columns(late=late.cast(pl.Int8))
    truth = orders.filter(later).select("order_id", "late")
    tables["orders"] = orders.with_columns(
        pl.when(past).then(name) for name in (*LATER_DATES, "late")
    )
    tables["order_items"] = tables["order_items"].join(orders, on="order_id", how="semi")
    with tempfile.TemporaryDirectory() as folder, collecting_notes() as notes:
        for name, table in tables.items():
            table.write_csv(Path(folder, f"{name}.csv"), datetime_format="%F %T")
        dated = {"time": "order_purchase_timestamp", "horizon": "30d"}
        graph = hopstack.read_graph(database=folder, nodes="orders", label="late", **dated)
        model = hopstack.NodeClassifier(metric="roc-auc", random_state=seed).fit(graph)
        scores = pl.DataFrame({"order_id": graph.ids, "score": model.predict_proba(graph)[:, 1]})
    truth = truth.join(scores, on="order_id")
    return {
        "run": [job, seed],
        **{key: model.estimate_[key] for key in ("value", "low", "high")},
        "truth": roc_auc_score(truth["late"], truth["score"]),
        "left_out": [
            each.text.split("'")[1] for each in notes if "only after the outcome" in each.text
        ],
    }


def report_olist(records: list[Record]) -> bool:
    for each in records:
        print(
            "ROC AUC {truth:.1%}, estimated {value:.1%} ({low:.1%} to {high:.1%}).".format(**each)
        )
        print("Left out:", *each["left_out"])
    return all(
        max(each["low"], 0.6) <= each["truth"] <= each["high"]
        and set(each["left_out"]) == LATER_DATES
        for each in records
    )


if __name__ == "__main__":
    jobs = {
        "planted": (measure, report_planted, ["planted"], RUNS),
        "honest": (measure, report_honest, ["honest"], RUNS),
        "olist": (measure_olist, report_olist, ["olist"], 1),
    }
    run_job(__file__, __doc__, jobs)
