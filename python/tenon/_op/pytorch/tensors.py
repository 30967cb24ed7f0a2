"""How an operator describes, makes and copies PyTorch's tensors."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch

from ..._dtype import framework_name
from ..._layout import Layout
from ..._native import DeviceId
from ..._tensor import from_dlpack
from ..definition import ArrayType
from ..eager import Allocator, Arguments, device_kind

# PyTorch's names for the kinds of device, where a signature's differ.
_TORCH_DEVICES = {"rocm": "cuda", "ascend": "npu"}


def is_foreign(value: Any) -> bool:
    """Whether a value is another package's array."""
    return hasattr(value, "__dlpack__") and not torch.is_tensor(value)


def from_foreign(array: Any) -> Any:
    """PyTorch has no read-only tensors and no negative strides, so those are copied."""
    tensor = from_dlpack(array)
    layout = Layout.of(tensor)
    if layout.is_read_only or any(stride < 0 for stride in layout.strides or ()):
        return torch.from_dlpack(tensor.__dlpack__(copy=True))
    return torch.from_dlpack(tensor)


@functools.cache
def dtype_name(dtype: Any) -> str:
    return framework_name(dtype) or ""


def dtype_named(name: str) -> Any:
    dtype = getattr(torch, name.replace("x2", "_x2"), None)
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"PyTorch has no dtype {name}")
    return dtype


def signature_device(device_type: str) -> str:
    """The name that a signature has for one of PyTorch's device types."""
    if device_type == "cuda" and torch.version.hip:
        return "rocm"
    return "ascend" if device_type == "npu" else device_type


def _torch_device(device: DeviceId) -> Any:
    kind = device_kind(device)
    if kind == "cpu":
        return torch.device("cpu")
    return torch.device(_TORCH_DEVICES.get(kind, kind), device.index)


def types_of(args: Arguments) -> list[Any]:
    """The arguments, with an `ArrayType` in place of each tensor."""
    return [
        ArrayType(tuple(arg.shape), dtype_name(arg.dtype)) if torch.is_tensor(arg) else arg
        for arg in args
    ]


class TorchTensors:
    allocate_like = staticmethod(torch.empty_like)

    def allocator(self, array: ArrayType, device: DeviceId, alignment: int | None) -> Allocator:
        torch_device = _torch_device(device)
        dtype = dtype_named(array.dtype)

        def allocate(_: Any) -> Any:
            tensor = torch.empty(array.shape, dtype=dtype, device=torch_device)
            if alignment is None or tensor.data_ptr() % alignment == 0:
                return tensor
            count = math.prod(array.shape)
            block = torch.empty(count + alignment, dtype=dtype, device=torch_device)
            start = -block.data_ptr() % alignment // dtype.itemsize
            return block[start : start + count].view(array.shape).detach()

        return allocate

    def copy(self, source: Any, target: Any) -> None:
        target.detach().copy_(source.detach())
