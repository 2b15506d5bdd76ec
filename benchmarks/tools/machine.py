"""What this machine can do at best, and how much of that a piece of work asks for."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from hopstack.hops.dense import dense_product


def timed(
    work: Callable[[], Any], device: str, clock: Callable[[], float] = time.perf_counter
) -> float:
    start = clock()
    work()
    if device != "cpu":
        torch.cuda.synchronize()
    return clock() - start


def limits(device: str) -> dict[str, float]:
    """The rate of our dense product in FLOP/s, and of a large copy in bytes touched."""
    side = 2048 if device == "cpu" else 8192
    left, right = torch.rand(2, side, side, device=device)
    source, copy = torch.ones(2, 2**26, device=device)
    multiply = min(timed(lambda: dense_product([left], [right]), device) for _ in range(5))
    move = min(timed(lambda: copy.copy_(source), device) for _ in range(5))
    return {"flops": 2 * side**3 / multiply, "bytes": 2 * source.nbytes / move}


def peak_memory(device: str) -> int:
    """In bytes. On a CPU it is the whole process's, as Linux reports it."""
    if device != "cpu":
        return torch.cuda.max_memory_allocated()
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


class WorkCounter(TorchDispatchMode):
    """Adds up the arithmetic of a block's matrix products, and the bytes that its kernels touch."""

    def __init__(self) -> None:
        super().__init__()
        self.work = {"flops": 0, "bytes": 0}

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        name = function.overloadpacket.__name__
        if name in ("mm", "addmm", "addmm_"):
            self.work["flops"] += 2 * args[-2].numel() * args[-1].shape[1]
        elif name == "_linear_pointwise":
            self.work["flops"] += 2 * args[0].numel() * result.shape[1]
        elif "embedding_bag" in name:
            self.work["flops"] += 2 * len(args[1]) * args[0].shape[1]
        if not function.is_view and "empty" not in name:
            tensors = filter(torch.is_tensor, tree_leaves((args, result)))
            touched = {t.data_ptr(): t.nbytes for t in tensors if t.layout == torch.strided}
            self.work["bytes"] += sum(touched.values())
        return result
