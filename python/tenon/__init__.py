"""Call compiled kernels on any device, and run the `tvm_ffi` binding on Tenon's library."""

# ruff: noqa: E402
from typing import TYPE_CHECKING

from . import _library

_library.load(accept_stock=True)  # The extension's symbols come from this library.

from . import _hooks, _native, _types

_native.start(_hooks)

from ._compile import compile_source
from ._device import (
    current_device,
    default_device,
    device_properties,
    device_report,
    devices,
    enable_peer_access,
    memory_info,
    release_cache,
    set_cache_limit,
    set_current_device,
)
from ._event import Event
from ._function import Function, declare
from ._graph import Graph
from ._image import Image, Kernel, tensor_map
from ._module import Module, load_module
from ._native import __version__ as __version__
from ._observe import Observation, load_call, observe
from ._op.operator import Operator, op
from ._source import load_source
from ._stream import Stream
from ._tensor import empty, from_dlpack, from_pointer
from ._triton import TritonKernel, load_triton
from ._weights import Weights, load_weights, open_weights, save_weights, weights_metadata

__all__ = [
    "Device",
    "Event",
    "Function",
    "Graph",
    "Image",
    "Kernel",
    "Module",
    "Observation",
    "Operator",
    "Stream",
    "Tensor",
    "TritonKernel",
    "Weights",
    "compile_source",
    "current_device",
    "declare",
    "default_device",
    "device_properties",
    "device_report",
    "devices",
    "empty",
    "enable_peer_access",
    "from_dlpack",
    "from_pointer",
    "load_call",
    "load_module",
    "load_source",
    "load_triton",
    "load_weights",
    "memory_info",
    "observe",
    "op",
    "open_weights",
    "release_cache",
    "save_weights",
    "set_cache_limit",
    "set_current_device",
    "tensor_map",
    "weights_metadata",
]

if TYPE_CHECKING:
    from ._types import Device, Tensor
else:
    # The binding imports PyTorch and NumPy, which takes seconds and fixes their settings. So it
    # waits until one of its values is needed.
    def __getattr__(name):
        if name not in ("Device", "Tensor"):
            raise AttributeError(f"module 'tenon' has no attribute {name!r}")
        return getattr(_types, name)

    def __dir__():
        return sorted({*globals(), *__all__})
