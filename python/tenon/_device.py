"""Finding and naming devices."""

import re

import tvm_ffi
from tvm_ffi import Device, DLDeviceType

from . import _globals

DeviceLike = Device | str


def as_device(device: DeviceLike | None) -> Device:
    if device is None:
        return default_device()
    if isinstance(device, str):
        # TENON_DEVICE takes either name, and the binding only one.
        return tvm_ffi.device(re.sub("^hip(?=:|$)", "rocm", device))
    if isinstance(device, Device):
        return device
    raise TypeError(f"a device is a Device or a name such as 'cuda:0', not {type_name(device)}")


def type_name(value: object) -> str:
    kind = type(value)
    return f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")


def default_device() -> Device:
    """The device that TENON_DEVICE names, or else the first of HIP, CUDA and the CPU."""
    device: Device = _globals.DeviceDefault()
    return device


def devices() -> list[Device]:
    """Every usable device: HIP's, CUDA's, then the CPU."""
    kinds = (DLDeviceType.kDLROCM, DLDeviceType.kDLCUDA, DLDeviceType.kDLCPU)
    return [tvm_ffi.device(kind, i) for kind in kinds for i in range(_globals.DeviceCount(kind))]


def device_properties(device: DeviceLike | None = None) -> dict[str, int | str]:
    """A device's name, memory and limits, under the same keys on every back end."""
    return dict(_globals.DeviceProperties(as_device(device)).items())


def device_report() -> str:
    """Each back end with its devices, or why it is unusable."""
    return str(_globals.DeviceReport())
