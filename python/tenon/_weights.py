"""Weights in safetensors files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from . import _globals, _torch, _types
from ._device import HOST, DeviceLike, as_device
from ._import import as_operand
from ._layout import Layout, to_tensor
from ._progress import Progress, reporting
from ._views import select

_REFUSALS = (BufferError, RuntimeError, TypeError, ValueError)


def _existing(path: str | os.PathLike[str]) -> str:
    os.stat(path)  # Raises Python's own OSError.
    return os.fsdecode(path)


class Weights:
    """An open checkpoint, of which only the headers have been read. `open_weights` makes one."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = _existing(path)
        self._handle = _globals.WeightsOpen(self._path)
        self._absolute_path = Path(self._path).absolute()

    def __reduce__(self) -> tuple[Any, ...]:
        """By its path, so that another process opens the checkpoint again."""
        return open_weights, (str(self._absolute_path),)

    def __repr__(self) -> str:
        return f"<tenon.Weights {self._path!r}>"

    def __iter__(self) -> Iterator[str]:
        """The tensors' names, as `keys` gives them."""
        return iter(self.keys())

    def __contains__(self, name: object) -> bool:
        """Whether it has a tensor of that name."""
        if not isinstance(name, str):
            return False
        try:
            self.shape(name)
        except KeyError:
            return False
        return True

    def keys(self) -> list[str]:
        """The tensors' names, in the order in which they are stored."""
        return list(_globals.WeightsKeys(self._handle))

    def shape(self, name: str) -> tuple[int, ...]:
        """A tensor's extents. An unknown name is a `KeyError`."""
        return tuple(_globals.WeightsShape(self._handle, name))

    def dtype(self, name: str) -> Any:
        """The type of a tensor's elements."""
        return _globals.WeightsDataType(self._handle, name)

    def read(
        self,
        name: str,
        index: Any = ...,
        device: DeviceLike | None = None,
        out: Any = None,
        *,
        progress: Progress = True,
    ) -> Any:
        """Reads `tensor[index]`, by NumPy's basic indexing, and no more of the file than that.

        Gives a new tensor on `device`. Or fills and gives `out`, an array of the result's shape and
        dtype, with any strides and on any device.
        """
        if out is not None and device is not None:
            raise TypeError("give `device` or `out`, and not both")
        selection = select(index, self.shape(name))
        slices = [number for part in selection.slices for number in part]
        with reporting(progress) as report:
            if out is None:
                tensor = _globals.WeightsRead(self._handle, name, slices, as_device(device), report)
                if selection.shape != selection.sliced_shape:
                    tensor = _globals.TensorReshape(tensor, selection.shape)
                return to_tensor(tensor)
            target = as_operand(out, HOST)
            shape = Layout.of(target).shape
            wanted = tuple(selection.shape)
            if shape != wanted:
                raise ValueError(f"{name!r} gives shape {wanted}, and `out` has {shape}")
            target = _globals.TensorReshape(target, selection.sliced_shape)
            _torch.torch_note_write(out)
            _globals.WeightsReadInto(self._handle, name, slices, target, report)
            return out

    def read_all(
        self, device: DeviceLike | None = None, *, progress: Progress = True
    ) -> dict[str, _types.Tensor]:
        """Reads every tensor, as `load_weights` does."""
        with reporting(progress) as report:
            tensors = _globals.WeightsReadAll(self._handle, as_device(device), report)
        return {name: to_tensor(tensor) for name, tensor in tensors.items()}


def open_weights(path: str | os.PathLike[str]) -> Weights:
    """Opens a safetensors file, an index of shards, or a folder with either. Reads no tensor."""
    return Weights(path)


def load_weights(
    path: str | os.PathLike[str], device: DeviceLike | None = None, *, progress: Progress = True
) -> dict[str, _types.Tensor]:
    """Reads every tensor of a safetensors file, an index of shards, or a folder with either.

    `progress(done, total)` is called with bytes. By default a long load shows a bar on a terminal.
    """
    return Weights(path).read_all(device, progress=progress)


def weights_metadata(path: str | os.PathLike[str]) -> dict[str, str]:
    """The metadata of a checkpoint, such as `save_weights` was given. Reads no tensor."""
    return dict(_globals.WeightsMetadata(_existing(path)))


def save_weights(
    path: str | os.PathLike[str],
    tensors: Mapping[str, Any],
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Saves arrays of any strides and devices. After a failure, `path` is as it was."""
    file = os.fsdecode(path)
    converted = {}
    for name, array in tensors.items():
        try:
            converted[name] = as_operand(array, HOST)
        except _REFUSALS as error:
            kind = next(kind for kind in _REFUSALS if isinstance(error, kind))
            raise kind(f"cannot save {name!r}: {error}") from error
    _globals.WeightsSave(file, converted, None if metadata is None else dict(metadata))
