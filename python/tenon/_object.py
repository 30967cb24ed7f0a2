"""What the package's classes share."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from . import _native

if TYPE_CHECKING:
    import tvm_ffi


def type_name(value: object) -> str:
    kind = type(value)
    return f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")


def is_subclass(cls: type, module: str, name: str) -> bool:
    """Does not import the module, and works while another thread is half way through that."""
    return issubclass(cls, getattr(sys.modules.get(module), name, ()))


def is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


class Object:
    """Stands for one of the runtime's objects, in Tenon's calls and in the binding's."""

    _value: _native.Value

    def __tvm_ffi_object__(self) -> tvm_ffi.Object:
        wrapped: tvm_ffi.Object = _native.to_binding(self._value)
        return wrapped

    def _as_argument(self) -> _native.Value:
        """What a kernel gets for it."""
        return self._value
