"""The first screen says what was asked in the user's nouns, and its figures can be recomputed."""

import generated
import logs
import numpy as np
import polars as pl
import pytest

from hopstack import Graph, read_graph
from hopstack.analysis.nouns import noun_of
from hopstack.analysis.report.drivers import driver_plots
from hopstack.analysis.report.headline import Result
from hopstack.analysis.report.question import question_of
from hopstack.analysis.summary import describe
from hopstack.cli.fit import summary_rows
from hopstack.features.block import Feature
from hopstack.features.measures import Measure
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.plan import Plan
from hopstack.validation.drivers import Drivers
from hopstack.validation.estimate import mean_interval


def figures(found):
    return [each["value"] for each in found.summary["headline"]["figures"]]


def held_out(folder):
    return Pipeline.load(folder / "model.safetensors").held_out


def of_log(outcome):
    return Graph.from_frames(events=logs.purchases(), outcome=outcome, horizon="45d")


@pytest.mark.parametrize(
    ("file", "column", "noun"),
    [
        ("papers", "id", "paper"),
        ("us_counties", "fips", "county"),
        ("movies", "id", "movie"),
        ("sales", "store_id", "store"),
        ("nodes", "name", "node"),
        ("topics", "id", "node"),
    ],
)
def test_rows_are_called_what_the_user_calls_them(tmp_path, file, column, noun):
    (tmp_path / "edges.csv").write_text("source,target\na,b\nb,c\n")
    (tmp_path / f"{file}.csv").write_text(f"{column},topic\na,x\nb,y\nc,\n")
    graph = read_graph(tmp_path / "edges.csv", tmp_path / f"{file}.csv", id=column, label="topic")
    assert noun_of(graph) == noun


@pytest.mark.parametrize(
    ("outcome", "sought", "words"),
    [
        ("count(*) = 0", "true", "Which customers will be inactive"),
        ("count(*) = 0", "false", "Which customers will be active"),
        ("COUNT(*)>0", "true", "Which customers will be active"),
        ("sum(quantity) > 9", "true", "Which customers will have total quantity > 9"),
        ("count(*)", None, "What will each customer’s number of events be"),
    ],
)
def test_an_outcome_is_asked_in_words(outcome, sought, words):
    data = of_log(outcome)
    assert question_of(data, describe(data), sought).text == f"{words} in the next 45 days?"


def test_churn_is_ranked_within_each_period_on_the_page_and_in_the_terminal(report, tmp_path):
    found = report("auto", data := of_log("count(*) = 0"))
    held = held_out(tmp_path)
    table = {"time": data.task.dated.times[held.examples.rows], "left": held.examples.values}
    table = pl.DataFrame(table).with_columns(chance=held.outputs[:, 1])
    place = pl.col("chance").rank("ordinal", descending=True)
    first = table.filter((place <= (pl.len() / 10).ceil()).over("time"))["left"].mean()
    head, rate = found.summary["headline"], table["left"].mean()
    lead = "Of the 10% of customers that the model rated most likely"
    assert (
        head["result"] == f"{lead}, {first:.0%} were inactive, against {rate:.0%} of all customers."
    )
    assert head["comparison"].startswith("A simple rule (time since the last event) does ")
    assert "Judged on all customers and not only the top, the model is" in found.text["first"]
    assert head["low"] < first <= head["high"]
    assert head["result"] in found.text["first"]
    assert ("Quality", head["result"]) in summary_rows(found.summary, tmp_path)
    assert "node" not in found.text["first"]
    assert "suspects" not in found.text


@pytest.mark.parametrize(
    ("rule", "plain", "words"),
    [
        (0.73, 0.48, "The rule does about as well, with 73%."),
        (0.65, 0.48, "The rule does worse, with 65%, but that gap may be luck."),
        (0.5, 0.48, "The rule does worse, with 50%."),
        (0.9, 0.48, "The rule does better, with 90%."),
        (0.5, 0.7, "against 70% of all, but that lead may be luck."),
    ],
)
def test_the_strongest_rival_is_judged_outright(rule, plain, words):
    rivals = {"Ours": 0.75, "A weak one": 0.1, "The rule": rule, "Chance": plain}
    found = Result(("", "", "of all"), "", rivals, 0.6, 0.85).summary("")
    assert words in f"{found['result']} {found['comparison']}"
    assert found["full_bar"] == 1


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [
        (0.6, 0.85, "between 60% and 85%"),
        (0.996, 1, "over 99%"),
        (0.996, 0.999, "over 99%"),
        (0.97, 0.999, "between 97% and 100%"),
        (0, 0.0002, "under 0.1%"),
        (0.0002, 0.03, "between 0% and 3.0%"),
        (0.849, 0.851, "about 85%"),
        (1, 1, "about 100%"),
        (1200.1, 1200.2, "about 1,200"),
    ],
)
def test_an_interval_is_said_plainly_however_its_ends_are_rounded(low, high, words):
    found = Result(("", "", ""), "", {"Ours": high, "Chance": 0.5}, low, high, is_share=high <= 1)
    assert found.summary("")["interval"] == f"The model’s figure is likely to be {words}."


