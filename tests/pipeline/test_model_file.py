import json
import pickle

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from hopstack.pipeline import model_file
from hopstack.pipeline.model_file import read_model, write_model
from hopstack.runtime.messages import InputError

MARKERS = st.sampled_from(
    ["dict", "array", "csr", "text", "float", "record", "labels", "0", "__metadata__"]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | MARKERS,
    lambda inner: st.lists(inner) | st.dictionaries(MARKERS | st.text(), inner),
    max_leaves=10,
)
STATE = {
    "name": "toy",
    "layers": [{"weight": np.arange(6.0).reshape(2, 3)}],
    "ids": pl.Series(["a"]),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.safetensors"


def round_trip(path, value):
    write_model(path, {"value": value})
    return read_model(path)[1]["value"]


def write_by_hand(path, tree, tensors, version=1):
    tensors = {name: np.array(values) for name, values in tensors.items()}
    tree = {"dict": {"value": tree}}
    document = {"version": version, "sha256": model_file._checksum(tree, tensors), "state": tree}
    safetensors.numpy.save_file(tensors, path, {"hopstack-model": json.dumps(document)})


@given(JSON)
def test_json_comes_back_even_when_it_looks_like_a_marker(path, value):
    assert round_trip(path, [value, {"array": "0"}]) == [value, {"array": "0"}]


@given(st.lists(st.none() | st.text()))
def test_text_comes_back(path, texts):
    series = pl.Series("id", texts, dtype=pl.String)
    assert round_trip(path, series).equals(series, check_dtypes=True, check_names=True)


@pytest.mark.parametrize(
    "array",
    [
        np.arange(12, dtype=np.float32).reshape(3, 4).T,
        np.arange(10)[::-3],
        np.array(2.5),
        np.empty((0, 3), np.int32),
        np.array([True, False]),
        np.array([np.nan, np.inf], np.float16),
    ],
)
def test_arrays_come_back_writable(path, array):
    restored = round_trip(path, array)
    np.testing.assert_array_equal(restored, array, strict=True)
    assert restored.flags.writeable


def test_sparse_matrices_and_odd_scalars_come_back(path):
    matrix = sparse.csr_array(np.array([[0, 2, 0], [0, 0, 0]], np.float32))
    restored, count, nan = round_trip(path, (matrix, np.int64(3), np.nan))
    np.testing.assert_array_equal(restored.toarray(), matrix.toarray(), strict=True)
    assert count == 3
    assert np.isnan(nan)


def test_the_same_state_gives_the_same_bytes(path):
    write_model(path, STATE)
    first = path.read_bytes()
    for _ in range(5):
        write_model(path, read_model(path)[1])
        assert path.read_bytes() == first


def test_an_id_costs_one_byte_more_than_its_text(path):
    write_model(path, {"ids": pl.int_range(100_000, 200_000, eager=True).cast(pl.String)})
    assert path.stat().st_size < 7 * 100_000 + 500


@pytest.mark.parametrize("value", [object(), {1: 2}, np.array([["a"]]), pl.Series([1])])
def test_what_cannot_be_stored_leaves_the_old_file(path, value):
    write_model(path, STATE)
    with pytest.raises(TypeError, match="cannot hold"):
        write_model(path, {"value": value})
    assert read_model(path)[1]["name"] == "toy"


def test_a_file_that_could_not_be_read_back_is_not_written(path, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_HEADER_BYTES", 100)
    with pytest.raises(InputError, match="too many columns"):
        write_model(path, STATE)


def test_every_truncation_is_refused(path):
    write_model(path, STATE)
    content = path.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match="cut short or damaged"):
            read_model(path)


@pytest.mark.parametrize(
    ("old", "new"), [(b"toy", b"boy"), (b"a\xff", b"b\xff"), (b"[2,3]", b"[3,2]")]
)
def test_a_changed_byte_is_noticed(path, old, new):
    write_model(path, STATE)
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(InputError, match="checksum"):
        read_model(path)


@pytest.mark.parametrize(
    "content",
    [
        b"id,prediction\n1,a\n",
        pickle.dumps({"weights": [1, 2, 3]}),
        safetensors.numpy.save({"weight": np.ones(2)}),
        (2**60).to_bytes(8, "little") + b"{}",
    ],
    ids=["table", "pickle", "other safetensors", "huge header"],
)
def test_foreign_files_are_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match="not a hopstack model file"):
        read_model(path)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for wrong in (tmp_path, tmp_path / "absent"):
        with pytest.raises(InputError, match="cannot be opened"):
            read_model(wrong)


def test_a_newer_file_asks_for_a_newer_hopstack(path):
    write_by_hand(path, None, {}, version=model_file.VERSION + 1)
    with pytest.raises(InputError, match=rf"version {model_file.VERSION + 1}.*newer hopstack"):
        read_model(path)


def test_a_tensor_cannot_claim_more_than_the_file_holds(path):
    claim = {"0": {"dtype": "U8", "shape": [2**50], "data_offsets": [0, 2**50]}}
    header = json.dumps(claim).encode()
    path.write_bytes(len(header).to_bytes(8, "little") + header)
    with pytest.raises(InputError, match="cut short or damaged"):
        read_model(path)


@pytest.mark.parametrize(
    ("tree", "tensors"),
    [
        (json.loads("[" * 50 + "]" * 50), {}),
        ({"pickle": "0"}, {}),
        ([{"array": "a"}, {"array": "a"}], {"a": [1]}),
        ({"text": ["", "a"]}, {"a": np.array([0xC3, 0xFF], np.uint8)}),
        ({"csr": ["d", "i", "s", 3]}, {"d": [1.0], "i": [3], "s": [0, 1]}),
        ({"csr": ["d", "i", "s", 3]}, {"d": [1.0], "i": [-1], "s": [0, 1]}),
        ({"csr": ["d", "i", "s", 3]}, {"d": [1.0], "i": [0], "s": [0, 9, 1]}),
        ({"csr": ["d", "i", "s", 2**50]}, {"d": [1.0], "i": [0], "s": [0, 1]}),
    ],
)
def test_unsound_content_is_refused_despite_its_checksum(path, tree, tensors):
    write_by_hand(path, tree, tensors)
    with pytest.raises(InputError, match=r"damaged \((?!its content does not match)"):
        read_model(path)
