"""A node's features beside their means over one and two hops, in SciPy, and then one model."""

import json
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from benchmarks.baselines.boosting import answers, lightgbm
from benchmarks.baselines.peer import Columns, Kept
from benchmarks.data.problem import Problem


def read(file: str) -> pl.DataFrame:
    return (
        pl.read_parquet(file)
        if file.endswith(".parquet")
        else pl.read_csv(file, infer_schema_length=None)
    )


def links_among(ids: pl.Series, edges: pl.DataFrame) -> sparse.csr_array:
    """Both ways. The first two columns of `edges` are the ends."""
    rows = pl.int_range(len(ids), eager=True)
    ends = edges.select(pl.nth(0, 1).replace_strict(ids, rows, default=None)).drop_nulls()
    links = sparse.csr_array((np.ones(len(ends), "f"), ends.to_numpy().T), (len(ids),) * 2)
    return links + links.T


def graph(problem: Problem) -> tuple[pl.DataFrame, pl.Series, sparse.csr_array]:
    """The nodes' other columns, their labels, and the matrix of a mean over neighbours."""
    nodes = read(problem.data["nodes"])
    ids, labels = nodes.drop_in_place(nodes.columns[0]), nodes.drop_in_place(problem.data["label"])
    links = links_among(ids, read(problem.data["edges"]))
    return nodes, labels, sparse.diags_array(1 / links.sum(axis=1).clip(1)) @ links


def boosted(problem: Problem, kept: Kept) -> Columns:
    """For columns of numbers. A number to predict also gets the neighbours' mean label."""
    nodes, labels, mean = graph(problem)
    own, known = (
        nodes.fill_null(strategy="mean").to_numpy(order="c"),
        labels.is_not_null().to_numpy(),
    )
    table = [own, near := mean @ own, mean @ near]
    if problem.numbers:
        with np.errstate(invalid="ignore"):
            table.append((mean @ labels.fill_null(0).to_numpy() / (mean @ known))[:, None])
    model = lightgbm(problem, n_estimators=100, learning_rate=0.1)
    return answers(model, np.hstack(table), labels.to_numpy(), known, kept)


def linear_on_lists(problem: Problem, kept: Kept) -> Columns:
    """For a JSON file with each node's list of feature numbers."""
    from sklearn.preprocessing import MultiLabelBinarizer

    _, labels, mean = graph(problem)
    lists = json.loads(Path(problem.data["features"]).read_text())
    own = MultiLabelBinarizer(sparse_output=True).fit_transform(
        lists[str(k)] for k in range(len(labels))
    )
    return _linear(sparse.csr_array(own), labels, mean, kept)


def linear_on_titles(problem: Problem, kept: Kept) -> Columns:
    from sklearn.feature_extraction.text import CountVectorizer

    nodes, labels, mean = graph(problem)
    words = CountVectorizer(stop_words="english", min_df=2).fit_transform(
        nodes["title"].fill_null("")
    )
    return _linear(sparse.csr_array(words), labels, mean, kept)


def _linear(
    counts: sparse.csr_array, labels: pl.Series, mean: sparse.csr_array, kept: Kept
) -> Columns:
    """Logistic regression on TF-IDF. The hops of all rows would be dense, so scores hop instead."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.linear_model import LogisticRegression

    own, known = TfidfTransformer().fit_transform(counts), labels.is_not_null().to_numpy()

    def fit() -> LogisticRegression:
        table = sparse.hstack([own[known], mean[known] @ own, mean[known] @ mean @ own])
        model = LogisticRegression(C=30, class_weight="balanced", max_iter=1000)
        return model.fit(table.tocsr(), labels.drop_nulls().to_numpy())

    model = kept(fit)
    here, near, far = (own @ part.T for part in np.hsplit(model.coef_, 3))
    scores = here + mean @ (near + mean @ far) + model.intercept_
    return {"prediction": np.array(model.classes_.tolist())[scores.argmax(axis=1)]}
