"""Tells whether two definitions of an operator are equal, as when a notebook's cell runs twice."""

from __future__ import annotations

import functools
from types import CellType, FunctionType, MethodType
from typing import Any

from .._function import Function
from .._module import library_identity
from .definition import Definition

_COMPARED_BY_VALUE = (bool, int, float, str, bytes, MethodType)


def are_equal(first: Any, second: Any, assumed: frozenset[tuple[int, int]] = frozenset()) -> bool:
    """Whether two definitions, or two of their parts, are certain to behave alike.

    `assumed` has the ids of the pairs that are being compared, since a closure may hold itself.
    """
    pair = (id(first), id(second))
    if first is second or pair in assumed:
        return True
    if type(first) is not type(second):
        return False
    if isinstance(first, _COMPARED_BY_VALUE):
        return bool(first == second)
    if isinstance(first, FunctionType) and first.__code__ != second.__code__:
        return False
    first_parts = _parts(first)
    second_parts = _parts(second)
    if first_parts is None or second_parts is None or len(first_parts) != len(second_parts):
        return False
    parts = zip(first_parts, second_parts, strict=True)
    return all(are_equal(one, other, assumed | {pair}) for one, other in parts)


def _parts(value: Any) -> tuple[Any, ...] | None:
    """What decides a value's behaviour. None if it has state, and so equals only itself."""
    if isinstance(value, tuple):
        return value
    if isinstance(value, Definition):
        kernels = [(kernel.text, kernel.function) for kernel in value.kernels]
        return value.backward, value.save_outputs, *kernels
    if isinstance(value, Function):
        if value._export is None:
            return value._declared, value._value if value._source is None else value._source
        module, name = value._export
        return value._declared, library_identity(module), name
    if isinstance(value, FunctionType):
        keyword_defaults = tuple((value.__kwdefaults__ or {}).items())
        return value.__globals__, value.__defaults__, keyword_defaults, value.__closure__
    if isinstance(value, CellType):
        try:
            return (value.cell_contents,)
        except ValueError:  # Its variable has no value yet.
            return None
    if isinstance(value, functools.partial):
        return value.func, value.args, tuple(value.keywords.items())
    # An operator, whose class cannot be imported here without a cycle.
    definition = getattr(value, "_definition", None)
    return (definition,) if isinstance(definition, Definition) else None
