"""Several kinds of node and link on real data, with the defaults.

    python benchmarks/relations.py acm freebase_films   20 labels to a class, and no validation
    python benchmarks/relations.py chinook              a track's genre, with 10% labelled
    python benchmarks/relations.py imdb_films           the score, beside hand-made group means
    python benchmarks/relations.py keys                 the keys guessed in formula1
    python benchmarks/relations.py scale                a generated database, and a tenth of it

Results gather in benchmarks/results/relations.jsonl, so a run can be resumed. Delete it after
changing the model. Exits with 1 if a target is missed.
"""

import argparse
import logging
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from results_file import Record, ResultsFile
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score

import hopstack

TABLES = Path(os.environ.get("HOPSTACK_DATA", "."), "tables")
WANTED = {"acm": 0.925, "freebase_films": 0.6, "chinook": 0.87}
RUNS, PER_CLASS, TRACKS_LABELLED, FILMS_LABELLED = 10, 20, 0.1, 0.6
LINK_BY = ["director_name", "actor_1_name,actor_2_name,actor_3_name", "plot_keywords", "genres"]
ROWS, SECONDS, BYTES, GROWTH = 2_000_000, 180, 4e9, 12


@cache
def load(name: str) -> hopstack.Graph:
    folder = TABLES / name
    if name == "acm":
        edges, kinds = [folder / "written_by.csv", folder / "about.csv"], ["author", "subject"]
        more = {"features": folder / "words.npz", "label": "area", "other_kind": kinds}
        return hopstack.read_graph(edges, folder / "papers.csv", **more)
    if name == "freebase_films":
        edges = [folder / f"{each}.csv" for each in ("cast", "directed_by", "written_by")]
        kinds = ["actor", "director", "writer"]
        return hopstack.read_graph(edges, folder / "films.csv", label="genre", other_kind=kinds)
    if name == "chinook":
        file = folder / "Chinook_Sqlite.sqlite"
        return hopstack.read_graph(database=file, nodes="Track", label="GenreId")
    return hopstack.read_graph(
        nodes=folder / "movie_metadata.csv", label="imdb_score", link_by=LINK_BY
    )


def measure(name: str, seed: int) -> Record:
    graph, random = load(name).with_task(splits=()), np.random.default_rng(seed)
    truth, order = graph.labels.values, random.permutation(graph.num_nodes)
    if name in ("acm", "freebase_films"):
        rows = np.concatenate([order[truth[order] == k][:PER_CLASS] for k in np.unique(truth)])
    else:
        rows = order[: int(len(order) * (TRACKS_LABELLED if name == "chinook" else FILMS_LABELLED))]
    shown = np.isin(np.arange(graph.num_nodes), rows) & graph.labels.known
    tested, start = ~shown & graph.labels.known, time.process_time()
    kind = hopstack.NodeRegressor if name == "imdb_films" else hopstack.NodeClassifier
    model = kind(random_state=seed).fit(graph, np.where(shown, truth, np.nan))
    said = model.predict(graph)[tested]
    found = {
        "run": [name, seed],
        "estimate": model.estimate_["value"],
        "seconds": time.process_time() - start,
    }
    if name != "imdb_films":
        return found | {"score": float(np.mean(said == truth[tested]))}
    rival = r2_score(truth[tested], by_hand(graph, shown, seed)[tested])
    return found | {"score": r2_score(truth[tested], said), "rival": rival}


def by_hand(graph: hopstack.Graph, shown: np.ndarray, seed: int) -> np.ndarray:
    """Boosted trees on the numbers, the small categories, and out-of-fold means of each group."""
    films, truth = graph.columns, graph.labels.values
    folds = np.where(shown, np.random.default_rng(seed).integers(10, size=len(truth)), -1)
    columns = [films.select(pl.selectors.numeric()).to_numpy()]
    for names in [*LINK_BY, "color", "language", "country", "content_rating"]:
        cells = pl.concat_list(
            pl.col(name).str.split("|").fill_null([]) for name in names.split(",")
        )
        pairs = films.select(value=cells).with_row_index("row").explode("value").drop_nulls()
        rows, values = pairs["row"].to_numpy(), pairs["value"].rank("dense").to_numpy()
        made = np.zeros((len(truth), 2))
        for fold in np.unique(folds):
            used = (shown & (folds != fold))[rows]
            counts = np.bincount(values, used)
            means = np.bincount(values, used * (truth - truth[shown].mean())[rows]) / (counts + 2)
            links = np.bincount(rows, minlength=len(truth)).clip(1)
            both = [np.bincount(rows, each[values], len(truth)) / links for each in (means, counts)]
            made[folds == fold] = np.column_stack(both)[folds == fold]
        columns.append(made)
    table = np.hstack(columns)
    trees = HistGradientBoostingRegressor(learning_rate=0.05, max_iter=400, random_state=seed)
    return trees.fit(table[shown], truth[shown]).predict(table)


