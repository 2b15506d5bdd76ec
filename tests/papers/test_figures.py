import io
import json
import pickle
import subprocess
import sys

import generated
import numpy as np
import pytest
from scipy import sparse

from hopstack import Graph, NodeClassifier
from hopstack.graph.labels import Split
from hopstack.papers.figures import FIGURES
from hopstack.papers.measurements import paper_data


@pytest.fixture
def small(monkeypatch):
    """Every dataset is one small graph, and every size is cut down."""
    adjacency, features, classes = generated.communities(60)
    graph = Graph.from_scipy(adjacency, sparse.csr_array(features), classes)
    part = np.arange(60) // 20
    graph = graph.with_task(splits=(Split(part == 0, part == 1, part == 2),))
    monkeypatch.setattr("hopstack.papers.measurements.load_dataset", lambda _name: graph)
    monkeypatch.setattr(
        "hopstack.papers.measurements.NodeMeasurement.classifier",
        lambda measurement, seed, _device: NodeClassifier(
            measurement.preset.model,
            settings=measurement.preset.settings | {"epochs": 2, "width": 8},
            random_state=seed,
        ),
    )
    sizes = {"rank.NODES": 60, "rank.DEPTH": 4, "rank.WIDTH": 8, "rank.FEATURES": 5}
    for name, value in (sizes | {"depth.DEPTHS": (1, 2), "basis.BLOCKS": (2, 3)}).items():
        monkeypatch.setattr(f"hopstack.papers.figures.{name}", value)
    paper_data.cache_clear()
    yield
    paper_data.cache_clear()


@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_is_measured_drawn_and_read_even_with_parts_missing(small, name):
    figure = FIGURES[name]
    runs = {p.name: [pickle.loads(pickle.dumps(p.measure))(0, "cpu")] for p in figure.parts}
    results = json.loads(json.dumps(runs, allow_nan=False))
    picture = figure.draw(results)
    picture.savefig(io.BytesIO(), dpi=20)
    assert all(axes.has_data() and axes.get_xlabel() for axes in picture.axes)
    assert any(each.legends for each in [picture, *picture.subfigs])
    assert "not run" not in "".join(figure.findings(results))

    last = dict([results.popitem()])
    assert figure.findings(last)
    assert any(axes.has_data() for axes in figure.draw(last).axes)


def test_verdicts_on_rank_follow_the_results():
    def said(relu, tanh, identity):
        ranks = {"gcn/relu": relu, "gcn/tanh": tanh, "gcn/identity": identity}
        results = {
            part: [{"ranks": [rank + run] * 100, "last_float32": 1} for run in range(3)]
            for part, rank in ranks.items()
        }
        rows = FIGURES["rank"].findings(results)[-1].splitlines()[2:]
        return [row.split(" | ")[1] for row in rows]

    assert said(10, 125, 40) == ["Held"] * 3
    assert said(100, 50, 40) == ["Did not hold"] * 3
    assert said(10, 125, 10)[-1] == "Not shown"


def test_verdicts_on_depth_follow_the_results():
    def runs(shallow, deep):
        return [{"accuracy": [shallow] * 5 + [deep + noise]} for noise in (-1, 0, 1)]

    results = {"gcn-relu": runs(80, 30), "snowball": runs(80, 80), "krylov": runs(80, 20)}
    claims = FIGURES["depth"].findings(results)[-1]
    assert "A deep GCN fails | Held | −50.0 ± 0.6" in claims
    assert "Snowball loses nothing by depth | Held" in claims
    assert "Krylov loses nothing by depth | Did not hold" in claims
    assert "Krylov bears depth better than a GCN with ReLU | Not shown" in claims
    assert "Snowball bears depth better than a GCN with ReLU | Held" in claims
    noisy = {"snowball": [{"accuracy": [80] * 5 + [deep]} for deep in (75, 30, 60)]}
    assert "loses nothing by depth | Not shown" in FIGURES["depth"].findings(noisy)[-1]


def test_bases_are_compared_by_paired_runs():
    def runs(*scores):
        return [{"scores": [score + 10 * run for score in scores]} for run in range(3)]

    results = {"cora/powers/renormalised-sym": runs(50, 50, 50)}
    results["cora/chebyshev/stretched-sym"] = runs(51, 49, 49)
    assert "ahead in 1 and behind in 2 of 3 on Cora" in FIGURES["basis"].findings(results)[-1]


def test_importing_them_does_not_load_matplotlib():
    script = "import sys; sys.modules.update(matplotlib=None)"
    command = [sys.executable, "-c", f"{script}; import hopstack.papers.figures"]
    ran = subprocess.run(command, capture_output=True)
    assert ran.returncode == 0, ran.stderr
