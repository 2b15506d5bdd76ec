"""Where a network runs. torch is imported only if the answer depends on it."""

from hopstack.messages import InputError, unknown_name


def checked_device(name: str) -> str:
    """Refuse a device that is not there. "auto" stays open, since no network may ever run."""
    return name if name == "auto" else choose_device(name)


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


def is_gpu(name: str) -> bool:
    """Whether the name is settled on a GPU. It always is settled where there are workers."""
    return name.startswith("cuda")
