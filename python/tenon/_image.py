"""Device code, and launching its kernels directly."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from . import _globals
from ._device import DeviceLike, as_device, name_of
from ._function import Function, as_function, make_function
from ._native import Value
from ._object import Object, type_name
from ._stream_like import StreamLike, as_stream, on_stream
from ._tensor import ShapeLike, as_ints, from_dlpack

GridLike: TypeAlias = ShapeLike | Callable[..., ShapeLike]
"""1 to 3 sizes, or a function that gives them from a call's arguments."""


def as_grid(grid: GridLike) -> Value | list[int]:
    if callable(grid):
        return as_function(lambda *args: as_ints(grid(*args)))
    return as_ints(grid)


def _attributes(
    cluster: ShapeLike | None, cooperative: bool, programmatic_serialization: bool
) -> dict[str, object] | None:
    attributes: dict[str, object] = {}
    if cluster is not None:
        attributes["cluster"] = as_ints(cluster)
    if cooperative:
        attributes["cooperative"] = True
    if programmatic_serialization:
        attributes["programmatic_serialization"] = True
    return attributes or None


def tensor_map(tensor: Any, options: str) -> bytes:
    """The 128 bytes of a CUDA tensor map, from options such as "box=64x64 swizzle=128".

    They hold only the tensor's address. A `tensor_map(...)` parameter takes the tensor itself.
    """
    return bytes(_globals.TensorMap(from_dlpack(tensor), options))


class Image(Object):
    """PTX, a cubin, a fatbin, an hsaco or an offload bundle, loaded on one GPU."""

    def __init__(
        self, data: bytes | bytearray | memoryview | str, device: DeviceLike | None = None
    ) -> None:
        if not isinstance(data, bytes | bytearray | memoryview | str):
            raise TypeError(f"an image is bytes or PTX text, not {type_name(data)}")
        self._device = as_device(device)
        code = data.encode() if isinstance(data, str) else bytes(data)
        self._value = _globals.ImageLoad(self._device, code)

    def __repr__(self) -> str:
        return f"<tenon.Image on {name_of(self._device)}>"

    @property
    def handle(self) -> int:
        """The driver's own module, which is valid while this object lives."""
        return int(_globals.ImageGetNative(self._value))

    def kernel(self, name: str, parameters: str | Sequence[str]) -> Kernel:
        """Finds a kernel by its C or C++ name. `parameters` are types, as in "pointer, int32"."""
        return Kernel(self, name, parameters)


class Kernel(Object):
    """One kernel of an image, which it keeps loaded."""

    def __init__(self, image: Image, name: str, parameters: str | Sequence[str]) -> None:
        types = parameters if isinstance(parameters, str) else ", ".join(parameters)
        self._value = _globals.ImageGetKernel(image, name, types)
        self._device = image._device
        self._declaration = f"{name}({types})"

    def __repr__(self) -> str:
        return f"<tenon.Kernel {self._declaration} on {name_of(self._device)}>"

    @property
    def handle(self) -> int:
        """The driver's own function, which is valid while this object lives."""
        return int(_globals.KernelGetNative(self._value))

    def launch(
        self,
        grid: ShapeLike,
        block: ShapeLike,
        *args: Any,
        stream: StreamLike | None = None,
        shared_bytes: int = 0,
        cluster: ShapeLike | None = None,
        cooperative: bool = False,
        programmatic_serialization: bool = False,
    ) -> None:
        """Queues it on `stream`, or else on this task's current one. Sizes have 1 to 3 axes."""
        target = as_stream(stream, self._device)
        attributes = _attributes(cluster, cooperative, programmatic_serialization)
        launch = (self._value, target, as_ints(grid), as_ints(block), shared_bytes, attributes)
        with on_stream(target):
            _globals.KernelLaunch(*launch, *args, skip=len(launch))

    def bind(
        self,
        grid: GridLike,
        block: ShapeLike,
        *,
        shared_bytes: int = 0,
        cluster: ShapeLike | None = None,
        cooperative: bool = False,
        programmatic_serialization: bool = False,
    ) -> Function:
        """A function of the kernel's arguments. `grid` may be a function of the same ones."""
        attributes = _attributes(cluster, cooperative, programmatic_serialization)
        bound = _globals.KernelBind(
            self._value, as_grid(grid), as_ints(block), shared_bytes, attributes
        )
        return make_function(bound)
