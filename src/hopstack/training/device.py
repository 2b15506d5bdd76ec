"""Where training runs, with what randomness, and whether it will fit there."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil
import torch

from hopstack.messages import InputError, unknown_name

Result = TypeVar("Result")
# Each holds a batch of its own in memory.
_MOST_THREADS = 8


def choose_device(name: str) -> str:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return name
    kind, _, index = name.partition(":")
    if kind != "cuda" or not (index or "0").isdigit():
        raise unknown_name("device", name, ["auto", "cpu", "cuda"])
    if int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"torch finds no device {name!r} here. Use the device 'cpu' or 'auto'.")
    return f"cuda:{index or torch.cuda.current_device()}"


def generators(device: str) -> list[torch.Generator]:
    """Those that work on a device draws from."""
    if device == "cpu":
        return [torch.default_generator]
    torch.cuda.init()
    return [torch.default_generator, torch.cuda.default_generators[torch.device(device).index or 0]]


@contextmanager
def seeded(seed: int, device: str) -> Iterator[None]:
    """Seed torch for a block, and then put its generators back as they were."""
    before = [(generator, generator.get_state()) for generator in generators(device)]
    try:
        for generator, _ in before:
            generator.manual_seed(seed)
        yield
    finally:
        for generator, state in before:
            generator.set_state(state)


def threaded(function: Callable[[Any], Result], parts: Sequence[Any]) -> Iterator[Result]:
    """`map`, on as many threads as torch has. NumPy and SciPy release the GIL as they work."""
    threads = min(torch.get_num_threads(), len(parts), _MOST_THREADS)
    if threads < 2:
        yield from map(function, parts)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(function, parts)


def available_memory(device: str) -> int:
    """In bytes."""
    if device != "cpu":
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + unused
    available = psutil.virtual_memory().available
    # A container may be allowed less than its host has free. "max" means that it is not limited.
    with suppress(OSError, ValueError):
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
        available = min(available, limit - psutil.Process().memory_info().rss)
    return available
