"""A declared function's parameters, as the runtime has parsed them."""

from __future__ import annotations

import functools
import keyword
from collections.abc import Mapping, Sequence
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
    in_python = fields["name"] + "_" * keyword.iskeyword(fields["name"])
    return Parameter(keyword=in_python, **fields)._replace(
        axes=tuple(axes), dtypes=tuple(fields.get("dtypes", ()))
    )


@functools.lru_cache(1024)
def _parse(text: str) -> Declaration:
    parts = _globals.SignatureDescribe(text)
    return Declaration(text, tuple(parts["devices"]), tuple(map(_parameter, parts["parameters"])))


def declaration_of(function: Value) -> Declaration | None:
    text = _globals.FunctionGetSignature(function) if _native.is_on_tenon() else None
    return None if text is None else _parse(text)


def written_positions(function: Value) -> int | None:
    """A bit for each argument that the function is declared to write, if it is declared."""
    declaration = declaration_of(function)
    if declaration is None:
        return None
    return sum(it.is_written << at for at, it in enumerate(declaration.parameters))


def bind(
    function: str, parameters: Sequence[Parameter], args: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[Any, ...]:
    """One argument for each parameter, in their order."""
    names = [parameter.keyword for parameter in parameters]
    if len(args) > len(names):
        most = f"{len(names)} argument{'s' * (len(names) != 1)}"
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
