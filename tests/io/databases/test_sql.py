"""What is fetched from a SQL database, and what is left there."""

import pickle
import sqlite3
import uuid
from contextlib import closing
from datetime import date

import polars as pl
import pytest
from servers import PASSWORD, execute

import hopstack
from hopstack import InputError
from hopstack.cli import main
from hopstack.io.databases import columnar, fetch, reader
from hopstack.runtime.messages import collecting_notes

KINDS = ["postgres", "mariadb", "sqlite", "duckdb"]
DAY = date(2020, 1, 2)
JOB = ["--nodes", "users", "--label", "plan"]


@pytest.fixture(params=KINDS)
def empty(request, tmp_path):
    if request.param in ("postgres", "mariadb"):
        return request.getfixturevalue(request.param)
    pytest.importorskip({"duckdb": "duckdb_engine", "sqlite": "sqlite3"}[request.param])
    return tmp_path / f"app.{request.param}"


def only(*kinds):
    return pytest.mark.parametrize("empty", kinds, indirect=True)


def insert(table, rows):
    return f"INSERT INTO {table} VALUES {', '.join(map(repr, rows))}".replace("None", "NULL")


@pytest.fixture
def app(empty):
    execute(
        empty,
        "CREATE TABLE users (id INT PRIMARY KEY, age INT, salary INT, plan TEXT)",
        "CREATE TABLE orders (id INT PRIMARY KEY, buyer INT, total INT, "
        "FOREIGN KEY (buyer) REFERENCES users (id))",
        insert("users", [(k, 20 + k % 7, k * 37 % 11, "ab"[k % 2]) for k in range(40)]),
        insert("orders", [(k, k % 40, k % 9) for k in range(120)]),
    )
    return empty


@pytest.fixture
def fetched(monkeypatch):
    """Each query for rows, with how many it gave."""
    queries = {}

    def watched(run):
        def watching(self, query):
            found = run(self, query)
            queries[str(query)] = len(found[0])
            return found

        return watching

    for kind in (reader.Reader, columnar._Columnar):
        monkeypatch.setattr(kind, "run", watched(kind.run))
    return queries


def read(database, **options):
    with collecting_notes() as notes:
        graph = hopstack.read_graph(
            database=database, **{"nodes": "users", "label": "plan"} | options
        )
    return graph, " ".join(each.text for each in notes)


def run(*command):
    with pytest.raises(SystemExit, match=r"^0$"):
        main([*map(str, command)])


def links(graph):
    return {each.name: len(each) for each in graph.relations}


def test_what_is_ignored_is_never_fetched(app, fetched):
    graph, _ = read(app, ignore=["orders", "users.Salary"])
    assert graph.columns.columns == ["age"]
    assert "age" in str(fetched)
    assert not any(word in str(fetched) for word in ("orders", "salary"))


def test_a_model_fetches_only_the_tables_and_columns_of_its_fit(app, fetched):
    execute(app, "CREATE TABLE apart (word TEXT)", "INSERT INTO apart VALUES ('a')")
    graph, _ = read(app, ignore=["salary"], type=["apart.word=text"])
    execute(app, "ALTER TABLE orders ADD COLUMN secret INT", "CREATE TABLE later (user_id INT)")
    fetched.clear()
    later = hopstack.read_graph(database=app, schema=graph.schema, type=["apart.word=text"])
    assert links(later) == links(graph) == {"orders.buyer": 120}
    assert not any(word in str(fetched) for word in ("salary", "secret", "later", "apart"))


@only("sqlite")
def test_predict_fetches_no_column_that_gave_no_feature(app, fetched, tmp_path):
    execute(app, "ALTER TABLE orders ADD constant INT DEFAULT 1", "ALTER TABLE users ADD blank INT")
    execute(app, "UPDATE users SET plan = NULL WHERE id > 33")
    run("fit", "--database", app, *JOB, "--effort", "quick", "--out", tmp_path / "fit")
    assert "constant" in str(fetched)
    fetched.clear()
    run(
        "predict",
        tmp_path / "fit/model.safetensors",
        "--database",
        app,
        "--out",
        tmp_path / "a.csv",
    )
    assert "total" in str(fetched)
    assert not any(word in str(fetched) for word in ("constant", "blank"))
    first, later = (pl.read_csv(tmp_path / k).tail(6) for k in ("fit/predictions.csv", "a.csv"))
    assert first["confidence"].to_list() == pytest.approx(later["confidence"].to_list())


