"""Plain graphs: classes, numbers, known positives, text and whole graphs."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

import hopstack
from benchmarks.data.places import TABLES
from benchmarks.data.problem import Draw, Problem
from benchmarks.data.truth import Posed, at_random, held_back, hidden

CORA_LABELS, PAGES_LABELS, NUMBERS_LABELLED, GRAPHS_LABELLED = 140, 449, 0.6, 0.8
DISEASES = 20


def cora(folder: Path, draw: Draw) -> Posed:
    graph = hopstack.load_dataset("cora")
    table = pl.DataFrame({"id": np.arange(graph.num_nodes), "topic": graph.labels.values})
    _edge_table(graph.adjacency).write_csv(edges := folder / "edges.csv")
    np.save(words := folder / "words.npy", sparse.csr_array(graph.features).toarray())
    data = {"edges": edges, "features": words, "label": "topic"}
    return _some_labels("NodeClassifier", table, CORA_LABELS, data, folder, draw)


def facebook_pages(folder: Path, draw: Draw) -> Posed:
    source = TABLES / "facebook_pages"
    table = pl.read_csv(source / "facebook_target.csv").select("id", "page_type")
    data = {"edges": source / "facebook_edges.csv", "features": source / "facebook_features.json"}
    data |= {"label": "page_type"}
    return _some_labels("NodeClassifier", table, PAGES_LABELS, data, folder, draw)


def titles(labels: int, folder: Path, draw: Draw, **text_model: str) -> Posed:
    source = TABLES / "citeseer_titles"
    table = pl.read_csv(source / "papers.csv")
    data = {"edges": source / "citations.csv", "label": "field", **text_model}
    return _some_labels("NodeClassifier", table, labels, data, folder, draw)


def us_county(column: str, folder: Path, draw: Draw) -> Posed:
    """One column from the other six."""
    table = pl.read_csv(TABLES / "us_county/counties.csv")
    data = {"edges": TABLES / "us_county/borders.csv", "id": "fips", "label": column}
    data |= {"task": "regression"}
    return _some_labels("NodeRegressor", table, NUMBERS_LABELLED * len(table), data, folder, draw)


def traffic(folder: Path, draw: Draw) -> Posed:
    """Its logarithm, for the pages of wiki_chameleon."""
    source = TABLES / "wiki_chameleon"
    table = pl.read_csv(source / "chameleon_target.csv").with_columns(pl.col("target").log())
    data = {"edges": source / "chameleon_edges.csv", "features": source / "chameleon.json"}
    data |= {"label": "target"}
    return _some_labels("NodeRegressor", table, NUMBERS_LABELLED * len(table), data, folder, draw)


def _some_labels(
    estimator: str, table: pl.DataFrame, labels: float, data: dict, folder: Path, draw: Draw
) -> Posed:
    shown, truth = at_random(len(table), labels, draw.seed), table[data["label"]]
    hidden(table, truth.name, shown).write_csv(nodes := folder / "nodes.csv")
    problem = Problem(estimator, data | {"nodes": nodes}, draw.seed)
    return problem, held_back(~shown, prediction=truth).drop_nulls()


def disease_genes(folder: Path, draw: Draw) -> Posed:
    """Half of a disease's genes. The draws are the 20 largest, or in development the next 20."""
    edges = TABLES / "disease_genes/bio-pathways-network.csv"
    ids = hopstack.read_graph(edges).ids
    text = edges.with_name("bio-pathways-associations.csv").read_text(encoding="latin-1")
    genes = pl.read_csv(text.encode()).get_column("Associated Gene IDs").str.extract_all(r"\d+")
    diseases = [np.flatnonzero(ids.is_in(listed.implode())) for listed in genes]
    rows = sorted(diseases, key=len, reverse=True)[DISEASES * draw.development + draw.number]
    given, sought = np.array_split(np.random.default_rng(draw.first_seed).permutation(rows), 2)
    (positives := folder / "genes.txt").write_text("\n".join(ids.gather(given)) + "\n")
    others = np.setdiff1d(np.arange(len(ids)), given)
    truth = pl.DataFrame({"id": ids.gather(others), "score": np.isin(others, sought).astype(float)})
    return Problem("NodeRanker", {"edges": edges, "positives": positives}, draw.first_seed), truth


def whole_graphs(name: str, folder: Path, draw: Draw) -> Posed:
    """A named collection whose nodes each have a kind, as three tables."""
    graphs = hopstack.load_dataset(name)
    sizes, truth = np.diff(graphs.offsets), graphs.labels.values
    owners = np.repeat(np.arange(len(sizes)), sizes)
    kinds = np.char.add("k", sparse.csr_array(graphs.union.features).argmax(axis=1).astype(str))
    shown = at_random(len(sizes), GRAPHS_LABELLED * len(sizes), draw.seed)
    labels = pl.DataFrame({"graph": np.arange(len(sizes)), "class": truth})
    tables = {
        "edges": _edge_table(graphs.union.adjacency).with_columns(
            graph=pl.lit(owners).gather("source")
        ),
        "nodes": pl.DataFrame({"id": np.arange(len(owners)), "graph": owners, "kind": kinds}),
        "graph_labels": hidden(labels, "class", shown),
    }
    data = {name: folder / f"{name}.csv" for name in tables}
    for table, file in zip(tables.values(), data.values(), strict=True):
        table.write_csv(file)
    problem = Problem("GraphClassifier", data | {"graph_id": "graph", "label": "class"}, draw.seed)
    return problem, held_back(~shown, prediction=truth)


def _edge_table(adjacency: sparse.csr_array) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(("source", "target"), sparse.triu(adjacency).coords, strict=True)))
