"""A declared function's parameters, as the runtime has parsed them."""

from __future__ import annotations

import functools
import keyword
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from . import _globals, _native
from ._native import Value


class _Required:
    """The default of a parameter that has none."""


REQUIRED: Any = _Required()


class Formula(NamedTuple):
    """An axis whose extent is `name * times / over + plus`."""

    name: str
    times: int
    over: int
    plus: int


class Parameter(NamedTuple):
    """docs/reference/signatures.md describes the fields.

    Those from `dtype_variable` on are a tensor's.
    """

    name: str
    keyword: str
    """Its name in Python, where `lambda` becomes `lambda_`."""
    access: str
    kind: str
    type: str
    default: Any = REQUIRED
    dtype_variable: str | None = None
    dtypes: tuple[str, ...] = ()
    leading_axes: bool = False
    axes: tuple[Formula | int | None, ...] = ()
    layout: str = "contiguous"
    alignment: int | None = None
    host: bool = False

    @property
    def is_written(self) -> bool:
        return self.access != "read"

    def takes(self, dtype: str) -> bool:
        return not self.dtypes or dtype in self.dtypes


class Declaration(NamedTuple):
    text: str
    devices: tuple[str, ...]
    parameters: tuple[Parameter, ...]


def _parameter(fields: dict[str, Any]) -> Parameter:
    axes = [Formula(*axis) if isinstance(axis, list) else axis for axis in fields.get("axes", ())]
    name = fields["name"]
    parameter = Parameter(keyword=f"{name}_" if keyword.iskeyword(name) else name, **fields)
    return parameter._replace(axes=tuple(axes), dtypes=tuple(parameter.dtypes))


@functools.lru_cache(1024)
def _parse(text: str) -> Declaration:
    parts = _globals.SignatureDescribe(text)
    return Declaration(text, tuple(parts["devices"]), tuple(map(_parameter, parts["parameters"])))


def declaration_of(function: Value) -> Declaration | None:
    text = _globals.FunctionGetSignature(function) if _native.is_on_tenon() else None
    return None if text is None else _parse(text)


def bit_mask(flags: Iterable[bool]) -> int:
    """An int with a bit for the position of each true flag, as the extension takes sets."""
    return sum(1 << position for position, flag in enumerate(flags) if flag)


def written_positions(function: Value) -> int | None:
    """A bit for each argument that the function is declared to write, if it is declared."""
    declaration = declaration_of(function)
    if declaration is None:
        return None
    return bit_mask(parameter.is_written for parameter in declaration.parameters)


def bind(
    function: str, parameters: Sequence[Parameter], args: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[Any, ...]:
    """One argument for each parameter, in their order."""
    names = [parameter.keyword for parameter in parameters]
    if len(args) > len(names):
        most = "1 argument" if len(names) == 1 else f"{len(names)} arguments"
        raise TypeError(f"{function}: it takes {most}, not {len(args)} ({', '.join(names)})")
    for name in keywords:
        if name not in names:
            raise TypeError(f"{function}: it has no parameter {name}, only {', '.join(names)}")
        if name in names[: len(args)]:
            raise TypeError(f"{function}: {name} is given twice")
    bound = list(args)
    for position in range(len(args), len(names)):
        value = keywords.get(names[position], parameters[position].default)
        # PyTorch 2.8 cannot trace `is` on a symbolic number.
        if isinstance(value, _Required):
            raise TypeError(f"{function}: {names[position]} is missing")
        bound.append(value)
    return tuple(bound)
