"""Call compiled kernels on any device, and run the `tvm_ffi` binding on Tenon's library.

Import this before `tvm_ffi`, or anything that imports it.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from . import _library

_library.load()

__all__ = [
    "Device",
    "Function",
    "Graph",
    "Module",
    "Stream",
    "Tensor",
    "default_device",
    "device_properties",
    "device_report",
    "devices",
    "empty",
    "from_dlpack",
    "from_pointer",
    "load_module",
]

if TYPE_CHECKING:
    from ._api import (
        Device,
        Function,
        Graph,
        Module,
        Stream,
        Tensor,
        default_device,
        device_properties,
        device_report,
        devices,
        empty,
        from_dlpack,
        from_pointer,
        load_module,
    )
else:
    # The binding imports PyTorch and NumPy, which takes seconds and fixes their settings. So it
    # waits until one of these names is used.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'tenon' has no attribute {name!r}")
        value = globals()[name] = getattr(_import_module("._api", __name__), name)
        return value

    def __dir__():
        return sorted({*globals(), *__all__})