def keys() -> bool:
    """Ergast names each key after its table. It has no table of statuses here."""
    folder = TABLES / "formula1/database"
    graph = hopstack.read_graph(database=folder, nodes="drivers", label=False)
    targets = {f"{name}Id": f"{name}s" for name in ("race", "driver", "constructor", "circuit")}
    true = {
        f"{file.stem}.{column}={target}.{column}"
        for file in folder.glob("*.csv")
        for column, target in targets.items()
        if column in pl.read_csv(file, n_rows=1, infer_schema=False).columns and file.stem != target
    }
    found = set(graph.schema.foreign_keys)
    print(
        f"{len(found & true)} of {len(true)} keys were guessed, and {len(found - true)} false ones."
    )
    return found == true


def write_shop(folder: Path, rows: int) -> None:
    """Five tables. Whether a customer leaves shows in what and where they bought."""
    random = np.random.default_rng(0)
    customers, orders, items, products, shops = (
        int(rows * s) for s in (0.1, 0.3, 0.59, 0.009, 0.001)
    )
    leaves, poor = random.random(customers) < 0.3, random.random(products) < 0.5
    buyer, order = random.integers(customers, size=orders), random.integers(orders, size=items)
    first, second = random.integers(products, size=(2, items))
    product = np.where(leaves[buyer[order]] & poor[second], second, first)
    given = pl.Series(np.where(leaves, "yes", "no")).set(
        pl.Series(random.random(customers) > 0.1), None
    )
    tables = {
        "customers": {"leaves": given, "age": random.integers(18, 80, customers)},
        "orders": {
            "customer_id": buyer,
            "shop_id": random.integers(shops, size=orders),
            "delay": random.exponential(2 + leaves[buyer]),
        },
        "items": {"order_id": order, "product_id": product, "count": random.poisson(2, items)},
        "products": {
            "stars": random.normal(4 - poor),
            "aisle": random.choice([*"abcdefgh"], products),
        },
        "shops": {"region": random.choice(["north", "east", "south", "west"], shops)},
    }
    for name, columns in tables.items():
        pl.DataFrame(columns).with_row_index("id").write_parquet(folder / f"{name}.parquet")


def scale() -> bool:
    seconds = []
    for rows in (ROWS // 10, ROWS):
        with tempfile.TemporaryDirectory() as folder:
            write_shop(Path(folder), rows)
            flags = ["--database", folder, "--nodes", "customers", "--label", "leaves", "--quiet"]
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "hopstack", "fit", *flags, "--out", f"{folder}/out"],
                check=True,
            )
            seconds.append(time.perf_counter() - start)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        print(f"{rows:,} rows: {seconds[-1]:.0f} s, {peak / 1e9:.2f} GB")
    return seconds[1] <= min(SECONDS, GROWTH * seconds[0]) and peak <= BYTES


def accuracy(name: str, runs: int) -> bool:
    results = ResultsFile("relations")
    done = [tuple(record["run"]) for record in results.records()]
    results.extend(
        measure, [(name, seed) for seed in range(runs) if (name, seed) not in done], np.inf
    )
    records = pl.DataFrame([r | {"run": None} for r in results.records() if r["run"][0] == name])
    means = records.drop("run").mean().row(0, named=True)
    error = records["score"].std() / len(records) ** 0.5
    print(
        f"{name}, {len(records)} runs (± {error:.3f}):", {k: round(v, 3) for k, v in means.items()}
    )
    return means["score"] >= WANTED.get(name, means.get("rival"))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    others = {"keys": keys, "scale": scale}
    parser.add_argument("names", nargs="+", choices=[*WANTED, "imdb_films", *others])
    parser.add_argument("--runs", type=int, default=RUNS)
    arguments = parser.parse_args()
    logging.getLogger("hopstack").setLevel(logging.ERROR)
    met = [
        others[name]() if name in others else accuracy(name, arguments.runs)
        for name in arguments.names
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
