"""The command line. A command imports what it needs only once it runs."""

import atexit
import gc
import io
import sys

import typer

from hopstack.cli.data import Command
from hopstack.cli.demo import demo
from hopstack.cli.evaluate import evaluate
from hopstack.cli.explain import explain
from hopstack.cli.fit import fit
from hopstack.cli.inspect import inspect
from hopstack.cli.options import with_options
from hopstack.cli.predict import predict
from hopstack.cli.reproduce import reproduce
from hopstack.cli.suggest import suggest
from hopstack.cli.terminal import printable
from hopstack.cli.tune import tune
from hopstack.messages import InputError

__all__ = ["main"]

app = typer.Typer(
    help="Label the nodes of a graph, or whole graphs, from a few examples.",
    epilog="Start with: hopstack demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, fit, predict, inspect, evaluate, tune, suggest, explain, reproduce):
    app.command(cls=Command)(with_options(command))


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input ends in one message and exit status 2."""
    if arguments is None:
        _spare_the_collector()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label that the terminal's encoding lacks is spelt out, as it is on standard error.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="hopstack")
    except InputError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)


def _spare_the_collector() -> None:
    """Sweeping the objects of the imported libraries takes much of a small command's time."""
    gc.set_threshold(10_000, 10, 100)
    atexit.register(gc.freeze)
