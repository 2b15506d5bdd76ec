"""Writing a table, on each kind of database."""

import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime

import polars as pl
import pytest
from servers import PASSWORD, execute

from hopstack import InputError
from hopstack.io.destinations import destination_of
from hopstack.io.written import WRITTEN_AT
from hopstack.options.output import TableOptions
from hopstack.runtime.messages import collecting_notes
from hopstack.schema.schema import Schema, TableSchema

OLD = pl.DataFrame({"id": [1, 2], "prediction": ["a", "b"]})
NEW = pl.DataFrame({"id": [3], "prediction": ["c"]})
WIDER = NEW.with_columns(p_c=0.5)
NO_MODEL = Schema()


@pytest.fixture(params=["postgres", "mariadb", "sqlite", "duckdb"])
def out(request, tmp_path):
    if request.param == "duckdb":
        pytest.importorskip("duckdb_engine")
    on_a_server = request.param in ("postgres", "mariadb")
    file = tmp_path / f"shop.{request.param}"
    return request.getfixturevalue(request.param) if on_a_server else str(file)


def checked(out, if_exists="fail", table="scores", fitted=NO_MODEL):
    return destination_of(out, TableOptions(table=table, if_exists=if_exists)).checked_for(fitted)


def write(out, frame, *how, **more):
    checked(out, *how, **more).write([frame])


def quoted(out, name):
    mark = "`" if out.startswith("mysql") else '"'
    return mark + name.replace(mark, 2 * mark) + mark


def rows(out, table="scores"):
    """Without the mark."""
    return [row[:-1] for row in execute(out, f"SELECT * FROM {quoted(out, table)} ORDER BY 1")]


def tables(out):
    listing = "SELECT table_name FROM information_schema.tables WHERE table_schema = "
    listing += "database()" if out.startswith("mysql") else "current_schema()"
    found = execute(out, "SELECT name FROM sqlite_master" if out.endswith("sqlite") else listing)
    return sorted(name for (name,) in found)


def test_fail_append_and_replace(out):
    write(out, OLD)
    with pytest.raises(InputError, match=r"already has a table 'scores'.*if_exists='replace'"):
        checked(out, table="Scores")
    write(out, NEW, "append")
    assert rows(out) == [(1, "a"), (2, "b"), (3, "c")]
    assert len(execute(out, f"SELECT DISTINCT {WRITTEN_AT} FROM scores")) == 2
    write(out, NEW.clear(), "replace")
    assert rows(out) == []
    with collecting_notes() as notes:
        write(out, WIDER, "replace")
    assert rows(out) == [(3, "c", 0.5)]
    assert "recreated" in notes[0].text
    assert tables(out) == ["scores"]


def test_replacing_keeps_a_view_and_an_index(out):
    write(out, OLD)
    execute(
        out, "CREATE VIEW best AS SELECT id FROM scores", "CREATE UNIQUE INDEX one ON scores (id)"
    )
    write(out, OLD[1:], "replace")
    assert execute(out, "SELECT * FROM best") == [(2,)]
    with pytest.raises(InputError, match="Cannot write to"):
        write(out, pl.concat([NEW, NEW]), "replace")
    assert rows(out) == [(2, "b")]
    with pytest.raises(InputError, match="'best' is a view"):
        checked(out, "replace", "best")


@pytest.mark.parametrize(
    ("frame", "cause"),
    [(WIDER, "lacks the column 'p_c'"), (NEW.with_columns(id=0.5), "has 'id' as (?i:bigint)")],
    ids=["column", "type"],
)
def test_rows_that_do_not_fit_are_not_appended(out, frame, cause):
    write(out, OLD)
    with pytest.raises(InputError, match=cause):
        write(out, frame, "append")
    assert rows(out) == OLD.rows()


def test_a_users_own_table_is_never_touched(out):
    execute(out, "CREATE TABLE mine (id BIGINT, prediction TEXT)")
    for action in ("fail", "append", "replace"):
        with pytest.raises(InputError, match="columns that hopstack did not write"):
            checked(out, action, "MINE")
    write(out, OLD)
    execute(out, "ALTER TABLE scores ADD COLUMN reviewed TEXT")
    with pytest.raises(InputError, match="columns that hopstack did not write"):
        checked(out, "replace")
    write(out, NEW, "append")
    assert len(rows(out)) == 3


def test_a_table_that_the_model_reads_is_refused_though_hopstack_wrote_it(out):
    def reading(*names):
        read = {"table scores": TableSchema(["id", *names])}
        return Schema(table="people", foreign_keys=["Scores.id=people.id"], tables=read)

    write(out, OLD)
    for action in ("append", "replace"):
        with pytest.raises(InputError, match="The model reads 'scores'"):
            checked(out, action, fitted=reading(WRITTEN_AT))
    write(out, NEW, "replace", fitted=reading("points"))  # A namesake in another database.
    assert rows(out) == NEW.rows()


