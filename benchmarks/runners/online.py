"""One row at a time: how quick a scorer is, and whether it answers as the batch does.

    python -m benchmarks.runners.online latency      retail churn, an Olist order, lists on gowalla
    python -m benchmarks.runners.online batch        the property test, on 36 random shops
    python -m benchmarks.runners.online nodes        new nodes on Cora and facebook_pages
    python -m benchmarks.runners.online http         eight clients for five minutes
    python -m benchmarks.runners.online http-short   the same for 20 seconds

Models are kept in results/, so delete them there to fit again. Exits with 1 if a target is missed.
"""

import http.client
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

import hopstack
from benchmarks.data.places import DATA, RESULTS, ROOT, TABLES
from benchmarks.tools.results_file import Record, run_job

RETAIL = TABLES / "online_retail" / "online_retail.csv.gz"
CHURN = {"id": "CustomerID", "time": "InvoiceDate", "outcome": "count(*) = 0", "horizon": "90d"}
LATE = {"nodes": "orders", "label": "late", "time": "order_purchase_timestamp", "horizon": "30d"}
MOST_MS = {"retail": 10, "olist": 10, "gowalla": 20}
ASKED, TIMES, SHOPS, NEW_NODES, LEAST_AGREEMENT = 200, 10, 36, 100, 0.97
CLIENTS, OFFERED, LEAST_RATE, MOST_P99, ADDING, WARM_UP = 8, 80, 75, 100, 5, 5
# A retail line takes about so many bytes as Python's objects and in the index. The allocators
# keep the rest.
BYTES_A_ROW, SLACK, LOOKS = 2000, 10_000_000, 10


def kept(name: str, fit: Callable[[], Any]) -> Path:
    if not (path := RESULTS / f"online-{name}.safetensors").exists():
        RESULTS.mkdir(exist_ok=True)
        fit().save(path)
    return path


def timed(ask: Callable[[Any], Any], each: Iterable[Any], before: Any = None) -> dict[str, float]:
    """The medians, in milliseconds. What comes `before` each is not timed."""
    spent = []
    for one in each:
        if before:
            before(one)
        start = time.perf_counter(), time.process_time()
        ask(one)
        spent.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    return dict(zip(("wall", "cpu"), 1000 * np.median(spent, axis=0), strict=True))


def retail_model() -> Path:
    graph = lambda: hopstack.read_graph(events=RETAIL, where="Quantity > 0", **CHURN)  # noqa: E731
    return kept("retail", lambda: hopstack.NodeClassifier(random_state=0).fit(graph()))


def retail_lines() -> pl.DataFrame:
    lines = pl.read_csv(RETAIL, infer_schema=False)
    return lines.with_columns(pl.col("InvoiceDate").str.to_datetime())


def purchase(lines: pl.DataFrame) -> dict[str, Any]:
    """Of the most popular product, after the last line."""
    line = lines.filter(StockCode=lines["StockCode"].mode()[0]).row(-1, named=True)
    return line | {"InvoiceDate": str(lines["InvoiceDate"].max())}


def retail(times: int) -> Record:
    """More history is earlier years of the same customers and products."""
    lines, when = retail_lines(), pl.col("InvoiceDate")
    years = (lines.with_columns(when - timedelta(374 * k)) for k in range(times))
    scorer = hopstack.load(retail_model()).online(events=pl.concat(years))
    ids, line = (
        lines["CustomerID"].drop_nulls().unique().sort().sample(ASKED, seed=0),
        purchase(lines),
    )
    return {
        "one": timed(scorer.predict, ids),
        "hub after add": timed(
            scorer.predict, ids, lambda k: scorer.add("events", line | {"CustomerID": k})
        ),
    }


def olist(times: int) -> Record:
    """The last orders are new, and come as text with their lines and their customer."""
    tables = {k.stem: pl.read_csv(k, try_parse_dates=True) for k in TABLES.glob("olist/*.csv")}
    came, due = pl.col("order_delivered_customer_date"), pl.col("order_estimated_delivery_date")
    orders = tables["orders"].filter(came.is_not_null()).sort(LATE["time"])
    late = (came.dt.date() > due.dt.date()).cast(pl.Int8)
    orders = orders.select("order_id", "customer_id", LATE["time"], due, late=late)

    def of(orders: pl.DataFrame) -> dict[str, pl.DataFrame]:
        keys = {"order_items": "order_id", "customers": "customer_id"}
        return {"orders": orders} | {
            k: tables[k].join(orders, on=v, how="semi") for k, v in keys.items()
        }

    def earlier(frame: pl.DataFrame, copy: int) -> pl.DataFrame:
        ids = pl.col("^(order|customer)_id$") + f"-{copy}" * bool(copy)
        return frame.with_columns(ids, pl.col(pl.Datetime) - timedelta(500 * copy))

    old, products = of(orders[: -2 * ASKED]), {"products": tables["products"]}
    graph = lambda: hopstack.Graph.from_frames(database=old | products, **LATE)  # noqa: E731
    model = hopstack.load(
        kept("olist", lambda: hopstack.NodeClassifier(random_state=0).fit(graph()))
    )
    longer = {k: pl.concat(earlier(v, copy) for copy in range(times)) for k, v in old.items()}
    scorer, new = model.online(database=longer | products), orders[-2 * ASKED :].drop("late")
    requests = [
        {name: json.loads(rows.write_json()) for name, rows in of(order).items()}
        for order in new.iter_slices(1)
    ]
    one = timed(lambda rows: scorer.predict(rows=rows), requests[:ASKED])
    popular = tables["order_items"]["product_id"].mode()[0]
    for line in (line for rows in requests for line in rows["order_items"]):
        line["product_id"] = popular
    pairs = zip(requests[::2], requests[1::2], strict=True)
    after = timed(lambda two: scorer.predict(rows=two[1]), pairs, lambda two: scorer.add(two[0]))
    return {"one": one, "hub after add": after}


