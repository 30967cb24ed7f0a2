"""How a tensor offers its memory to other packages."""

import sys
from types import SimpleNamespace
from typing import Any

from . import _globals, _native, _order
from ._device import (
    ASCEND,
    CPU,
    CUDA,
    CUDA_HOST,
    CUDA_MANAGED,
    EXTENSION,
    HOST,
    ROCM,
    ROCM_HOST,
    Place,
    name_of,
)
from ._foreign_stream import handle_of
from ._layout import Layout
from ._native import Value

_PINNED = (CUDA_HOST, ROCM_HOST)
_ON_THE_HOST = (CPU, *_PINNED, CUDA_MANAGED)
_DRIVER_OF = {CUDA_HOST: CUDA, CUDA_MANAGED: CUDA, ROCM_HOST: ROCM, EXTENSION: ASCEND}


def _copy(tensor: Value, layout: Layout, place: Place) -> Value:
    """A compact copy, which is complete on return."""
    worker = layout.place if place == HOST else place
    stream = _globals.StreamCreate(Value.device(_DRIVER_OF.get(worker[0], worker[0]), worker[1]))
    twin = layout.empty_on(place)
    _globals.StreamClaim(stream, tensor)
    _globals.StreamCopy(stream, tensor, twin)
    _globals.StreamSynchronize(stream)
    return twin


def _as_consumers_know(place: Place) -> Place:
    return (EXTENSION, place[1]) if place[0] == ASCEND and "torch_npu" in sys.modules else place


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
            place = HOST if is_versioned and layout.place[0] in _PINNED else own
        can_share = place in (own, layout.place) or (place == HOST and own[0] in _ON_THE_HOST)
        if copy or not can_share:
            if copy is not None and not copy:
                its, wanted = name_of(layout.place), name_of(place)
                raise BufferError(f"a tensor on {its} reaches {wanted} only as a copy")
            try:
                return _native.to_capsule(_copy(tensor, layout, place), is_versioned, True)
            except (RuntimeError, ValueError) as error:
                raise BufferError(f"the tensor could not be copied: {error}") from error
        if place[0] in (CPU, *_PINNED):
            if stream != _order.NO_ORDER:
                _order.before_host_read(tensor)
        elif stream != _order.NO_ORDER:
            if isinstance(stream, int) and stream < 0:
                raise ValueError(f"{stream} is not a stream")
            handle = 0 if stream is None else handle_of(stream)
            _order.before_export(tensor, (_DRIVER_OF.get(place[0], place[0]), place[1]), handle)
        if place != layout.place:
            tensor = layout._replace(place=place).wrap(tensor)
        return _native.to_capsule(tensor, is_versioned, False)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """`numpy.asarray` shares the memory of a tensor that the host can read."""
        tensor = _native.convert(self)
        layout = Layout.of(tensor)
        if layout.place[0] not in _ON_THE_HOST:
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
        """Only a GPU's tensor has this. The default stream waits for Tenon's, and is named."""
        tensor = _native.convert(self)
        layout = Layout.of(tensor)
        (kind, index), typestr = layout.place, _typestr(layout)
        if kind not in (CUDA, CUDA_MANAGED, ROCM) or typestr is None:
            what = f"a {layout.dtype} tensor on {name_of(layout.place)}"
            raise AttributeError(f"{what} has no __cuda_array_interface__")
        _order.before_export(tensor, (_DRIVER_OF.get(kind, kind), index), 0)
        return _array_interface(layout, typestr) | {"stream": None if kind == ROCM else 1}
