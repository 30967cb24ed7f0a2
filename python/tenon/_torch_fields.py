"""Lets the extension read a plain PyTorch tensor directly."""

import functools
import sys
from typing import Any, NamedTuple

from . import _probe, _torch
from ._device import HOST
from ._dtype import find_dtype, framework_name
from ._native import DeviceId, Value

_Ints = tuple[int, ...]

# For each release whose layout has been checked: where a `TensorImpl` has its dispatch keys and its
# offset in its storage. Any other release's tensors take the slow way.
_CHECKED = {(2, minor): (176, 152) for minor in range(6, 13)}
_CHECKED |= {(2, minor): (168, 144) for minor in range(13, 15)}


class Offsets(NamedTuple):
    implementation: int
    keys: int
    storage_offset: int


def torch_offsets() -> Offsets | None:
    """Where the extension can read a tensor's dispatch keys and offset, if samples confirm that."""
    torch = sys.modules["torch"]
    major, minor, *_ = _probe.release(torch.__version__)
    if (major, minor) not in _CHECKED:
        return None
    keys_at, offset_at = _CHECKED[major, minor]
    try:
        # A mode, such as that for fake tensors, would make samples of its own kind.
        with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
            plain = torch.empty(64, dtype=torch.complex64, device="cpu")
            samples = [plain[3:8], plain[11:18].conj(), torch._neg_view(plain[23:])]
            addresses = [sample._cdata for sample in samples]
            keys = [torch._C._dispatch_keys(sample).raw_repr() for sample in samples]
        inner = _probe.find_in_objects(zip(samples, addresses, strict=True), torch._C.TensorBase)
    except (AttributeError, RuntimeError, TypeError):
        return None
    found_keys = [_probe.word_at(address + keys_at) for address in addresses]
    found_offsets = [_probe.word_at(address + offset_at) for address in addresses]
    if inner is None or found_keys != keys or found_offsets != [3, 11, 23]:
        return None
    return Offsets(inner, keys_at, offset_at)


def torch_keys_are_plain(tensor: Any) -> bool:
    """Whether every tensor that has this one's dispatch keys and some memory is plain."""
    core = sys.modules["torch"]._C
    is_dispatched_in_python = core._dispatch_keys(tensor).has(core.DispatchKey.Python)
    if is_dispatched_in_python or tensor.device.type == "npu":
        return False
    return tensor.numel() > 0 and _torch.why_unreadable(tensor) is None


@functools.cache
def _dtype(torch_dtype: Any) -> Value | None:
    return find_dtype(framework_name(torch_dtype) or "")


def torch_describe(tensor: Any) -> tuple[int, _Ints, _Ints, Value, DeviceId] | None:
    """A plain tensor's address, shape, strides, dtype and device. A capsule would be slower."""
    if tensor.is_cpu:
        device = HOST
    elif tensor.is_cuda:
        device = _torch.gpu_of(tensor)
    else:
        return None
    dtype = _dtype(tensor.dtype)
    if dtype is None:
        return None
    return tensor.data_ptr(), tensor.shape, tensor.stride(), dtype, device
