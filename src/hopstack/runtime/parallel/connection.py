"""Joining a Ray cluster, or starting one, and leaving it again."""

import logging
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import ray
from ray.exceptions import AuthenticationError

from hopstack.runtime.messages import InputError

_SECONDS_TO_ANSWER = 10
_REMEDY = (
    "Run hopstack on one of the cluster's machines, with the HOST:PORT that `ray start --head` "
    "printed, or pass `ray='local'`."
)


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A connection that the caller has already made is used, and left open."""
    if ray.is_initialized():
        yield
        return
    if address not in ("local", "auto"):
        _check_answers(address)
    on_termination = signal.getsignal(signal.SIGTERM)
    try:
        _connect(address)
        yield
    finally:
        ray.shutdown(wait_for_processes=True)
        if on_termination is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_termination)


def _connect(address: str) -> None:
    options = {"include_dashboard": False} if address == "local" else {}
    try:
        # What a worker has to say comes back as notes, so its own output stays in Ray's logs.
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)
    except (OSError, RuntimeError, ValueError) as error:
        reason = " ".join(str(error).split()).rstrip(".")
        if address == "local":
            raise InputError(f"Ray could not start here: {reason}. Leave out `ray`.") from error
        # Ray's own message about a token has its remedy.
        remedy = "" if isinstance(error, AuthenticationError) else f" {_REMEDY}"
        raise InputError(f"Ray could not join {address!r}: {reason}.{remedy}") from error


def _check_answers(address: str) -> None:
    """Ray itself would go on trying for minutes."""
    host, _, port = address.rpartition(":")
    if "/" in host or not (host and port.isdecimal() and int(port) < 2**16):
        raise InputError(f"`ray` takes HOST:PORT, auto or local, not {address!r}. {_REMEDY}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_ANSWER).close()
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"No Ray cluster answers at {address} ({reason}). {_REMEDY}") from error
