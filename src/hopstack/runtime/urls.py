"""A database's URL, which never shows its password."""

import os
import re
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, unquote_plus

from hopstack.runtime.messages import InputError

PASSWORD = "${HOPSTACK_DB_PASSWORD}"

_SCHEME = re.compile(r"(?:jdbc:)?(\w{2,})(\+\w+)?://")
# People leave @, / and ? in a password as they are, so it runs on until the rest is a place.
_REST = re.compile(
    r"(?:(?P<user>[^:/?]*?)(?::(?P<password>.*?))?@)??"
    r"(?P<place>(?P<host>\[[^]@]*\]|[^@:/?]*)(?::(?P<port>\d+))?"
    r"(?:/(?P<database>[^@?]*)|(?!\?(?!user=|password=)\w+=[^&]*@)))"
    r"(?:\?(?P<query>\w+=.*))?",
    re.DOTALL,
)
_SECRET = re.compile(r"(?i)passw|pwd|token|secret|credential|odbc_connect|conninfo|dsn")


class Url:
    """As text or in a pickle, it has `${HOPSTACK_DB_PASSWORD}` for its password, and works so.

    >>> address_of("postgresql://ann:p@ss/word@db:5432/shop?sslmode=require")
    Url('postgresql://ann:${HOPSTACK_DB_PASSWORD}@db:5432/shop?sslmode=require')
    """

    def __init__(self, scheme: str, rest: dict[str, Any], shown: str) -> None:
        self.scheme, self._rest, self._shown = scheme, rest, shown

    def __reduce__(self) -> tuple[Any, ...]:
        return address_of, (self._shown,)

    def __deepcopy__(self, _: Any = None) -> Self:
        return self

    __copy__ = __deepcopy__

    def __str__(self) -> str:
        return self._shown

    def __repr__(self) -> str:
        return f"Url({self._shown!r})"

    def parts(self) -> dict[str, Any]:
        """The arguments of SQLAlchemy's `URL.create`, with the password."""
        rest = self._rest
        query: dict[str, list[str]] = {}
        for name, value in _parameters(rest):
            query.setdefault(name, []).append(_variable(value) or unquote_plus(value))
        password = rest["password"]
        return {
            "username": rest["user"] and unquote(rest["user"]),
            "password": password and (_variable(password) or unquote(password)),
            "host": rest["host"].strip("[]") or None,
            "port": rest["port"] and int(rest["port"]),
            "database": rest["database"] and unquote(rest["database"]),
            "query": {name: each[0] if len(each) == 1 else each for name, each in query.items()},
        }


def is_url(given: Any) -> bool:
    return isinstance(given, Url) or (isinstance(given, str) and bool(_SCHEME.match(given)))


def address_of(given: Any) -> Any:
    """A server's `Url`, or the `Path` of a file or folder. Anything else stays as it is."""
    if hasattr(given, "render_as_string"):  # SQLAlchemy's own URL.
        given = given.render_as_string(hide_password=False)
    if not isinstance(given, str | os.PathLike):
        return given
    if not (start := _SCHEME.match(text := os.fspath(given))):
        if re.match(r"[\w+:]{2,}:/.*(@|\?\w+=)|.*\bpassword=", text) and not Path(text).exists():
            raise _malformed()  # Such as a URL that `Path` has mangled. No message may quote it.
        return Path(text).expanduser()
    if start[1] in ("sqlite", "duckdb"):
        return Path(text[start.end() + 1 :].partition("?")[0]).expanduser()
    if not (found := _REST.fullmatch(text, start.end())):
        raise _malformed()
    rest = found.groupdict()
    user = "" if rest["user"] is None else f"{rest['user']}{_after(':', rest['password'])}@"
    query = "&".join(_shown(name, value) for name, value in _parameters(rest))
    shown = f"{start[0]}{user}{rest['place']}{query and '?'}{query}"
    return Url(start[1] + (start[2] or ""), rest, shown)


def without_password(text: str) -> str:
    """A URL as it may be shown or stored. Other text stays as it is."""
    return str(address_of(text)) if is_url(text) else text


def _parameters(rest: dict[str, Any]) -> list[tuple[str, str]]:
    pairs = re.split(r"&(?=\w+=)", rest["query"]) if rest["query"] else []
    return [pair.partition("=")[::2] for pair in pairs]


def _shown(name: str, value: str) -> str:
    usual = name.lower() in ("password", "passwd", "pwd")
    stand_in = PASSWORD if usual else f"${{HOPSTACK_DB_{name.upper()}}}"
    return name + (_after("=", value, stand_in) if _SECRET.search(name) else f"={value}")


def _after(mark: str, secret: str | None, stand_in: str = PASSWORD) -> str:
    if secret is None:
        return ""
    return mark + (secret if re.fullmatch(r"(\$\{\w+\})?", secret) else stand_in)


def _variable(text: str) -> str | None:
    """The value of `${NAME}`, which needs no escapes."""
    if not (found := re.fullmatch(r"\$\{(\w+)\}", text)):
        return None
    if not (value := os.environ.get(found[1])):
        raise InputError(f"The database's URL needs the environment variable {found[1]}. Set it.")
    return value


def _malformed() -> InputError:
    return InputError(
        "The database's URL cannot be read. Write it as text, in the form "
        "postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
    )
