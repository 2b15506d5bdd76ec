"""The command line. A command imports what it needs only once it runs."""

import atexit
import errno
import gc
import io
import os
import sys
from typing import Any, NoReturn

import typer

from hopstack.cli.demo import demo
from hopstack.cli.evaluate import evaluate
from hopstack.cli.explain import explain
from hopstack.cli.fit import fit
from hopstack.cli.inspect import inspect
from hopstack.cli.options import Command, Commands, with_options
from hopstack.cli.predict import predict
from hopstack.cli.reproduce import reproduce
from hopstack.cli.serve import serve
from hopstack.cli.spelling import with_flags
from hopstack.cli.suggest import suggest
from hopstack.cli.terminal import printable
from hopstack.cli.tune import tune
from hopstack.models.training.refusals import memory_may_run_out
from hopstack.runtime import imports
from hopstack.runtime.messages import InputError, spelling, without_passwords
from hopstack.runtime.parallel.container import cpu_quota

__all__ = ["main"]


class _Commands(Commands):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            # typer's refusals quote what was typed.
            if isinstance(message := vars(error).get("message"), str):
                vars(error)["message"] = without_passwords(message)
            raise


app = typer.Typer(
    cls=_Commands,
    help="Predict labels, churn and recommendations from a graph, a few tables or a database, "
    "and see how far to trust them.",
    epilog="Start with: hopstack demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, fit, predict, serve, inspect, evaluate, tune, suggest, explain, reproduce):
    app.command(cls=Command)(with_options(command))


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input, or too little memory or disk, ends in one message and status 2."""
    if arguments is None:
        imports.owns_the_process = True
        _spare_the_collector()
        _keep_to_the_quota(sys.argv)
        # OpenBLAS's idle threads spin for 2 to this power cycles, on cores that other work needs.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label that the terminal's encoding lacks is spelt out, as it is on standard error.
        sys.stdout.reconfigure(errors="backslashreplace")
    token = spelling.set(with_flags)
    try:
        with memory_may_run_out():
            app(arguments, prog_name="hopstack")
    except InputError as error:
        _refuse(with_flags(str(error)))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        _refuse(f"Cannot write {error.filename or 'the output'}: {error.strerror}. Make room.")
    finally:
        spelling.reset(token)


def _refuse(message: str) -> NoReturn:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(2)


def _keep_to_the_quota(arguments: list[str]) -> None:
    """OpenBLAS and torch start a thread for each of the host's cores, whatever a container may use.

    Ray reads the quota itself, and each of its workers would inherit the whole of it from here.
    """
    on_ray = any(argument.partition("=")[0] == "--ray" for argument in arguments)
    if (quota := cpu_quota()) and quota < len(os.sched_getaffinity(0)) and not on_ray:
        os.environ.setdefault("OMP_NUM_THREADS", str(quota))


def _spare_the_collector() -> None:
    """Sweeping the objects of the imported libraries takes much of a small command's time."""
    gc.set_threshold(10_000, 10, 100)
    atexit.register(gc.freeze)