@only("postgres")
def test_a_config_fetches_only_the_tables_that_it_links(app, fetched, tmp_path, monkeypatch):
    execute(app, "CREATE TABLE apart (word TEXT)", "INSERT INTO apart VALUES ('a')")
    execute(app, "CREATE VIEW large AS SELECT buyer, total FROM orders WHERE total > 7")
    config = tmp_path / "config.toml"
    run("inspect", "--database", app, *JOB, "--key", "large.buyer=users", "--save-config", config)
    monkeypatch.setenv("HOPSTACK_DB_PASSWORD", PASSWORD)
    fetched.clear()
    assert links(hopstack.read_graph(config=config, ignore="orders")) == {"large.buyer": 13}
    assert not any(word in str(fetched) for word in ("apart", "orders"))


@only("sqlite")
def test_a_model_has_the_json_fields_of_its_fit(app):
    execute(app, "ALTER TABLE users ADD more TEXT")
    execute(app, "UPDATE users SET more = json_object('seats', id, 'key', 'x', 'a', NULL)")
    graph, _ = read(app, ignore=["more.key"])
    assert graph.columns.columns[2:] == ["more.a", "more.seats"]
    assert "more" in read(app, type=["users.more=text"])[0].columns
    execute(app, "UPDATE users SET more = iif(id = 0, 'broken', json_object('a', 7, 'new', 1))")
    later = hopstack.read_graph(database=app, schema=graph.schema).columns
    assert later.drop("age", "salary").rows()[:2] == [(None, None), (7, None)]


@only("sqlite")
def test_a_copy_of_the_labels_gives_no_features_though_a_column_is_ignored(app, tmp_path):
    rows = [(k, "xy"[k % 2], f"n{k}") for k in range(40)]
    execute(
        app, "CREATE TABLE known (user_id INT, outcome TEXT, salary TEXT)", insert("known", rows)
    )
    pl.DataFrame(rows, ["user_id", "outcome", "salary"], orient="row").write_csv(tmp_path / "y.csv")
    graph, _ = read(app, labels=tmp_path / "y.csv", label="outcome", ignore=["salary"])
    assert links(graph) == {"orders.buyer": 120}


def test_a_large_table_is_fetched_only_if_a_key_may_link_it(app, fetched, monkeypatch):
    monkeypatch.setattr(fetch, "PREVIEW", 30)
    execute(
        app,
        "CREATE TABLE log (line INT PRIMARY KEY, size INT)",
        "CREATE TABLE visits (page TEXT, user_id INT)",
        "CREATE TABLE streets (code VARCHAR(9) PRIMARY KEY, length INT)",
        "CREATE TABLE homes (user_id INT, place VARCHAR(9), rooms INT)",
        insert("log", [(k, k % 3) for k in range(90)]),
        insert("visits", [("home", k % 40 if k >= 50 else None) for k in range(90)]),
        insert("streets", [(f"s{k:02}", k % 5) for k in range(90)]),
        insert("homes", [(k, f"s{50 + k}", k % 4) for k in range(40)]),
    )
    graph, said = read(app)
    assert links(graph) == {"orders.buyer": 120, "visits.user_id": 40, "homes": 40}
    assert graph.other_kinds["streets"].columns["length"].count() == 90
    assert "Did not use 'log'" in said
    assert [rows for query, rows in fetched.items() if "log" in query] == [30]


def test_a_view_is_read_when_it_is_named(app):
    execute(
        app,
        "CREATE VIEW young AS SELECT id, age, plan FROM users WHERE age < 23",
        "CREATE VIEW large AS SELECT buyer, total FROM orders WHERE total > 7",
        "CREATE VIEW known AS SELECT id AS user_id, plan AS outcome FROM users WHERE id < 30",
    )
    assert links(read(app)[0]) == {"orders.buyer": 120}
    assert len(read(app, nodes="young", ignore=["users"])[0].ids) == 18
    graph, _ = read(app, key="large.buyer=users")
    assert links(hopstack.read_graph(database=app, schema=graph.schema))["large.buyer"] == 13
    graph, _ = read(app, labels="known", label="outcome", ignore=["plan"])
    assert (graph.labels.name, links(graph)) == ("outcome", {"orders.buyer": 120})
    with pytest.raises(InputError, match="no file or table of labels called 'unknown'"):
        read(app, labels="unknown")


