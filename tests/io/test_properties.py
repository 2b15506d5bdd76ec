import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import labels_of, read

from hopstack.graph.adjacency import build_adjacency
from hopstack.io import read_graph
from hopstack.io.formulas import neutralise, restore
from hopstack.io.output import write_table
from hopstack.runtime.messages import InputError
from hopstack.targets.categorical import class_keys

awkward = st.text("ab01 .,;|\t\n\"'#%=+-@é中", min_size=1, max_size=5).filter(str.strip)
suffixes = st.sampled_from([".csv", ".tsv", ".parquet"])


def key_of(label):
    return class_keys(pl.Series([label])).item()


@settings(max_examples=60)
@given(
    st.lists(awkward, min_size=2, max_size=6, unique=True),
    st.lists(awkward.map(str.strip), min_size=2, max_size=2, unique_by=key_of),
    suffixes,
)
def test_ids_and_labels_come_back_as_written(ids, classes, suffix):
    labels = [classes[row % 2] for row in range(len(ids))]
    with tempfile.TemporaryDirectory() as folder:
        edges, nodes = Path(folder, "edges" + suffix), Path(folder, "nodes" + suffix)
        write_table(pl.DataFrame({"source": ids[:-1], "target": ids[1:]}), edges)
        write_table(pl.DataFrame({"id": ids, "topic": labels}), nodes)
        graph = read_graph(edges, nodes, label="topic", unlabelled="", label_separator="")
    assert graph.ids.to_list() == ids
    assert labels_of(graph) == labels
    assert (graph.adjacency.toarray() == np.eye(len(ids), k=1) + np.eye(len(ids), k=-1)).all()


@given(st.lists(awkward, min_size=1, max_size=4, unique=True), suffixes)
def test_one_column_of_ids_comes_back(ids, suffix):
    with tempfile.TemporaryDirectory() as folder:
        write_table(pl.DataFrame({"id": ids}), Path(folder, "ids" + suffix))
        assert read_graph(nodes=Path(folder, "ids" + suffix)).ids.to_list() == ids


@given(st.lists(st.text("'=+-@\t1.a", max_size=4)))
def test_neutralising_is_undone_exactly(cells):
    assert restore(neutralise(pl.Series(cells, dtype=pl.String))).to_list() == cells


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3)), st.booleans())
def test_the_adjacency_holds_each_edge_s_total_weight(edges, directed):
    expected = np.zeros((5, 5))
    for source, target, weight in edges:
        expected[source, target] += weight * (source != target)
    expected = expected if directed else np.maximum(expected, expected.T)
    adjacency = build_adjacency(*np.array(edges, dtype=int).reshape(-1, 3).T, 5, directed)
    assert (adjacency.toarray() == expected).all()
    assert adjacency.nnz == np.count_nonzero(expected)


pieces = st.sampled_from([*',,;\t \n\n"#12a', "id", "source", "target", "label", "weight", "1.5"])
texts = st.lists(pieces, max_size=20).map("".join)


@settings(max_examples=100)
@given(texts, st.none() | texts)
def test_any_text_gives_a_sound_graph_or_a_refusal(edges, nodes):
    with tempfile.TemporaryDirectory() as folder, suppress(InputError):
        graph, _ = read(Path(folder), edges, nodes)
        assert graph.ids.n_unique() == graph.num_nodes > 0
        assert (graph.adjacency != graph.adjacency.T).nnz == 0
        assert not graph.adjacency.diagonal().any()
