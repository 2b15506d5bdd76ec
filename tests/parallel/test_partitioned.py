"""Work on a partitioned graph gives what it gives on a whole one. on_cluster.py has real Ray."""

import generated
import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from hopstack import Graph, NodeClassifier, read_graph
from hopstack.cli import main
from hopstack.features.degrees import degree_statistics, sampled_roles
from hopstack.features.edge_weights import typical_weight
from hopstack.io import chunks
from hopstack.runtime.messages import collecting_notes
from hopstack.runtime.parallel import workers
from hopstack.runtime.store import adjacency, budget
from hopstack.runtime.store.partitioned import Partitioned
from hopstack.runtime.store.store import IN_MEMORY

pytestmark = pytest.mark.usefixtures("pretend_ray", "any_budget")


@pytest.fixture(params=[False, True], ids=["undirected", "directed"])
def graph(request):
    edges = sparse.random_array((200, 200), density=0.05, rng=0).tolil()
    edges[:20], edges[:, :15] = 0, 0
    return Graph.from_scipy(edges, directed=request.param)


def test_rows_and_values_come_in_the_order_asked(graph):
    whole, parted = graph.adjacency, Partitioned.of(graph.adjacency, 2)
    rows, columns = np.random.default_rng(0).integers(200, size=(2, 500))
    for which in (rows, rows[:0], slice(90)):
        np.testing.assert_array_equal(parted[which].toarray(), whole[which].toarray())
    np.testing.assert_array_equal(parted[rows, columns], whole[rows, columns])
    np.testing.assert_array_equal(parted.indptr, whole.indptr)
    assert max(whole[each].nnz for each in parted.parts) < whole.nnz / 5


def test_roles_weights_and_components(graph):
    whole, parted = graph.adjacency, Partitioned.of(graph.adjacency, 2)
    expected = degree_statistics(whole, graph.directed)
    assert expected[:, -1].any()
    np.testing.assert_allclose(degree_statistics(parted, graph.directed), expected, rtol=1e-6)
    np.testing.assert_array_equal(sampled_roles(parted)[:], sampled_roles(whole)[:])
    assert typical_weight(parted) == typical_weight(whole)
    doubled = adjacency.reweighted(parted, lambda weights: 2 * weights, IN_MEMORY)
    assert (doubled[:] != 2 * whole).nnz == 0
    ours, theirs = (adjacency.components(each, graph.directed) for each in (parted, whole))
    assert 1 < len(set(ours)) == len(set(theirs)) == len(set(zip(ours, theirs, strict=True)))


def test_the_nearest_source_is_as_near_as_any(graph):
    sources = np.array([30, 90, 150])
    distances = dijkstra(graph.adjacency, indices=sources, unweighted=True)
    nearest = adjacency.nearest_source(Partitioned.of(graph.adjacency, 2), sources)
    reached = np.flatnonzero(np.isfinite(distances.min(axis=0)))
    assert np.array_equal(np.flatnonzero(nearest >= 0), reached)
    found = distances[np.searchsorted(sources, nearest[reached]), reached]
    np.testing.assert_array_equal(found, distances.min(axis=0)[reached])


@pytest.mark.parametrize("shared_disk", [True, False])
def test_from_files_to_the_report_the_driver_never_has_the_edges(
    tmp_path, monkeypatch, shared_disk
):
    monkeypatch.setattr(chunks, "BYTES_IN_A_CHUNK", 2048)
    monkeypatch.setattr(chunks, "CELLS_IN_A_CHUNK", 256)
    monkeypatch.setattr(budget, "_SMALL", 0)
    files, _ = generated.write_tables(tmp_path, 400, 60)

    def fit(out, *flags):
        options = ["--label=tree", "--effort=quick", "--directed", "--memory=1k", *flags]
        with pytest.raises(SystemExit, match="0"):
            main([*map(str, ["fit", *files, *options, "--out", tmp_path / out])])
        assert "report lacks" not in (tmp_path / out / "summary.json").read_text()
        assert (tmp_path / out / "report.html").exists()
        return pl.read_csv(tmp_path / out / "predictions.csv")

    here = fit("here")
    monkeypatch.setattr(Partitioned, "of", lambda *_: pytest.fail("the edges were read whole"))
    if not shared_disk:
        monkeypatch.setattr(workers._Cluster, "can_read", lambda *_: False)
    assert fit("on ray", "--ray=local").equals(here)


def test_a_model_that_samples_neighbours_keeps_all_the_edges(pretend_ray):
    graph, _ = generated.labelled_graph()
    settings = {"epochs": 1, "batch_size": 8, "fan_out": 3}
    NodeClassifier("fb-sage", settings=settings, memory="1k", ray="local").fit(graph)
    assert "on a shard" not in pretend_ray


@pytest.mark.parametrize(
    ("name", "link_by", "said"), [("auto", ["side"], "several node types"), ("mlp", [], "mlp")]
)
def test_what_cannot_be_partitioned_says_so(tmp_path, monkeypatch, name, link_by, said):
    monkeypatch.setattr("hopstack.pipeline.budget._LARGEST_WHOLE", 0)
    generated.write_tables(tmp_path)
    nodes = pl.read_csv(tmp_path / "nodes.csv").with_columns(side=pl.int_range(pl.len()) % 9)
    nodes.write_csv(tmp_path / "nodes.csv")
    files = tmp_path / "edges.csv", tmp_path / "nodes.csv"
    graph = read_graph(*files, label="tree", link_by=link_by)
    with collecting_notes() as notes:
        NodeClassifier(name, effort="quick", ray="local").fit(graph)
    assert any(said in each.text and "partitioned" in each.text for each in notes)
