"""The reference of the Python package, read from its source, so that nothing need be built."""

import re
from pathlib import Path
from typing import Any

import griffe  # type: ignore[import-not-found]

# The class of the package's tensors is made at run time, from these.
TENSOR_BASES = ["_export.Exports", "_tensor_methods.Methods", "_views.Views"]
# These classes are another package's.
CLASS_DOCS = {
    "Device": "The class `tvm_ffi.Device`.",
    "Tensor": "The class `tvm_ffi.Tensor`. Every tensor is of a subclass, which adds these.",
}
# The special methods that are listed, where a class has them.
PROTOCOLS = r"__(call|getitem|iter|len|contains|enter|await|array|dlpack|cuda_\w+)__"


def entry(kind: str, head: str, body: str) -> str:
    """A directive of Sphinx's Python domain. A class's fence is longer, to hold its members'."""
    fence = "`" * (5 if kind == "class" else 4)
    return f"{fence}{{py:{kind}}} {head}\n\n{body}\n\n{fence}\n\n"


def docstring(item: Any) -> str:
    return item.docstring.value if item.docstring else ""


def signature(name: str, function: Any) -> str:
    """As a caller sees it: with no `self`, and with the public names of types."""
    text = re.sub(r"\((self|cls)\b(, )?", "(", function.signature(name=name))
    return text.replace("_types.", "")


def member_entry(name: str, member: Any) -> str:
    if member.is_function:
        is_static = member.labels & {"staticmethod", "classmethod"}
        kind = "staticmethod" if is_static else "method"
        return entry(kind, signature(name, member), docstring(member))
    return entry("attribute", name, docstring(member))


def class_entry(name: str, item: Any, bases: list[Any]) -> str:
    members = {key: member for base in bases for key, member in base.all_members.items()}
    head = name
    doc = CLASS_DOCS.get(name) or docstring(item)
    if "__init__" in members:
        head = signature(name, members["__init__"]).removesuffix(" -> None")
        doc += "\n\n" + docstring(members["__init__"])
    listed = [
        member_entry(key, member)
        for key, member in members.items()
        if not key.startswith("_") or re.fullmatch(PROTOCOLS, key)
    ]
    return entry("class", head, doc + "\n\n" + "".join(listed))


def page(folder: Path) -> str:
    package = griffe.load("tenon", search_paths=[folder], allow_inspection=False)
    classes = functions = ""
    for name in package.exports:
        if name == "Device":
            classes += entry("class", name, CLASS_DOCS[name])
            continue
        item = package[name].final_target
        if item.is_function:
            functions += entry("function", signature(name, item), docstring(item))
        elif name == "Tensor":
            classes += class_entry(name, item, [package[base] for base in TENSOR_BASES])
        else:
            classes += class_entry(name, item, [item])
    module = "```{py:module} tenon\n```"
    return f"# Python API\n\n{module}\n\n## Functions\n\n{functions}## Classes\n\n{classes}"
