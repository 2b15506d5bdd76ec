"""Follow docs/nightly.md in a real shell, against a real server, for two nights."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import shop
from markdown_it import MarkdownIt
from servers import PASSWORD, execute

PAGE = Path(__file__).parents[2] / "docs" / "nightly.md"
TABLES = """
CREATE TABLE customers (customer_id integer PRIMARY KEY, status text, age integer);
CREATE TABLE products (product_id integer PRIMARY KEY, brand_id integer, price numeric);
CREATE TABLE orders (order_id integer PRIMARY KEY, customer_id integer REFERENCES customers,
    product_id integer REFERENCES products, quantity integer)
"""


def insert(url, table, frame):
    rows = ", ".join(map(repr, frame.rows())).replace("None", "NULL")
    execute(url, f"INSERT INTO {table} VALUES {rows}")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_two_nights_with_new_rows_between(postgres, tmp_path):
    text = PAGE.read_text("utf-8").replace("db.example.org/shop", postgres.partition("@")[2])
    tokens = MarkdownIt().parse(text.replace("your password", PASSWORD))
    block = {each.info: each.content for each in tokens if each.type == "fence"}

    def run(script, **variables):
        command = f'hopstack() {{ {shlex.quote(sys.executable)} -m hopstack "$@"; }}\n{script}'
        how = {"cwd": tmp_path, "env": os.environ | variables, "text": True}
        done = subprocess.run(["sh", "-c", command], capture_output=True, **how)
        assert done.returncode == 0, done.stderr
        assert PASSWORD not in done.stdout + done.stderr
        return done.stderr

    def arrive(first, last):
        for name in ("customers", "orders"):
            insert(
                postgres, name, tables[name].filter(pl.col("customer_id").is_between(first, last))
            )

    def night():
        assert run(block["sh nightly"], HOPSTACK_DB_PASSWORD=PASSWORD) == ""
        scores = execute(postgres, block["sql server"])
        right = [(chance > 0.5) == (truth[id - 1] == "leaves") for id, _, chance in scores]
        assert sum(right) > 0.75 * len(right)
        return sorted(id for id, *_ in scores)

    tables, truth = shop.frames(customers=200, labelled=100)
    execute(postgres, TABLES)
    insert(postgres, "products", tables["products"])
    arrive(1, 160)
    run(block["sh server"])
    with (tmp_path / "churn" / "config.toml").open("a") as config:
        config.write(block["toml server"])
    assert night() == [*range(101, 161)]

    execute(postgres, "CREATE VIEW calls AS SELECT id FROM churn_scores")
    arrive(161, 200)
    learned = (
        f"UPDATE customers SET status = '{truth[k]}' WHERE customer_id = {k + 1}"
        for k in range(100, 120)
    )
    execute(postgres, *learned)
    assert night() == [*range(121, 201)]
    assert execute(postgres, "SELECT count(*) FROM calls") == [(80,)]

    results = {path.name: path.read_bytes() for path in (tmp_path / "churn").iterdir()}
    assert b'"labelled": 120' in results["summary.json"]
    assert b"churn_scores" not in results["model.safetensors"]
    assert not [name for name, content in results.items() if PASSWORD.encode() in content]
