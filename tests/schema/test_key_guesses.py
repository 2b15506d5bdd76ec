"""Keys that are not declared are found, and counts and codes are not taken for any."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from hopstack import Graph
from hopstack.runtime.messages import InputError, collecting_notes

ROWS = np.arange(200)
IDS = np.arange(1, 41)
BUYERS = ROWS * 7 % 40 + 1


def read(tables, nodes="customers", **options):
    frames = {name: pl.DataFrame(columns) for name, columns in tables.items()}
    return Graph.from_frames(database=frames, nodes=nodes, label=False, **options)


def links(graph):
    return {name: len(each) for name, each in graph.dataset.edge_types.items()}


@pytest.mark.parametrize(
    ("own", "key"),
    [
        *((name, name) for name in ("id_customer", "idCustomer", "idcustomers", "SK_ID_CURR")),
        *((name, name) for name in ("SEQN", "cust_no", "cod_cliente")),
        *(("id", name) for name in ("fk_customer", "customer", "billing_customer_id")),
        ("id", "customer_id_from"),
        ("customer_id", "cust_id"),
    ],
)
def test_a_key_is_found_however_its_name_is_built(own, key):
    graph = read({"customers": {own: IDS, "age": IDS % 9}, "orders": {key: BUYERS, "n": ROWS % 3}})
    assert links(graph) == {f"orders.{key}": 200}
    assert graph.ids[0] == "1"


@pytest.mark.parametrize(("ours", "theirs"), [("{:06d}", "{}"), ("C{}", "c{}")])
def test_lost_zeros_and_letter_case_lose_no_link_though_one_dangles(ours, theirs):
    customers = {"customer_id": [ours.format(k) for k in IDS]}
    orders = {"customer_id": [theirs.format(k) for k in (*BUYERS, 99)]}
    assert links(read({"customers": customers, "orders": orders})) == {"orders.customer_id": 200}


@pytest.mark.parametrize(
    "name",
    ["orders", "order", "previous_claims", "referrals", "order_status_id", "order_number"],
)
@pytest.mark.parametrize("table", ["customers", "orders"])
def test_counts_and_codes_are_no_keys(table, name):
    tables = {"customers": {"id": IDS}, "orders": {"id": ROWS + 1, "customer_id": BUYERS}}
    tables[table][name] = tables[table]["id"] % 4 + 1
    assert [*links(read(tables))] == ["orders.customer_id"]


@pytest.mark.parametrize("own", ["id", "status_id"])
def test_each_table_has_its_own_statuses(own):
    tables = {"customers": {"id": IDS, "status_id": IDS % 3 + 1}}
    tables["orders"] = {"id": ROWS, "customer_id": BUYERS, "status_id": ROWS % 3 + 1}
    tables |= {
        f"{name}_statuses": {own: [1, 2, 3], "n": [*"abc"]} for name in ("customer", "order")
    }
    assert sorted(read(tables).schema.foreign_keys) == [
        f"customers.status_id=customer_statuses.{own}",
        "orders.customer_id=customers.id",
        f"orders.status_id=order_statuses.{own}",
    ]


def test_a_place_in_a_sequence_and_a_customers_zip_code_are_no_keys():
    customers = {"customer_id": IDS, "order_num": IDS % 4 + 1}
    orders = {"order_id": ROWS + 1, "customer_id": BUYERS, "customer_zip_code": ROWS % 30 + 1}
    assert [*links(read({"customers": customers, "orders": orders}))] == ["orders.customer_id"]


@pytest.mark.parametrize("name", ["manager_id", "ReportsTo", "referred_by", "parent_customer_id"])
def test_a_key_within_a_table_may_name_only_its_first_rows(name):
    assert [*links(read({"customers": {"id": IDS, name: IDS % 4 + 1}}))] == [f"customers.{name}"]


def test_two_tables_with_one_id_are_linked_once():
    tables = {"loans": {"app_id": IDS, "sum": IDS % 7}, "checks": {"app_id": IDS[::2]}}
    assert links(read(tables, "loans")) == {"checks.app_id": 20}


def test_ids_that_count_within_a_shop_have_two_parts():
    shops, numbers = np.array([1] * 38 + [2, 2]), np.array([*IDS[:38], 1, 2])
    customers = {"shop_id": shops, "customer_id": numbers, "age": IDS}
    orders = {"id": ROWS, "shop_id": shops[BUYERS - 1], "customer_id": numbers[BUYERS - 1]}
    graph = read({"customers": customers, "orders": orders})
    assert (len(graph.ids), links(graph)) == (40, {"orders.shop_id,customer_id": 200})


def test_a_part_of_a_key_comes_from_the_row_that_is_pointed_to():
    tables = {
        "students": {"code_course": [*"aabb"], "id_student": [1, 2, 1, 3], "age": [1, 2, 3, 4]},
        "exams": {"code_course": [*"aab"], "id_exam": [7, 8, 9]},
        "marks": {"id_exam": [7, 8, 9, 9], "id_student": [1, 2, 1, 3], "score": [5, 6, 7, 8]},
    }
    fitted = read(tables, "students")
    for graph in (fitted, read(tables, "students", schema=fitted.schema)):
        marks = graph.dataset.edge_types["marks"]
        assert graph.ids.gather(marks.ends).to_list() == ["a|1", "a|2", "b|1", "b|3"]
        assert marks.columns.columns[-1] == "score"


def test_an_id_that_two_different_rows_have_is_refused_if_a_key_names_it():
    customers = {"customer_id": [*IDS, 5], "age": [*IDS, 99]}
    tables = {"customers": customers, "orders": {"order_id": ROWS, "customer_id": BUYERS}}
    with pytest.raises(InputError, match=r"Rows 4 and 40 .* id '5' but differ in column 'age'"):
        read(tables, "orders")
    merged = read(tables, "orders", ignore="age")
    assert links(merged) == {"orders.customer_id": 200}
    older = replace(merged.schema.with_options(ignore=()), rules=[])
    assert links(read(tables, "orders", schema=older)) == {"orders.customer_id": 200}
    customers["customer_id"][4] = customers["customer_id"][-1] = 77
    assert links(read(tables, "orders")) == {"orders.customer_id": 195}


def test_a_stored_key_may_have_dots_commas_and_equals_signs_in_its_names():
    tables = {
        "a=b": {"Code, main": [f"c{k}" for k in IDS]},
        "orders": {"n": ROWS % 3},
        "orders.2024": {"n": ROWS % 3, "x=y, z": [f"c{k}" for k in BUYERS]},
    }
    later = read(tables, "a=b", schema=read(tables, "a=b").schema)
    assert links(later) == {"orders.2024.x=y, z": 200}


@pytest.mark.parametrize("own", ["id", "status_id"])
def test_a_table_without_statuses_of_its_own_does_not_take_anothers(own):
    tables = {"customers": {"id": IDS, "status_id": IDS % 3 + 1}}
    tables["orders"] = {"id": ROWS, "customer_id": BUYERS, "status_id": ROWS % 3 + 1}
    tables["order_statuses"] = {own: [1, 2, 3], "n": [*"abc"]}
    assert sorted(read(tables).schema.foreign_keys) == [
        "orders.customer_id=customers.id",
        f"orders.status_id=order_statuses.{own}",
    ]


@pytest.mark.parametrize(("first", "is_suggested"), [(3, True), (7, False)])
def test_an_idle_id_that_fits_an_unlinked_table_is_suggested_and_not_taken(first, is_suggested):
    tables = {"customers": {"id": IDS, "visits": IDS % 3 + 1, "agent_id": IDS % 3 + first}}
    with collecting_notes() as notes:
        assert not links(read(tables | {"staff": {"id": IDS[:8], "age": IDS[:8] + 30}}))
    said = [each.text for each in notes if "was not treated as a foreign key" in each.text]
    assert len(said) == is_suggested
    assert all("`key='customers.agent_id=staff'`" in text for text in said)


@pytest.mark.parametrize(("table", "key"), [("movies", "movie_id"), ("cookies", "CookieId")])
def test_a_plural_in_ies_is_known_by_its_singular_in_ie(table, key):
    views = {"customer_id": BUYERS, key: ROWS % 30 + 1, "minutes": ROWS / 7}
    tables = {"customers": {"id": IDS}, "views": views, table: {"id": IDS, "age": IDS / 3}}
    assert table in read(tables).dataset.node_types
