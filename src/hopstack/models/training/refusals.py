"""Why training may be refused. A search scores such settings as poor, and goes on."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

from hopstack.runtime.messages import InputError

# torch raises a RuntimeError, which only its words tell from others.
_NO_MEMORY = re.compile("DefaultCPUAllocator|out of memory|bad_alloc")


class DivergedError(InputError):
    """The loss is no longer a number."""


class TooLargeError(InputError):
    """Training would need more memory than there is."""


@contextmanager
def memory_may_run_out() -> Iterator[None]:
    """Turn a failed allocation, whichever library reports it, into a refusal."""
    try:
        yield
    except (MemoryError, OSError, RuntimeError) as error:
        numbered = getattr(error, "errno", None) == errno.ENOMEM
        if not (isinstance(error, MemoryError) or numbered or _NO_MEMORY.search(str(error))):
            raise
        if "CUDA" in str(error):
            text = "The GPU's memory ran out. Use a smaller model, or `device='cpu'`."
            raise TooLargeError(text) from error
        raise TooLargeError(
            "The memory ran out. Set a low `memory`, so that the work uses files on disk, or use "
            "a smaller model or a larger machine."
        ) from error
