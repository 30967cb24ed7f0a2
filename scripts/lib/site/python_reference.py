"""The reference of the Python package, read from its source, so that nothing need be built."""

from pathlib import Path
from typing import Any

import griffe  # type: ignore[import-not-found]

# The class of the package's tensors is made at run time, from these.
TENSOR_BASES = ["_export.Exports", "_tensor_methods.Methods", "_views.Views"]


def entry(kind: str, head: str, item: Any, members: str = "") -> str:
    """A directive of Sphinx's Python domain. A class's fence is longer, to hold its members'."""
    fence = "`" * (5 if kind == "class" else 4)
    doc = item.docstring.value if item.docstring else ""
    return f"{fence}{{py:{kind}}} {head}\n\n{doc}\n\n{members}{fence}\n\n"


def signature(name: str, function: Any) -> str:
    return str(function.signature(name=name)).replace("(self, ", "(").replace("(self)", "()")


def member_entry(name: str, member: Any) -> str:
    if member.is_function:
        is_static = member.labels & {"staticmethod", "classmethod"}
        return entry("staticmethod" if is_static else "method", signature(name, member), member)
    return entry("attribute", name, member)


def class_entry(name: str, item: Any, bases: list[Any]) -> str:
    members = {key: member for base in bases for key, member in base.all_members.items()}
    head = signature(name, members["__init__"]) if "__init__" in members else name
    listed = [
        member_entry(key, member)
        for key, member in members.items()
        if not key.startswith("_") or (key.endswith("__") and member.docstring)
    ]
    return entry("class", head.removesuffix(" -> None"), item, "".join(listed))


def page(folder: Path) -> str:
    package = griffe.load("tenon", search_paths=[folder], allow_inspection=False)
    classes = functions = ""
    for name in package.exports:
        if name == "Device":
            classes += "```{py:class} Device\n\nThe class `tvm_ffi.Device`.\n```\n\n"
            continue
        item = package[name].final_target
        if item.is_function:
            functions += entry("function", signature(name, item), item)
        elif name == "Tensor":
            classes += class_entry(name, item, [package[base] for base in TENSOR_BASES])
        else:
            classes += class_entry(name, item, [item])
    module = "```{py:module} tenon\n```"
    return f"# Python API\n\n{module}\n\n## Functions\n\n{functions}## Classes\n\n{classes}"
