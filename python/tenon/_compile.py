"""Compiling CUDA and HIP source."""

import contextlib
import ctypes
import functools
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from . import _globals


@functools.cache
def _open_nvrtc_from_pip() -> None:
    """NVIDIA's wheels are not on the loader's path, but the library finds a copy that is open."""
    if any(map(os.environ.get, ("TENON_NVRTC_LIBRARY", "CUDA_HOME", "CUDA_PATH"))):
        return
    for folder in sys.path:
        for file in sorted(Path(folder).glob("nvidia/*/lib/libnvrtc.so.*"), reverse=True):
            with contextlib.suppress(OSError):
                ctypes.CDLL(str(file))
                return


def compile_source(source: str, architecture: str, options: Sequence[str] = ()) -> bytes:
    """Gives what `Image` loads, and needs no GPU. A failure's RuntimeError has the compiler's log.

    `architecture` is such as "sm_90a", "compute_80" for PTX, or "gfx942". It chooses the compiler.
    """
    if isinstance(options, str):
        raise TypeError("options is a list of the compiler's arguments, not a str")
    if not str(architecture).startswith("gfx"):
        _open_nvrtc_from_pip()
    return bytes(_globals.Compile(source, architecture, list(options)))
