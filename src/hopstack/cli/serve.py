"""hopstack serve"""

import logging
import os
import sys
from contextlib import suppress

import typer

from hopstack.cli.data import DataFlags
from hopstack.cli.predict import ModelFile
from hopstack.cli.tasks import model_for
from hopstack.options.commands import TOKEN, ServeOptions
from hopstack.options.model import DeviceOptions
from hopstack.runtime.extras import require_extra
from hopstack.runtime.messages import counted, held_notes


def serve(
    context: typer.Context,
    model_file: ModelFile,
    data: DataFlags,
    server: ServeOptions,
    device: DeviceOptions,
) -> None:
    """Answer for one row at a time over HTTP, and take new rows as they happen.

    Example: hopstack serve churn/model.safetensors --events orders.csv
    """
    require_extra("serve")
    # A request's tables are tiny, and waking polars' threads would take longer than the work.
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    from hopstack.models.training.device import checked_device
    from hopstack.online import server as http
    from hopstack.online.scorer import Scorer

    http.check_address(server, token := os.environ.get(TOKEN) or None)
    with http.listening(server) as place:
        watcher = http.Watcher(model_file)
        with held_notes() as notes:  # They quote cells, so /health has them and the log does not.
            scorer = Scorer(model_for(context, model_file), data, checked_device(device.device))
        said = [f"{each.kind.capitalize()}: {each.text}" for each in notes]
        host = f"[{server.host}]" if ":" in server.host else server.host
        address = f"http://{host}:{place.getsockname()[1]}"
        print(f"Serving {model_file} at {address}. {address}/docs describes the requests.")
        print(f"A request may have up to {server.max_rows:,} rows and {server.max_bytes:,} bytes.")
        if warnings := sum(each.kind == "warning" for each in notes):
            print(f"Reading the data gave {counted(warnings, 'warning')}. See {address}/health.")
        print(http.IN_MEMORY, flush=True)
        http.log.addHandler(handler := logging.StreamHandler(sys.stderr))
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        http.log.setLevel(logging.WARNING if server.quiet else logging.INFO)
        with suppress(KeyboardInterrupt):
            http.run_server(
                http.app_for(scorer, watcher, server, token, said), scorer, watcher, place
            )
