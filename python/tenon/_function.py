"""Functions that follow Tenon's rules for arguments and streams."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from . import _globals, _native
from ._native import FUNCTION, Value
from ._object import type_name
from ._parameters import bind, declaration_of, written_positions

if TYPE_CHECKING:
    import inspect

    import tvm_ffi


class _Module(Protocol):
    """What a function needs of the `Module` that it came from."""

    def __getitem__(self, name: str) -> Function: ...


class _ComputedAttribute:
    """An attribute that instances work out when asked, and that the class has its own value for."""

    def __init__(self, compute: Callable[[Function], object], of_class: object = None) -> None:
        self.compute = compute
        self.of_class = of_class

    def __get__(self, instance: Function | None, cls: type | None = None) -> Any:
        return self.of_class if instance is None else self.compute(instance)


def _name(function: Function) -> str:
    if function._export:
        _, exported_name = function._export
        return exported_name
    name = getattr(function._source, "__name__", None)
    if not name and _native.is_on_tenon():
        name = _globals.FunctionGetName(function._value)
    return name or "<anonymous>"


def _exported(function: Function, getter: str) -> str | None:
    """The text that its library exports for a function, by the global that gets it."""
    if function._export is None:
        return None
    module, name = function._export
    text: str | None = _globals.named(getter)(module, name, True)
    return text


def _metadata(function: Function) -> str | None:
    return _exported(function, "ffi.ModuleGetFunctionMetadata")


def _is_python(function: Function) -> bool:
    source = function._source
    return callable(source) and not hasattr(source, "__chandle__")


def _doc(function: Function) -> str | None:
    if _is_python(function):
        doc: str | None = function._source.__doc__
        return doc
    return _exported(function, "ffi.ModuleGetFunctionDoc")


def _help(function: Function) -> str | None:
    """`help` shows an instance's doc and not its signature, so the doc starts with that."""
    declaration = declaration_of(function._value)
    doc = _doc(function)
    if declaration is None:
        return doc
    return f"{function.__name__}({declaration.text})" + (f"\n\n{doc}" if doc else "")


def _signature(function: Function) -> inspect.Signature:
    import inspect

    from ._signature import from_metadata, from_parameters

    if declaration := declaration_of(function._value):
        return from_parameters(declaration.parameters)
    if _is_python(function):
        with contextlib.suppress(ValueError):  # Some built-in functions have none.
            return inspect.signature(function._source)
    return from_metadata(_metadata(function))


class Function(_native.Callable):
    """A kernel. `Function(f)` gives any `tvm_ffi` function Tenon's arguments and streams."""

    __doc__ = _ComputedAttribute(_help, __doc__)
    __name__: str = _ComputedAttribute(_name)  # type: ignore[assignment]
    __signature__: inspect.Signature = _ComputedAttribute(_signature)  # type: ignore[assignment]

    # What it was made from: a callable, or a module and a name.
    _source: Any = None
    _export: tuple[_Module, str] | None = None
    # The signatures that `declare` has added since.
    _declared: tuple[str, ...] = ()

    def __init__(self, function: Callable[..., Any]) -> None:
        self._attach(as_function(function))
        if isinstance(function, Function):
            self._source = function._source
            self._export = function._export
            self._declared = function._declared
        else:
            self._source = function

    def _attach(self, value: Value) -> None:
        self._bind(value, written_positions(value))

    def __tvm_ffi_object__(self) -> tvm_ffi.Function:
        function: tvm_ffi.Function = _native.to_binding(self._value)
        return function

    def __repr__(self) -> str:
        if declaration := declaration_of(self._value):
            return f"<tenon.Function {self.__name__}({declaration.text})>"
        signature = self.__signature__ if _metadata(self) else ""
        return f"<tenon.Function {self.__name__}{signature}>"

    def __copy__(self) -> Function:
        return _restore(type(self), self._value, vars(self))

    def __deepcopy__(self, memo: dict[int, Any]) -> Function:
        """The copy shares the kernel, and copies the attributes that a subclass has added."""
        import copy

        duplicate = memo[id(self)] = self.__copy__()
        added = {key: item for key, item in vars(self).items() if key not in ("_source", "_export")}
        vars(duplicate).update(copy.deepcopy(added, memo))
        return duplicate

    def __reduce__(self) -> tuple[Any, ...]:
        """By its library's path and its name, or as the Python callable that it was made from."""
        if self._export is None and not _is_python(self):
            raise TypeError(f"{self!r} cannot be pickled: it did not come from a tenon.Module")
        return _unpickle, (type(self), self._export, self._source, self._declared), vars(self)


def _restore(cls: type[Function], value: Value, attributes: dict[str, Any]) -> Function:
    function = _native.Callable.__new__(cls)
    vars(function).update(attributes)
    function._attach(value)
    return function


def _unpickle(
    cls: type[Function],
    export: tuple[_Module, str] | None,
    source: Any,
    declared: tuple[str, ...] = (),
) -> Function:
    function = source
    if export:
        module, name = export
        function = module[name]
    for signature in declared:
        function = declare(function, signature)
    return _restore(cls, as_function(function), {})


def declare(function: Callable[..., Any], signature: str) -> Function:
    """A new function that checks each call against `signature`, and takes keywords.

    An example is "x: float32[m, n], out y: float32[m], eps: float = 1e-5".
    """
    if not isinstance(signature, str):
        raise TypeError(f"a signature is a str, not {type_name(signature)}")
    inner = Function(function)
    value = _globals.FunctionDeclare(inner._value, signature, inner.__name__)
    declared = make_function(value, inner._export)
    declared._source = inner._source
    declared._declared = (*inner._declared, signature)
    return declared


def bind_keywords(
    function: Any, args: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Any, ...]:
    """A call's arguments, with each keyword's value in its position."""
    if not keywords:
        return args
    declaration = declaration_of(function._value)
    if declaration is None:
        raise TypeError(f"{function.__name__} takes no keyword arguments: it has no signature")
    return bind(function.__name__, declaration.parameters, args, keywords)


def to_function(function: Callable[..., Any]) -> Function:
    return function if isinstance(function, Function) else Function(function)


def make_function(value: Value, export: tuple[_Module, str] | None = None) -> Function:
    return _restore(Function, value, {"_export": export})


def as_function(function: Callable[..., Any]) -> Value:
    """The runtime's function for a user's argument."""
    if isinstance(function, Function):
        return function._value
    if callable(function) or hasattr(function, "__tvm_ffi_object__"):
        converted = _native.convert(function)
        if converted.type_index == FUNCTION:
            return converted
    raise TypeError(f"{type_name(function)} is not a function")


Function.__new__(Function)._enable_vectorcall()