def test_odd_names_and_values_stay_text(out):
    texts = ["", "'); DROP TABLE x; --", 'a"b,\nc', "\\.", "\\N", "%s :x ? é😀", None]
    names = ["p_A", "p_a", 'p_"`%s :x ?', "p_" + "é" * 70, "p_" + "é" * 71, "p_😀 "]
    frame = pl.DataFrame({"id": range(len(texts))} | dict.fromkeys(names, texts))
    table = 'a.b "`; %s :x'
    write(out, frame, table=table)
    write(out, frame.clear(), "append", table)
    assert tables(out) == [table]
    assert rows(out, table) == frame.rows()
    with pytest.raises(InputError, match="cannot have a table called"):
        checked(out, table="t" * 2000)


def test_types(out):
    frame = pl.DataFrame(
        {
            "id": pl.Series([2**64 - 1], dtype=pl.UInt64),
            "time": [date(2024, 1, 31)],
            "p": pl.Series([0.1], dtype=pl.Float32),
            "low": [float("nan")],
            "rank": pl.Series([7], dtype=pl.UInt8),
            "flagged": [True],
        }
    )
    write(out, frame)
    write(out, frame.with_columns(id=pl.col("id") - 1, time=datetime(2024, 2, 1, 9)), "append")
    (_, later, *_), (id, time, *others) = rows(out)
    assert (int(id), others) == (2**64 - 1, [0.1, None, 7, True])
    assert (str(time)[:10], str(later)) == ("2024-01-31", "2024-02-01 09:00:00")


KEYS = {
    "postgresql": [("UUID", "'{}'"), ("BYTEA", "'\\x{.hex}'")],
    "mysql": [("BINARY(16)", "x'{.hex}'"), ("CHAR(36) COLLATE utf8mb4_unicode_520_ci", "'{}'")],
    "sqlite": [("BLOB", "x'{.hex}'"), ("UUID", "'{}'")],
    "duckdb": [("UUID", "'{}'"), ("BLOB", "unhex('{.hex}')")],
}


@pytest.mark.parametrize("which", [0, 1])
def test_ids_join_back_to_their_key(out, which):
    kind, literal = next(
        keys for name, keys in KEYS.items() if name in (out[: len(name)], out[-6:])
    )[which]
    id = uuid.UUID(int=0xAB << 100)
    made = f"CREATE TABLE people (who {kind} PRIMARY KEY)"
    execute(out, made, f"INSERT INTO people VALUES ({literal.format(id)})")
    fitted = Schema(table="people", primary_keys={"people": ["who"]})
    for action in ("fail", "append"):
        write(out, pl.DataFrame({"id": [str(id)]}), action, fitted=fitted)
    assert execute(out, "SELECT count(*) FROM people JOIN scores ON who = id") == [(2,)]


WRITER = """
import sys, polars as pl
from hopstack.io.destinations import destination_of
from hopstack.options.output import TableOptions

def frames():
    frame = pl.DataFrame({"id": range(10, 30_000), "prediction": "new"})
    yield frame.with_columns(p=0.5) if sys.argv[3] == "wider" else frame
    print("half written", flush=True)
    sys.stdin.read()

sys.modules["pyarrow"] = None  # No extra installs it.
destination_of(sys.argv[1], TableOptions(table="scores", if_exists=sys.argv[2])).write(frames())
"""


@pytest.mark.parametrize("how", ["append same", "replace same", "replace wider"])
def test_a_kill_leaves_the_table_as_it_was(out, how):
    write(out, OLD)
    command, pipe = [sys.executable, "-c", WRITER, out, *how.split()], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as child:
        assert child.stdout.readline() == "half written\n"
        child.kill()
    assert rows(out) == OLD.rows()
    write(out, NEW, "append")
    assert (tables(out), len(rows(out))) == (["scores"], 3)


def test_a_failure_leaves_no_new_table(out):
    def frames():
        yield OLD
        raise MemoryError

    with pytest.raises(MemoryError):
        checked(out).write(frames())
    assert tables(out) == []


@pytest.mark.parametrize("out", ["postgres", "mariadb", "sqlite"], indirect=True)
def test_runs_at_once_take_turns(out):
    frame = pl.DataFrame({"id": range(5000), "prediction": "a"})
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: write(out, frame, "replace"), range(4)))
    assert execute(out, "SELECT count(*) FROM scores") == [(5000,)]


@pytest.mark.parametrize("out", ["postgres", "duckdb"], indirect=True)
def test_a_table_in_another_schema(out):
    execute(out, "CREATE SCHEMA reports")
    write(out, OLD, table="reports.scores")
    assert execute(out, "SELECT count(*) FROM reports.scores") == [(2,)]
    assert tables(out) == []


def test_a_missing_right_is_found_before_the_work(postgres):
    write(postgres, OLD)
    user = f"reader_{uuid.uuid4().hex[:8]}"
    grant = f"GRANT SELECT, INSERT ON scores TO {user}"
    revoke = "REVOKE CREATE ON SCHEMA public FROM PUBLIC"
    execute(postgres, f"CREATE USER {user} PASSWORD '{PASSWORD}'", grant, revoke)
    url = postgres.replace("ann:", f"{user}:")
    for action, table in (("replace", "scores"), ("fail", "other")):
        with pytest.raises(InputError, match="permission denied") as refusal:
            checked(url, action, table)
        assert PASSWORD not in str(refusal.value)
    write(url, NEW, "append")
    assert len(rows(postgres)) == 3


