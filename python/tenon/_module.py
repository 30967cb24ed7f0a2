"""Kernel libraries."""

from __future__ import annotations

import contextlib
import ctypes
import os
from typing import TYPE_CHECKING, Any

from . import _fingerprint, _globals, _native
from ._errors import error_class
from ._function import Function, make_function
from ._object import Object, is_instance, type_name

if TYPE_CHECKING:
    import tvm_ffi


def _load_on_stock(path: str) -> _native.Value:
    # That library binds each symbol at its first use, where a missing one ends the process.
    try:
        ctypes.CDLL(path)
    except OSError as error:
        if "undefined symbol: Tenon" in str(error):
            _native.require_tenon(path)
        raise RuntimeError(f"cannot load {path}: {error}") from None
    module: _native.Value = _globals.named("ffi.ModuleLoadFromFile")(path)
    return module


def _load(path: str) -> _native.Value:
    try:
        if _native.is_on_tenon():
            module: _native.Value = _globals.ModuleLoad(path)
            return module
        return _load_on_stock(os.path.abspath(path) if os.path.exists(path) else path)
    except RuntimeError as error:
        if os.path.exists(path) or isinstance(error, OSError):
            raise
        raise error_class("FileNotFoundError")(str(error)) from None


class Module(Object):
    """A loaded library. Its functions are its attributes, and also its items."""

    __iter__ = None
    """It is not iterable, though Python would otherwise try `module[0]`."""
    # Private names are mangled, so that they hide no function. Pickles have them too.
    __path: str | None = None
    __file: _fingerprint.Identity | None = None

    def __init__(self, module: tvm_ffi.Module) -> None:
        """Gives the functions of a `tvm_ffi` module Tenon's arguments and streams."""
        if not is_instance(module, "tvm_ffi", "Module"):
            raise TypeError(f"{type_name(module)} is not a module: open a file with load_module")
        self._value = _native.convert(module)

    def __load(self, path: str) -> None:
        self.__file = _fingerprint.identity(path)
        self._value = _load(path)
        # A name that is no file here was found by the system's loader, in its own folders.
        self.__path = os.path.abspath(path) if os.path.exists(path) else path

    def __contains__(self, name: str) -> bool:
        """Whether it has a function of that name."""
        if not isinstance(name, str):
            raise TypeError(f"a function's name is a str, not {type_name(name)}")
        return bool(_globals.named("ffi.ModuleImplementsFunction")(self._value, name, True))

    def __look_up(self, name: str) -> _native.Value:
        function: _native.Value
        if _native.is_on_tenon():
            function = _globals.ModuleGetFunction(self._value, name)
        elif f"_signature_{name}" in self:
            # Its kernel relies on checks that the stock library would not make.
            what = f"the declared function {name!r}"
            function = _native.convert(lambda *_: _native.require_tenon(what))
        else:
            function = _globals.named("ffi.ModuleGetFunction")(self._value, name, True)
        return function

    def __getitem__(self, name: str) -> Function:
        """The function of that name, or a `KeyError`."""
        if name not in self:
            raise KeyError(f"the module has no function {name!r}")
        function = self.__look_up(name)
        # The function gets a copy with no cached functions, so that the two make no cycle.
        return make_function(function, (self.__bare_copy(Module), name))

    def __getattr__(self, name: str) -> Function:
        if name.startswith("__") or name == "_value":
            raise AttributeError(name)
        if name not in self:
            raise AttributeError(f"the module has no function {name!r}")
        function = vars(self)[name] = self[name]
        return function

    def __dir__(self) -> list[str]:
        names = set(super().__dir__())
        with contextlib.suppress(RuntimeError, TypeError):  # Not every kind of module has a list.
            names.update(_globals.ModuleListFunctions(self._value))
        return sorted(names)

    def __repr__(self) -> str:
        kind = _globals.named("ffi.ModuleGetKind")(self._value)
        return f"<tenon.Module {self.__path!r}>" if self.__path else f"<tenon.Module ({kind})>"

    def __bare_copy(self, cls: type[Module]) -> Module:
        duplicate = object.__new__(cls)
        duplicate._value = self._value
        duplicate.__path = self.__path
        duplicate.__file = self.__file
        return duplicate

    def __attributes(self) -> dict[str, Any]:
        """Those that can be copied and pickled."""
        return {key: item for key, item in vars(self).items() if key != "_value"}

    def __copy__(self) -> Module:
        duplicate = self.__bare_copy(type(self))
        vars(duplicate).update(self.__attributes())
        return duplicate

    def __deepcopy__(self, memo: dict[int, Any]) -> Module:
        import copy

        duplicate = memo[id(self)] = self.__bare_copy(type(self))
        vars(duplicate).update(copy.deepcopy(self.__attributes(), memo))
        return duplicate

    def __getstate__(self) -> dict[str, Any]:
        """A module is pickled by its path and its file's digest, and loaded again."""
        if self.__path is None:
            raise TypeError(f"{self!r} cannot be pickled: it did not come from load_module")
        digest = _fingerprint.digest_of_loaded(self.__path, self.__file)
        return {**self.__attributes(), "_Module__digest": digest}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        digest = vars(self).pop("_Module__digest", None)
        _fingerprint.require_unchanged(state["_Module__path"], digest)
        self.__load(state["_Module__path"])


def library_identity(module: object) -> object:
    """Equal for two loads of one file. It is no method, which would hide a library's function."""
    fields = vars(module)
    return fields.get("_Module__file") or fields.get("_Module__path") or fields["_value"]


def load_module(path: str | os.PathLike[str]) -> Module:
    """Loads a kernel library. A missing file or symbol is an error that names it."""
    module = Module.__new__(Module)
    module.__setstate__({"_Module__path": os.fsdecode(path)})
    return module
