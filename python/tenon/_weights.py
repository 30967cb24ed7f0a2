"""Weights in safetensors files."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from . import _globals, _order, _types
from ._device import HOST, DeviceLike, as_device
from ._import import as_operand
from ._layout import to_tensor


def _existing(path: str | os.PathLike[str]) -> str:
    os.stat(path)  # Raises Python's own OSError.
    return os.fsdecode(path)


def load_weights(
    path: str | os.PathLike[str], device: DeviceLike | None = None
) -> dict[str, _types.Tensor]:
    """Loads a safetensors file, an index of shards, or a folder with either, onto a device."""
    tensors = _globals.WeightsLoad(_existing(path), as_device(device))
    return {name: to_tensor(tensor) for name, tensor in tensors.items()}


def weights_metadata(path: str | os.PathLike[str]) -> dict[str, str]:
    return dict(_globals.WeightsMetadata(_existing(path)))


def save_weights(
    path: str | os.PathLike[str],
    tensors: Mapping[str, Any],
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Saves arrays of any strides and devices. After a failure, `path` is as it was."""
    converted = {name: as_operand(array, HOST) for name, array in tensors.items()}
    for tensor in converted.values():
        _order.before_host_read(tensor)
    _globals.WeightsSave(os.fsdecode(path), converted, None if metadata is None else dict(metadata))