def gowalla(times: int) -> Record:
    """More history is more users of the same places."""
    links = pl.read_csv(DATA / "links" / "gowalla" / "train.csv.gz")
    user, place = links.columns
    graph = lambda: hopstack.Graph.from_frames(links, task="links", other_kind=place)  # noqa: E731
    model = hopstack.load(
        kept("gowalla", lambda: hopstack.LinkPredictor(random_state=0).fit(graph()))
    )
    count, popular = links[user].max() + 1, links[place].mode()[0]
    scorer = model.online(
        edges=pl.concat(links.with_columns(pl.col(user) + count * k) for k in range(times))
    )
    ids = links[user].unique().sort().sample(ASKED, seed=0)
    return {
        "one": timed(scorer.predict, ids),
        "hub after add": timed(
            scorer.predict, ids, lambda k: scorer.add("edges", {user: k, place: popular})
        ),
    }


def measure_latency(job: str, seed: int) -> Record:
    measure = {"retail": retail, "olist": olist, "gowalla": gowalla}[job]
    return {"run": [job, seed], "usual": measure(1), "longer": measure(TIMES)}


def report_latency(records: list[Record]) -> bool:
    print(f"Median ms (CPU), and with {TIMES} times the history")
    met = True
    for each in records:
        for case, usual in each["usual"].items():
            longer, job = each["longer"][case], each["run"][0]
            figures = ("{wall:6.1f} ({cpu:4.1f})".format(**found) for found in (usual, longer))
            print(f"{job:8} {case:14}", *figures)
            met &= usual["wall"] <= MOST_MS[job] and longer["wall"] < 2 * usual["wall"]
    return met


def measure_batch(job: str, seed: int) -> Record:
    command = [sys.executable, "-m", "pytest", "-q", "tests/online/test_as_the_batch.py"]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | {"HOPSTACK_SHOPS": str(SHOPS)}, check=False
    )
    return {"run": [job, seed], "passed": not done.returncode}


def plain_graph(name: str) -> hopstack.Graph:
    if name == "cora":
        return hopstack.load_dataset(name)
    files = (TABLES / name / f"facebook_{k}" for k in ("edges.csv", "target.csv", "features.json"))
    edges, nodes, features = files
    ignore = ["facebook_id", "page_name"]
    return hopstack.read_graph(edges, nodes, features=features, label="page_type", ignore=ignore)


