"""What is particular to PyTorch. Nothing here imports it: a tensor shows that it is imported."""

import sys
from typing import Any, NamedTuple

from . import _probe
from ._device import ASCEND, CUDA, EXTENSION, ROCM
from ._object import is_subclass

# Every release has had a `TensorImpl` of at least 176 bytes, which ends with its dispatch keys.
_IMPLEMENTATION_BYTES = 208


class Offsets(NamedTuple):
    implementation: int
    keys: int
    storage_offset: int


def _torch() -> Any:
    return sys.modules["torch"]


def is_tensor_class(cls: type) -> bool:
    return is_subclass(cls, "torch", "Tensor")


def torch_offsets() -> Offsets | None:
    """Where the extension can read a tensor's dispatch keys and offset, if they can be found."""
    torch = _torch()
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
    keys_at, offset_at = (
        _probe.find_field(zip(addresses, values, strict=True), 0, _IMPLEMENTATION_BYTES)
        for values in (keys, [3, 11, 23])
    )
    if inner is None or keys_at is None or offset_at is None or len(set(keys)) != len(keys):
        return None
    return Offsets(inner, keys_at, offset_at)


def _flaw(tensor: Any) -> str | None:
    """Why a tensor's memory is not its value."""
    if tensor.is_conj() or tensor.is_neg():
        return "its memory is not its value: call resolve_conj() or resolve_neg()"
    if tensor.layout != _torch().strided or tensor.is_nested or tensor.is_quantized:
        return "it is not a dense array of numbers"
    try:
        storage = tensor.untyped_storage()
        if storage.device.type != "meta" and (storage.data_ptr() or not tensor.numel()):
            return None
    except RuntimeError:
        pass
    return "it has no memory of its own, as with a meta, fake or wrapper tensor"


def torch_keys_are_plain(tensor: Any) -> bool:
    """Whether every tensor that has this one's dispatch keys and some memory is plain."""
    keys, key = _torch()._C._dispatch_keys(tensor), _torch()._C.DispatchKey
    is_foreign = keys.has(key.Python) or tensor.device.type == "npu"
    return not is_foreign and tensor.numel() > 0 and _flaw(tensor) is None


def export(tensor: Any, stream: int | None) -> object:
    """A capsule. `Tensor.__dlpack__` refuses gradients, and always touches the current stream."""
    if flaw := _flaw(tensor):
        raise BufferError(flaw)
    if tensor.device.type == "npu":
        # On any stream, our work would otherwise overtake what is still in torch_npu's queue.
        torch_stream(ASCEND, tensor.device.index)
    if stream is not None:
        return tensor.detach().__dlpack__(stream=stream)
    return _torch().utils.dlpack.to_dlpack(tensor)


# These two stand in for the exchange table, where a release has none or it would be wrong.
def torch_stream(device_type: int, device_id: int) -> int:
    torch = _torch()
    if device_type in (CUDA, ROCM):
        return int(torch.cuda.current_stream(device_id).cuda_stream)
    if device_type in (EXTENSION, ASCEND) and (npu := sys.modules.get("torch_npu")):
        # This also drains torch_npu's queue on the host, so it is asked at every call.
        return int(npu._C._npu_getCurrentRawStream(device_id))
    return 0


def to_torch(tensor: Any) -> Any:
    torch, (kind, _) = _torch(), tensor.__dlpack_device__()
    if not {CUDA: torch.version.cuda, ROCM: torch.version.hip}.get(kind, True):
        return tensor
    try:
        return torch.utils.dlpack.from_dlpack(tensor.__dlpack__(stream=-1))
    except (BufferError, RuntimeError):
        return tensor
