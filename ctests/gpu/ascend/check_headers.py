"""Compares the back end's and the simulator's declarations of ACL with Huawei's own headers.

usage: check_headers.py INCLUDE_FOLDER SYS_RS

Each prototype, number and layout becomes a static assertion, which the C++ compiler checks.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

SIMULATED_HEADER = Path(__file__).parents[3] / "tools/simulators/ascend/acl.h"

# Reduces a type to what Rust declares of it: no const, an int for an enum, and void for the structs
# that are only ever passed as NULL.
PRELUDE = """
#include <acl/acl.h>
#include <cstddef>
#include <type_traits>
template <class T, class = void> struct Plain { using type = std::remove_cv_t<T>; };
template <class T> struct Plain<T, std::enable_if_t<std::is_enum_v<T>>> {
  static_assert(sizeof(T) == sizeof(int));
  using type = int;
};
template <> struct Plain<aclrtLaunchKernelCfg> { using type = void; };
template <> struct Plain<aclrtPlaceHolderInfo> { using type = void; };
template <class T> using P = typename Plain<T>::type;
template <class T> struct Plain<T *> { using type = P<T> *; };
template <class R, class... A> struct Plain<R(A...)> { using type = P<R>(P<A>...); };
"""

C_TYPES = {
    "Address": "void *",
    "CText": "char *",
    "Null": "void *",
    "c_char": "char",
    "c_int": "int",
    "c_void": "void",
    "f32": "float",
    "i32": "int32_t",
    "i64": "int64_t",
    "u32": "uint32_t",
    "usize": "size_t",
}


def c_type(rust: str) -> str:
    rust = rust.strip()
    if pointer := re.fullmatch(r"(?:&mut|\*mut|\*const) (.*)", rust):
        return f"{c_type(pointer[1])} *"
    if "Handle" in rust or rust.startswith("Unique<"):
        return "void *"
    return C_TYPES.get(rust, rust)


def rust_assertions(source: str) -> Iterator[str]:
    for name, parameters in re.findall(r"fn (acl\w+)\((.*?)\)", source, re.DOTALL):
        types = ", ".join(map(c_type, re.findall(r"\w+: ([^,]+)", parameters)))
        yield f"std::is_same_v<P<decltype({name})>, P<int({types})>>"
    for name in re.findall(r'"(acl\w+)"', source):
        yield f"std::is_same_v<decltype({name}), const char *()>"
    for name, value in re.findall(r"\b(ACL_\w+)(?:: \w+)? = (\w+)", source):
        yield f"{name} == {value.replace('_', '')}"
    for name, size in re.findall(r"size_of::<(acl\w+)>\(\) == (\d+)", source):
        yield f"sizeof({name}) == {size}"
    for name, field, offset in re.findall(r"offset_of!\((acl\w+), ([\w.#]+)\) == (\d+)", source):
        yield f"offsetof({name}, {field.replace('r#', '')}) == {offset}"


def simulator_assertions(header: str) -> Iterator[str]:
    for result, name, parameters in re.findall(
        r"^(aclError |const char \*)(acl\w+)\((.*?)\);", header, re.DOTALL | re.MULTILINE
    ):
        yield f"std::is_same_v<decltype({name}), {result}({' '.join(parameters.split())})>"
    for name, value in re.findall(r"\b(ACL_\w+) = (\w+)", header):
        yield f"{name} == {value}"


def main(include: str, sys_rs: str) -> int:
    source, header = Path(sys_rs).read_text(), SIMULATED_HEADER.read_text()
    ours = list(rust_assertions(source))
    # A declaration that the patterns miss must not pass unchecked.
    missed = set(re.findall(r"\b(?:fn (?=acl)|(?=ACL_))(\w+)", source)) - set(
        re.findall(r"\w+", " ".join(ours))
    )
    if missed or not ours:
        sys.exit(f"cannot read these declarations of {sys_rs}: {sorted(missed)}")
    assertions = [*ours, *simulator_assertions(header)]
    program = PRELUDE + "".join(f"static_assert({text});\n" for text in assertions)
    command = ["c++", "-std=c++17", "-w", "-fsyntax-only", "-isystem", include, "-xc++", "-"]
    status = subprocess.run(command, input=program, text=True, check=False).returncode
    print(f"{len(ours)} facts of the back end, {len(assertions) - len(ours)} of the simulator")
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
