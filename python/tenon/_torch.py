"""PyTorch, through its public interface. Nothing here imports it: a tensor shows it is there."""

import contextlib
import functools
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

from . import _globals, _native, _order, _probe
from ._dtype import framework_name
from ._layout import Layout
from ._native import ASCEND, CUDA, ROCM, DeviceId, Value
from ._object import is_subclass

# ACL's NCHW, NHWC, ND and NCDHW. The others, such as FRACTAL_NZ, are tiled.
_PLAIN_NPU_FORMATS = (0, 1, 2, 30)

torch_storage = operator.methodcaller("untyped_storage")

_written_in_capture: ContextVar[dict[int, Any] | None] = ContextVar("written", default=None)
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


def why_unreadable(tensor: Any) -> str | None:
    """The reason why a tensor's memory is not its value, or None if it is."""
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


def detached(tensor: Any) -> Any:
    """A tensor with the same memory and version counter, and no autograd graph or attributes.

    A subclass that handles operations itself may have no `detach`, so it stays as it is.
    """
    is_plain = type(tensor).__torch_dispatch__ is _torch().Tensor.__torch_dispatch__
    return tensor.detach() if is_plain else tensor


def _capsule(tensor: Any, stream: int | None) -> object:
    """`Tensor.__dlpack__` refuses gradients, and always touches the current stream."""
    if stream is None:
        return _torch().utils.dlpack.to_dlpack(tensor)
    # With another device current, the export fails, or in older releases orders that one's stream.
    with _torch().cuda.device(tensor.device):
        return tensor.detach().__dlpack__(stream=stream)


def gpu_of(tensor: Any) -> DeviceId:
    """The device of a tensor that PyTorch says is on "cuda", as its HIP builds do too."""
    return DeviceId(ROCM if _torch().version.hip else CUDA, tensor.device.index)


def _wait_for_npu(device: DeviceId, must_order: bool) -> None:
    # Asking drains torch_npu's queue, which our work on any stream would otherwise overtake.
    theirs = torch_stream(device)
    if must_order or _native.chosen_stream(device):
        _globals.StreamWaitNative(_order.current_stream(device), theirs)


def _dlpack_stream(device: DeviceId, must_order: bool) -> int | None:
    """The `stream` that `__dlpack__` is to order after PyTorch's, or None for no order."""
    stream = _order.stream_for_producer(device)
    if stream is None and (must_order or _native.chosen_stream(device)):
        return 1 if device.type == CUDA else 0  # DLPack's names for the default stream.
    return stream


def to_tensor(tensor: Any, must_order: bool) -> Value:
    """Tenon's stream waits for PyTorch's if one has been chosen, or with `must_order`."""
    if reason := why_unreadable(tensor):
        raise BufferError(reason)
    stream = None
    if tensor.device.type == "npu":
        _wait_for_npu(DeviceId(ASCEND, tensor.device.index), must_order)
    elif tensor.is_cuda:
        stream = _dlpack_stream(gpu_of(tensor), must_order)
    # Older releases export no 8-bit floats, and change the strides of axes with one element.
    is_small_float = tensor.dtype.is_floating_point and tensor.dtype.itemsize == 1
    source = tensor.detach().view(_torch().uint8) if is_small_float else tensor
    exported = _native.from_capsule(_capsule(source, stream))
    layout = Layout.of(exported)._replace(strides=tensor.stride())
    if is_small_float:
        layout = layout._replace(dtype=framework_name(tensor.dtype) or "")
    # The export holds only the tensor, which may be given another storage.
    return layout.wrap((exported, torch_storage(tensor)))


@functools.cache
def torch_version_incrementer() -> Callable[[Sequence[Any]], object]:
    """A function that marks tensors as written, so that a backward pass that saved one fails."""
    torch = _torch()
    increment: Callable[[Any], object] = torch.autograd.graph.increment_version
    if _release() < (2, 6):  # It takes one tensor, and not one from inference mode.
        return lambda tensors: [increment(it) for it in tensors if not it.is_inference()]
    return getattr(torch._C, "_increment_version", increment)


def torch_check_write(tensor: Any, position: int) -> None:
    """Autograd records no direct call, so it would differentiate the value that was overwritten."""
    if tensor.requires_grad and _torch().is_grad_enabled():
        raise RuntimeError(
            f"argument #{position} is written in place, so no gradient can pass, but it requires "
            "one: call the kernel under torch.no_grad(), or give tenon.op one with an `out` tensor"
        )


def torch_note_write(value: Any) -> None:
    """Tells autograd and any capture of writes to the tensors that a value is, has or aliases."""
    if "torch" not in sys.modules:
        return
    if is_tensor_class(type(value)):
        torch_version_incrementer()((value,))
        if (written := _written_in_capture.get()) is not None:
            written[id(value)] = value
    elif isinstance(value, dict):
        torch_note_write(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            torch_note_write(item)
    elif hasattr(type(value), "__chandle__"):
        torch_note_write(_native.aliased_arrays(value))


@contextlib.contextmanager
def collecting_writes() -> Iterator[dict[int, Any]]:
    """Yields a dict that gains each tensor that is written during the block, by its id."""
    written: dict[int, Any] = {}
    outer = _written_in_capture.set(written)
    try:
        yield written
    finally:
        _written_in_capture.reset(outer)


def note_replayed_writes(tensors: list[Any]) -> None:
    """As `torch_note_write`, and quicker, for what `collecting_writes` gave."""
    if _written_in_capture.get() is None:
        torch_version_incrementer()(tensors)
    else:
        torch_note_write(tensors)


# These two stand in for the exchange table, where a release has none or it would be wrong.
def torch_stream(device: DeviceId) -> int:
    if device.type in (CUDA, ROCM):
        with contextlib.suppress(AssertionError):  # PyTorch was built for the CPU.
            return int(_torch().cuda.current_stream(device.index).cuda_stream)
    return _order.torch_npu_stream(device.driver)


def to_torch(tensor: Any) -> Any:
    """PyTorch's tensor over one of Tenon's, or that one if PyTorch cannot take it."""
    torch = _torch()
    device_type = Layout.of(tensor).device.type
    is_supported = {CUDA: torch.version.cuda, ROCM: torch.version.hip}.get(device_type, True)
    if not is_supported:
        return tensor
    try:
        return torch.utils.dlpack.from_dlpack(tensor.__dlpack__(stream=_order.NO_ORDER))
    except (BufferError, RuntimeError):
        return tensor
