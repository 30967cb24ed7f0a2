"""How a tensor offers its memory to other packages."""

import sys
from types import SimpleNamespace
from typing import Any

from . import _native, _order, _torch
from ._device import HOST, Place, name_of
from ._foreign_stream import handle_of
from ._layout import Layout
from ._native import ASCEND, CPU, CUDA, CUDA_MANAGED, EXT_DEV, ROCM, is_host_accessible


def _is_pinned(place: Place) -> bool:
    return is_host_accessible(place[0]) and place[0] not in (CPU, CUDA_MANAGED)


def _as_consumers_know(place: Place) -> Place:
    return (EXT_DEV, place[1]) if place[0] == ASCEND and "torch_npu" in sys.modules else place


def _consumers_stream(stream: Any, place: Place) -> int:
    if stream is None:
        # torch_npu names no stream, and works on its current one, which is never ACL's default.
        return _order.torch_npu_stream(_order.driver_place(place))
    if isinstance(stream, int) and stream < 0:
        raise ValueError(f"{stream} is not a stream")
    return handle_of(stream)


def _array_interface(layout: Layout, typestr: str) -> dict[str, Any]:
    size = layout.element_bits // 8
    strides = layout.strides and tuple(stride * size for stride in layout.strides)
    data = (layout.address, layout.is_read_only)
    return {"version": 3, "shape": layout.shape, "strides": strides or None} | {
        "typestr": typestr,
        "data": data,
    }


def _typestr(layout: Layout) -> str | None:
    kind = layout.dtype.rstrip("0123456789")
    letter = {"bool": "b", "int": "i", "uint": "u", "float": "f", "complex": "c"}.get(kind)
    order = "|" if layout.element_bits == 8 else "<" if sys.byteorder == "little" else ">"
    if letter is None or layout.element_bits % 8 or layout.dtype == "complex32":
        return None
    return f"{order}{letter}{layout.element_bits // 8}"


def _numpy_dtype(layout: Layout) -> Any:
    import importlib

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

    def __dlpack_device__(self) -> Place:
        return _as_consumers_know(Layout.of(_native.convert(self)).place)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """As the array API standard has it."""
        tensor = _native.convert(self)
        is_versioned = max_version is not None and max_version[0] >= 1
        layout = Layout.of(tensor)
        own = _as_consumers_know(layout.place)
        if dl_device is not None:
            place = (int(dl_device[0]), int(dl_device[1]))
        else:
            # As PyTorch does with its own pinned memory, which its CPU builds take no other way.
            is_for_torch = is_versioned or _torch.imports_only_legacy_capsules()
            place = HOST if is_for_torch and _is_pinned(layout.place) else own
        can_share = place in (own, layout.place) or (place == HOST and is_host_accessible(own[0]))
        if copy or not can_share:
            if copy is not None and not copy:
                its, wanted = name_of(layout.place), name_of(place)
                raise BufferError(f"a tensor on {its} reaches {wanted} only as a copy")
            try:
                return _native.to_capsule(_order.finished_copy(tensor, place), is_versioned, True)
            except (RuntimeError, ValueError) as error:
                raise BufferError(f"the tensor could not be copied: {error}") from error
        if stream != _order.NO_ORDER:
            if place[0] == CPU or _is_pinned(place):
                _order.before_host_read(tensor)
            else:
                _order.before_export(tensor, place, _consumers_stream(stream, place))
        if place != layout.place:
            tensor = layout._replace(place=place).wrap(tensor)
        return _native.to_capsule(tensor, is_versioned, False)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """`numpy.asarray` shares the memory of a tensor that the host can read."""
        tensor = _native.convert(self)
        layout = Layout.of(tensor)
        if not is_host_accessible(layout.place[0]):
            raise TypeError(f"NumPy cannot read {name_of(layout.place)}: use Stream.download")
        own, numpy = _numpy_dtype(layout), sys.modules["numpy"]
        _order.before_host_read(tensor)
        if layout.address:
            interface = _array_interface(layout, f"|V{own.itemsize}")
            array = numpy.asarray(SimpleNamespace(__array_interface__=interface, owner=tensor))
        else:
            array = numpy.empty(layout.shape, own)
        if copy is not None and not copy and dtype is not None and numpy.dtype(dtype) != own:
            raise ValueError(f"{own} becomes {numpy.dtype(dtype)} only as a copy")
        return array.view(own).astype(own if dtype is None else dtype, copy=bool(copy))

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """Only a GPU's tensor has this. CUDA's default stream waits for Tenon's, and is named."""
        tensor = _native.convert(self)
        layout = Layout.of(tensor)
        kind, typestr = layout.place[0], _typestr(layout)
        if kind not in (CUDA, CUDA_MANAGED, ROCM) or typestr is None:
            what = f"a {layout.dtype} tensor on {name_of(layout.place)}"
            raise AttributeError(f"{what} has no __cuda_array_interface__")
        if kind == ROCM:
            # The interface has no name for HIP's default stream, so the work must be done.
            _order.before_host_read(tensor)
            return _array_interface(layout, typestr) | {"stream": None}
        _order.before_export(tensor, layout.place, 0)
        return _array_interface(layout, typestr) | {"stream": 1}
