"""Kernels that Triton has compiled."""

from __future__ import annotations

import os
from typing import Any

from . import _globals
from ._device import DeviceLike, as_device
from ._errors import error_class
from ._function import Function, make_function
from ._image import GridLike, as_grid
from ._native import DeviceId, Value
from ._object import Object, type_name


class TritonKernel(Object):
    """A kernel from `load_triton`. As in Triton, `kernel[grid](*args)` launches it."""

    __iter__ = None
    """It is not iterable, though Python would otherwise try `kernel[0]`."""

    def __repr__(self) -> str:
        return f"<tenon.TritonKernel {self.bind(0).__name__}>"

    def bind(self, grid: GridLike) -> Function:
        """A function of the kernel's arguments, without its constants.

        `grid` counts programs. It may be a function of the same arguments.
        """
        return make_function(_globals.TritonBind(self._value, as_grid(grid)))

    def __getitem__(self, grid: GridLike) -> Function:
        """The same as `bind`."""
        return self.bind(grid)


def _load_compiled(kernel: Any, device: DeviceId | None) -> Value:
    import json

    metadata = json.dumps(kernel.metadata._asdict(), default=str)
    ir = kernel.asm.get("ttir") or kernel.asm.get("ttgir")  # A Gluon kernel has only the second.
    value: Value = _globals.TritonFromParts(device, kernel.kernel, metadata, ir)
    return value


def load_triton(
    kernel: str | os.PathLike[str] | Any, device: DeviceLike | None = None
) -> TritonKernel:
    """Loads Triton's compiled kernel object, or its files from the path of the image or metadata.

    The default device is this thread's current one of the vendor that it was compiled for.
    """
    device_id = None if device is None else as_device(device)
    loaded = TritonKernel.__new__(TritonKernel)
    if isinstance(kernel, str | os.PathLike):
        if not os.path.exists(kernel):
            raise error_class("FileNotFoundError")(f"there is no file {os.fspath(kernel)}")
        loaded._value = _globals.TritonLoad(device_id, os.fsdecode(kernel))
    elif hasattr(kernel, "asm") and hasattr(kernel, "metadata"):
        loaded._value = _load_compiled(kernel, device_id)
    else:
        raise TypeError(
            f"{type_name(kernel)} is neither a path nor a compiled kernel, which is what "
            "triton.compile, or a launch or the warmup of a @triton.jit function, returns"
        )
    return loaded
