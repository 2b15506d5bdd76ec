"""One database, with awkward types and names, in each kind of store."""

import json
import uuid
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa
import xlsxwriter
from polars.testing import assert_frame_equal
from servers import new_database

import hopstack
from hopstack.io.databases.connection import transaction
from hopstack.runtime.urls import address_of

# Each type in PostgreSQL, DuckDB, MariaDB and SQLite.
SQL = ("postgres", "duckdb", "mariadb", "sqlite")
TYPES = {
    "int": ["INTEGER"] * 4,
    "text": ["VARCHAR(20)"] * 4,
    "decimal": ["NUMERIC(10, 2)"] * 4,
    "long": ["NUMERIC(24)", "HUGEINT", "DECIMAL(24)", "TEXT"],
    "bool": ["BOOLEAN"] * 4,
    "uuid": ["UUID", "UUID", "BINARY(16)", "BLOB"],
    "enum": ["plan", "plan", "ENUM('free', 'pro', 'équipe')", "TEXT"],
    "zoned": ["TIMESTAMPTZ", "TIMESTAMPTZ", "TIMESTAMP NULL", "TEXT"],
    "date": ["DATE"] * 4,
    "span": ["INTERVAL", "INTERVAL", "TIME", "TEXT"],
    "words": ["TEXT[]", "TEXT[]", "JSON", "TEXT"],
    "vector": ["FLOAT8[]", "DOUBLE[2]", "JSON", "TEXT"],
    "json": ["JSONB", "JSON", "JSON", "TEXT"],
    "binary": ["BYTEA", "BLOB", "BLOB", "BLOB"],
}
COLUMNS = {
    "Customers": {
        "CustomerId": "int",
        "Status": "text",
        "Plan": "enum",
        'is "VIP"?': "bool",
        "100% :owed {0}": "decimal",
        "select": "words",
        "taste": "vector",
        "Settings": "json",
        "born": "date",
        "photo": "binary",
        "asked": "zoned",
    },
    "products": {"product_id": "uuid", "price": "decimal", "lasts": "span"},
    "shops": {"shop_id": "long", "size": "int"},
    "Order Lines": {
        "id": "int",
        "CustomerId": "int",
        "product_id": "uuid",
        "shop_id": "long",
        "Paid At": "zoned",
    },
}
KEYS = {"CustomerId": "Customers", "product_id": "products", "shop_id": "shops"}
JOB = {"nodes": "Customers", "label": "Status", "time": "none"}
DATED = {"time": ["Customers.asked", "Paid At"], "horizon": "0"}


def rows(count=120):
    random = np.random.default_rng(5)

    def money():
        return Decimal(int(random.integers(100, 9000))) / 100

    leaves = random.random(count) < 0.5
    products = sorted(uuid.UUID(bytes=random.bytes(16)) for _ in range(12))
    start = datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=-5)))
    customers = [
        [
            k + 1,
            None if k % 5 == 4 else "leaves" if leaves[k] else "stays",
            ["free", "pro", "équipe"][random.integers(3)],
            None if k == 7 else bool(random.random() < 0.3 + 0.3 * leaves[k]),
            None if k == 9 else money(),
            [str(word) for word in random.choice(["red", "sea green", "blue"], k % 3, False)],
            [round(random.normal(leaves[k]), 3), round(random.normal(), 3)],
            {
                "theme": ["dark", "light"][k % 2],
                "n": int(random.integers(40)),
                "a": {"b": k % 3 > 0},
            },
            (start - timedelta(int(random.integers(7000, 20000)))).date(),
            random.bytes(100),
            start + timedelta(days=100 + k, hours=k % 24),
        ]
        for k in range(count)
    ]
    orders = [
        [
            k + 1,
            k % count + 1,
            products[2 * random.integers(6) + (leaves[k % count] != (random.random() < 0.35))],
            10**22 + int(random.integers(4)),
            start + timedelta(minutes=int(random.integers(400_000))),
        ]
        for k in range(3 * count)
    ]
    return {
        "Customers": customers,
        "products": [[k, money(), timedelta(minutes=int(random.integers(900)))] for k in products],
        "shops": [[10**22 + k, 10 + k * k] for k in range(4)],
        "Order Lines": orders,
    }


def as_exported(value):
    if isinstance(value, list | dict):
        return json.dumps(value)
    return value if value is None or isinstance(value, int) else str(value)


def as_stored(value, kind):
    if isinstance(value, bytes) or (isinstance(value, list) and kind in ("postgres", "duckdb")):
        return value
    if isinstance(value, uuid.UUID) and kind in ("mariadb", "sqlite"):
        return value.bytes
    if isinstance(value, datetime) and kind == "mariadb":
        return value.astimezone(UTC).replace(tzinfo=None)
    return str(value) if isinstance(value, int) and value > 2**63 else as_exported(value)


