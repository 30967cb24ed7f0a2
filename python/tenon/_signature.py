"""A function's `inspect.Signature`, from its declaration or from its library's type schema."""

import json
from collections.abc import Sequence
from inspect import Parameter, Signature
from typing import Any

from . import _parameters

_PYTHON_NAMES = {
    "DLTensor*": "Tensor",
    "DataType": "dtype",
    "const char*": "str",
    "std::string": "str",
    "String": "str",
    "SmallStr": "str",
    "Bytes": "bytes",
    "SmallBytes": "bytes",
    "void*": "c_void_p",
}


class _TypeName(str):
    """An annotation that is shown without quotes."""

    __repr__ = str.__str__


def _annotation(schema: dict[str, Any]) -> _TypeName:
    name = schema["type"].removeprefix("ffi.")
    parts = [_annotation(part) for part in schema.get("args", [])]
    if name == "Optional":
        return _TypeName(" | ".join([*parts, "None"]))
    if name == "Variant":
        return _TypeName(" | ".join(parts))
    if parts and name != "Function":
        return _TypeName(f"{name}[{', '.join(parts)}]")
    return _TypeName(_PYTHON_NAMES.get(name, name))


def from_parameters(
    declared: Sequence[_parameters.Parameter], outputs: Sequence[_parameters.Parameter] = ()
) -> Signature:
    """A default that a required parameter follows, which Python forbids, goes in the annotation."""
    parameters: list[Parameter] = []
    may_have_default = True
    for each in reversed(declared):
        access = f"{each.access} " if each.access in ("out", "inout", "scratch") else ""
        annotation = access + each.type
        default = Parameter.empty
        if each.default is _parameters.REQUIRED:
            may_have_default = False
        elif may_have_default:
            default = each.default
        else:
            annotation += f" = {each.default!r}"
        parameter = Parameter(each.keyword, Parameter.POSITIONAL_OR_KEYWORD, default=default)
        parameters.insert(0, parameter.replace(annotation=_TypeName(annotation)))
    results = _TypeName(", ".join(output.type for output in outputs))
    return Signature(parameters, return_annotation=results or Signature.empty)


def from_metadata(metadata: str | None) -> Signature:
    """A schema names no parameters, so they are numbered as errors number them."""
    schema = json.loads(json.loads(metadata or "{}").get("type_schema", "{}"))
    named = schema.get("named_args", {})
    # Older releases of TVM FFI write one list, with the result first.
    types = [*named["return"], *named.get("params", [])] if named else schema.get("args")
    if not types:
        return Signature([Parameter("args", Parameter.VAR_POSITIONAL)])
    result, *annotations = map(_annotation, types)
    parameters = [
        Parameter(f"arg{position}", Parameter.POSITIONAL_ONLY, annotation=annotation)
        for position, annotation in enumerate(annotations)
    ]
    return Signature(parameters, return_annotation=result)
