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


def fields(kind: Any, base: int) -> Iterator[tuple[str, int, str]]:
    for member in kind.iter_children():
        offset = base + number(member, "data_member_location")
        if name_of(member):
            yield name_of(member), offset, spell(type_of(member))
        else:
            yield from fields(type_of(member), offset)


def declarations(entry: Any) -> Iterator[str]:
    name, kind = name_of(entry), type_of(entry)
    if entry.tag == "DW_TAG_enumeration_type":
        for value in entry.iter_children():
            if re.fullmatch(OURS, name_of(value)):
                yield f"constant {name_of(value)} = {number(value, 'const_value')}"
    elif entry.tag == "DW_TAG_variable" and name.startswith("probe_"):
        yield f"function {name.removeprefix('probe_')}: {spell(type_of(kind))}"
    elif entry.tag == "DW_TAG_typedef" and re.fullmatch(OURS, name):
        if kind.tag not in (
            "DW_TAG_structure_type",
            "DW_TAG_union_type",
            "DW_TAG_enumeration_type",
        ):
            yield f"type {name} = {spell(kind)}"
            return
        yield f"type {name}: {number(kind, 'byte_size')} bytes"
        if kind.tag != "DW_TAG_enumeration_type":
            yield from (
                f"field {name}.{f} at {at}: {spelled}" for f, at, spelled in fields(kind, 0)
            )


def header_facts(include: Path) -> Iterator[str]:
    def compiler(source: str, *flags: str | Path) -> str:
        command = ["cc", "-std=c11", "-I", include, "-x", "c", "-", *flags]
        return subprocess.check_output(command, input=source, text=True)

    for name, parameters, value in re.findall(
        rf"^#define ({OURS})(\(.*?\))? (.*)$", compiler(INCLUDE, "-E", "-dM"), re.MULTILINE
    ):
        if re.fullmatch(r"-?\d\w*", value):
            yield f"constant {name} = {value}"
        elif not name.endswith("_"):
            yield f"macro {name}" + (f", arity {parameters.count(',') + 1}" if parameters else "")
    # A name that ends in an underscore is a header's own business.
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


class Value(ctypes.Structure):
    _fields_ = (("index", ctypes.c_int32), ("length", ctypes.c_uint32), ("word", ctypes.c_uint64))

    def text(self) -> bytes:
        if self.index < 64:
            return int(self.word).to_bytes(8, "little")[: self.length]
        return ctypes.string_at(*(ctypes.c_size_t * 2).from_address(self.word + 24))


def signature(schema: dict[str, Any]) -> str:
    if "named_args" in schema:
        parameters, (result,) = schema["named_args"]["params"], schema["named_args"]["return"]
        return f"({', '.join(map(signature, parameters))}) -> {signature(result)}"
    arguments = ", ".join(map(signature, schema.get("args", [])))
    return str(schema["type"]) + (f"<{arguments}>" if arguments else "")


def registry_facts(path: Path) -> Iterator[str]:
    library = ctypes.CDLL(str(path))

    def call(function: int, *args: Value) -> Value:
        result, array = Value(), (Value * len(args))(*args)
        status = library.TVMFFIFunctionCall(
            ctypes.c_void_p(function), array, len(args), ctypes.byref(result)
        )
        if status != 0:
            sys.exit("error: a call into the library failed")
        return result

    def find(name: bytes) -> int:
        function, text = ctypes.c_size_t(), ctypes.create_string_buffer(name)
        key = (ctypes.c_size_t * 2)(ctypes.addressof(text), len(name))
        library.TVMFFIFunctionGetGlobal(key, ctypes.byref(function))
        return function.value

    lister = call(find(b"ffi.FunctionListGlobalNamesFunctor")).word
    for at in range(call(lister, Value(1, 0, -1)).word):
        name = call(lister, Value(1, 0, at))
        metadata = json.loads(call(find(b"ffi.GetGlobalFuncMetadata"), name).text())
        yield f"global {name.text().decode()}: {signature(json.loads(metadata['type_schema']))}"
    keys = call(find(b"ffi.GetRegisteredTypeKeys"))
    for at in range(call(find(b"ffi.ArraySize"), keys).word):
        key = call(find(b"ffi.ArrayGetItem"), keys, Value(1, 0, at))
        yield f"type key {key.text().decode()}"


def main(library: Path, include: Path, record: Path, may_add: bool) -> int:
    facts = {f"export {name}" for name in exports(library)}
    facts |= {*header_facts(include), *registry_facts(library)}
    recorded = set(record.read_text().splitlines())
    broken, new = sorted(recorded - facts), sorted(facts - recorded)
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
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), len(sys.argv) == 5))
