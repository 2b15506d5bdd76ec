"""An analyst's own joins and group means over several tables, and boosted trees."""

import sqlite3
from contextlib import closing
from typing import Any

import numpy as np
import polars as pl

from benchmarks.baselines.boosting import answers, lightgbm
from benchmarks.baselines.peer import Columns, Kept
from benchmarks.data.problem import Problem

FOLDS, PRIOR_ROWS = 10, 2


def group_means(groups: pl.Series, targets: np.ndarray, known: np.ndarray, seed: int) -> np.ndarray:
    """The mean of each column of `targets` over a row's list of groups, and the groups' size.

    A labelled row sees only the labels of the other folds.
    """
    from scipy import sparse

    folds = np.where(known, np.random.default_rng(seed).integers(FOLDS, size=len(known)), -1)
    pairs = groups.to_frame("group").with_row_index("row").explode("group").drop_nulls()
    rows, columns = pairs["row"].to_numpy(), pairs["group"].rank("dense").to_numpy()
    member = sparse.csr_array(
        (np.ones(len(rows)), (rows, columns)), (len(known), columns.max() + 1)
    )
    centred, made = (
        targets - targets[known].mean(axis=0),
        np.zeros((len(known), targets.shape[1] + 1)),
    )
    for fold in np.unique(folds):
        used, asked = known & (folds != fold), member[folds == fold]
        counts = member[used].sum(axis=0)[:, None]
        means = member[used].T @ centred[used] / (counts + PRIOR_ROWS)
        made[folds == fold] = (
            asked @ np.hstack([means, counts]) / asked.sum(axis=1).clip(1)[:, None]
        )
    return made


def films(problem: Problem, kept: Kept, model: Any = None) -> Columns:
    """The numbers, and the mean score of each person, keyword, genre and small category."""
    table = pl.read_csv(problem.data["nodes"], infer_schema_length=None)
    scores = table.drop_in_place("imdb_score").to_numpy()
    known, columns = ~np.isnan(scores), [table.select(pl.selectors.numeric()).to_numpy()]
    for names in [*problem.data["link_by"], "color", "language", "country", "content_rating"]:
        cells = (pl.col(name).str.split("|").fill_null([]) for name in names.split(","))
        groups = table.select(pl.concat_list(cells)).to_series()
        columns.append(group_means(groups, scores[:, None], known, problem.seed))
    model = model or lightgbm(problem, n_estimators=400, learning_rate=0.05, num_leaves=31)
    return answers(model, np.hstack(columns), scores, known, kept)


def films_by_sklearn(problem: Problem, kept: Kept) -> Columns:
    from sklearn.ensemble import HistGradientBoostingRegressor

    settings = {"learning_rate": 0.05, "max_iter": 400, "random_state": problem.seed}
    return films(problem, kept, HistGradientBoostingRegressor(**settings))


def tracks(problem: Problem, kept: Kept) -> Columns:
    """The numbers, and each genre's share in the track's album, artist, composer and playlists."""
    with closing(sqlite3.connect(problem.data["database"])) as database:
        query = "SELECT * FROM Track JOIN Album USING (AlbumId) ORDER BY TrackId"
        table = pl.read_database(query, database, infer_schema_length=None)
        lists = pl.read_database("SELECT * FROM PlaylistTrack", database).group_by("TrackId").all()
    table = table.join(lists, "TrackId", "left", maintain_order="left")
    genres = table["GenreId"].to_numpy()
    known = ~np.isnan(genres)
    classes = (genres[:, None] == np.unique(genres[known])).astype(float)
    columns = [table.select("Milliseconds", "Bytes", "UnitPrice", "MediaTypeId").to_numpy()]
    for groups in table.select(
        map(pl.concat_list, ["AlbumId", "ArtistId", "Composer", "PlaylistId"])
    ):
        columns.append(group_means(groups, classes, known, problem.seed))
    model = lightgbm(problem, n_estimators=100, learning_rate=0.05, min_child_samples=3)
    return answers(model, np.hstack(columns), genres, known, kept)


def shop(problem: Problem, kept: Kept) -> Columns:
    """Counts and means of each customer's orders, and of the products in them."""
    customers, orders, items, products = (
        pl.read_parquet(f"{problem.data['database']}/{name}.parquet").cast({"id": pl.Int64})
        for name in ("customers", "orders", "items", "products")
    )
    bought = items.join(orders, left_on="order_id", right_on="id")
    bought = bought.join(products, left_on="product_id", right_on="id")
    by_order = orders.group_by(id="customer_id").agg(
        orders=pl.len(), delay=pl.mean("delay"), longest=pl.max("delay")
    )
    by_item = bought.group_by(id="customer_id").agg(
        pl.mean("stars", "count"), items=pl.len(), worst=pl.min("stars")
    )
    for each in (by_order, by_item):
        customers = customers.join(each, "id", "left", maintain_order="left")
    table, labels = customers.drop("id", "leaves").to_numpy(), customers["leaves"]
    return answers(
        lightgbm(problem), table, labels.to_numpy(), labels.is_not_null().to_numpy(), kept
    )