def write_sql(address, kind):
    with transaction(address_of(address), write=True) as connection:
        quoted = connection.dialect.identifier_preparer.quote_identifier
        if kind in ("postgres", "duckdb"):
            connection.exec_driver_sql("CREATE TYPE plan AS ENUM ('free', 'pro', 'équipe')")
        for table, values in rows().items():
            own, *_ = names = COLUMNS[table]
            parts = [f"{quoted(k)} {TYPES[each][SQL.index(kind)]}" for k, each in names.items()]
            parts += [f"PRIMARY KEY ({quoted(own)})"] + [
                f"FOREIGN KEY ({quoted(k)}) REFERENCES {quoted(KEYS[k])} ({quoted(k)})"
                for k in reversed(names)
                if k in KEYS and k != own
            ]
            connection.exec_driver_sql(f"CREATE TABLE {quoted(table)} ({', '.join(parts)})")
            marks = ", ".join(f":c{at}" for at in range(len(names)))
            stored = [{f"c{at}": as_stored(x, kind) for at, x in enumerate(row)} for row in values]
            connection.execute(sa.text(f"INSERT INTO {quoted(table)} VALUES ({marks})"), stored)
        if kind == "postgres":  # It moves the row to the end.
            connection.exec_driver_sql('UPDATE "Customers" SET born = born WHERE "CustomerId" = 1')
    return address


def exports():
    for table, values in rows().items():
        kept = [at for at, kind in enumerate(COLUMNS[table].values()) if kind != "binary"]
        cells = [[as_stored(row[at], "file") for at in kept] for row in values]
        yield table, [[*COLUMNS[table]][at] for at in kept], cells


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("folder")
    for table, names, cells in exports():
        pl.DataFrame(cells, names, orient="row").write_csv(path / f"{table}.csv")
    return path


@pytest.fixture(scope="module", params=[*SQL, "workbook"])
def database(request, tmp_path_factory):
    kind, path = request.param, tmp_path_factory.mktemp("database") / "shop"
    if kind in ("postgres", "mariadb"):
        return write_sql(new_database(request.getfixturevalue(f"{kind}_server")), kind)
    if kind != "workbook":
        pytest.importorskip({"duckdb": "duckdb_engine", "sqlite": "sqlite3"}[kind])
        return write_sql(path.with_suffix(f".{kind}"), kind)
    with xlsxwriter.Workbook(path.with_suffix(".xlsx")) as book:
        for table, names, cells in exports():
            sheet = book.add_worksheet(table)
            for at, row in enumerate([names, *cells]):
                sheet.write_row(at, 0, row)
    return path.with_suffix(".xlsx")


def predicted(model, graph):
    return model.predict_frame(graph).cast({"id": pl.String})


def fitted(database, **options):
    graph = hopstack.read_graph(database=database, **JOB | options)
    model = hopstack.NodeClassifier(effort="quick").fit(graph)
    return graph, model, predicted(model, graph)


@pytest.fixture(scope="module")
def from_folder(folder):
    return fitted(folder)


@pytest.fixture(scope="module")
def dated(folder):
    return fitted(folder, **DATED)[2]


def test_a_fit_gives_the_same_predictions_from_each(database, from_folder):
    graph, _, predictions = fitted(database)
    assert graph.schema.foreign_keys == from_folder[0].schema.foreign_keys
    assert graph.sizes == {"Customers": 120, "Order Lines": 360, "products": 12, "shops": 4}
    assert_frame_equal(predictions, from_folder[2], check_exact=True)


def test_a_model_gives_the_same_predictions_on_each(database, from_folder):
    _, model, predictions = from_folder
    graph = hopstack.read_graph(database=database, schema=model.schema_)
    assert_frame_equal(predicted(model, graph), predictions, check_exact=True)


def test_a_fit_with_dates_gives_the_same_predictions_from_each(database, dated):
    assert_frame_equal(fitted(database, **DATED)[2], dated, check_exact=True)


def test_each_type_becomes_features(database):
    graph = hopstack.read_graph(database=database, **JOB)
    first, columns = rows()["Customers"][2], graph.columns
    assert columns["Plan"][2] == first[2]
    assert columns["100% :owed {0}"][2] == float(first[4])
    assert columns["select"][2] == " ".join(first[5])
    assert [columns["taste[0]"][2], columns["taste[1]"][2]] == first[6]
    settings = columns.select("Settings.theme", "Settings.n", "Settings.a.b").row(2)
    assert settings == (first[7]["theme"], first[7]["n"], first[7]["a"]["b"])
    assert columns["born"][2] == first[8]
    assert "photo" not in columns
    products, paid = graph.other_kinds["products"], rows()["Order Lines"][0][4]
    assert products.ids.to_list() == [str(row[0]) for row in rows()["products"]]
    assert products.columns["lasts"][0] == rows()["products"][0][2].total_seconds()
    in_utc = graph.other_kinds["Order Lines"].columns["Paid At"][0]
    assert in_utc == paid.astimezone(UTC).replace(tzinfo=None)
