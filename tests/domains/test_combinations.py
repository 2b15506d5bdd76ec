"""Options of different domains work together, since each is only a featurizer, splitter or task."""

from datetime import timedelta

import market
import numpy as np
import polars as pl
import pytest
from compounds import compounds
from sklearn.metrics import roc_auc_score

import hopstack
from hopstack import Graph, InputError, NodeClassifier, NodeRanker
from hopstack.cli import main
from hopstack.pipeline.domains import splitter_for
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.splits import make_splits
from hopstack.pipeline.workspace import Workspace
from hopstack.targets.examples import Supervision

FRAMES = market.tables()


def command(*words):
    with pytest.raises(SystemExit) as stopped:
        main([*map(str, words), "--quiet"])
    assert stopped.value.code == 0


def test_a_dated_graph_has_its_true_numbers_of_nodes_and_edges():
    graph = market.read(FRAMES)
    assert (graph.num_nodes, graph.num_edges) == (market.ACCOUNTS, len(FRAMES["payments"]))
    assert repr(graph) == "Graph(nodes=40, edges=1600, rows=360, labelled=320)"


def test_each_column_of_a_history_knows_its_table_column_aggregate_and_span():
    graph = market.read(FRAMES, market.as_database)
    inputs = Plan.of(graph).encode(graph, Workspace())[1].inputs
    assert len(inputs.columns) == inputs.features.shape[1]
    of_amounts = [each for each in inputs.columns if each[1:3] == ("payments", "amount")]
    assert {"mean", "latest"} <= {each.aggregate for each in of_amounts}
    place = next(
        k
        for k, each in enumerate(inputs.columns)
        if each in of_amounts and (each.aggregate, each.span) == ("mean", np.inf)
    )
    earlier = FRAMES["payments"].filter(pl.col("date") < market.LAST)
    means = dict(earlier.group_by("account_id").agg(pl.col("amount").mean()).iter_rows())
    expected = [means[name] for name in graph.ids[-market.ACCOUNTS :]]
    assert np.corrcoef(inputs.features[-market.ACCOUNTS :, place], expected)[0, 1] > 0.99


BRANCH = pl.col("account_id").str.slice(1).cast(int) // 2


@pytest.mark.parametrize("table", ["accounts", "questions", None])
def test_with_time_and_groups_a_fold_is_later_and_of_other_groups(table):
    frames = FRAMES | ({table: FRAMES[table].with_columns(branch=BRANCH)} if table else {})
    graph = market.read(frames, group="branch" if table else "account_id")
    codes, times = graph.groups.codes, graph.task.dated.times
    assert len(np.unique(codes)) == market.ACCOUNTS // (2 if table else 1)
    examples = graph.labels.examples(graph.labels.known)
    trials = splitter_for(graph.task, examples.rows).trials(Supervision.only(examples), 5, 0)
    folds = [(seen.train.rows, held.rows) for seen, held in trials]
    folds += [(each.train, each.test) for each in make_splits(graph.task, "time:3", 1, 0, False)]
    assert len(folds) == 8
    for train, held in folds:
        assert times[train].max() + market.HORIZON.total_seconds() < times[held].min()
        assert not np.isin(codes[held], codes[train]).any()


def test_with_time_and_groups_a_label_that_only_the_group_tells_is_not_promised():
    fixed = (
        pl.when(pl.col("account_id").hash(3) % 2 == 0).then(pl.lit("bad")).otherwise(pl.lit("ok"))
    )
    labels = FRAMES["questions"].with_columns(
        state=pl.when(pl.col("state").is_not_null()).then(fixed)
    )

    def estimate(**options):
        graph = market.read(FRAMES | {"questions": labels}, **options)
        return NodeClassifier(effort="quick").fit(graph).estimate_

    assert estimate()["value"] > 0.95
    grouped = estimate(group="account_id")
    assert grouped["value"] < 0.75
    assert "new groups of 'account_id'" in grouped["method"]


def write_positives(folder):
    """An account is found 15 days after it starts to pay much. The last few are not yet."""
    random, accounts, days = np.random.default_rng(0), 300, 240
    turns = np.append(np.linspace(20, 248, 120).astype(int), [999] * (accounts - 120))
    payer, day = random.integers(accounts, size=30_000), random.integers(days, size=30_000)
    payments = {
        "source": [f"a{k}" for k in payer],
        "target": [f"a{k}" for k in random.integers(accounts, size=len(payer))],
        "date": market.days(day),
        "amount": random.normal(10 + 4 * (day >= turns[payer] - 15)).round(2),
    }
    pl.DataFrame(payments).write_csv(folder / "payments.csv")
    found = np.flatnonzero(turns < days)
    listed = pl.DataFrame({"id": [f"a{k}" for k in found], "date": market.days(turns[found])})
    listed.write_csv(folder / "found.csv")
    return listed, {f"a{k}" for k in np.flatnonzero((turns >= days) & (turns < 999))}


