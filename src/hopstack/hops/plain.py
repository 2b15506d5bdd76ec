"""Says when the fast kernels cannot serve, and torch's plain operations must."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

_Value = TypeVar("_Value")

_PROBE = torch.zeros(0, device="cpu")
# torch has no public name for this. Should it go, every pass is plain: slower, but still right.
in_torch_func = getattr(torch._C, "_are_functorch_transforms_active", lambda: True)  # noqa: SLF001


def needs_plain() -> bool:
    """Under a compiler, `torch.func` or forward-mode derivatives, which must see each operation."""
    return (
        torch.compiler.is_compiling()
        or in_torch_func()
        or torch.jit.is_tracing()  # type: ignore[attr-defined]
        or forward_ad.unpack_dual(_PROBE).primal is not _PROBE
    )


def suits_cpu_kernels(tensor: Tensor) -> bool:
    """Whether the kernels that were tuned for float32 on a CPU may work on this tensor."""
    return (
        tensor.is_cpu
        and tensor.dtype == torch.float32
        and not needs_plain()
        and not torch.is_autocast_enabled("cpu")
    )


def has_avx512() -> bool:
    """Without it, torch's usual kernels are as fast as any others."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512"


def needs_gradient(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors)


def accumulate(total: Tensor, addend: Tensor) -> Tensor:
    """Their sum, written over `total` unless `vmap` may have widened only the addend."""
    return total + addend if needs_plain() else total.add_(addend)


class remembered(Generic[_Value]):  # noqa: N801
    """A cached property that a compiler can follow. It keeps none of a transform's tensors."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = self.compute(instance)
        if not needs_plain():
            vars(instance)[self.compute.__name__] = value
        return value
