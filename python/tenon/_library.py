"""Opens Tenon's library, and has the stock `tvm_ffi` package find it in place of its own.

`tenon run` and `tenon enable` load this file by its path, so it imports only the standard library,
and works on every Python that the binding does.
"""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

NAME = "libtvm_ffi.so"
PACKAGE = Path(__file__).absolute().parent
LIBRARY = PACKAGE / "lib" / NAME


def _file_of(library: ctypes.CDLL) -> Path:
    info = (ctypes.c_char_p * 4)()  # A Dl_info, which starts with the file's name.
    library.dladdr(library.TVMFFIFunctionCall, info)
    return Path(os.fsdecode(info[0] or NAME))


def _open(accept_stock: bool) -> Path:
    try:
        # The loader matches this against the SONAME of each library that it has.
        present = ctypes.CDLL(NAME, os.RTLD_NOLOAD)
    except OSError:
        try:
            ctypes.CDLL(str(LIBRARY), os.RTLD_GLOBAL)
        except OSError as error:
            raise ImportError(f"could not open Tenon's library: {error}") from error
        return LIBRARY
    if not accept_stock and not hasattr(present, "TenonModuleLoad"):
        raise ImportError(
            f"Apache TVM FFI's own library is already loaded ({_file_of(present)}), and a process "
            "can hold only one. Look for it in LD_PRELOAD, and in the environment's .pth files."
        )
    # Kernels and the package's extension take its functions from the global scope.
    ctypes.CDLL(NAME, os.RTLD_NOLOAD | os.RTLD_GLOBAL)
    return _file_of(present)


class _Redirect:
    """An import hook that amends `tvm_ffi.libinfo`, in memory, as soon as it has run."""

    def __init__(self, library: Path) -> None:
        self.library = library

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == "tvm_ffi.libinfo" else None
        if spec is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_amend(module: ModuleType) -> None:
                execute(module)
                self.amend(module)

            loader.exec_module = execute_and_amend
        return spec

    def amend(self, libinfo: Any) -> None:
        find = getattr(libinfo, "_find_library_by_basename", None)
        if find is None:
            raise ImportError(
                f"Tenon cannot redirect the tvm_ffi in {Path(libinfo.__file__).parent}: "
                "install a release of apache-tvm-ffi from 0.1.9 to 0.1.16"
            )

        def find_ours(package: str, target_name: str, *args: Any, **kwargs: Any) -> Any:
            if target_name == "tvm_ffi":
                return self.library
            return find(package, target_name, *args, **kwargs)

        libinfo._find_library_by_basename = find_ours


def load(accept_stock: bool = False) -> None:
    """A library that the process has already is kept. The stock one is an error unless accepted."""
    redirect = _Redirect(_open(accept_stock))
    if "tvm_ffi.core" in sys.modules:
        return  # The binding has opened that library already.
    sys.meta_path.insert(0, redirect)
    # The binding's `config` command imports this module without opening any library.
    if libinfo := sys.modules.get("tvm_ffi.libinfo"):
        redirect.amend(libinfo)
