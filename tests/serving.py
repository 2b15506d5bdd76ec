"""`hopstack serve` as a process of its own, on a free port of loopback."""

import http.client
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass

from hopstack.options.commands import TOKEN


@dataclass
class Server:
    port: int
    token: str | None
    pid: int

    def call(self, path, body=None, headers=None):
        """The status, and the reply's JSON or page."""
        usual = {"Content-Type": "application/json", "Authorization": f"Bearer {self.token}"}
        content = body if isinstance(body, bytes | None) else json.dumps(body)
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as link:
            link.request("GET" if body is None else "POST", path, content, usual | (headers or {}))
            reply = link.getresponse()
            text, is_page = reply.read().decode(), "html" in reply.headers["Content-Type"]
            return reply.status, text if is_page else json.loads(text)


@contextmanager
def served(flags, log, environment=None):
    command = [sys.executable, "-m", "hopstack", "serve", *map(str, flags), "--port", "0"]
    environment = os.environ | {TOKEN: ""} | (environment or {})
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, text=True, env=environment
        ) as process,
    ):
        try:
            port = re.search(r"127\.0\.0\.1:(\d+)", process.stdout.readline())
            assert port, log.read_text()
            yield Server(int(port[1]), environment[TOKEN], process.pid)
        finally:
            process.send_signal(signal.SIGINT)