def test_a_table_that_hopstack_wrote_gives_no_features(app, fetched):
    execute(app, "CREATE TABLE scores (user_id INT, x INT, hopstack_written_at TEXT)")
    execute(app, insert("scores", [(k, k % 2, "now") for k in range(40)]))
    graph, said = read(app)
    assert links(graph) == {"orders.buyer": 120}
    assert "'scores', which hopstack wrote" in said
    assert "scores" not in str(fetched)


@only("postgres", "mariadb", "duckdb")
def test_a_schema_is_chosen(empty):
    name = f"Sales_{uuid.uuid4().hex[:6]}"
    execute(
        empty,
        f"CREATE SCHEMA {name}",
        f"CREATE TABLE {name}.users (id INT PRIMARY KEY, plan TEXT)",
        f"CREATE TABLE {name}.orders (buyer INT, FOREIGN KEY (buyer) REFERENCES {name}.users (id))",
        insert(f"{name}.users", [(1, "a"), (2, "b")]),
        f"INSERT INTO {name}.orders VALUES (2)",
    )
    assert links(read(empty, database_schema=name)[0]) == {"orders.buyer": 1}
    with pytest.raises(InputError, match=r"no tables to read .* to choose another schema"):
        read(empty)
    with pytest.raises(InputError, match=f"(?i)Did you mean '{name}'"):
        read(empty, database_schema=f"{name}s")


@only("postgres", "mariadb", "sqlite")
def test_all_tables_are_of_one_moment_though_the_application_writes(app, monkeypatch):
    table = fetch.Snapshot.table

    def then_written(self, outlines, name):
        found = table(self, outlines, name)
        execute(app, "DELETE FROM orders")
        return found

    monkeypatch.setattr(fetch.Snapshot, "table", then_written)
    assert links(read(app)[0]) == {"orders.buyer": 120}
    assert execute(app, "SELECT count(*) FROM orders") == [(0,)]


@pytest.mark.parametrize(
    ("empty", "parent", "child", "spellings"),
    [
        ("sqlite", "TEXT COLLATE NOCASE", "TEXT", ["ab", "AB", "aB"]),
        ("sqlite", "INTEGER", "TEXT", [7, "007", "7e0"]),
        ("mariadb", "VARCHAR(9)", "VARCHAR(9)", ["eve", "EVE", "Ève"]),
    ],
    indirect=["empty"],
)
def test_every_link_that_the_database_accepts_is_kept(empty, parent, child, spellings):
    execute(
        empty,
        f"CREATE TABLE users (id {parent} PRIMARY KEY, plan TEXT)",
        f"CREATE TABLE orders (buyer {child}, n INT, FOREIGN KEY (buyer) REFERENCES users (id))",
        insert("users", [(spellings[0], "a"), ("1", "b")]),
        insert("orders", [(each, 1) for each in (*spellings, None)]),
    )
    [orders] = (graph := read(empty)[0]).relations
    assert graph.ids.gather(orders.ends).to_list() == [str(spellings[0])] * 3


@only("postgres")
def test_postgres_own_types_and_partitions(empty):
    execute(
        empty,
        "CREATE DOMAIN cents AS NUMERIC(8, 2)",
        "CREATE TYPE time_of_life AS ENUM ('young')",
        """CREATE TABLE users (id NUMERIC PRIMARY KEY, plan CHAR(5), gone INT, a cents, b MONEY,
            c TIMETZ, d DATE, e INET, f INT[], g time_of_life, h NUMERIC, i TIMESTAMP(0))
            PARTITION BY RANGE (id)""",
        "CREATE TABLE users_all PARTITION OF users DEFAULT",
        "ALTER TABLE users DROP COLUMN gone",
        """INSERT INTO users VALUES
            (9007199254740993, 'a', 1.5, 2.5, '09:00+08', 'infinity', '::1', '{}', 'young', 'NaN',
                NULL),
            (2, 'b', 0, 0, '00:00Z', '2024-02-29', NULL, '{{1},{2}}', NULL, 0.1, '2024-01-01')""",
    )
    graph, said = read(empty)
    assert graph.ids.to_list() == ["2", "9007199254740993"]
    assert graph.labels.classes.tolist() == ["a", "b"]
    assert graph.columns.select("a", "b", "c", "d", "f", "g").row(1) == (
        (1.5, 2.5, 3600, None, "", "young")
    )
    assert graph.columns["h"][0] == 0.1
    assert "users_all" not in said


