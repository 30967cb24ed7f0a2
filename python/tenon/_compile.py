"""Compiling CUDA and HIP source to an image."""

import os
import sys
from collections.abc import Sequence

from . import _globals, _native


def package_folders() -> list[str]:
    """`sys.path`, with absolute paths."""
    return [os.path.abspath(folder) for folder in sys.path if isinstance(folder, str)]


def share_package_folders() -> None:
    """Tells the library where to find the vendors' wheels, which hold compilers."""
    if _native.is_on_tenon():
        _globals.SetPackageFolders([os.fsencode(folder) for folder in package_folders()])


def compile_source(source: str, architecture: str, options: Sequence[str] = ()) -> bytes:
    """Compiles CUDA or HIP source to the bytes that `Image` loads. It needs no GPU.

    `architecture` is such as "sm_90a", "compute_80" for PTX, or "gfx942". It chooses the compiler.
    A failure's `RuntimeError` has the compiler's log.
    """
    if isinstance(options, str):
        raise TypeError("options is a list of the compiler's arguments, not a str")
    share_package_folders()
    return bytes(_globals.Compile(source, architecture, list(options)))


# A library that holds source is compiled at its first launch, with no call from here.
share_package_folders()
