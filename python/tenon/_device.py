"""Finding and naming devices."""

from __future__ import annotations

import contextlib
import operator
import sys
from typing import Any, TypeAlias

from . import _globals, _native, _types
from ._first_use import binding
from ._native import ASCEND, CPU, CUDA, ROCM, Value
from ._neighbours import before_driver
from ._object import is_instance, type_name

DeviceLike: TypeAlias = str | Any
"""A `Device`, a name such as "cuda:1", or PyTorch's, JAX's or CuPy's device object."""

Place: TypeAlias = tuple[int, int]
"""DLPack's device type, and an id. Unlike a `Device`, it needs no binding."""

HOST: Place = (CPU, 0)


def to_device(place: Place) -> _types.Device:
    device: _types.Device = binding().device(*place)
    return device


def name_of(place: Place) -> str:
    return str(_globals.DeviceName(Value.device(*place)) if _native.is_on_tenon() else place)


def _from_name(name: str) -> Place:
    """The binding knows more names, for devices that Tenon does not drive."""
    if not _native.is_on_tenon():
        return _place_of(binding().device(name))
    try:
        place: Place = _globals.DeviceFromName(name)
    except ValueError:
        with contextlib.suppress(ValueError):
            return _place_of(binding().device(name))
        raise
    return place


def _from_torch(torch: Any, device: Any) -> Place:
    # Built for HIP, it still calls its devices "cuda". With no index it means the current one.
    kind, _ = _from_name("rocm" if device.type == "cuda" and torch.version.hip else device.type)
    if device.index is not None or kind == CPU:
        return kind, device.index or 0
    return kind, _globals.DeviceGetCurrent(kind)


def _from_jax(device: Any) -> Place:
    if device.platform == "cpu":
        return HOST
    is_hip = "rocm" in device.client.platform_version.lower()
    name = ("rocm" if is_hip else "cuda") if device.platform == "gpu" else device.platform
    return _from_name(name)[0], device.local_hardware_id


def framework_place(value: Any) -> Place | None:
    """Of PyTorch's, JAX's or CuPy's device object. Otherwise None."""
    if is_instance(value, "torch", "device"):
        return _from_torch(sys.modules["torch"], value)
    if is_instance(value, "jax", "Device"):
        return _from_jax(value)
    if is_instance(value, "cupy.cuda", "Device"):
        return ROCM if sys.modules["cupy.cuda"].runtime.is_hip else CUDA, value.id
    return None


def as_place(device: DeviceLike | None) -> Place:
    if device is None:
        before_driver()
        default: Place = _globals.DeviceDefault()
        return default
    place = _place_of(device)
    before_driver(_native.driver_of(place[0]))
    return place


def _place_of(device: DeviceLike) -> Place:
    if isinstance(device, str):
        return _from_name(device)
    if is_instance(device, "tvm_ffi.core", "Device"):
        known: Any = device
        return known.dlpack_device_type(), known.index
    if place := framework_place(device):
        return place
    raise TypeError(f"a device is a Device or a name such as 'cuda:0', not {type_name(device)}")


def as_device(device: DeviceLike | None) -> Value:
    return Value.device(*as_place(device))


def framework_gpu_type(what: str) -> int:
    """What a framework means by "cuda", since those built for HIP use that name too."""
    before_driver(ROCM)
    has_hip, has_cuda = (_globals.DeviceCount(kind) > 0 for kind in (ROCM, CUDA))
    if has_hip and has_cuda:
        raise ValueError(f"the {what} could be HIP's or CUDA's: pass `device`")
    return ROCM if has_hip else CUDA


def default_device() -> _types.Device:
    """The device that TENON_DEVICE names, or else the first that `devices()` lists."""
    return to_device(as_place(None))


def devices() -> list[_types.Device]:
    """Every usable device: HIP's, CUDA's, Ascend's, then the CPU."""
    before_driver()
    return list(map(to_device, _globals.DeviceList()))


def current_device(kind: DeviceLike | None = None) -> _types.Device:
    """This thread's current device of a kind such as "cuda", as drivers and frameworks see it."""
    device_type, _ = as_place(kind)
    return to_device((device_type, _globals.DeviceGetCurrent(device_type)))


def set_current_device(device: DeviceLike) -> None:
    """For kernels that are called on no stream. A stream makes its own device current."""
    place = as_place(device)
    _globals.DeviceSetCurrent(Value.device(*place))
    # torch_npu remembers each thread's device, and would go on as if it had not changed.
    npu: Any = getattr(sys.modules.get("torch_npu"), "npu", None)
    if _native.driver_of(place[0]) == ASCEND and hasattr(npu, "set_device"):
        npu.set_device(place[1])


def device_properties(device: DeviceLike | None = None) -> dict[str, int | str]:
    """A device's name, PCI id, memory and limits, under the same keys on every back end."""
    return dict(_globals.DeviceProperties(as_device(device)))


def device_report() -> str:
    """Each back end with its devices, or why it is unusable."""
    before_driver()
    return str(_globals.DeviceReport())


def release_cache(device: DeviceLike | None = None) -> None:
    """Waits for a device, and gives the memory of dropped tensors back to its driver."""
    _globals.DeviceReleaseCache(as_device(device))


def memory_info(device: DeviceLike | None = None) -> dict[str, int]:
    """Bytes: the driver's `total` and `free`; Tenon's `used`, `cached` and `cache_limit`."""
    return dict(_globals.DeviceMemoryInfo(as_device(device)))


def set_cache_limit(size: int, device: DeviceLike | None = None) -> None:
    """How many bytes of dropped tensors Tenon may keep for reuse. It is 256 MiB at first."""
    _globals.DeviceSetCacheLimit(as_device(device), operator.index(size))


def enable_peer_access(device: DeviceLike, peer: DeviceLike) -> bool:
    """Lets `device` use the memory of `peer` directly. False if the hardware cannot."""
    ours, theirs = as_place(device), as_place(peer)
    if ours[0] != theirs[0]:
        raise ValueError(f"{name_of(ours)} and {name_of(theirs)} are not of one kind")
    return bool(_globals.DeviceEnablePeerAccess(Value.device(*ours), theirs[1]))