@only("mariadb")
def test_mysql_own_types(empty):
    execute(
        empty,
        """CREATE TABLE users (id BIGINT UNSIGNED PRIMARY KEY, plan TEXT, a BIT(1), b SET('x', 'y'),
            c YEAR, d DATETIME, e UUID, f TIME)""",
        f"""INSERT INTO users VALUES (1, 'a', 0, '', 1999, '2024-01-01 10:00', NULL, '01:00'),
            ({2**64 - 1}, 'b', 1, 'x,y', 2024, NULL, '{uuid.UUID(int=2**126)}', '-100:00:00')""",
    )
    graph, _ = read(empty)
    assert graph.ids[1] == str(2**64 - 1)
    assert graph.columns.row(1) == (1, "x,y", 2024, None, str(uuid.UUID(int=2**126)), -360_000)


@only("duckdb")
def test_a_duckdb_file_that_this_program_has_open(app):
    import duckdb

    with duckdb.connect(app) as connection:
        connection.execute(
            "ALTER TABLE orders ADD parts STRUCT(a INT, b INT[][]) DEFAULT {a: 1, b: []}"
        )
        assert links(read(app)[0]) == {"orders.buyer": 120}


@only("postgres")
def test_a_missing_right_names_its_table_unless_nothing_links_that(app):
    user = f"u{uuid.uuid4().hex[:8]}"
    execute(app, f"CREATE USER {user} PASSWORD '{PASSWORD}'", "CREATE TABLE payroll (pay INT)")
    execute(app, f"GRANT SELECT (id, age, plan) ON users TO {user}")
    url = app.replace("ann", user, 1)
    with pytest.raises(InputError, match=r"permission denied .* `ignore='orders'`"):
        read(url, ignore=["salary"])
    assert read(url, ignore=["salary", "orders"])[0].columns.columns == ["age"]


@only("mariadb")
def test_a_key_to_a_table_that_mysql_hides_is_named(app):
    user = f"u{uuid.uuid4().hex[:8]}"
    execute(app, f"GRANT SELECT ON orders TO {user} IDENTIFIED BY '{PASSWORD}'")
    said = read(app.replace("ann", user, 1), nodes="orders", label="total")[1]
    assert "key of 'orders' to 'users'" in said


@only("mariadb")
def test_mysql_needs_only_the_right_to_what_is_read(app):
    user = f"u{uuid.uuid4().hex[:8]}"
    execute(
        app,
        "CREATE VIEW adults AS SELECT id, age, plan FROM users WHERE age > 20",
        f"GRANT SELECT (id, age, plan) ON users TO {user} IDENTIFIED BY '{PASSWORD}'",
        *(f"GRANT SELECT ON {table} TO {user}" for table in ("orders", "adults")),
    )
    graph, _ = read(url := app.replace("ann", user, 1))
    assert (graph.columns.columns, links(graph)) == (["age"], {"orders.buyer": 120})
    assert read(url, nodes="adults", ignore=["users", "orders"])[0].columns.height == 34


@only("postgres")
@pytest.mark.parametrize(
    ("failure", "message"),
    [("1 / (k - k)", "division by zero"), ("pg_terminate_backend(pg_backend_pid())::int", "lost")],
)
def test_a_read_that_fails_part_of_the_way_gives_no_rows(empty, failure, message):
    execute(
        empty,
        f"""CREATE VIEW users AS SELECT k AS id, repeat('a', 500) AS plan,
            CASE WHEN k = 50000 THEN {failure} END AS x FROM generate_series(1, 60000) AS k""",
    )
    with pytest.raises(InputError, match=f"^Cannot read table 'users' of .*{message}"):
        read(empty)


