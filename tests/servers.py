"""Real database servers, on loopback. `postgres` and `mariadb` give an empty database's URL."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from hopstack import InputError
from hopstack.io.databases.connection import transaction
from hopstack.runtime.urls import address_of

PASSWORD = "s3cret-Pa55"


def execute(address, *statements):
    """Run statements in one transaction, on a server or a file. Returns the last one's rows."""
    with transaction(address_of(address), write=True) as connection:
        for statement in statements:
            result = connection.exec_driver_sql(statement, execution_options={"no_parameters": 1})
        return [tuple(row) for row in result] if result.returns_rows else None


def _program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", *map(str, debian)])
    return shutil.which(name, path=path) or pytest.skip(f"needs the program {name}")


@contextmanager
def _place():
    """A folder, a free port, and how to run a program there. Neither server will run as root."""
    with tempfile.TemporaryDirectory(prefix="hopstack-db-") as folder:
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        with Path(folder, "log").open("w") as log:
            yield Path(folder), port, {"user": user, "cwd": folder, "stdout": log, "stderr": log}


@contextmanager
def _serving(command, how, url, stop):
    with subprocess.Popen(command, **how) as server:
        try:
            while not _answers(url):
                assert server.poll() is None, Path(how["cwd"], "log").read_text()
                time.sleep(0.1)
            yield
        finally:
            server.send_signal(stop)


def _answers(url):
    try:
        return execute(url, "SELECT 1")
    except InputError:
        return False


@contextmanager
def running_postgres():
    """The URL of a superuser, without a database's name."""
    pytest.importorskip("psycopg")
    initdb, postgres = _program("initdb"), _program("postgres")
    with _place() as (folder, port, how):
        (folder / "password").write_text(PASSWORD)
        made = "-D data -U ann --pwfile password -A scram-sha-256 -E UTF8 --locale C --no-sync"
        subprocess.run([initdb, *made.split()], check=True, **how)
        # Its zone is not UTC, as a user's seldom is.
        run = f"-D data -h 127.0.0.1 -p {port} -k {folder} -F -c timezone=Asia/Tokyo"
        url = f"postgresql://ann:{PASSWORD}@127.0.0.1:{port}"
        with _serving([postgres, *run.split()], how, f"{url}/postgres", signal.SIGQUIT):
            yield url


@contextmanager
def running_mariadb():
    pytest.importorskip("pymysql")
    install, mariadbd = _program("mariadb-install-db"), _program("mariadbd")
    with _place() as (folder, port, how):
        both = f"--no-defaults --datadir={folder}/data --tmpdir={folder} --innodb-log-file-size=8M"
        subprocess.run([install, *both.split(), "--force", "--skip-test-db"], check=True, **how)
        grant = f"GRANT ALL ON *.* TO ann IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION;"
        (folder / "start.sql").write_text(grant)
        run = (
            f"{both} --bind-address=127.0.0.1 --port={port} --socket={folder}/socket "
            f"--init-file={folder}/start.sql --skip-name-resolve --default-time-zone=+09:00 "
            "--character-set-server=utf8mb4 --innodb-flush-log-at-trx-commit=0"
        )
        url = f"mysql://ann:{PASSWORD}@127.0.0.1:{port}"
        with _serving([mariadbd, *run.split()], how, url, signal.SIGKILL):
            yield url


def new_database(server):
    name = f"test_{uuid.uuid4().hex[:8]}"
    if server.startswith("mysql"):
        execute(server, f"CREATE DATABASE {name}")
    else:
        import psycopg

        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"


@pytest.fixture(scope="session")
def postgres_server():
    with running_postgres() as url:
        yield url


@pytest.fixture(scope="session")
def mariadb_server():
    with running_mariadb() as url:
        yield url


@pytest.fixture
def postgres(postgres_server):
    return new_database(postgres_server)


@pytest.fixture
def mariadb(mariadb_server):
    return new_database(mariadb_server)
