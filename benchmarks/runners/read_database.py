"""Time reading one large table from PostgreSQL, beside the fastest other readers for Python.

    python -m benchmarks.runners.read_database --rows 10000000

It starts a server of its own, as the tests do. A peer that is not installed is passed over; they
are connectorx and psycopg2-binary. Each reader ends with a polars frame, and hopstack's time
includes finding the tables, their types and their keys.
"""

import argparse
import io
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import polars as pl

from hopstack.io.databases.fetch import fetch_database
from hopstack.io.databases.request import Request
from hopstack.runtime.store.budget import DEFAULT_BUDGET
from hopstack.runtime.urls import address_of
from hopstack.schema.roles import Roles

QUERY = "SELECT * FROM orders"
TABLE = """
    CREATE TABLE orders AS SELECT
        k::bigint AS id,
        (k * 7919::bigint % 100000)::int AS customer,
        (k % 9973 / 100.0)::numeric(10, 2) AS price,
        k / 7::float8 AS weight,
        'status ' || k % 13 AS status,
        timestamptz '2020-01-01' + k * interval '1 second' AS placed,
        k % 2 = 0 AS paid
    FROM generate_series(1, {rows}) AS k"""


def by_hopstack(url):
    request = Request(Roles(), "orders")
    with ExitStack() as stack:
        found = fetch_database(address_of(url), None, request, DEFAULT_BUDGET, stack)
    return found.tables["orders"].frame


def by_adbc(url):
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(QUERY)
        return pl.DataFrame(cursor.fetch_arrow())


def by_connectorx(url, **how):
    import connectorx

    return connectorx.read_sql(url, QUERY, return_type="polars", **how)


def by_copy(url):
    import psycopg2

    connection, text = psycopg2.connect(url), io.BytesIO()
    connection.cursor().copy_expert(f"COPY ({QUERY}) TO STDOUT CSV HEADER", text)
    connection.close()
    return pl.read_csv(text.getvalue(), try_parse_dates=True)


READERS = {
    "hopstack": by_hopstack,
    "ADBC": by_adbc,
    "connectorx": by_connectorx,
    "connectorx, 2 partitions": lambda url: by_connectorx(url, partition_on="id", partition_num=2),
    "COPY into polars": by_copy,
}


def timed(reader, url, rows, repeats):
    """The median wall seconds, and CPU seconds of this process, after one read to warm up."""
    times = []
    for _ in range(1 + repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        shape = reader(url).shape
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
        assert shape == (rows, 7), shape
    return [median(each) for each in zip(*times[1:], strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    asked = parser.parse_args()
    sys.path.append(str(Path(__file__).parents[2] / "tests"))
    from servers import execute, new_database, running_postgres

    with running_postgres() as server:
        url = new_database(server)
        execute(url, TABLE.format(rows=asked.rows))
        execute(url, "ALTER TABLE orders ADD PRIMARY KEY (id)", "ANALYZE orders")
        print("| Reader | Wall seconds | CPU seconds, without the server's |\n|---|---|---|")
        for name, reader in READERS.items():
            try:
                wall, cpu = timed(reader, url, asked.rows, asked.repeats)
            except ModuleNotFoundError as error:
                print(f"| {name} | needs {error.name} | |")
            else:
                print(f"| {name} | {wall:.2f} | {cpu:.2f} |", flush=True)


if __name__ == "__main__":
    main()