@only("postgres")
def test_every_command_takes_a_url_and_none_keeps_its_password(app, tmp_path, capsys):
    url, out = app.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}", tmp_path / "out"
    data, model = ["--database", url], str(out / "model.safetensors")
    job = [*data, *JOB]
    execute(app, "UPDATE users SET plan = NULL WHERE id > 33")
    for command in (
        ["inspect", *job, "--json"],
        ["fit", *job, "--effort", "quick", "--out", str(out)],
        ["evaluate", *job, "--effort", "quick", "--split", "random:2"],
        ["predict", model, *data, "--out", str(out / "new.csv")],
        ["explain", model, *data, "--node", "35"],
        ["suggest", *job, "--out", str(out / "next.csv")],
    ):
        run(*command)
    assert pl.read_csv(out / "new.csv").height == 40
    assert PASSWORD not in "".join(capsys.readouterr())
    assert not [k for k in out.rglob("*") if k.is_file() and PASSWORD.encode() in k.read_bytes()]
    assert PASSWORD not in repr(vars(read(url)[0]))


@only("sqlite")
def test_in_sqlite_an_odd_cell_alone_is_lost(empty, monkeypatch):
    monkeypatch.setattr(reader, "_ROWS_AT_ONCE", 2)
    first = 2**60
    execute(
        empty,
        "CREATE TABLE users (id INTEGER PRIMARY KEY, age INT, plan TEXT)",
        "CREATE TABLE orders (buyer REFERENCES users, FOREIGN KEY (buyer) REFERENCES Users (ID))",
        insert("users", [(first + k, 20 + k, "ab"[k % 2]) for k in range(4)]),
        "UPDATE users SET age = x'' WHERE age = 22",
        f"INSERT INTO orders VALUES ({first + 1}), (0.5), (0.5), (0.5), ({first + 3})",
    )
    graph, _ = read(empty)
    assert graph.columns["age"].to_list() == [20, 21, None, 23]
    assert [each.ends.tolist() for each in graph.relations] == [[1, 3]]


@only("sqlite")
def test_sqlite_text_is_decoded_as_a_file_is(app):
    execute(app, "UPDATE users SET plan = CAST(iif(id % 2, x'e4e0', x'ede5') AS TEXT)")
    assert read(app, encoding="cp1251")[0].labels.classes.tolist() == ["да", "не"]
    assert read(app)[1].count("not UTF-8") == 1


@only("sqlite")
def test_sqlite_rows_keep_their_order_beside_an_index(app):
    execute(app, "CREATE INDEX covering ON users (plan, age, id)")
    assert read(app, ignore=["salary"])[0].ids.to_list() == [str(k) for k in range(40)]


@only("sqlite")
def test_a_table_that_cannot_be_read_is_named_and_can_be_ignored(app):
    with closing(sqlite3.connect(app)) as connection:
        connection.create_function("slug", 1, str.lower, deterministic=True)
        connection.executescript("CREATE TABLE pages (title, address AS (slug(title)))")
    with pytest.raises(InputError, match=r"slug.* `ignore='pages'`"):
        read(app)
    assert links(read(app, ignore=["pages"])[0]) == {"orders.buyer": 120}


