"""The package's public names, which need the binding."""

from tvm_ffi import Device as Device
from tvm_ffi import Tensor as Tensor

from ._device import default_device as default_device
from ._device import device_properties as device_properties
from ._device import device_report as device_report
from ._device import devices as devices
from ._module import Function as Function
from ._module import Module as Module
from ._module import load_module as load_module
from ._stream import Graph as Graph
from ._stream import Stream as Stream
from ._tensor import empty as empty
from ._tensor import from_dlpack as from_dlpack
from ._tensor import from_pointer as from_pointer
