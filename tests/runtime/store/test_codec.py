import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from hopstack.runtime.store.codec import Record, built, flatten, stored, unflatten


@stored("a test's box")
@dataclass(frozen=True)
class Box:
    content: Any
    size: float = 1.0


def records_of(value):
    tensors = {}
    return unflatten(json.loads(json.dumps(flatten(value, tensors), allow_nan=False)), tensors)


def test_a_stored_dataclass_comes_back_however_nested():
    box = Box({"record": [Box(None, -np.inf), Box("text", 2)], "dict": True})
    assert built(records_of(box)) == box


def test_its_fields_keep_their_arrays():
    array, texts = np.arange(6, dtype=np.float32).reshape(2, 3), pl.Series("id", ["a", None])
    first, second, third = built(records_of(Box((array, sparse.csr_array(array), texts)))).content
    np.testing.assert_array_equal(first, array, strict=True)
    np.testing.assert_array_equal(second.toarray(), array, strict=True)
    assert third.equals(texts, check_names=True)


def test_nothing_is_built_by_reading():
    assert records_of(Box([1])) == Record("a test's box", {"content": [1], "size": 1.0})


@pytest.mark.parametrize("name", ["Box", "builtins.dict", ""])
def test_a_name_that_was_not_declared_is_refused(name):
    records = unflatten({"record": ["a test's box", {"content": {"record": [name, {}]}}]}, {})
    with pytest.raises(LookupError, match=f"nothing here is stored as {name!r}"):
        built(records)


def test_a_class_that_was_not_declared_is_not_written():
    class Crate(Box):
        pass

    with pytest.raises(TypeError, match="cannot hold this Crate"):
        flatten(Crate(1), {})


def test_a_name_belongs_to_one_class():
    with pytest.raises(TypeError, match="Box is stored as"):
        stored("a test's box")(Record)
    assert built(records_of(Box(1))) == Box(1)
