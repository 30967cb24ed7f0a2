"""Finding and naming devices."""

from __future__ import annotations

import contextlib
import operator
import sys
from typing import Any, TypeAlias

from . import _globals, _native, _types
from ._first_use import binding
from ._native import ASCEND, CPU, CUDA, ROCM, DeviceId
from ._neighbours import before_driver
from ._object import is_instance, type_name

DeviceLike: TypeAlias = str | Any
"""A `Device`, a name such as "cuda:1", or PyTorch's, JAX's or CuPy's device object."""

HOST = DeviceId(CPU, 0)


def to_device(device: DeviceId) -> _types.Device:
    """The public form, which imports the binding."""
    public: _types.Device = binding().device(*device.as_pair())
    return public


def name_of(device: DeviceId) -> str:
    return str(_globals.DeviceName(device) if _native.is_on_tenon() else device.as_pair())


def current_of_type(device_type: int) -> DeviceId:
    return DeviceId(device_type, _globals.DeviceGetCurrent(device_type))


def _from_binding(device: Any) -> DeviceId:
    return DeviceId(device.dlpack_device_type(), device.index)


def _from_name(name: str) -> DeviceId:
    if not _native.is_on_tenon():
        return _from_binding(binding().device(name))
    try:
        device: DeviceId = _globals.DeviceFromName(name)
    except ValueError:
        # The binding knows more names, for devices that Tenon does not drive.
        with contextlib.suppress(ValueError):
            return _from_binding(binding().device(name))
        raise
    return device


def _from_torch(device: Any) -> DeviceId:
    # A PyTorch that was built for HIP still calls its devices "cuda".
    is_hip = device.type == "cuda" and sys.modules["torch"].version.hip
    device_type = _from_name("rocm" if is_hip else device.type).type
    if device.index is None and device_type != CPU:
        return current_of_type(device_type)
    return DeviceId(device_type, device.index or 0)


def jax_platform(device: Any) -> str:
    """The kind of one of JAX's devices, as Tenon names it."""
    if device.platform != "gpu":
        return str(device.platform)
    return "rocm" if "rocm" in device.client.platform_version.lower() else "cuda"


def framework_device(value: Any) -> DeviceId | None:
    """Reads PyTorch's, JAX's or CuPy's device object. None for any other value."""
    if is_instance(value, "torch", "device"):
        return _from_torch(value)
    if is_instance(value, "jax", "Device"):
        if value.platform == "cpu":
            return HOST
        return DeviceId(_from_name(jax_platform(value)).type, value.local_hardware_id)
    if is_instance(value, "cupy.cuda", "Device"):
        is_hip = sys.modules["cupy.cuda"].runtime.is_hip
        return DeviceId(ROCM if is_hip else CUDA, value.id)
    return None


def _read(device: DeviceLike) -> DeviceId:
    if isinstance(device, DeviceId):
        return device
    if isinstance(device, str):
        return _from_name(device)
    if is_instance(device, "tvm_ffi.core", "Device"):
        return _from_binding(device)
    if known := framework_device(device):
        return known
    raise TypeError(f"a device is a Device or a name such as 'cuda:0', not {type_name(device)}")


def as_device(device: DeviceLike | None) -> DeviceId:
    """Reads a user's argument for a call that may start the device's driver."""
    if device is None:
        before_driver()
        default: DeviceId = _globals.DeviceDefault()
        return default
    known = _read(device)
    before_driver(known.driver.type)
    return known


def framework_gpu_type(what: str) -> int:
    """What a framework means by "cuda", since those built for HIP use that name too."""
    before_driver(ROCM)
    has_hip = _globals.DeviceCount(ROCM) > 0
    has_cuda = _globals.DeviceCount(CUDA) > 0
    if has_hip and has_cuda:
        raise ValueError(f"the {what} could be HIP's or CUDA's: pass `device`")
    return ROCM if has_hip else CUDA


def default_device() -> _types.Device:
    """The device that TENON_DEVICE names, or else the first that `devices()` lists."""
    return to_device(as_device(None))


def devices() -> list[_types.Device]:
    """Every usable device: HIP's, CUDA's, Ascend's, then the CPU."""
    before_driver()
    return list(map(to_device, _globals.DeviceList()))


def current_device(kind: DeviceLike | None = None) -> _types.Device:
    """This thread's current device of a kind such as "cuda", as drivers and frameworks see it."""
    return to_device(current_of_type(as_device(kind).type))


def set_current_device(device: DeviceLike) -> None:
    """Sets this thread's current device, which kernels that are called on no stream use."""
    device_id = as_device(device)
    _globals.DeviceSetCurrent(device_id)
    # torch_npu remembers each thread's device, and would go on as if it had not changed.
    npu: Any = getattr(sys.modules.get("torch_npu"), "npu", None)
    if device_id.driver.type == ASCEND and hasattr(npu, "set_device"):
        npu.set_device(device_id.index)


def device_properties(device: DeviceLike | None = None) -> dict[str, int | str]:
    """A device's name, PCI id, memory and limits, under the same keys on every back end."""
    return dict(_globals.DeviceProperties(as_device(device)))


def device_report() -> str:
    """Describes each back end with its devices, or why it is unusable."""
    before_driver()
    return str(_globals.DeviceReport())


def release_cache(device: DeviceLike | None = None) -> None:
    """Waits for a device, and gives the memory of dropped tensors back to its driver."""
    _globals.DeviceReleaseCache(as_device(device))


def memory_info(device: DeviceLike | None = None) -> dict[str, int]:
    """Bytes: the driver's `total` and `free`; Tenon's `used`, `cached` and `cache_limit`."""
    return dict(_globals.DeviceMemoryInfo(as_device(device)))


def set_cache_limit(size: int, device: DeviceLike | None = None) -> None:
    """Limits the bytes of dropped tensors that Tenon keeps for reuse."""
    _globals.DeviceSetCacheLimit(as_device(device), operator.index(size))


def enable_peer_access(device: DeviceLike, peer: DeviceLike) -> bool:
    """Lets `device` use the memory of `peer` directly. False if the hardware cannot."""
    ours = as_device(device)
    theirs = as_device(peer)
    if ours.type != theirs.type:
        raise ValueError(f"{name_of(ours)} and {name_of(theirs)} are not of one kind")
    return bool(_globals.DeviceEnablePeerAccess(ours, theirs.index))
