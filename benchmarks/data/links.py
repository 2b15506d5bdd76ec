"""Links to predict. The truth has each source's hidden targets, or whether each pair is a link."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

import hopstack
from benchmarks.data.logs import RETAIL
from benchmarks.data.places import DATA
from benchmarks.data.problem import Draw, Problem
from benchmarks.data.truth import Posed, at_random

LINKS, DAY = DATA / "links", 86_400
SEAL = ("USAir", "NS", "Celegans", "Power")
RETAIL_END, RETAIL_DAYS, RETAIL_WINDOWS = date(2011, 12, 10), 30, 3
# Each week starts so many days after the first message.
WEEKS_ASKED, OTHER_WEEKS_ASKED = (46, 53, 60, 67), (32, 39, 74, 81)


def _problem(data: dict, draw: Draw, **asked: int | Path) -> Problem:
    return Problem("LinkPredictor", data | {"task": "links"}, draw.seed, asked)


def _written(table: pl.DataFrame, file: Path) -> Path:
    table.write_csv(file)
    return file


def _edges(pairs: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(pairs, ["source", "target"], orient="row")


def _absent(links: np.ndarray, nodes: int, count: int, random: np.random.Generator) -> np.ndarray:
    """Pairs of two nodes, drawn evenly from those that have no link either way."""
    pairs = np.sort(random.integers(nodes, size=(3 * count, 2)), axis=1)
    is_link = np.isin(pairs @ [nodes, 1], np.sort(links, axis=1) @ [nodes, 1])
    return pairs[~is_link & (pairs[:, 0] != pairs[:, 1])][:count]


def _pairs(data: dict, links: np.ndarray, absent: np.ndarray, folder: Path, draw: Draw) -> Posed:
    order = np.random.default_rng(draw.seed).permutation(len(links) + len(absent))
    pairs = _written(_edges(np.vstack([links, absent])[order]), folder / "pairs.csv")
    truth = pl.DataFrame({"score": order < len(links)}).with_row_index("row")
    return _problem(data, draw, pairs=pairs), truth


def _citations(name: str, known: float, folder: Path, draw: Draw) -> tuple[dict, np.ndarray, int]:
    """The files of a share of the links; all the links, with those first; and how many nodes."""
    graph = hopstack.load_dataset(name)
    links = np.column_stack(sparse.triu(graph.adjacency, 1).coords)
    links = np.random.default_rng(draw.seed).permutation(links)
    sparse.save_npz(words := folder / "words.npz", sparse.csr_array(graph.features))
    data = {
        "edges": _written(_edges(links[: round(known * len(links))]), folder / "citations.csv"),
        "nodes": _written(pl.DataFrame({"id": range(graph.num_nodes)}), folder / "papers.csv"),
    }
    return data | {"features": words}, links, graph.num_nodes


def citation_pairs(name: str, folder: Path, draw: Draw) -> Posed:
    """A 70/10/20 split, with as many absent pairs as test links. No side sees the middle tenth."""
    data, links, nodes = _citations(name, 0.7, folder, draw)
    tested = links[round(0.8 * len(links)) :]
    absent = _absent(links, nodes, len(tested), np.random.default_rng([draw.seed, 1]))
    return _pairs(data, tested, absent, folder, draw)


def citation_lists(name: str, folder: Path, draw: Draw) -> Posed:
    """An 85/5/10 split, in which a test link is wanted in the lists of both its ends."""
    data, links, _ = _citations(name, 0.85, folder, draw)
    tested = links[round(0.9 * len(links)) :]
    truth = _edges(np.vstack([tested, tested[:, ::-1]])).rename({"source": "id"})
    return _problem(data, draw, top=20), truth


def random_graph(folder: Path, draw: Draw) -> Posed:
    """1,000 nodes, with about 10,000 links that are known and 1,000 more that are tested."""
    pairs = _absent(np.zeros((0, 2), int), 1000, 11_000, random := np.random.default_rng(draw.seed))
    tested, known = np.split(random.permutation(np.unique(pairs, axis=0)), [1000])
    truth = _edges(np.vstack([tested, tested[:, ::-1]])).rename({"source": "id"})
    return _problem({"edges": _written(_edges(known), folder / "edges.csv")}, draw, top=20), truth


def seal(name: str, folder: Path, draw: Draw) -> Posed:
    """One of the published draws. Development makes a draw of its own in the same way."""
    table = pl.read_csv(LINKS / f"seal/{name}.csv.gz")
    ids = pl.concat([table["source"], table["target"]]).unique().sort()
    rows = table.filter(draw=draw.number + 1)
    known, tested, absent = (
        rows.filter(part=part)["source", "target"].to_numpy()
        for part in ("train", "test", "negative")
    )
    if draw.development:
        random = np.random.default_rng(draw.seed)
        links = random.permutation(np.vstack([known, tested]))
        absent = ids.to_numpy()[_absent(np.searchsorted(ids, links), len(ids), len(tested), random)]
        tested, known = np.split(links, [len(tested)])
    data = {
        "edges": _written(_edges(known), folder / "edges.csv"),
        "nodes": _written(ids.to_frame("id"), folder / "nodes.csv"),
    }
    return _pairs(data, tested, absent, folder, draw)


def _published(name: str, ending: str, folder: Path, draw: Draw) -> tuple[Path, pl.DataFrame]:
    """LightGCN's split. Development hides a fifth of its training links instead."""
    file, tested = LINKS / name / f"train.{ending}", pl.read_csv(LINKS / name / f"test.{ending}")
    if draw.development:
        known = pl.read_csv(file)
        shown = at_random(len(known), 0.8 * len(known), draw.seed)
        file, tested = _written(known.filter(shown), folder / "train.csv"), known.filter(~shown)
    return file, tested.select(id=pl.nth(0), target=pl.nth(1))


