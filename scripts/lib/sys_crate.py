"""Declares the exports of src/capi for Rust callers."""

import re
import subprocess
from pathlib import Path

EXPORT = re.compile(
    r'^#\[unsafe\(no_mangle\)\]\n(?:#.*\n)*pub (?:unsafe )?extern "C(?:-unwind)?" (fn [^{]+) \{',
    re.MULTILINE,
)

# The parameter types of src/capi/arg.rs, each with the pointer that it is to a caller.
POINTERS = {
    r"\bHandle<'_>": "TVMFFIObjectHandle",
    r"\bText<'_>": "*const c_char",
    r"\bIn<'_, (\w+)>": r"*const \1",
    r"\bOut<'_, ([\w* ]+)>": r"*mut \1",
}


def with_plain_pointers(source: str) -> str:
    for pattern, pointer in POINTERS.items():
        source = re.sub(pattern, pointer, source)
    return source


def functions(capi: Path) -> str:
    """The text of crates/sys/src/functions.rs."""
    source = with_plain_pointers("".join(path.read_text() for path in sorted(capi.rglob("*.rs"))))
    declarations = "".join(f"pub {signature};" for signature in EXPORT.findall(source))
    parts = (signature.removeprefix("fn ").split("(", 1) for signature in EXPORT.findall(source))
    types = "".join(f'pub type {name} = unsafe extern "C" fn({rest};' for name, rest in parts)
    text = (
        f'use std::ffi::*;\n\nuse tenon_abi::*;\n\nunsafe extern "C" {{{declarations}}}\n\n'
        "/// Each function's type, for callers that find it with `dlsym`.\n"
        f"pub mod signatures {{ use super::*;\n\n{types}}}"
    )
    return subprocess.check_output(["rustfmt", "--edition=2024"], input=text, text=True, cwd=capi)
