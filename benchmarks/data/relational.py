"""Several tables, or one whose rows share values, with a random part of the labels."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.data.places import TABLES
from benchmarks.data.problem import Draw, Problem
from benchmarks.data.truth import Posed, held_back, hidden

PER_CLASS, TRACKS_LABELLED, FILMS_LABELLED = 20, 0.1, 0.6
LINK_BY = ["director_name", "actor_1_name,actor_2_name,actor_3_name", "plot_keywords", "genres"]


def acm(folder: Path, draw: Draw) -> Posed:
    kinds = {"written_by": "author", "about": "subject"}
    words = TABLES / "acm/words.npz"
    return _few_to_a_class(TABLES / "acm/papers.csv", "area", kinds, folder, draw, features=words)


def freebase_films(folder: Path, draw: Draw) -> Posed:
    kinds = {"cast": "actor", "directed_by": "director", "written_by": "writer"}
    return _few_to_a_class(TABLES / "freebase_films/films.csv", "genre", kinds, folder, draw)


def _few_to_a_class(
    file: Path, label: str, kinds: dict[str, str], folder: Path, draw: Draw, **data: Path
) -> Posed:
    """`kinds` names each file of edges, and the node type at its far end."""
    table = pl.read_csv(file).drop("split")
    truth, order = table[label].to_numpy(), np.random.default_rng(draw.seed).permutation(len(table))
    rows = np.concatenate([order[truth[order] == k][:PER_CLASS] for k in np.unique(truth)])
    shown = np.isin(np.arange(len(table)), rows)
    hidden(table, label, shown).write_csv(nodes := folder / file.name)
    data |= {"edges": [file.with_stem(name) for name in kinds], "other_kind": [*kinds.values()]}
    problem = Problem("NodeClassifier", data | {"nodes": nodes, "label": label}, draw.seed)
    return problem, held_back(~shown, prediction=truth)


def chinook(folder: Path, draw: Draw) -> Posed:
    """A track's genre."""
    file = shutil.copyfile(TABLES / "chinook/Chinook_Sqlite.sqlite", folder / "chinook.sqlite")
    with closing(sqlite3.connect(file)) as database, database:
        query = "SELECT TrackId, GenreId FROM Track ORDER BY TrackId"
        ids, genres = np.array(database.execute(query).fetchall()).T
        shown = _first_of_a_shuffle(len(ids), TRACKS_LABELLED, draw)
        blank = "UPDATE Track SET GenreId = NULL WHERE TrackId = ?"
        database.executemany(blank, ids[~shown, None].tolist())
    data = {"database": file, "nodes": "Track", "label": "GenreId"}
    return Problem("NodeClassifier", data, draw.seed), held_back(~shown, prediction=genres)


def imdb_films(folder: Path, draw: Draw) -> Posed:
    films = pl.read_csv(TABLES / "imdb_films/movie_metadata.csv", infer_schema=False)
    shown = _first_of_a_shuffle(len(films), FILMS_LABELLED, draw)
    hidden(films, "imdb_score", shown).write_csv(nodes := folder / "movie_metadata.csv")
    data = {"nodes": nodes, "label": "imdb_score", "link_by": LINK_BY}
    truth = held_back(~shown, prediction=films["imdb_score"].cast(pl.Float64))
    return Problem("NodeRegressor", data, draw.seed), truth


def _first_of_a_shuffle(rows: int, share: float, draw: Draw) -> np.ndarray:
    order = np.random.default_rng(draw.seed).permutation(rows)
    return np.isin(np.arange(rows), order[: int(rows * share)])
