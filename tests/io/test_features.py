import numpy as np
import pytest
from reading import PATH, read, write
from scipy import sparse

from hopstack.runtime.messages import InputError

NODES = "id\nc\nb\na\n"
MATRIX = np.array([[0, 1], [2, 0], [3, 4]])


def test_an_array_has_the_rows_of_the_node_table(tmp_path):
    np.save(tmp_path / "x.npy", MATRIX)
    graph, _ = read(tmp_path, PATH, NODES, features=tmp_path / "x.npy")
    np.testing.assert_array_equal(graph.features, [*MATRIX, [np.nan, np.nan]])


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.coo_matrix, sparse.csc_array])
def test_a_sparse_matrix_stays_sparse(tmp_path, layout):
    sparse.save_npz(tmp_path / "x.npz", layout(MATRIX))
    graph, _ = read(tmp_path, PATH, NODES, features=tmp_path / "x.npz")
    assert graph.features.toarray().tolist() == [*MATRIX.tolist(), [0, 0]]


def test_without_a_node_table_ids_are_row_numbers(tmp_path):
    np.savez(tmp_path / "x.npz", x=MATRIX)
    graph, _ = read(tmp_path, "2 0\n", features=tmp_path / "x.npz")
    assert graph.ids.to_list() == ["0", "1", "2"]
    assert graph.features.tolist() == MATRIX.tolist()


def test_rows_that_could_be_meant_by_id_get_a_warning(tmp_path):
    np.save(tmp_path / "x.npy", MATRIX)
    assert "not by id" in read(tmp_path, nodes="id\n2\n0\n1\n", features=tmp_path / "x.npy")[1]


def test_the_wrong_number_of_rows_is_refused(tmp_path):
    np.save(tmp_path / "x.npy", MATRIX[:2])
    with pytest.raises(InputError, match=r"has 2 rows and .* has 3"):
        read(tmp_path, PATH, NODES, features=tmp_path / "x.npy")


def test_json_lists_feature_numbers_by_id(tmp_path):
    path = write(tmp_path, "x.json", '{"a": [2, 0, 2], "d": [1], "b": [], "other": [0]}')
    graph, said = read(tmp_path, PATH, NODES, features=path)
    assert graph.features.toarray().tolist() == [[0, 0, 0], [0, 0, 0], [1, 0, 1], [0, 1, 0]]
    assert "for 1 node" in said
    assert "Skipped 1 id" in said


@pytest.mark.parametrize("row", [[0.5, 2, 1], [0, 1, 1]])
def test_json_vectors_are_not_taken_for_feature_numbers(tmp_path, row):
    path = write(tmp_path, "x.json", f'{{"a": {row}, "b": {row}}}')
    graph, said = read(tmp_path, features=path)
    assert graph.features.tolist() == [row, row]
    assert "values of 3 features" in said


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"a": [1], "a": [2]}', "two different entries for 'a'"),
        ('{"a": [1], "b": ["x"]}', "'b' has no list of numbers"),
        ('{"a": [1], "b": [2, -3]}', "'b' has the feature number -3"),
        ('{"p": [1], "q": [2]}', "Only 0 of the 2 ids"),
        ("[[1]]", "not a JSON object"),
        ('{"a": [1', "as JSON"),
    ],
)
def test_bad_json_is_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, PATH, NODES, features=write(tmp_path, "x.json", content))


def test_a_table_of_features_is_joined_by_id(tmp_path):
    path = write(tmp_path, "x.csv", "node,size\na,1\nc,3\nd,4\n")
    graph, _ = read(tmp_path, PATH, NODES, features=path)
    assert graph.columns["size"].to_list() == [3, None, 1, 4]
