"""Lists everything that a program can rely on, one fact a line, and compares it with the record.

usage: abi_record.py LIBRARY INCLUDE_FOLDER RECORD [--record]

Layouts and signatures are the compiler's own, read from the debug information of a probe.
"""

import ctypes
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile  # type: ignore

OURS = r"(?:k?TVM_?FFI|k?DL|k?Tenon|TENON_)\w+"
INCLUDE = "#include <tenon/tenon.h>\n"
TYPES_WITH_A_SIZE = ("DW_TAG_structure_type", "DW_TAG_union_type", "DW_TAG_enumeration_type")
# From c_api.h.
INT = 1
FIRST_OBJECT = 64
OBJECT_HEADER_SIZE = 24


def exports(library: Path) -> list[str]:
    listing = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True)
    return listing.split()


def name_of(entry: Any) -> str:
    return str(entry.attributes["DW_AT_name"].value, "utf-8") if has(entry, "name") else ""


def has(entry: Any, attribute: str) -> bool:
    return f"DW_AT_{attribute}" in entry.attributes


def number(entry: Any, attribute: str) -> int:
    return int(entry.attributes[f"DW_AT_{attribute}"].value) if has(entry, attribute) else 0


def type_of(entry: Any) -> Any:
    return entry.get_DIE_from_attribute("DW_AT_type") if has(entry, "type") else None


def spell(kind: Any) -> str:
    """A type, with modifiers after what they modify, and without parameters' names."""
    if kind is None:
        return "void"
    inner = spell(type_of(kind)) if not name_of(kind) else ""
    match kind.tag.removeprefix("DW_TAG_"):
        case "pointer_type":
            return f"{inner}*"
        case "const_type":
            return f"{inner} const"
        case "array_type":
            return f"{inner}[{number(next(kind.iter_children()), 'upper_bound') + 1}]"
        case "subroutine_type":
            parameters = [
                spell(type_of(p)) if has(p, "type") else "..." for p in kind.iter_children()
            ]
            return f"{inner}({', '.join(parameters)})"
    return name_of(kind)


def fields(kind: Any, base: int) -> Iterator[str]:
    """Each member with its offset and type, those of anonymous unions included."""
    for member in kind.iter_children():
        offset = base + number(member, "data_member_location")
        if name_of(member):
            yield f"{name_of(member)} at {offset}: {spell(type_of(member))}"
        else:
            yield from fields(type_of(member), offset)


def declarations(entry: Any) -> Iterator[str]:
    name = name_of(entry)
    kind = type_of(entry)
    if entry.tag == "DW_TAG_enumeration_type":
        for value in entry.iter_children():
            if re.fullmatch(OURS, name_of(value)):
                yield f"constant {name_of(value)} = {number(value, 'const_value')}"
    elif entry.tag == "DW_TAG_variable" and name.startswith("probe_"):
        yield f"function {name.removeprefix('probe_')}: {spell(type_of(kind))}"
    elif entry.tag == "DW_TAG_typedef" and re.fullmatch(OURS, name):
        if kind.tag not in TYPES_WITH_A_SIZE:
            yield f"type {name} = {spell(kind)}"
            return
        yield f"type {name}: {number(kind, 'byte_size')} bytes"
        if kind.tag != "DW_TAG_enumeration_type":
            for field in fields(kind, 0):
                yield f"field {name}.{field}"


def header_facts(include: Path) -> Iterator[str]:
    def compiler(source: str, *flags: str | Path) -> str:
        command = ["cc", "-std=c11", "-I", include, "-x", "c", "-", *flags]
        return subprocess.check_output(command, input=source, text=True)

    macro = re.compile(rf"^#define ({OURS})(\(.*?\))? (.*)$", re.MULTILINE)
    for name, parameters, value in macro.findall(compiler(INCLUDE, "-E", "-dM")):
        if re.fullmatch(r"-?\d\w*", value):
            yield f"constant {name} = {value}"
        elif not name.endswith("_"):
            yield f"macro {name}" + (f", arity {parameters.count(',') + 1}" if parameters else "")
    # A name that ends in an underscore is private.
    functions = set(re.findall(rf"\b({OURS})(?<!_)\(", compiler(INCLUDE, "-E")))
    probe = INCLUDE + "".join(f"__typeof__({name}) *probe_{name};\n" for name in functions)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "probe.so")
        compiler(probe, "-shared", "-g", "-fno-eliminate-unused-debug-types", "-o", path)
        with path.open("rb") as file:
            reader: Any = ELFFile
            for unit in reader(file).get_dwarf_info().iter_CUs():
                for entry in unit.get_top_DIE().iter_children():
                    yield from declarations(entry)


