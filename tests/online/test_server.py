"""The server, as a real process on loopback."""

import json
import os
import re
import socket
from pathlib import Path
from unittest.mock import Mock

import polars as pl
import pytest
import tills
from serving import served

from hopstack import InputError
from hopstack.cli import main
from hopstack.online.server import Question, Watcher, check_address
from hopstack.options.commands import TOKEN, ServeOptions

SECRET, PRIVATE = "a-long-enough-secret", "o-private-4711"
ORDER = {"order_id": PRIVATE, "customer_id": "c1", "date": "2023-05-02T09:30:00Z"}
ORDER |= {"channel": "web", "weight": 7.5, "due_date": "2023-05-09"}
LINE = {"order_id": PRIVATE, "product_id": "p0", "quantity": 2}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "shop").mkdir()
    for name, frame in tills.tables("orders", 0).items():
        frame.write_csv(folder / "shop" / f"{name}.csv")
    for name, horizon in (("model", "5d"), ("other", "2d")):
        flags = f"--nodes orders --label late --time date --horizon {horizon} --effort quick"
        with pytest.raises(SystemExit, match="0"):
            main(f"fit --database {folder}/shop {flags} --no-report --out {folder / name}".split())
    return folder


@pytest.fixture(scope="module")
def server(shop):
    flags = [shop / "model/model.safetensors", "--database", shop / "shop", "--max-rows", "5"]
    with served(flags, shop / "log", {TOKEN: SECRET}) as found:
        yield found


def test_a_request_needs_the_token_but_the_page_does_not(server):
    for headers in ({"Authorization": ""}, {"Authorization": "Bearer wröng"}):
        assert server.call("/health", headers=headers)[0] == 401
        assert server.call("/rows", {"rows": {"orders": [ORDER]}}, headers)[0] == 401
    status, page = server.call("/openapi.json", headers={"Authorization": ""})
    assert (status, [*page["paths"]]) == (200, ["/predict", "/rows", "/health"])
    assert "5 rows" in page["info"]["description"]


def test_the_page_describes_the_requests_and_loads_nothing(server):
    status, page = server.call("/docs", headers={"Authorization": ""})
    assert status == 200
    assert re.findall("<h2>(.*?)<", page) == ["POST /predict", "POST /rows", "GET /health"]
    assert re.findall(r"<code>(\w+)</code>: ", page) == [*Question.model_fields, "rows"]
    tags = {"title", "h1", "h2", "p", "code", 'a href="openapi.json"'}
    assert {*re.findall(r"<(\w[^>]*)>", page)} == tags
    assert server.call("/redoc")[0] == 404


def test_linux_gives_a_running_server_no_more_huge_pages(server):
    assert server.call("/health")[0] == 200
    status = Path(f"/proc/{server.pid}/status")
    if not (status.exists() and "THP_enabled" in status.read_text()):
        pytest.skip("This system has no transparent huge pages.")
    assert "THP_enabled:\t0" in status.read_text()


