"""PyTorch, through its public interface. Nothing here imports it: a tensor shows it is there."""

import contextlib
import functools
import operator
import sys
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any

from . import _globals, _native, _order, _probe
from ._device import Place
from ._dtype import framework_name
from ._layout import Layout
from ._native import ASCEND, CUDA, ROCM, Value
from ._object import is_subclass

# ACL's NCHW, NHWC, ND and NCDHW. The others, such as FRACTAL_NZ, are tiled.
_PLAIN_NPU_FORMATS = (0, 1, 2, 30)

torch_storage = operator.methodcaller("untyped_storage")

written_in_capture: ContextVar[dict[int, Any] | None] = ContextVar("written", default=None)
"""The tensors, by id, that the graph which is being captured will write at each launch."""


def _torch() -> Any:
    return sys.modules["torch"]


def is_tensor_class(cls: type) -> bool:
    return is_subclass(cls, "torch", "Tensor")


def _release() -> tuple[int, ...]:
    return _probe.release(getattr(sys.modules.get("torch"), "__version__", ""))


def imports_only_legacy_capsules() -> bool:
    """Whether a PyTorch is there whose `from_dlpack` asks for no version."""
    return () < _release() < (2, 9)


def flaw(tensor: Any) -> str | None:
    """Why a tensor's memory is not its value."""
    if tensor.is_conj() or tensor.is_neg():
        return "its memory is not its value: call resolve_conj() or resolve_neg()"
    if tensor.layout != _torch().strided or tensor.is_nested or tensor.is_quantized:
        return "it is not a dense array of numbers"
    if tensor.device.type == "npu":
        format_of = getattr(sys.modules.get("torch_npu"), "get_npu_format", None)
        if format_of and int(format_of(tensor)) not in _PLAIN_NPU_FORMATS:
            return "its memory is in a tiled format, such as FRACTAL_NZ: call npu_format_cast(x, 2)"
    try:
        storage = tensor.untyped_storage()
        if storage.device.type != "meta" and (storage.data_ptr() or not tensor.numel()):
            return None
    except RuntimeError:
        pass
    return "it has no memory of its own, as with a meta, fake or wrapper tensor"


def _capsule(tensor: Any, stream: int | None) -> object:
    """`Tensor.__dlpack__` refuses gradients, and always touches the current stream."""
    if stream is None:
        return _torch().utils.dlpack.to_dlpack(tensor)
    # Otherwise it fails, or in older releases waits for another device's stream.
    with _torch().cuda.device(tensor.device):
        return tensor.detach().__dlpack__(stream=stream)


def _order_before_ours(tensor: Any, must_order: bool) -> int | None:
    """Orders PyTorch's work before Tenon's, or gives the `stream` with which DLPack will."""
    if tensor.device.type == "npu":
        place = ASCEND, tensor.device.index
        # On any stream, our work would otherwise overtake what is still in torch_npu's queue.
        theirs = torch_stream(*place)
        if must_order or _native.chosen_stream(*place):
            _globals.StreamWaitNative(_order.current_stream(place), theirs)
        return None
    if not tensor.is_cuda:
        return None
    gpu: Place = ROCM if _torch().version.hip else CUDA, tensor.device.index
    stream = _order.our_stream(gpu)
    if stream is None and (must_order or _native.chosen_stream(*gpu)):
        return 1 if gpu[0] == CUDA else 0  # DLPack's names for the default stream.
    return stream


def to_tensor(tensor: Any, must_order: bool) -> Value:
    """Tenon's stream waits for PyTorch's if one has been chosen, or with `must_order`."""
    if reason := flaw(tensor):
        raise BufferError(reason)
    stream = _order_before_ours(tensor, must_order)
    # Older releases export no 8-bit floats, and change the strides of axes with one element.
    is_small_float = tensor.dtype.is_floating_point and tensor.dtype.itemsize == 1
    source = tensor.detach().view(_torch().uint8) if is_small_float else tensor
    exported = _native.from_capsule(_capsule(source, stream), False)
    layout = Layout.of(exported)._replace(strides=tensor.stride())
    if is_small_float:
        layout = layout._replace(dtype=framework_name(tensor.dtype) or "")
    # The export holds only the tensor, which may be given another storage.
    return layout.wrap((exported, torch_storage(tensor)))


@functools.cache
def torch_version_incrementer() -> Callable[[Sequence[Any]], object]:
    """It makes a backward pass that saved any of some tensors fail, as PyTorch's own writes do."""
    torch = _torch()
    increment: Callable[[Any], object] = torch.autograd.graph.increment_version
    if _release() < (2, 6):  # It takes one tensor, and not one from inference mode.
        return lambda tensors: [increment(it) for it in tensors if not it.is_inference()]
    return getattr(torch._C, "_increment_version", increment)


def torch_note_write(value: Any) -> None:
    if is_tensor_class(type(value)):
        torch_version_incrementer()((value,))
        if (written := written_in_capture.get()) is not None:
            written[id(value)] = value
    elif isinstance(value, list | tuple | dict) and "torch" in sys.modules:
        note_writes(value.values() if isinstance(value, dict) else value)


def note_writes(values: Iterable[Any]) -> None:
    """Tells autograd, and any capture, of writes to the PyTorch tensors among and inside these."""
    for value in values:
        torch_note_write(value)


def note_replayed_writes(tensors: list[Any]) -> None:
    """The same, and quicker, for what `written_in_capture` collected."""
    if written_in_capture.get() is None:
        torch_version_incrementer()(tensors)
    else:
        note_writes(tensors)


# These two stand in for the exchange table, where a release has none or it would be wrong.
def torch_stream(device_type: int, device_id: int) -> int:
    if device_type in (CUDA, ROCM):
        with contextlib.suppress(AssertionError):  # It was built for the CPU.
            return int(_torch().cuda.current_stream(device_id).cuda_stream)
    return _order.torch_npu_stream((_native.driver_of(device_type), device_id))


def to_torch(tensor: Any) -> Any:
    torch, (kind, _) = _torch(), tensor.__dlpack_device__()
    if not {CUDA: torch.version.cuda, ROCM: torch.version.hip}.get(kind, True):
        return tensor
    try:
        return torch.utils.dlpack.from_dlpack(tensor.__dlpack__(stream=_order.NO_ORDER))
    except (BufferError, RuntimeError):
        return tensor
