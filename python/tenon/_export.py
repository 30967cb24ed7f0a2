"""How a tensor offers its memory to other packages."""

import importlib
import sys
from types import SimpleNamespace
from typing import Any

from . import _native, _order, _torch
from ._device import HOST, name_of
from ._layout import TYPESTR_KINDS, Layout
from ._native import ASCEND, CPU, CUDA, CUDA_MANAGED, EXT_DEV, ROCM, DeviceId, Value
from ._stream_like import handle_of

_TYPESTR_LETTERS = {kind: letter for letter, kind in TYPESTR_KINDS.items()}
_BYTE_ORDER = "<" if sys.byteorder == "little" else ">"


def _is_pinned(device: DeviceId) -> bool:
    return device.is_host_accessible and device.type not in (CPU, CUDA_MANAGED)


def _exported_device(device: DeviceId) -> DeviceId:
    """torch_npu knows an Ascend NPU only as DLPack's extension device."""
    if device.type == ASCEND and "torch_npu" in sys.modules:
        return DeviceId(EXT_DEV, device.index)
    return device


def _default_target(device: DeviceId, is_versioned: bool) -> DeviceId:
    """The device that an export names, unless its consumer asks for one."""
    # PyTorch calls its own pinned memory the CPU's, and its CPU builds take it no other way.
    may_be_for_torch = is_versioned or _torch.imports_only_legacy_capsules()
    return HOST if may_be_for_torch and _is_pinned(device) else _exported_device(device)


def _can_share(device: DeviceId, target: DeviceId) -> bool:
    if target == HOST:
        return device.is_host_accessible
    return target in (device, _exported_device(device))


def _forbids_copy(copy: bool | None) -> bool:
    return copy is not None and not copy


def _copy_for_export(tensor: Value, target: DeviceId, is_versioned: bool) -> object:
    try:
        copy = _order.finished_copy(tensor, target)
        return _native.to_capsule(copy, is_versioned=is_versioned, is_copy=True)
    except (RuntimeError, ValueError) as error:
        raise BufferError(f"the tensor could not be copied: {error}") from error


def _order_consumer(tensor: Value, target: DeviceId, stream: Any) -> None:
    """Has the consumer's `stream`, or the host, wait for the tensor's queued work."""
    if target.type == CPU or _is_pinned(target):
        _order.before_host_read(tensor)
    elif stream is None:
        # torch_npu names no stream, and works on its current one, which is never ACL's default.
        _order.before_export(tensor, target, _order.torch_npu_stream(target.driver))
    elif isinstance(stream, int) and stream < 0:
        raise ValueError(f"{stream} is not a stream")
    else:
        _order.before_export(tensor, target, handle_of(stream))


def _array_interface(layout: Layout, typestr: str) -> dict[str, Any]:
    element_bytes = layout.element_bits // 8
    strides = tuple(stride * element_bytes for stride in layout.strides or ())
    return {
        "version": 3,
        "shape": layout.shape,
        "strides": strides or None,
        "typestr": typestr,
        "data": (layout.address, layout.is_read_only),
    }


def _typestr(layout: Layout) -> str | None:
    """The array interface's name for the dtype, such as "<f4", if it has one."""
    letter = _TYPESTR_LETTERS.get(layout.dtype.rstrip("0123456789"))
    if letter is None or layout.element_bits % 8 or layout.dtype == "complex32":
        return None
    order = "|" if layout.element_bits == 8 else _BYTE_ORDER
    return f"{order}{letter}{layout.element_bits // 8}"


def _numpy_dtype(layout: Layout) -> Any:
    numpy = importlib.import_module("numpy")
    try:
        dtype = _typestr(layout) or getattr(importlib.import_module("ml_dtypes"), layout.dtype)
    except (AttributeError, ImportError):
        raise TypeError(f"neither NumPy nor ml_dtypes has the dtype {layout.dtype}") from None
    if numpy.dtype(dtype).itemsize * 8 != layout.element_bits:
        raise TypeError(f"a tensor packs its {layout.dtype} elements, and NumPy does not")
    return numpy.dtype(dtype)


class Exports:
    """The methods that the package's tensors add to the binding's."""

    __slots__ = ()

    def __dlpack_device__(self) -> tuple[int, int]:
        """DLPack's device type, and the device's index."""
        return _exported_device(Layout.of(self).device).as_pair()

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """A DLPack capsule, with the keywords of the array API standard."""
        tensor = _native.convert(self)
        layout = Layout.of(tensor)
        is_versioned = max_version is not None and max_version[0] >= 1
        if dl_device is None:
            target = _default_target(layout.device, is_versioned)
        else:
            target = DeviceId(int(dl_device[0]), int(dl_device[1]))
        if copy or not _can_share(layout.device, target):
            if _forbids_copy(copy):
                raise BufferError(
                    f"a tensor on {name_of(layout.device)} reaches {name_of(target)} only as a copy"
                )
            return _copy_for_export(tensor, target, is_versioned)
        if stream != _order.NO_ORDER:
            _order_consumer(tensor, target, stream)
        if target != layout.device:
            tensor = layout._replace(device=target).wrap(tensor)
        return _native.to_capsule(tensor, is_versioned=is_versioned)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """`numpy.asarray` shares the memory of a tensor that the host can read."""
        tensor = _native.convert(self)
        layout = Layout.of(tensor)
        if not layout.device.is_host_accessible:
            raise TypeError(f"NumPy cannot read {name_of(layout.device)}: use Stream.download")
        numpy = importlib.import_module("numpy")
        own_dtype = _numpy_dtype(layout)
        wanted_dtype = own_dtype if dtype is None else numpy.dtype(dtype)
        if _forbids_copy(copy) and wanted_dtype != own_dtype:
            raise ValueError(f"{own_dtype} becomes {wanted_dtype} only as a copy")
        _order.before_host_read(tensor)
        if layout.address:
            # The interface cannot name ml_dtypes' types, so the elements cross as raw bytes.
            interface = _array_interface(layout, f"|V{own_dtype.itemsize}")
            array = numpy.asarray(SimpleNamespace(__array_interface__=interface, owner=tensor))
        else:
            array = numpy.empty(layout.shape, own_dtype)
        return array.view(own_dtype).astype(wanted_dtype, copy=bool(copy))

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """Only a GPU's tensor has this. It names CUDA's default stream, which waits for Tenon's."""
        tensor = _native.convert(self)
        layout = Layout.of(tensor)
        typestr = _typestr(layout)
        if layout.device.type not in (CUDA, CUDA_MANAGED, ROCM) or typestr is None:
            what = f"a {layout.dtype} tensor on {name_of(layout.device)}"
            raise AttributeError(f"{what} has no __cuda_array_interface__")
        if layout.device.type == ROCM:
            # The interface has no name for HIP's default stream, so the work must be done.
            _order.before_host_read(tensor)
            return _array_interface(layout, typestr) | {"stream": None}
        _order.before_export(tensor, layout.device, 0)
        return _array_interface(layout, typestr) | {"stream": 1}