def test_a_table_that_cannot_roll_back_is_refused(mariadb):
    write(mariadb, OLD)
    execute(mariadb, "ALTER TABLE scores ENGINE = MyISAM")
    with pytest.raises(InputError, match="MyISAM, which cannot undo"):
        checked(mariadb, "replace")


def test_a_table_that_the_user_made_from_the_scores_is_not_replaced(out):
    write(out, OLD)
    execute(out, f"CREATE TABLE mine AS SELECT id, 'called' AS note, {WRITTEN_AT} FROM scores")
    with pytest.raises(InputError, match="columns that hopstack did not write"):
        write(out, NEW, "replace", "mine")
    assert rows(out, "mine") == [(1, "called"), (2, "called")]


@pytest.mark.parametrize("out", ["postgres", "mariadb"], indirect=True)
def test_a_primary_key_may_be_added_but_no_delete_cascades(out):
    write(out, OLD)
    execute(out, "ALTER TABLE scores ADD PRIMARY KEY (id)")
    write(out, NEW, "replace")
    key = "FOREIGN KEY (id) REFERENCES scores (id) ON DELETE CASCADE"
    execute(out, f"CREATE TABLE notes (id BIGINT, {key})", "INSERT INTO notes VALUES (3)")
    with pytest.raises(InputError, match="would change 'notes' too"):
        write(out, NEW, "replace")
    assert execute(out, "SELECT * FROM notes") == [(3,)]


def test_runs_take_turns_whatever_the_usual_isolation(postgres):
    name = postgres.rpartition("/")[2]
    strict = "SET default_transaction_isolation = 'repeatable read'"
    execute(postgres, f"ALTER DATABASE {name} {strict}")
    test_runs_at_once_take_turns(postgres)


def test_a_table_that_is_read_through_views_is_not_replaced(out):
    write(out, OLD)
    execute(
        out,
        "CREATE TABLE people (id BIGINT, scores INT)",
        "CREATE VIEW plain AS SELECT id, scores FROM people",
        "CREATE VIEW done AS SELECT id FROM scores",
        "CREATE VIEW waiting AS SELECT * FROM people WHERE id NOT IN (SELECT id FROM done)",
    )
    with pytest.raises(InputError, match="view 'waiting', whose query names 'scores'"):
        checked(out, "replace", fitted=Schema(table="waiting"))
    execute(out, "CREATE VIEW paired AS SELECT p.id FROM people p, scores s WHERE p.id = s.id")
    with pytest.raises(InputError, match="view 'paired', whose query names 'scores'"):
        checked(out, "replace", fitted=Schema(table="paired"))
    checked(out, "append", fitted=Schema(table="waiting"))
    checked(out, "replace", fitted=Schema(table="plain"))


def test_a_view_that_the_user_cannot_see_into_may_read_the_table(mariadb):
    write(mariadb, OLD)
    user = f"reader_{uuid.uuid4().hex[:8]}"
    execute(
        mariadb,
        "CREATE VIEW done AS SELECT id FROM scores",
        "CREATE VIEW waiting AS SELECT id FROM done",
        "CREATE TABLE people (born DATE)",
        "CREATE VIEW years AS SELECT EXTRACT(YEAR FROM p.born) AS born FROM people p",
        f"CREATE USER {user} IDENTIFIED BY '{PASSWORD}'",
        f"GRANT ALL ON scores TO {user}",
    )
    checked(mariadb, "replace", fitted=Schema(table="years"))
    url = mariadb.replace("ann:", f"{user}:")
    for rights in ("SELECT", "SHOW VIEW"):  # With the second, it is `done` that cannot be seen.
        execute(mariadb, f"GRANT {rights} ON waiting TO {user}")
        with pytest.raises(InputError, match="view 'waiting', and this user cannot see"):
            checked(url, "replace", fitted=Schema(table="waiting"))
        checked(url, "replace", fitted=Schema(table="people"))


def test_an_id_of_several_columns_joins_back_by_them(out):
    kind, literal = next(k for name, k in KEYS.items() if name in (out[: len(name)], out[-6:]))[0]
    shop, key = uuid.UUID(int=0xAB << 100), ["shop", "id", "given"]
    made = f"CREATE TABLE people (shop {kind}, id BIGINT, given DATE)"
    execute(out, made, f"INSERT INTO people VALUES ({literal.format(shop)}, 7, '2020-01-02')")
    frame = pl.DataFrame({"id": [{"shop": str(shop), "id": 7, "given": date(2020, 1, 2)}]})
    fitted = Schema(table="people", primary_keys={"people": key})
    for action in ("fail", "replace", "append"):
        write(out, frame.with_columns(given=pl.lit("a")), action, fitted=fitted)
    joined = "people p JOIN scores s USING (shop, id) WHERE p.given = s.id_given"
    assert execute(out, f"SELECT count(*) FROM {joined}") == [(2,)]
