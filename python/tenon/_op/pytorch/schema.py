"""An operator's signature, in the form of PyTorch's dispatcher."""

import math

from ..._parameters import REQUIRED, Parameter
from ..definition import Definition

_SCHEMA_TYPES = {
    "tensor": "Tensor",
    "int": "SymInt",
    "float": "float",
    "bool": "bool",
    "str": "str",
}


def _default_in_schema(parameter: Parameter) -> str | None:
    """None if it has no default, or one that a schema cannot spell."""
    default = parameter.default
    if isinstance(default, str):
        return f'"{default}"' if default.isascii() and default.isidentifier() else None
    is_infinite = isinstance(default, float) and math.isinf(default)
    return repr(default) if default is not REQUIRED and not is_infinite else None


def schema(definition: Definition) -> str:
    """Such as "(Tensor x, Tensor(a1!) y, float eps=1e-05) -> (Tensor)"."""
    arguments: list[str] = []
    # Only the last arguments can have defaults.
    may_have_default = True
    for position, parameter in reversed(list(enumerate(definition.inputs))):
        alias = f"(a{position}!)" if parameter.access == "inout" else ""
        optional = "?" if parameter.default is None else ""
        name = parameter.keyword if parameter.name.isascii() else f"argument{position}"
        default = _default_in_schema(parameter) if may_have_default else None
        may_have_default = default is not None
        declared = f"{_SCHEMA_TYPES[parameter.kind]}{alias}{optional} {name}"
        arguments.insert(0, f"{declared}={default}" if default else declared)
    results = ", ".join(["Tensor"] * len(definition.outputs))
    return f"({', '.join(arguments)}) -> ({results})"
