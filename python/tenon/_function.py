"""Functions that follow Tenon's rules for arguments and streams."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from . import _globals, _native
from ._native import FUNCTION, Value
from ._object import type_name

if TYPE_CHECKING:
    import inspect

    import tvm_ffi


class _Module(Protocol):
    """What a function needs of the `Module` that it came from."""

    def __getitem__(self, name: str) -> Function: ...


class _OfInstances:
    """An attribute that instances work out when asked, and that the class has its own value for."""

    def __init__(self, compute: Callable[[Function], object], of_class: object = None) -> None:
        self.compute, self.of_class = compute, of_class

    def __get__(self, instance: Function | None, cls: type | None = None) -> Any:
        return self.of_class if instance is None else self.compute(instance)


def _name(function: Function) -> str:
    if function._export:
        return function._export[1]
    name = getattr(function._source, "__name__", None)
    if not name and _native.is_on_tenon():
        name = _globals.FunctionGetName(function._value)
    return name or "<anonymous>"


def _ask_module(function: Function, question: str) -> str | None:
    if function._export is None:
        return None
    module, name = function._export
    answer: str | None = _globals.named(f"ffi.ModuleGetFunction{question}")(module, name, True)
    return answer


def _is_python(function: Function) -> bool:
    source = function._source
    return callable(source) and not hasattr(source, "__chandle__")


def _doc(function: Function) -> str | None:
    return function._source.__doc__ if _is_python(function) else _ask_module(function, "Doc")


def _signature(function: Function) -> inspect.Signature:
    import inspect

    from ._signature import from_metadata

    if _is_python(function):
        with contextlib.suppress(ValueError):  # Some built-in functions have none.
            return inspect.signature(function._source)
    return from_metadata(_ask_module(function, "Metadata"))


class Function(_native.Callable):
    __doc__ = _OfInstances(
        _doc, "A kernel. `Function(f)` gives any `tvm_ffi` function Tenon's arguments and streams."
    )
    __name__: str = _OfInstances(_name)  # type: ignore[assignment]
    __signature__: inspect.Signature = _OfInstances(_signature)  # type: ignore[assignment]

    # What it was made from: a callable, or a module and a name.
    _source: Any = None
    _export: tuple[_Module, str] | None = None

    def __init__(self, function: Callable[..., Any]) -> None:
        self._bind(as_function(function))
        if isinstance(function, Function):
            self._source, self._export = function._source, function._export
        else:
            self._source = function

    def __tvm_ffi_object__(self) -> tvm_ffi.Function:
        function: tvm_ffi.Function = _native.to_binding(self._value)
        return function

    def __repr__(self) -> str:
        signature = self.__signature__ if _ask_module(self, "Metadata") else ""
        return f"<tenon.Function {self.__name__}{signature}>"

    def __copy__(self) -> Function:
        return _restore(type(self), self._value, vars(self))

    def __deepcopy__(self, memo: dict[int, Any]) -> Function:
        """The copy shares the kernel, and copies the attributes that a subclass has added."""
        import copy

        twin = memo[id(self)] = self.__copy__()
        added = {key: item for key, item in vars(self).items() if key not in ("_source", "_export")}
        vars(twin).update(copy.deepcopy(added, memo))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        """By its library's path and its name, or as the Python callable that it was made from."""
        if self._export is None and not _is_python(self):
            raise TypeError(f"{self!r} cannot be pickled: it did not come from a tenon.Module")
        return _unpickle, (type(self), self._export, self._source), vars(self)


def _restore(cls: type[Function], value: Value, attributes: dict[str, Any]) -> Function:
    function = _native.Callable.__new__(cls)
    function._bind(value)
    vars(function).update(attributes)
    return function


def _unpickle(cls: type[Function], export: tuple[_Module, str] | None, source: Any) -> Function:
    return _restore(cls, as_function(export[0][export[1]] if export else source), {})


def make_function(value: Value, export: tuple[_Module, str] | None = None) -> Function:
    return _restore(Function, value, {"_export": export})


def as_function(function: Callable[..., Any]) -> Value:
    if isinstance(function, Function):
        return function._value
    if callable(function) or hasattr(function, "__tvm_ffi_object__"):
        converted = _native.convert(function)
        if converted.type_index == FUNCTION:
            return converted
    raise TypeError(f"{type_name(function)} is not a function")


Function.__new__(Function)._enable_vectorcall()