def test_a_lead_that_holds_row_by_row_is_not_called_luck():
    found = Result(("", "", "of all"), "", {"Ours": 0.75, "Chance": 0.7}, 0.6, 0.85)
    assert "luck" in found.summary("")["result"]
    assert "luck" not in found._replace(leads_clearly=True).summary("")["result"]


def test_a_log_is_asked_about_in_its_own_noun(tmp_path):
    logs.purchases().write_csv(path := tmp_path / "orders.csv")
    data = read_graph(events=path, outcome="count(*) = 0", where="price > 2", horizon="45d")
    scope = question_of(data, describe(data), "true").scope
    assert "past orders" in scope
    assert scope.endswith("Inactive means no orders with price > 2.")


def test_a_plot_says_what_its_bars_show_and_a_slight_wobble_gets_none():
    up, peak, wobble = np.random.default_rng(0).uniform(-1, 1, (3, 1500))
    features = [Feature(name, "t", name) for name in ("up", "peak", "wobble")]
    measures = Measure.of_columns(features, np.c_[up, peak, wobble])
    chances = 0.5 + up / 4 - peak**2 / 5 + np.cos(6 * wobble) / 20
    drivers = Drivers.fit(measures, chances[:, None], ["yes"])
    assert len(drivers.each) == 3
    rising, turning = driver_plots(drivers, is_dated=False)
    assert rising["moves"] == "The higher it is, the higher the chance."
    assert turning["moves"] == "The chance goes both up and down with it."
    assert all(f"{length:.0%}" == text for _, length, text in rising["bars"])


def test_numbers_are_off_by_their_mean_error_beside_the_median(report, tmp_path):
    adjacency, features, truth = generated.communities()
    heights = 50 + 20 * (truth == "ash") + features[:, 5]
    found = report("auto", Graph.from_scipy(adjacency, features, heights))
    held = held_out(tmp_path).examples.values
    ours, *_, plain = figures(found)
    assert ours == pytest.approx(found.summary["held_out_scores"]["mae"])
    assert plain == pytest.approx(np.abs(held - np.median(held)).mean(), rel=1e-4)


def test_a_constant_answer_ranks_no_better_than_chance_however_the_rows_are_sorted(report):
    labels = ["yes"] * 100 + ["no"] * 200
    found = report(
        "mlp", Graph.from_scipy(0 * generated.communities(300)[0], np.ones((300, 1)), labels)
    )
    ours, *_, plain = figures(found)
    assert ours < 0.6
    assert ("so the model did no better" in found.text["first"]) == (ours <= plain)
    assert (
        "not clearly better than always giving the same answer: its accuracy" in found.text["first"]
    )


def test_a_rare_class_sets_the_default_metric_by_the_training_labels_alone():
    adjacency, features, _ = generated.communities(100)

    def metric(rare, **options):
        labels = np.where(np.arange(100) < rare, "fraud", "fine")
        return Plan.of(Graph.from_scipy(adjacency, features, labels), **options).metric

    assert (metric(9), metric(10), metric(9, metric="accuracy")) == (
        "pr-auc",
        "accuracy",
        "accuracy",
    )
    rows = np.arange(100)
    nodes = {"id": rows, "kind": np.where((rows < 3) | (rows >= 70), "fraud", "fine")}
    nodes = pl.DataFrame(nodes | {"split": np.where(rows < 60, "train", "test")})
    edges = pl.DataFrame({"source": rows[1:], "target": rows[:-1]})
    assert (
        Plan.of(Graph.from_frames(edges, nodes, label="kind", split_column="split")).metric
        == "pr-auc"
    )


def test_what_was_left_out_is_named_without_its_options(report, tmp_path):
    adjacency, features, truth = generated.communities()
    nodes = pl.DataFrame({"id": range(90), "tree": truth, "copy": truth, "size": features[:, 0]})
    nodes.with_columns(shoe=features[:, 1]).write_csv(tmp_path / "plots.csv")
    edges = pl.DataFrame(np.c_[adjacency.nonzero()], ["source", "target"])
    edges.write_csv(tmp_path / "edges.csv")
    graph = read_graph(tmp_path / "edges.csv", tmp_path / "plots.csv", label="tree", ignore="shoe")
    text = report("auto", graph).text["first"].split("What was left out")[1]
    assert "'copy'" in text
    assert "The analyst chose to leave out 'shoe'." in text
    assert "type=" not in text


def test_the_interval_of_a_mean_widens_where_periods_differ():
    values = np.tile([0.0, 1.0], 200)
    low, high = mean_interval(values, 400, np.zeros(400), is_share=True)
    assert high - low == pytest.approx(2 * 1.645 * 1.3 * 0.5 / 20, rel=0.02)
    low, high = mean_interval(np.sort(values), 400, np.arange(400) // 100, is_share=True)
    assert high - low > 0.5