def test_with_time_positives_rank_who_is_found_next(tmp_path):
    listed, coming = write_positives(tmp_path)
    data = ["--edges", tmp_path / "payments.csv", "--positives", tmp_path / "found.csv"]
    dated = ["--edge-features", "--time", "date", "--horizon", "10d", "--effort", "quick"]
    command("fit", *data, *dated, "--out", tmp_path / "out")
    table = pl.read_csv(tmp_path / "out/predictions.csv")
    assert table.columns == ["id", "time", "score", "rank", "given"]
    assert set(table["id"]) == {f"a{k}" for k in range(300)} - set(listed["id"])
    assert sorted(table["rank"]) == [*range(1, len(table) + 1)]
    assert roc_auc_score(table["id"].is_in(coming), table["score"]) > 0.95
    assert (tmp_path / "out/report.html").exists()
    command("predict", tmp_path / "out/model.safetensors", *data, "--out", tmp_path / "again.csv")
    assert pl.read_csv(tmp_path / "again.csv")["rank"].equals(table["rank"])


def test_a_positive_is_seen_only_after_its_date_and_needs_one(tmp_path):
    listed, _ = write_positives(tmp_path)
    at = market.START + timedelta(150)
    options = {"edge_features": True, "time": "date", "horizon": "10d", "at": at}

    def scores(positives):
        positives.write_csv(tmp_path / "found.csv")
        files = {"edges": tmp_path / "payments.csv", "positives": tmp_path / "found.csv"}
        graph = hopstack.read_graph(**files, **options)
        return NodeRanker(effort="quick").fit(graph).predict_frame(graph)

    assert scores(listed).equals(scores(listed.filter(pl.col("date") < at)))
    with pytest.raises(InputError, match="needs the date when it became known"):
        scores(listed.select("id"))


def test_with_time_text_goes_through_a_pretrained_model(tmp_path):
    pytest.importorskip("sentence_transformers")
    from text.test_text_model import TOPICS, write_text_model

    rows, random = FRAMES["questions"], np.random.default_rng(0)
    topics = random.choice([*TOPICS], len(rows))
    # The open rows' words are new, so only their meaning can tell.
    is_open = rows["state"].is_null().to_numpy()
    words = [
        TOPICS[t][random.integers(20) if not new else 20 + random.integers(10)]
        for t, new in zip(topics, is_open, strict=True)
    ]
    rows = rows.with_columns(
        state=pl.Series(topics).set(pl.Series(is_open), None),
        note=pl.Series([f"{word} {word}" for word in words]),
    )

    def accuracy(**options):
        graph = market.read(FRAMES | {"questions": rows}, type="note=text", **options)
        return np.mean(
            (NodeClassifier(effort="quick").fit(graph).predict(graph) == topics)[is_open]
        )

    assert accuracy() < 0.75
    assert accuracy(text_model=write_text_model(tmp_path)) > 0.9


def labelled_compounds():
    """The last two rings have no label."""
    pytest.importorskip("rdkit")
    table = compounds().drop("length")
    known = np.arange(len(table)) < 48
    return table.with_columns(table["active"].set(pl.Series(~known), None)), table["active"], known


@pytest.mark.parametrize(
    ("name", "options"), [("smiles", {}), ("structure", {"smiles": "structure"})]
)
def test_a_column_of_smiles_in_a_node_table_is_read_as_molecules(name, options, tmp_path):
    table, truth, known = labelled_compounds()
    edges = pl.DataFrame({"source": ["m0"], "target": ["m9"]})
    graph = Graph.from_frames(edges, table.rename({"smiles": name}), label="active", **options)
    NodeClassifier().fit(graph).save(tmp_path / "model")
    assert (
        np.mean((hopstack.load(tmp_path / "model").predict(graph) == truth.to_numpy())[~known])
        > 0.9
    )


def test_a_column_of_smiles_in_a_linked_table_of_a_database_is_too():
    table, truth, known = labelled_compounds()
    assays = table.select(assay_id=pl.int_range(pl.len()), compound_id="id", active="active")
    database = {"assays": assays, "compounds": table.select(compound_id="id", smiles="smiles")}
    graph = Graph.from_frames(database=database, nodes="assays", label="active")
    assert np.mean((NodeClassifier().fit(graph).predict(graph) == truth.to_numpy())[~known]) > 0.9


def test_a_history_says_which_columns_it_reads():
    graph = market.read(FRAMES, market.as_database)
    [history] = Plan.of(graph).encode(graph, Workspace())[0].featurizers
    assert "amount" in history.reads()["payments"]
