"""Device code, and launching its kernels directly."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import _globals
from ._device import DeviceLike, as_place, name_of
from ._native import Value
from ._object import Object, type_name
from ._stream import StreamLike, as_stream, following
from ._tensor import ShapeLike, as_ints


class Image(Object):
    """PTX, a cubin, a fatbin, an hsaco or an offload bundle, loaded on one GPU."""

    def __init__(
        self, data: bytes | bytearray | memoryview | str, device: DeviceLike | None = None
    ) -> None:
        if not isinstance(data, bytes | bytearray | memoryview | str):
            raise TypeError(f"an image is bytes or PTX text, not {type_name(data)}")
        self._place = as_place(device)
        code = data.encode() if isinstance(data, str) else bytes(data)
        self._value = _globals.ImageLoad(Value.device(*self._place), code)

    def __repr__(self) -> str:
        return f"<tenon.Image on {name_of(self._place)}>"

    def kernel(self, name: str, parameters: str | Sequence[str]) -> Kernel:
        """`parameters` lists its types, as in "pointer, pointer, int32, float32"."""
        return Kernel(self, name, parameters)


class Kernel(Object):
    """One kernel of an image, which it keeps loaded."""

    def __init__(self, image: Image, name: str, parameters: str | Sequence[str]) -> None:
        types = parameters if isinstance(parameters, str) else ", ".join(parameters)
        self._value = _globals.ImageGetKernel(image, name, types)
        self._place, self._declaration = image._place, f"{name}({types})"

    def __repr__(self) -> str:
        return f"<tenon.Kernel {self._declaration} on {name_of(self._place)}>"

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
        """Queues it on `stream`, or else on this thread's current one. Sizes have 1 to 3 axes."""
        attributes: dict[str, object] = {}
        if cluster is not None:
            attributes["cluster"] = as_ints(cluster)
        if cooperative:
            attributes["cooperative"] = True
        if programmatic_serialization:
            attributes["programmatic_serialization"] = True
        target = as_stream(stream, self._place)
        launch = (
            self._value,
            target,
            as_ints(grid),
            as_ints(block),
            shared_bytes,
            attributes or None,
        )
        with following(target):
            _globals.KernelLaunch(*launch, *args, skip=len(launch))