class ByteArray(ctypes.Structure):
    """TVMFFIByteArray."""

    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t))


class Value(ctypes.Structure):
    """TVMFFIAny."""

    _fields_ = (("index", ctypes.c_int32), ("length", ctypes.c_uint32), ("word", ctypes.c_uint64))

    def text(self) -> bytes:
        if self.index < FIRST_OBJECT:  # A short string lies in the value itself.
            return int(self.word).to_bytes(8, "little")[: self.length]
        content = ByteArray.from_address(self.word + OBJECT_HEADER_SIZE)
        return ctypes.string_at(content.data, content.size)


def integer(value: int) -> Value:
    return Value(INT, 0, value)


def signature(schema: dict[str, Any]) -> str:
    if "named_args" in schema:
        parameters = schema["named_args"]["params"]
        (result,) = schema["named_args"]["return"]
        return f"({', '.join(map(signature, parameters))}) -> {signature(result)}"
    arguments = ", ".join(map(signature, schema.get("args", [])))
    return str(schema["type"]) + (f"<{arguments}>" if arguments else "")


def registry_facts(path: Path) -> Iterator[str]:
    library = ctypes.CDLL(str(path))

    def call(function: int, *args: Value) -> Value:
        array = (Value * len(args))(*args)
        result = Value()
        status = library.TVMFFIFunctionCall(
            ctypes.c_void_p(function), array, len(args), ctypes.byref(result)
        )
        if status != 0:
            sys.exit("error: a call into the library failed")
        return result

    def find(name: bytes) -> int:
        text = ctypes.create_string_buffer(name)
        key = ByteArray(ctypes.addressof(text), len(name))
        function = ctypes.c_size_t()
        library.TVMFFIFunctionGetGlobal(ctypes.byref(key), ctypes.byref(function))
        return function.value

    # This function gives the name at a position, or the number of names for -1.
    name_at = call(find(b"ffi.FunctionListGlobalNamesFunctor")).word
    for at in range(call(name_at, integer(-1)).word):
        name = call(name_at, integer(at))
        metadata = json.loads(call(find(b"ffi.GetGlobalFuncMetadata"), name).text())
        yield f"global {name.text().decode()}: {signature(json.loads(metadata['type_schema']))}"
    keys = call(find(b"ffi.GetRegisteredTypeKeys"))
    for at in range(call(find(b"ffi.ArraySize"), keys).word):
        key = call(find(b"ffi.ArrayGetItem"), keys, integer(at))
        yield f"type key {key.text().decode()}"


def main(library: Path, include: Path, record: Path, may_add: bool) -> int:
    facts = {f"export {name}" for name in exports(library)}
    facts |= {*header_facts(include), *registry_facts(library)}
    recorded = set(record.read_text().splitlines())
    broken = sorted(recorded - facts)
    new = sorted(facts - recorded)
    for line in broken:
        print(f"removed or changed, which breaks built programs: {line}")
    if may_add and not broken:
        record.write_text("".join(f"{line}\n" for line in sorted(facts)))
        print(f"recorded {len(new)} more lines")
        return 0
    for line in new:
        print(f"not recorded (see scripts/abi --record): {line}")
    print(f"{len(recorded & facts)} passed, {len(broken) + len(new)} failed")
    return 1 if broken or new else 0


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[4:] not in ([], ["--record"]):
        sys.exit(__doc__)
    library, include, record = map(Path, sys.argv[1:4])
    sys.exit(main(library, include, record, may_add="--record" in sys.argv))
