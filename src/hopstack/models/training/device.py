"""Where a network runs. torch is imported only if the answer depends on it."""

from hopstack.runtime.messages import InputError, note, unknown_name
from hopstack.runtime.parallel.workers import HERE, Workers


def checked_device(name: str, workers: Workers = HERE) -> str:
    """Refuse a device that is not there. "auto" stays open, since no network may ever run.

    A cluster's GPUs may all be on other machines, so there each process settles "cuda" for itself.
    """
    if name == "auto" or (name == "cuda" and workers.count(gpu=True)):
        return name
    return choose_device(name)


def choose_device(name: str) -> str:
    if name == "cpu":
        return name
    kind, _, index = name.partition(":")
    if name != "auto" and (kind != "cuda" or not (index or "0").isdigit()):
        raise unknown_name("device", name, ["auto", "cpu", "cuda"])
    from torch import cuda

    if name == "auto" and not cuda.is_available():
        return "cpu"
    if int(index or 0) >= cuda.device_count():
        raise InputError(f"torch finds no device {name!r} here. Use the device 'cpu' or 'auto'.")
    return f"cuda:{index or cuda.current_device()}"


def asks_for_gpu(name: str, workers: Workers) -> bool:
    """Whether a task that runs a network does. This machine's own GPUs play no part."""
    return name.startswith("cuda") or (name == "auto" and workers.has_gpu())


def warn_of_idle_gpu(name: str, reason: str) -> None:
    if name.startswith("cuda"):
        note("warning", f"The device {name!r} is not used: only networks run there, and {reason}.")
