import hashlib
import sqlite3
from contextlib import closing

import polars as pl
import pytest
import shop
import xlsxwriter

from hopstack import Graph, InputError, read_graph
from hopstack.analysis import describe
from hopstack.runtime.messages import collecting_notes


def links(graph, name):
    """A relation's edges, by their ends' ids."""
    [relation] = [each for each in graph.relations if each.name == name]
    ids = {graph.kind: graph.ids} | {key: kind.ids for key, kind in graph.other_kinds.items()}
    ends = ids[relation.source].gather(relation.starts), ids[relation.target].gather(relation.ends)
    return sorted(zip(*ends, strict=True))


def read(database, nodes, **options):
    with collecting_notes() as notes:
        graph = read_graph(database=database, nodes=nodes, **{"label": False} | options)
    return graph, " ".join(each.text for each in notes)


def test_a_folder_and_a_dict_of_frames_give_the_same_guessed_keys(tmp_path):
    tables, _ = shop.frames()
    graph, said = read(shop.write_folder(tmp_path / "shop", tables), "customers", label="status")
    assert graph.sizes == {"customers": 240, "products": 30, "brands": 6}
    assert graph.columns.columns == ["age"]
    bought = tables["orders"].select(pl.col("customer_id", "product_id").cast(pl.String)).rows()
    assert links(graph, "orders") == sorted(bought)
    assert "`key='products.brand_id=" in said
    same = Graph.from_frames(database=tables, nodes="customers", label="status")
    assert links(same, "orders") == links(graph, "orders")
    assert describe(same)["schema"] == describe(graph)["schema"]


def test_a_table_of_a_folder_may_be_a_workbook(tmp_path):
    (tmp_path / "orders.csv").write_text("id,customer_id\n1,a\n2,b\n3,b\n")
    customers = pl.DataFrame({"id": ["a", "b"], "status": ["gone", "here"]})
    customers.to_pandas().to_excel(tmp_path / "customers.xlsx", index=False)
    graph = read_graph(database=tmp_path, nodes="customers", label="status")
    assert graph.ids.to_list()[:2] == ["a", "b"]


def test_sqlite_keys_of_every_sort_under_awkward_names(tmp_path):
    script = """
        CREATE TABLE "staff""; DROP TABLE x;--" (no INTEGER PRIMARY KEY, "who's above" INTEGER
            REFERENCES "staff""; DROP TABLE x;--", photo BLOB, shop TEXT, till INTEGER,
            FOREIGN KEY (shop, till) REFERENCES "order");
        CREATE TABLE "order" (shop TEXT, till INTEGER, size REAL, PRIMARY KEY (shop, till));
        CREATE TABLE shifts (person INTEGER REFERENCES "staff""; DROP TABLE x;--"(no), hours REAL);
        CREATE TABLE apart (a TEXT);
        INSERT INTO "staff""; DROP TABLE x;--" VALUES
            (1, NULL, x'00', 'a', 1), (2, 1, NULL, 'b', 1), (3, 9, NULL, 'a', 2);
        INSERT INTO "order" VALUES ('a', 1, 2.5), ('a', 2, 1), ('b', 1, 'none');
        INSERT INTO shifts VALUES (1, 8), (1, 8), (3, 4);
    """
    file, staff = shop.write_sqlite(tmp_path / "a b?#.db", script), 'staff"; DROP TABLE x;--'
    before = hashlib.sha256(file.read_bytes()).digest()
    graph, said = read(file, staff)
    assert links(graph, f"{staff}.who's above") == [("2", "1")]
    assert links(graph, f"{staff}.shop,till") == [("1", "a|1"), ("2", "b|1"), ("3", "a|2")]
    assert [person for _, person in links(graph, "shifts.person")] == ["1", "1", "3"]
    assert all(word in said for word in ("1 link", "'apart'", "'photo'"))
    assert hashlib.sha256(file.read_bytes()).digest() == before
    assert [each.name for each in tmp_path.iterdir()] == [file.name]