@pytest.mark.parametrize(
    ("path", "body", "status", "field"),
    [
        ("/predict", {"ids": ["nobody"]}, 422, "ids"),
        ("/predict", {"ids": [{"a": 1}]}, 422, "ids.0"),
        ("/predict", {"ids": ["o1"] * 6}, 413, "ids"),
        ("/predict", {"ids": ["o1"], "at": "soon"}, 422, "at"),
        ("/predict", {"ids": ["o1"], "at": "99999999999999d"}, 422, "at"),
        ("/predict", {"ids": ["o1"], "top": 3}, 422, "top"),
        ("/predict", {"ids": ["o1"], "coverage": 2}, 422, "coverage"),
        ("/predict", {"id": "o1"}, 422, "id"),
        ("/predict", {}, 422, "ids"),
        ("/predict", b"{", 422, "body"),
        ("/rows", b" " * 1_000_001, 413, "body"),
        ("/rows", {"rows": {"order": [ORDER]}}, 422, "rows.order"),
        ("/rows", {"rows": {"lines": [LINE] * 6}}, 413, "rows"),
        ("/rows", {"rows": {"orders": [ORDER | {"date": None}]}}, 422, "rows.orders.date"),
        ("/rows", {"rows": {"orders": [ORDER | {"date": "2023-13-45"}]}}, 422, "rows.orders.date"),
        (
            "/rows",
            {"rows": {"orders": [ORDER | {"channel": "\ud800"}]}},
            422,
            "rows.orders.channel",
        ),
        (
            "/rows",
            {"rows": {"orders": [ORDER | {"order_id": "o1"}]}},
            422,
            "rows.orders.customer_id",
        ),
        ("/rows", {"rows": {"orders": [{"order_id": PRIVATE}]}}, 422, "rows.orders.customer_id"),
        (
            "/rows",
            {"rows": {"orders": [ORDER], "lines": [LINE, LINE | {"quantity": "many"}]}},
            422,
            "rows.lines.quantity",
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_input_names_its_field_and_changes_nothing(server, path, body, status, field):
    before = server.call("/health")
    found = server.call(path, body)
    assert (found[0], found[1]["field"]) == (status, field)
    assert server.call("/health") == before


def test_rows_are_scored_and_kept_through_a_damaged_and_a_new_model(server, shop):
    rows, asked = {"rows": {"orders": [ORDER], "lines": [LINE]}}, {"ids": [PRIVATE]}
    unkept = server.call("/predict", rows)[1]
    assert unkept["predictions"][0]["time"] == "2023-05-02T09:30:00Z"
    assert server.call("/predict", asked)[0] == 422
    reply = server.call("/rows", rows)[1]
    assert reply["added"] == 2
    assert "memory" in reply["note"]
    assert server.call("/predict", asked) == (200, unkept)

    def answered_until(is_done):
        while not is_done(server.call("/health")[1]["model"]):
            assert server.call("/predict", asked)[0] == 200
        return server.call("/predict", asked)[1]

    (model := shop / "model/model.safetensors").write_bytes(model.read_bytes()[:-100])
    assert answered_until(lambda model: "damaged" in (model["problem"] or "")) == unkept
    (shop / "other/model.safetensors").replace(model)
    assert answered_until(lambda model: model["loads"] == 2 and not model["problem"]) != unkept
    server.call(f"/{PRIVATE}?id={PRIVATE}")
    assert "/predict 200" in (log := (shop / "log").read_text())
    assert not any(text in log for text in (PRIVATE, "2023", SECRET, "nobody", "many"))


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_it_does_not_start_on_another_address_without_a_token(host, monkeypatch, capsys):
    monkeypatch.delenv(TOKEN, raising=False)
    monkeypatch.setattr(os, "environ", {**os.environ})
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It listened."))
    with pytest.raises(SystemExit, match="2"):
        main(["serve", "model.safetensors", f"--host={host}"])
    assert TOKEN in capsys.readouterr().err


def test_a_token_must_be_long():
    check_address(ServeOptions(host="192.0.2.1"), SECRET)
    with pytest.raises(InputError, match="at least 16"):
        check_address(ServeOptions(), "1234")


def test_without_a_token_a_web_page_cannot_call_it(shop):
    flags = [shop / "model/model.safetensors", "--database", shop / "shop"]
    with served(flags, shop / "open log") as server:
        assert server.call("/health")[0] == 200
        assert server.call("/health", headers={"Host": "shop.example:8000"})[0] == 403
        body = json.dumps({"rows": {"orders": [ORDER]}}).encode()
        assert server.call("/rows", body, {"Content-Type": "text/plain"})[0] == 415


def test_a_failed_refresh_is_reported_only_until_one_succeeds(tmp_path, monkeypatch):
    monkeypatch.setattr("hopstack.online.server._LEAST_REST", 0)
    monkeypatch.setattr("hopstack.online.server._REST", 0)
    scorer, watcher = Mock(is_behind=True), Watcher(tmp_path)
    scorer.refresh.side_effect = [pl.exceptions.PanicException, None]
    watcher.look(scorer)
    assert watcher.problem
    watcher.look(scorer)
    assert watcher.problem is None
