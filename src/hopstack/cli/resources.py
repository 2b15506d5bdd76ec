"""Where a command's work runs, and in how much memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hopstack.cli.options import warn_of_unused
from hopstack.cli.terminal import OutputOptions
from hopstack.options.model import RayOptions
from hopstack.runtime.progress import progress_bar

if TYPE_CHECKING:
    from hopstack.pipeline.workspace import Resources


@contextmanager
def joined(options: RayOptions, output: OutputOptions) -> Iterator["Resources"]:
    """The resources of a whole command."""
    from hopstack.pipeline.workspace import Resources

    with progress_bar(shown := not output.quiet), Resources.joined(options, shown) as resources:
        yield resources
    if options.ray is not None and not resources.workers.used:
        warn_of_unused("--ray", "none of this work is faster on several machines")