def test_counts_that_merely_fit_another_tables_ids_are_no_key():
    graph, _ = read(shop.frames()[0], "customers")
    assert graph.schema.foreign_keys == [
        "orders.customer_id=customers.customer_id",
        "orders.product_id=products.product_id",
        "products.brand_id=brands.brand_id",
    ]


def test_a_key_adds_a_link_and_an_empty_one_takes_a_guess_back():
    tables, _ = shop.frames()
    tables["orders"] = tables["orders"].rename({"customer_id": "who"})
    assert not read(tables, "customers")[0].relations
    graph, _ = read(tables, "customers", key=["orders.who=customers", "products.brand_id="])
    assert [each.name for each in graph.relations] == ["orders"]


def test_a_label_that_is_a_key_is_no_link():
    graph, said = read(shop.frames()[0], "products", label="brand_id")
    assert "brands" not in graph.other_kinds
    assert "brand_id" not in graph.columns
    assert "products.brand_id is the label" in said
    assert "`key` to add one" not in said


def test_nor_is_a_label_that_is_guessed():
    items = pl.DataFrame({"id": range(20), "label": [1, 2] * 10})
    graph, _ = read({"items": items, "labels": pl.DataFrame({"id": [1, 2]})}, "items", label=None)
    assert (graph.labels.name, graph.relations) == ("label", ())


@pytest.mark.parametrize(
    ("customers", "own", "orders", "key"),
    [
        ("customers", "customerid", "orders", "customerid"),
        ("customer", "c_customerkey", "orders", "o_customerkey"),
        ("shop_customer", "id", "shop_order", "customer_id"),
        ("dbo.Customers", "ID", "dbo.Orders", "CustomerID"),
        ("olist_customers_dataset", "customer_id", "olist_reviews", "customer_id"),
    ],
)
def test_keys_are_guessed_as_other_programs_name_them(tmp_path, customers, own, orders, key):
    tables = {customers: pl.DataFrame({own: [5, 6, 7]}), orders: pl.DataFrame({key: [7, 5]})}
    graph, _ = read(shop.write_folder(tmp_path, tables), customers)
    assert links(graph, f"{orders}.{key}") == [("5", "5"), ("7", "7")]


