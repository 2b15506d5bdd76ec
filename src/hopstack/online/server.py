"""A scorer over HTTP. Its log and its errors' traces never hold a cell or an id."""

import asyncio
import ctypes
import gc
import hmac
import ipaddress
import logging
import re
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import polars as pl
import uvicorn
from fastapi import Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StrictInt, StrictStr
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hopstack.online.cells import FieldError
from hopstack.online.scorer import Scorer
from hopstack.options.commands import TOKEN, ServeOptions
from hopstack.pipeline.links import LinkPipeline
from hopstack.pipeline.model_file import load_model
from hopstack.pipeline.pipeline import Pipeline
from hopstack.runtime.messages import InputError

log = logging.getLogger("hopstack_server")

IN_MEMORY = (
    "Added rows are kept in memory only, and are lost when the server stops. Write them to your "
    "database too, which the server reads again when it restarts."
)
_NOT_JSON = "The body must be a JSON object, in UTF-8."
_PAGES, _ROUTES = ("/docs", "/openapi.json"), ("/predict", "/rows", "/health")
_MOST_REASONS, _MOST_TARGETS, _SHORTEST_TOKEN = 20, 1000, 16
# The model's file is looked at so often, in seconds. Catching up gets a tenth of the time.
_LOOK_EVERY, _REST, _LEAST_REST = 1.0, 9, 10.0
# A panic in polars is no `Exception`.
_FAILURES = Exception, pl.exceptions.PanicException
_PR_SET_THP_DISABLE = 41

Tables = Annotated[
    dict[str, list[dict[str, Any]]], Field(description="For each table's name, a list of its rows.")
]
Id = StrictStr | StrictInt | StrictFloat


class Rows(BaseModel):
    model_config = ConfigDict(extra="forbid")
    rows: Tables


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")
    ids: list[Id | list[Id]] | None = Field(
        None, description="The ids to predict. By default, those of the given rows."
    )
    at: str | None = Field(None, description="The date to answer as of.", pattern="^[ -~]{1,100}$")
    rows: Tables | None = Field(
        None, description="Rows to use for this request only. They are not kept."
    )
    reasons: StrictInt = Field(
        0, ge=0, le=_MOST_REASONS, description="How many reasons each row gets."
    )
    coverage: float | None = Field(
        None, description="The coverage of prediction sets or intervals."
    )
    top: StrictInt | None = Field(
        None, ge=1, le=_MOST_TARGETS, description="For links, how many targets each source gets."
    )


def is_loopback(host: str | None) -> bool:
    """No name is looked up, so any but localhost counts as another machine's."""
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def check_address(options: ServeOptions, token: str | None) -> None:
    if token and len(token) < _SHORTEST_TOKEN:
        raise InputError(f"The token in {TOKEN} needs at least {_SHORTEST_TOKEN} characters.")
    if not (token or is_loopback(options.host)):
        raise InputError(
            f"With `host={options.host!r}`, other machines could reach the server, so it needs a "
            f"token. Set the environment variable {TOKEN} to a random text of at least "
            f"{_SHORTEST_TOKEN} characters, or leave out `host`."
        )


def _refusal(status: int, text: str, field: str) -> Response:
    # They may quote half of a surrogate pair, which JSON allows and UTF-8 does not.
    text, field = (x.encode(errors="backslashreplace").decode() for x in (text, field))
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"error": text, "field": field}, status, headers)


