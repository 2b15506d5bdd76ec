"""A second device that needs no GPU, and that refuses to mix with the CPU as CUDA does.

Its tensors say that they are on "meta", but keep their values. So the sampler, whose shapes depend
on values, runs on it too, and results can be compared with the CPU's.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE, aten = torch.device("meta"), torch.ops.aten
_TAKE_INDICES_FROM_THE_CPU = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class WrongDeviceError(Exception):
    pass


class _OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, held.shape, **layout, dtype=held.dtype, device=DEVICE
        )
        tensor.held = held
        return tensor

    def numpy(self, *, force=False):
        if not force:
            raise WrongDeviceError("only a tensor on the CPU is a NumPy array")
        return self.cpu().numpy(force=True)

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return _run(function, args, kwargs or {})


class PretendDevice(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return _run(function, args, kwargs or {})


def _run(function, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    on_device = any(tensor.is_meta for tensor in tensors)
    if on_device and function.overloadpacket is not aten.copy_:
        exempt = ()
        if function.overloadpacket in _TAKE_INDICES_FROM_THE_CPU and args[0].is_meta:
            exempt = [id(index) for index in args[1]]
        if any(tensor.is_cpu and tensor.ndim and id(tensor) not in exempt for tensor in tensors):
            raise WrongDeviceError(f"{function} was given tensors on two devices")
    if on_device and function is aten._embedding_bag_backward.default:
        grad, takes_the_maximum = args[0], args[8] == 2
        assert not (takes_the_maximum and grad.dtype == torch.bfloat16), "CUDA has no such kernel"
    if (asked := kwargs.get("device")) is not None:
        on_device, kwargs = asked == DEVICE, kwargs | {"device": torch.device("cpu")}
    wrappers = {id(tensor.held): tensor for tensor in tensors if isinstance(tensor, _OnDevice)}
    args, kwargs = tree_map_only(_OnDevice, lambda tensor: tensor.held, (args, kwargs))
    result = function(*args, **kwargs)
    if function._schema.is_mutable and isinstance(result, torch.Tensor):
        return wrappers.get(id(result), result)
    return tree_map_only(torch.Tensor, _OnDevice, result) if on_device else result