def test_rows_that_were_exported_twice_count_once():
    tables, _ = shop.frames()
    twice = {name: pl.concat([table, table[: len(table) // 20]]) for name, table in tables.items()}
    assert describe(read(twice, "products")[0]) == describe(read(tables, "products")[0])


def test_one_missing_id_does_not_lose_a_tables_keys():
    tables, _ = shop.frames()
    tables["products"][0, "product_id"] = None
    assert "products" in read(tables, "customers")[0].other_kinds
    with pytest.raises(InputError, match="has no id"):
        read(tables, "products")


def test_a_table_is_ignored_in_any_letter_case():
    assert "brands" not in read(shop.frames()[0], "customers", ignore=["Brands"])[0].other_kinds


def test_a_later_copy_is_read_with_the_ids_and_keys_of_the_fit():
    def later(tables, nodes=None):
        return read_graph(database=tables, nodes=nodes, schema=fitted.schema)

    users = pl.DataFrame({"id": [1, 2]})
    visits = pl.DataFrame({"page": ["home", "home", "cart"], "user_id": [1, 2, 2]})
    fitted, _ = read({"users": users, "visits": visits}, "users")
    assert later({"users": users, "visits": visits[1:]}).other_kinds["visits"].columns.columns == [
        "page"
    ]
    with pytest.raises(InputError, match="predicts 'users', not 'visits'"):
        later({"users": users, "visits": visits}, "visits")
    with pytest.raises(InputError, match="fitted with the table 'users'"):
        later({"visits": visits})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nodes": "custmers"}, "customers"),
        ({"nodes": None}, "Name the table to predict"),
        ({"key": ["orders.who=customers"]}, "who"),
        ({"key": ["orders"]}, "TABLE.COL=TABLE"),
        ({"ignore": ["nothing"]}, "nothing"),
        ({"ignore": ["customers"]}, "the table to predict"),
        ({"key": ["customers.age=brands"], "label": "age"}, "by their label"),
        ({"key": ["brands.founded=customers.age"], "label": "age"}, "by their label"),
        ({"link_by": ["status"], "label": "status"}, "by their label"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(InputError, match=message):
        read(shop.frames()[0], **{"nodes": "customers"} | options)


def test_a_file_that_is_no_database_is_refused(tmp_path):
    (tmp_path / "dump.sql").write_text("CREATE TABLE t (a);\n" * 20)
    with pytest.raises(InputError, match="as a SQLite or DuckDB database"):
        read(tmp_path / "dump.sql", "t")


def test_a_file_in_wal_mode_is_read_whole_and_nothing_is_left_beside_it(tmp_path):
    script = "PRAGMA journal_mode = WAL; CREATE TABLE t (id PRIMARY KEY); INSERT INTO t VALUES (1);"
    file = shop.write_sqlite(tmp_path / "app.db", script)
    assert read(file, "t")[0].ids.to_list() == ["1"]
    assert list(tmp_path.iterdir()) == [file]
    with closing(sqlite3.connect(file)) as writer:
        writer.executescript("INSERT INTO t VALUES (2);")
        assert read(file, "t")[0].ids.to_list() == ["1", "2"]


def test_an_index_of_text_is_no_table_but_one_that_is_named_like_its_parts_is(tmp_path):
    script = """
        CREATE VIRTUAL TABLE docs USING fts4(body);
        CREATE TABLE docs_data (id PRIMARY KEY);
        INSERT INTO docs_data VALUES (1);
    """
    file = shop.write_sqlite(tmp_path / "app.db", script)
    assert "Did not use" not in read(file, "docs_data")[1]


def test_a_folders_text_files_are_tables_unless_they_are_prose(tmp_path):
    tables, _ = shop.frames()
    tables.pop("orders").write_csv(tmp_path / "orders.txt", separator="\t")
    (tmp_path / "README.txt").write_text("Exported on Monday, by hand.\n")
    (tmp_path / "customers.txt").write_text("What the columns mean.\n")
    (tmp_path / "reviews.jsonl").write_text("{}")
    graph, said = read(shop.write_folder(tmp_path, tables), "customers")
    assert len(links(graph, "orders")) == 720
    assert "'reviews.jsonl'" in said
    assert "README" not in said


def test_an_ignored_file_is_not_opened(tmp_path):
    (shop.write_folder(tmp_path, shop.frames()[0]) / "log.parquet").write_text("broken")
    assert "products" in read(tmp_path, "customers", ignore=["log"])[0].other_kinds


def test_a_malformed_sheet_stops_only_a_job_that_may_need_it(tmp_path):
    def book(header):
        with xlsxwriter.Workbook(path := tmp_path / "shop.xlsx") as sheets:
            for name, top in {"customers": ["id", "age", "size"], "notes": header}.items():
                sheet = sheets.add_worksheet(name)
                for row, cells in enumerate([top, [1, 30, 5], [2, 40, 6]]):
                    sheet.write_row(row, 0, cells)
        return path

    fitted, said = read(path := book(["month", "sum", "sum"]), "customers")
    assert "Did not use sheet 'notes'" in said
    with pytest.raises(InputError, match="2 columns called 'sum'"):
        read(path, "notes")
    with pytest.raises(InputError, match=r"2 columns called 'sum'.*ignore='notes'"):
        read(book(["customer_id", "sum", "sum"]), "customers")
    for options in ({"ignore": "notes"}, {"schema": fitted.schema}):
        assert read(path, "customers", **options)[0].ids.to_list() == ["1", "2"]