class _Gate:
    """It checks a request before its body is read, reads no more than the limit, and logs it."""

    def __init__(self, app: ASGIApp, token: str | None, most_bytes: int) -> None:
        self.app, self.token, self.most_bytes = app, token, most_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, status = time.perf_counter(), []

        async def sent(message: Message) -> None:
            status.extend([message["status"]] if "status" in message else [])
            await send(message)

        try:
            found = self._checked(scope) or await self._body(receive)
            if isinstance(found, Response):
                await found(scope, receive, sent)
            else:
                body = [{"type": "http.request", "body": found}]

                async def again() -> Message:
                    return body.pop() if body else await receive()

                await self.app(scope, again, sent)
        except _FAILURES as error:  # The client gets a 500.
            _log_failure("A request failed", error)
        route = scope["path"] if scope["path"] in (*_PAGES, *_ROUTES) else "(another path)"
        log.info("%s %s %.1f ms", route, *status or ["-"], 1000 * (time.perf_counter() - start))

    def _checked(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if self.token is None:
            # A web page can reach this machine under its own name, or post a form to it.
            host = headers.get("host", "")
            if not is_loopback(host.strip("[]") if host.endswith("]") else _host_in(host)):
                return _refusal(
                    403, "This server has no token, so it must be called as localhost.", "Host"
                )
        elif scope["path"] not in _PAGES:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = hmac.compare_digest(given.encode("latin-1"), self.token.encode())
            if not (is_right and scheme.lower() == "bearer"):
                return _refusal(
                    401,
                    "The token is missing or wrong. Send it as 'Bearer TOKEN'.",
                    "Authorization",
                )
        kind = headers.get("content-type", "").partition(";")[0].strip().lower()
        if scope["method"] == "POST" and kind != "application/json":
            return _refusal(415, "Send the body as application/json.", "Content-Type")
        return None

    async def _body(self, receive: Receive) -> bytes | Response:
        body, more = bytearray(), True
        while more:
            message = await receive()
            body += message.get("body", b"")
            if len(body) > self.most_bytes:
                text = f"A request may have up to {self.most_bytes:,} bytes. Send smaller requests."
                return _refusal(413, text, "body")
            more = message.get("more_body", False)
        return bytes(body)


def _host_in(header: str) -> str | None:
    try:
        return urlsplit(f"//{header}").hostname
    except ValueError:
        return None


def _log_failure(what: str, error: BaseException) -> None:
    """Without the error's own words, which may quote a row."""
    places = (
        f"{Path(x.filename).name}:{x.lineno}" for x in traceback.extract_tb(error.__traceback__)
    )
    log.error(
        "%s. The error was %s, at %s.", what, type(error).__name__, " < ".join([*places][::-1][:8])
    )


def _page(spec: dict[str, Any]) -> str:
    """The OpenAPI specification for a reader. It loads nothing else."""
    parts = [("title", "hopstack"), ("h1", "hopstack"), ("p", spec["info"]["description"])]
    for path, methods in spec["paths"].items():
        for method, request in methods.items():
            parts += [("h2", f"{method.upper()} {path}"), ("p", request["description"])]
            if body := request.get("requestBody"):
                name = body["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
                fields = spec["components"]["schemas"][name]["properties"]
                parts += [("p", f"`{k}`: {v['description']}") for k, v in fields.items()]
    text = "".join(f"<{tag}>{escape(words)}</{tag}>" for tag, words in parts)
    text = re.sub("`(.+?)`", r"<code>\1</code>", text)
    return f'<!doctype html>{text}<p>The types are in <a href="openapi.json">openapi.json</a>.</p>'


class Watcher:
    """It takes up a replaced model file, and lets the scorer catch up with its added rows.

    Attributes:
        problem: Why the current file is not the model in use, or why the last refresh failed.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.loads = path, 1
        self.state = self._in_use = self._state()
        self.problem: str | None = None
        self.stopped, self._rested = threading.Event(), 0.0

    def run(self, scorer: Scorer) -> None:
        while not self.stopped.wait(_LOOK_EVERY):
            self.look(scorer)

    def look(self, scorer: Scorer) -> None:
        start, is_new = time.monotonic(), (state := self._state()) != self.state
        if not (is_new or (scorer.is_behind and start > self._rested)):
            return
        self.state = state
        try:
            scorer.refresh(load_model(self.path, Pipeline, LinkPipeline) if is_new else None)
        except _FAILURES as error:
            self.problem = str(error) if isinstance(error, InputError) else "See the server's log."
            what = "load the new model file" if is_new else "refresh"
            _log_failure(f"Could not {what}, so the answers stay as they were. See /health", error)
        else:
            if is_new:
                self._in_use, self.loads = state, self.loads + 1
                log.warning("Loaded the new model file.")
            if state == self._in_use:
                self.problem = None
        self._rested = time.monotonic() + max(_REST * (time.monotonic() - start), _LEAST_REST)

    def _state(self) -> tuple[int, ...] | None:
        try:
            found = self.path.stat()
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns


def app_for(
    scorer: Scorer, watcher: Watcher, options: ServeOptions, token: str | None, notes: list[str]
) -> ASGIApp:
    limits = {"bytes": options.max_bytes, "rows": options.max_rows}
    app = FastAPI(
        title="hopstack",
        version=version("hopstack"),
        description=f"A request may have up to {limits['bytes']:,} bytes and {limits['rows']:,} "
        f"rows or ids. {IN_MEMORY}",
        docs_url=None,  # FastAPI's own pages run scripts from the internet.
        redoc_url=None,
        # Its traces and logs would quote the requests.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [],
    )
    # One thread, so that requests are answered in the order in which they came.
    worker = ThreadPoolExecutor(1)

    async def run(work: Callable[[], Any], rows: Any, ids: Any = None) -> Response:
        for field, count in (
            ("rows", sum(map(len, (rows or {}).values()))),
            ("ids", len(ids or ())),
        ):
            if count > options.max_rows:
                text = f"A request may have up to {options.max_rows:,} {field}, but this one has"
                return _refusal(413, f"{text} {count:,}. Send smaller requests.", field)
        try:
            return await asyncio.wrap_future(worker.submit(work))
        except InputError as error:
            return _refusal(
                422, str(error), error.field if isinstance(error, FieldError) else "rows"
            )

    @app.post("/predict")
    async def predict(question: Question) -> Response:
        """Returns `predictions`, with the columns of predictions.csv. No rows are kept."""

        def work() -> Response:
            table = scorer.predict(**dict(question))
            if isinstance(table.schema.get("time"), pl.Datetime):
                table = table.with_columns(pl.col("time").dt.to_string("%FT%T%.fZ"))
            return Response(
                f'{{"predictions":{table.write_json()}}}', media_type="application/json"
            )

        return await run(work, question.rows, question.ids)

    @app.post("/rows")
    async def rows(given: Rows) -> Response:
        """Adds rows. If any is refused, none is added. `added` is the number of new rows."""
        return await run(
            lambda: JSONResponse({"added": scorer.add(given.rows), "note": IN_MEMORY}), given.rows
        )

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Returns the model in use, the columns that each table's rows need, and the limits."""
        model = {"file": watcher.path.name, "loads": watcher.loads, "problem": watcher.problem}
        found = {"tables": scorer.tables, "added": scorer.added, "limits": limits, "notes": notes}
        return {"status": "ok", "model": model} | found

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return HTMLResponse(_page(app.openapi()))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Any, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        path = [*map(str, first["loc"][1:])] if first["type"] != "json_invalid" else []
        field = ".".join(path[: 2 if path[:1] == ["ids"] else None]) or "body"
        if field == "body":
            return _refusal(422, _NOT_JSON, field)
        is_id = field.startswith("ids.")
        cause = "An id must be a string or a number, or a list of those" if is_id else first["msg"]
        return _refusal(422, f"The field {field!r} is not valid. {cause}.", field)

    @app.exception_handler(HTTPException)
    async def refused(_: Any, error: HTTPException) -> Response:
        if error.status_code == 400:
            return _refusal(422, _NOT_JSON, "body")
        text = "This server answers POST /predict, POST /rows and GET /health. See /docs."
        return _refusal(error.status_code, text, "path")

    return _Gate(app, token, options.max_bytes)


def listening(options: ServeOptions) -> socket.socket:
    """Bound before the data is read, so that a port in use is refused at once."""
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        found = socket.create_server((options.host, options.port), family=family)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0].rstrip(".")
        raise InputError(
            f"Cannot listen on port {options.port} of {options.host}: {cause}. Give another `host` "
            "or `port`."
        ) from None
    # Replies are written in two parts, and the second would wait 40 ms for the client's ACK.
    found.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return found


def run_server(app: ASGIApp, scorer: Scorer, watcher: Watcher, place: socket.socket) -> None:
    """Until it is interrupted."""
    # Else the collector would now and then stop all requests to sweep the indexes.
    gc.freeze()
    # NumPy asked for huge pages while the data was read, and that outlives its arrays. Linux would
    # go on for minutes to fill the gaps that they left, so that even an idle server would grow.
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    threading.Thread(target=watcher.run, args=[scorer], daemon=True).start()
    config = uvicorn.Config(app, log_level="error", access_log=False, lifespan="off", ws="none")
    try:
        uvicorn.Server(config).run([place])
    finally:
        watcher.stopped.set()