def lastfm(folder: Path, draw: Draw) -> Posed:
    """With how often each artist was played, and the users' friendships."""
    file, truth = _published("lastfm", "csv", folder, draw)
    data = {"edges": [file, LINKS / "lastfm/friends.csv"], "other_kind": "artist"}
    return _problem(data | {"weight": "plays"}, draw, top=20), truth


def gowalla(folder: Path, draw: Draw) -> Posed:
    file, truth = _published("gowalla", "csv.gz", folder, draw)
    return _problem({"edges": file, "other_kind": "place"}, draw, top=20), truth


def _next_links(log: pl.DataFrame, start: date | int, end: date | int) -> pl.DataFrame:
    """Of the sources that had a link before. The columns are the source, target and time."""
    log = log.select(id=pl.nth(0), target=pl.nth(1), when=pl.nth(2))
    later = log.filter(pl.col("when").is_between(start, end, closed="left"))
    return later.join(log.filter(pl.col("when") < start), "id", "semi").drop("when").unique()


def retail(folder: Path, draw: Draw) -> Posed:
    """The draws are the last three spans of 30 days, or in development the three before those."""
    span = timedelta(RETAIL_DAYS)
    asked = RETAIL_END - span * (RETAIL_WINDOWS * (1 + draw.development) - draw.number)
    lines = pl.read_csv(RETAIL, try_parse_dates=True, infer_schema_length=None)
    lines = lines.filter(pl.col("Quantity") > 0, pl.col("StockCode").str.contains(r"^\d"))
    log = lines["CustomerID", "StockCode", "InvoiceDate"].drop_nulls()
    data = {"events": _written(log, folder / "orders.csv"), "id": "CustomerID"}
    data |= {"target": "StockCode", "time": "InvoiceDate", "horizon": f"{RETAIL_DAYS}d"}
    truth = _next_links(log, asked, asked + span).sort("id", "target")
    return _problem(data | {"at": str(asked)}, draw, top=10), truth


def collegemsg(folder: Path, draw: Draw) -> Posed:
    """Whom each student writes to in a week."""
    names, file = ["source", "target", "time"], LINKS / "collegemsg/CollegeMsg.txt"
    log = pl.read_csv(file, separator=" ", has_header=False, new_columns=names)
    days = (OTHER_WEEKS_ASKED if draw.development else WEEKS_ASKED)[draw.number]
    asked = log["time"].min() + days * DAY
    truth = _next_links(log, asked, asked + 7 * DAY).sort("id", "target")
    log = log.with_columns(pl.from_epoch("time"))
    data = {"edges": _written(log, folder / "messages.csv"), "time": "time", "horizon": "7d"}
    return _problem(data | {"at": str(np.datetime64(asked, "s"))}, draw, top=10), truth


def market(sources: int, folder: Path, draw: Draw) -> Posed:
    """A target for every ten sources, and 20 links for each source, with long tails at both ends.

    Each source has two tastes, each for a group of 200 targets. A fifth of its links ignore them.
    """
    random, targets, count = np.random.default_rng(draw.seed), sources // 10, 20 * sources
    pace, fame = (random.lognormal(0, spread, n) for spread, n in ((1, sources), (1.5, targets)))
    # More are drawn than needed, since some repeat.
    starts = np.append(
        np.arange(sources), random.choice(sources, count * 3 // 2, p=pace / pace.sum())
    )
    tastes = random.integers(targets // 200, size=(sources, 2))
    groups = tastes[starts, random.integers(2, size=len(starts))]
    ladder = np.append(0, np.cumsum(fame))
    low, high = ladder[200 * groups], ladder[200 * groups + 200]
    anywhere = random.random(len(starts)) < 0.2
    low[anywhere], high[anywhere] = 0, ladder[-1]
    ends = np.searchsorted(ladder[1:-1], random.uniform(low, high))
    links = pl.DataFrame({"user": starts, "item": ends}).unique(maintain_order=True)
    links[:count].write_parquet(file := folder / "links.parquet")
    truth = links[count:].select(id="user", target="item").filter(pl.col("id") < 10_000)
    return _problem({"edges": file, "other_kind": "item"}, draw, top=10), truth