@only("sqlite")
def test_a_locked_file_is_said_to_be(app, monkeypatch):
    monkeypatch.setattr("hopstack.io.databases.connection._SECONDS_TO_WAIT", 0)
    with closing(sqlite3.connect(app)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        with pytest.raises(InputError, match="Another program has locked it"):
            read(app)


@only("sqlite")
@pytest.mark.parametrize("name", ["Sales [2024]", "a//b", "./x", "*", "a.b"])
def test_a_tables_name_is_no_path_or_pattern(app, name):
    execute(app, f'ALTER TABLE users RENAME TO "{name}"')
    assert links(read(app, nodes=name)[0]) == {"orders.buyer": 120}
    run("inspect", "--database", app, "--nodes", name, "--label", "plan")


@pytest.mark.parametrize(
    ("empty", "kind", "written", "expected"),
    [
        ("mariadb", "FLOAT", ["1234567", "1234568"], [1234567, 1234568]),
        ("mariadb", "INT(1)", ["0", "1"], [0, 1]),
        ("mariadb", "DATE", ["'0000-00-00'", "'2020-01-00'", "'2020-01-02'"], [None, None, DAY]),
        ("postgres", "DATE", ["'5874897-12-31'", "'2020-01-02'"], [None, DAY]),
        ("postgres", "TIMESTAMPTZ", ["'294276-12-31'", "'2020-01-02Z'"], [None, DAY]),
        ("duckdb", "TIMESTAMP_NS", ["'infinity'", "'2020-01-02'"], [None, DAY]),
        ("duckdb", "TIMESTAMP_S", ["'-infinity'", "'2020-01-02'"], [None, DAY]),
        ("duckdb", "DATE", ["'20000-01-01'", "'2020-01-02'"], [None, DAY]),
        ("duckdb", "UTINYINT[]", ["[7, 1]", "[8, 2]"], [7, 8]),
    ],
    indirect=["empty"],
)
def test_a_value_is_the_one_that_is_stored(empty, kind, written, expected):
    rows = ", ".join(f"({k}, 'p{k}', {value})" for k, value in enumerate(written))
    made = f"CREATE TABLE users (id INT PRIMARY KEY, plan TEXT, v {kind})"
    execute(empty, made, f"INSERT INTO users VALUES {rows}")
    cells = read(empty)[0].columns.to_series()
    assert cells.dtype != pl.Boolean
    assert (cells.cast(pl.Date) if cells.dtype.is_temporal() else cells).to_list() == expected


@only("postgres", "mariadb", "duckdb")
def test_long_ids_in_a_decimal_with_a_scale_stay_apart(empty):
    ids = [2**53, 2**53 + 1]
    made = "CREATE TABLE users (id DECIMAL(38, 10) PRIMARY KEY, plan TEXT)"
    execute(empty, made, insert("users", zip(ids, "ab", strict=True)))
    assert read(empty)[0].ids.to_list() == [*map(str, ids)]


@only("mariadb")
def test_a_backtick_in_a_columns_name(app):
    execute(app, "ALTER TABLE users CHANGE age `a``ge` INT")
    assert read(app)[0].columns.columns == ["a`ge", "salary"]


@only("postgres")
def test_rows_of_a_table_that_inherits_are_read_once(app):
    inherits = "CREATE TABLE old (FOREIGN KEY (buyer) REFERENCES users) INHERITS (orders)"
    execute(app, inherits, insert("old", [(500, 1, 1)]))
    assert links(read(app)[0]) == {"orders.buyer": 121}


@only("postgres")
@pytest.mark.parametrize(
    "reload",
    [
        ["TRUNCATE lines", "INSERT INTO lines SELECT * FROM orders"],
        ["DROP TABLE lines", "CREATE TABLE lines AS SELECT * FROM orders"],
    ],
    ids=["emptied", "replaced"],
)
def test_a_table_that_is_reloaded_during_the_read_is_not_taken_for_empty(app, monkeypatch, reload):
    execute(app, "CREATE TABLE lines AS SELECT * FROM orders", "ANALYZE")
    table = fetch.Snapshot.table

    def then_reloaded(self, outlines, name):
        found = table(self, outlines, name)
        if name == "users":
            execute(app, *reload)
        return found

    monkeypatch.setattr(fetch.Snapshot, "table", then_reloaded)
    with pytest.raises(InputError, match="emptied or replaced 'lines'"):
        read(app, key="lines.buyer=users")


@only("postgres")
def test_of_tables_that_differ_only_in_case_the_named_one_is_used(app, tmp_path):
    execute(
        app,
        'CREATE TABLE "Users" (id INT PRIMARY KEY, plan TEXT)',
        'CREATE TABLE visits (who INT REFERENCES "Users", n INT)',
        insert('"Users"', [(0, "a"), (1, "b")]),
        insert("visits", [(1, 1)]),
    )
    assert links(read(app)[0]) == {"orders.buyer": 120}
    assert links(read(app, nodes="Users")[0]) == {"visits.who": 1}
    with pytest.raises(InputError, match="'Users' and 'users' differ only in case"):
        read(app, nodes="orders", label="total")


@only("postgres")
def test_a_pickled_graph_lacks_the_password_in_its_config(app, tmp_path):
    (tmp_path / "job.toml").write_text(f'database = "{app}"')
    graph, _ = read(None, config=tmp_path / "job.toml")
    assert PASSWORD.encode() not in pickle.dumps(graph)


@only("sqlite")
def test_a_model_warns_of_a_table_that_has_been_emptied(app):
    model = hopstack.NodeClassifier(effort="quick").fit(read(app)[0])
    assert "no rows" not in read(app, schema=model.schema_)[1]
    execute(app, "DELETE FROM orders")
    assert (
        "There are no rows in 'orders', which the model uses" in read(app, schema=model.schema_)[1]
    )
