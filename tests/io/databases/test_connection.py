import copy
import pickle
import traceback
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sa
from servers import PASSWORD, execute

from hopstack import InputError
from hopstack.cli import main
from hopstack.io.databases.connection import transaction
from hopstack.runtime import extras
from hopstack.runtime.urls import address_of, without_password

HIDDEN = "${HOPSTACK_DB_PASSWORD}"


@pytest.fixture(params=["postgres", "mariadb"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["postgres", "mariadb", "a?b.sqlite", "a?b.duckdb"])
def address(request, tmp_path):
    if request.param.endswith("duckdb"):
        pytest.importorskip("duckdb_engine")
    in_a_file = "." in request.param
    return tmp_path / request.param if in_a_file else request.getfixturevalue(request.param)


def refusal(url, *statements):
    with pytest.raises(InputError) as caught, transaction(address_of(url)) as connection:  # noqa: PT012
        for statement in statements:
            connection.exec_driver_sql(statement)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))
    assert PASSWORD not in repr(caught.value.__context__)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("password", ["plain", "p@ss", "a/b?c=d#e", "12/x", "a:b@c/d", "x&y"])
def test_a_password_is_found_though_it_is_not_escaped(password):
    url = address_of(f"postgresql://ann:{password}@db:5432/shop?application_name=a@b")
    assert str(url) == f"postgresql://ann:{HIDDEN}@db:5432/shop?application_name=a@b"
    assert url.parts()["password"] == password
    assert password not in repr(url)
    assert password.encode() not in pickle.dumps(url)
    assert copy.deepcopy(url).parts()["password"] == password


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        (
            "mysql://db:3306/shop?user=a&password=x@y&z",
            f"mysql://db:3306/shop?user=a&password={HIDDEN}",
        ),
        ("postgres://db/a?sslpassword=x", "postgres://db/a?sslpassword=${HOPSTACK_DB_SSLPASSWORD}"),
        ("postgres://ann:${MINE}@[::1]/a", "postgres://ann:${MINE}@[::1]/a"),
        ("postgresql://ann@azure@db/a", "postgresql://ann@azure@db/a"),
        ("postgresql:///shop", "postgresql:///shop"),
        ("sqlite:////data/a@b.db", "/data/a@b.db"),
        ("shop.db", "shop.db"),
    ],
)
def test_only_secrets_are_hidden(given, shown):
    assert without_password(given) == shown


@pytest.mark.parametrize(
    "given",
    ["postgresql://ann:secret/shop", Path("mysql://ann:secret@db/a"), "host=db password=secret"],
)
def test_a_malformed_url_is_not_quoted(given):
    with pytest.raises(InputError, match="cannot be read") as caught:
        address_of(given)
    assert "secret" not in str(caught.value)


def test_the_url_that_is_shown_works_with_the_variable(server, monkeypatch):
    monkeypatch.delenv("HOPSTACK_DB_PASSWORD", raising=False)
    assert "needs the environment variable HOPSTACK_DB" in refusal(without_password(server))
    monkeypatch.setenv("HOPSTACK_DB_PASSWORD", PASSWORD)
    assert execute(without_password(server), "SELECT 7") == [(7,)]
    assert execute(sa.make_url(server.replace("://", "+other://")), "SELECT 7") == [(7,)]


def test_each_failure_of_a_server_has_its_message(server):
    assert "name and password" in refusal(server.replace(PASSWORD, f"{PASSWORD}x"))
    assert "Check its name" in refusal(f"{server}_not")
    assert "colour" in refusal(f"{server}?colour=red")
    on_postgres, user = server.startswith("postgres"), f"u{uuid.uuid4().hex[:8]}"
    end = "SELECT pg_terminate_backend(pg_backend_pid())" if on_postgres else "KILL CONNECTION_ID()"
    assert "connection was lost" in refusal(server, end, "SELECT 1")
    said = "PASSWORD" if on_postgres else "IDENTIFIED BY"
    execute(server, "CREATE TABLE a (x INT)", f"CREATE USER {user} {said} '{PASSWORD}'")
    assert "Ask for that permission" in refusal(server.replace("ann", user, 1), "SELECT * FROM a")


def test_a_missing_driver_names_its_extra(monkeypatch, tmp_path):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    assert "[postgres]" in refusal("postgresql://127.0.0.1/a")
    assert "[mysql]" in refusal("mariadb://127.0.0.1/a")
    assert "[duckdb]" in refusal(tmp_path / "a.duckdb")
    assert "no driver for nosuch://" in refusal(f"nosuch://ann:{PASSWORD}@127.0.0.1/a")


def test_a_failed_write_and_a_read_change_nothing(address):
    execute(address, "CREATE TABLE a (x INT)", "INSERT INTO a VALUES (1)")
    with pytest.raises(InputError, match="Cannot write to"):
        execute(address, "DELETE FROM a", "SELECT * FROM missing")
    assert "Cannot read" in refusal(address, "DELETE FROM a")
    assert execute(address, "SELECT x FROM a") == [(1,)]


@pytest.mark.parametrize("address", ["postgres", "mariadb", "a.sqlite"], indirect=True)
def test_a_read_sees_one_moment_and_lets_others_write(address):
    execute(address, "CREATE TABLE a (x INT)", "CREATE TABLE b (x INT)")
    with transaction(address_of(address)) as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM a").scalar() == 0
        execute(address, "INSERT INTO b VALUES (1)")
        assert connection.exec_driver_sql("SELECT count(*) FROM b").scalar() == 0


@pytest.mark.parametrize(
    "words", ["URL", "--edges URL", "--database URL --database URL2", "--config URL"]
)
@pytest.mark.parametrize("url", ["mysql://a:secret@127.0.0.1/b", "mysql:///b?password=secret"])
def test_a_url_in_the_wrong_place_does_not_show_its_password(words, url, capsys, tmp_path):
    with pytest.raises(SystemExit, match="2"):
        main(["fit", "--out", str(tmp_path / "out"), *words.replace("URL", url).split()])
    said = capsys.readouterr().err
    assert "mysql:" in said
    assert "secret" not in said


@pytest.mark.parametrize("password", ["p@ss", "12?a=b", "p@ss?x=y", "@"])
@pytest.mark.parametrize("form", ["ann:{}@db:1/shop", "ann:{}@db:1", "ann@db:1/shop?password={}"])
def test_a_password_that_looks_like_a_host_or_a_query(form, password):
    url = address_of(f"postgresql://{form.format(password)}")
    assert str(url) == f"postgresql://{form.format('${HOPSTACK_DB_PASSWORD}')}"
    assert password in (url.parts()["password"], url.parts()["query"].get("password"))
