import numpy as np
import polars as pl
import pytest

from hopstack import Graph
from hopstack.graph.leaks.check import without_leaks

RANDOM = np.random.default_rng(0)
STATUS = RANDOM.choice(["leaves", "stays"], 60)
TAGS = RANDOM.choice(["red|blue", "blue|red", "blue", "green|red", "green"], 60)
BUYER, SELLER = RANDOM.integers(60, size=(2, 200))
NOISE = RANDOM.choice(["x", "y", "z"], 200)


def kept(labels, tables, **options):
    tables = {"users": {"id": np.arange(60), "label": labels}} | tables
    frames = {name: pl.DataFrame(columns) for name, columns in tables.items()}
    graph = Graph.from_frames(database=frames, nodes="users", label="label", **options)
    _, *others = without_leaks(graph).dataset.tables
    return [name for _, table in others for name in table.columns.columns]


@pytest.mark.parametrize(
    ("labels", "copy"),
    [
        (STATUS, ["gone" if each == "leaves" else None for each in STATUS[BUYER]]),
        (TAGS, TAGS[BUYER]),
        (np.arange(60) * 1.37, BUYER * 137.0),
    ],
    ids=["one class and blanks", "several labels", "another unit"],
)
def test_a_copy_is_left_out_in_any_form(labels, copy):
    assert kept(labels, {"orders": {"user_id": BUYER, "copy": copy, "noise": NOISE}}) == ["noise"]


def test_a_copy_is_found_by_each_way_to_its_table():
    orders = {"id": np.arange(200), "seller_user_id": SELLER, "buyer_user_id": BUYER}
    items = {"order_id": np.arange(200), "buyer": STATUS[BUYER], "seller": STATUS[SELLER]}
    assert kept(STATUS, {"orders": orders, "items": items | {"noise": NOISE}}) == ["noise"]


def test_a_given_type_keeps_a_copy_on_the_edges():
    tables = {"calls": {"from_user_id": BUYER, "to_user_id": SELLER, "copy": STATUS[BUYER]}}
    assert kept(STATUS, tables) == []
    assert kept(STATUS, tables, type={"calls.copy": "category"}) == ["copy"]