def measure_nodes(name: str, seed: int) -> Record:
    """A twentieth of the nodes have labels. The fit never sees the new ones, nor their edges."""
    graph, random = plain_graph(name), np.random.default_rng(seed)
    count, matrix = len(graph.ids), sparse.csr_array(graph.dataset.nodes.features)
    order, edges = random.permutation(count), sparse.triu(graph.dataset.matrix, format="coo")
    old, new = np.sort(order[NEW_NODES:]), order[:NEW_NODES].tolist()
    labels = graph.labels.target.text(graph.labels.values)
    labels = labels.set(pl.Series(~np.isin(np.arange(count), order[-count // 20 :])), None)
    edges = pl.DataFrame({"source": edges.row, "target": edges.col})
    ends = pl.sum_horizontal(pl.all().is_in(new))
    with tempfile.TemporaryDirectory() as folder:

        def files(name: str, nodes: np.ndarray, most: int) -> dict[str, Path]:
            paths = {k: Path(folder, f"{name} {k}.csv") for k in ("nodes", "edges")}
            pl.DataFrame({"id": nodes, "label": labels[nodes]}).write_csv(paths["nodes"])
            edges.filter(ends <= most).write_csv(paths["edges"])
            sparse.save_npz(vectors := Path(folder, f"{name}.npz"), matrix[nodes])
            return paths | {"features": vectors}

        before = files("old", old, 0)
        model = hopstack.NodeClassifier(random_state=seed).fit(
            hopstack.read_graph(**before, label="label")
        )
        whole = hopstack.read_graph(**files("all", np.append(old, new), 1), schema=model.schema_)
        wanted, scorer = model.predict_frame(whole)[-NEW_NODES:], model.online(**before)
    found = []

    def score(node: int) -> None:
        own = edges.filter(ends == 1, pl.any_horizontal(pl.all() == node))
        features = {"id": node, "features": matrix[[node]].toarray()[0]}
        rows = {"nodes": {"id": node}, "edges": own, "features": features}
        found.append(scorer.predict(rows=rows)["prediction"][0])

    spent = timed(score, new)
    return {
        "run": [name, seed],
        "agree": int((wanted["prediction"] == pl.Series(found)).sum()),
    } | spent


def report_nodes(records: list[Record]) -> bool:
    frame = pl.DataFrame([each | {"run": each["run"][0]} for each in records])
    found = frame.group_by("run", maintain_order=True).agg(
        pl.mean("agree", "wall", "cpu"), n=pl.len()
    )
    for name, agree, wall, cpu, runs in found.iter_rows():
        print(
            f"{name}: {agree:.1f} in 100 of {runs * NEW_NODES}, in {wall:.0f} ms ({cpu:.0f} of CPU)"
        )
    return found["agree"].min() >= LEAST_AGREEMENT * NEW_NODES


def measure_http(seconds: int, seed: int) -> Record:
    """Retail churn. Each client keeps to a timetable, and one request in five adds a line."""
    lines = retail_lines()
    ids, line = lines["CustomerID"].drop_nulls().unique().sort().to_list(), purchase(lines)
    flags = ["serve", str(retail_model()), "--events", str(RETAIL), "--port", "0", "--quiet"]
    command, environment = (
        [sys.executable, "-m", "hopstack", *flags],
        os.environ | {"HOPSTACK_TOKEN": ""},
    )

    def client(number: int) -> list[tuple[float, float, int, bool]]:
        link, random = http.client.HTTPConnection("127.0.0.1", port), np.random.default_rng(number)
        found, due = [], start + number / OFFERED
        while max(due, time.monotonic()) < start + WARM_UP + seconds:
            time.sleep(max(due - time.monotonic(), 0))
            who, adds = ids[random.integers(len(ids))], not random.integers(ADDING)
            when = datetime.fromisoformat(line["InvoiceDate"]) + timedelta(
                seconds=round(due - start)
            )
            row = line | {"CustomerID": who, "InvoiceDate": str(when)}
            body = json.dumps({"rows": {"events": [row]}} if adds else {"ids": [who]}).encode()
            sent = time.monotonic()
            link.request(
                "POST", "/rows" if adds else "/predict", body, {"Content-Type": "application/json"}
            )
            (reply := link.getresponse()).read()
            found.append((sent - start, time.monotonic() - sent, reply.status, adds))
            due += CLIENTS / OFFERED
        link.close()
        return found

    def used() -> np.ndarray:
        """The server's resident bytes and its seconds of CPU."""
        fields = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()
        ticks = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        return np.array([int(fields[21]) * os.sysconf("SC_PAGE_SIZE"), ticks])

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            port, start = int(re.search(r":(\d+)\.", server.stdout.readline())[1]), time.monotonic()
            with ThreadPoolExecutor(CLIENTS) as pool:
                clients = pool.map(client, range(CLIENTS))
                time.sleep(WARM_UP)
                looks = [used()]
                for _ in range(LOOKS):
                    time.sleep(seconds / LOOKS)
                    looks.append(used())
                sent, took, status, adds = np.array([row for rows in clients for row in rows]).T
            grown, cpu = (np.array(looks) - looks[0]).T
        finally:
            server.send_signal(signal.SIGINT)
    counted = sent >= WARM_UP
    median, p99 = 1000 * np.quantile(took[counted], [0.5, 0.99])
    return {
        "run": [seconds, seed],
        "rate": counted.sum() / seconds,
        "errors": int(np.sum(status != 200)),
        "median": median,
        "p99": p99,
        "cpu": 1000 * cpu[-1] / counted.sum(),
        "rows": int(adds[counted].sum()),
        "grown": grown[-1],
        "growth": grown[1:].tolist(),
    }


def report_http(records: list[Record]) -> bool:
    [each] = records
    print(
        "{rate:.1f} requests a second, {errors} errors, median {median:.1f} ms, 99th percentile "
        "{p99:.1f} ms, {cpu:.1f} ms of CPU each. {rows:,} rows added {grown:,.0f} bytes.".format(
            **each
        )
    )
    print("MB grown after each tenth of the time:", *(f"{k / 1e6:.1f}" for k in each["growth"]))
    holds = each["rate"] >= LEAST_RATE and not each["errors"] and each["p99"] < MOST_P99
    return holds and each["grown"] <= SLACK + BYTES_A_ROW * each["rows"]


if __name__ == "__main__":
    jobs = {
        "latency": (measure_latency, report_latency, [*MOST_MS], 1),
        "batch": (measure_batch, lambda records: records[0]["passed"], ["shops"], 1),
        "nodes": (measure_nodes, report_nodes, ["cora", "facebook_pages"], 3),
        "http": (measure_http, report_http, [300], 1),
        "http-short": (measure_http, report_http, [20], 1),
    }
    run_job(__file__, __doc__, jobs)
