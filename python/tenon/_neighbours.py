"""Lets a framework start a vendor's runtime before Tenon does, where the other order breaks it."""

import functools
import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path

from ._native import ASCEND, ROCM


@functools.cache
def _torch_brings_hip() -> bool:
    spec = PathFinder.find_spec("torch")
    folder = Path(spec.origin).with_name("lib") if spec and spec.origin else None
    names = ("libamdhip64.so", "libtorch_hip.so")
    return folder is not None and any((folder / name).exists() for name in names)


def before_driver(device_type: int | None = None) -> None:
    """Call this before anything that may start that type's driver. None is any type."""
    # PyTorch's ROCm wheels have a HIP runtime of their own, and Tenon uses the one that is loaded.
    # Before that import, Tenon would find none, or another one that refuses PyTorch's streams.
    may_import = "torch" not in sys.modules and not os.environ.get("TENON_HIP_LIBRARY")
    if device_type in (None, ROCM) and may_import and _torch_brings_hip():
        import_module("torch")
    # torch_npu fails unless it is the first to initialise ACL.
    if device_type in (None, ASCEND) and (npu := sys.modules.get("torch_npu")):
        npu.npu.init()
