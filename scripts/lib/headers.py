"""Turns cbindgen's one list of declarations into the generated headers of include/tenon/."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from collections import defaultdict
from pathlib import Path

import sys_crate

ROOT = Path(__file__).resolve().parents[2]
TEMPLATES = ROOT / "scripts/lib/header-templates"
NOTICE = "// Generated from the Rust source by scripts/headers. Do not edit.\n"
ABI = ROOT / "crates/abi/src"
CAPI = ROOT / "src/capi"

# Where a declaration goes: the first pattern that matches its name gives the template's slot.
SLOTS = [
    (r"DLPackVersion|DLManagedTensorVersioned|DLPACK_FLAG_\w+", "dlpack_1_0"),
    (r"DLPack\w+", "dlpack_1_2"),
    (r"DL\w+", "dlpack"),
    (r"TVMFFIEnv\w+|TVMFFIStreamHandle", "env"),
    (r"TVM_?FFI\w+", "c_api"),
    (r"k?Tenon\w+|TENON_\w+", "api"),
]
NAME = re.compile(
    r"#define (\w+)|(?:typedef )?(?:enum|struct|union) (\w+)\s+[{#]"
    r"|typedef [^;(]*\(\*(\w+)\)|typedef [^;(]*?(\w+);|TVM_FFI_DLL[^(]*?(\w+)\("
)


def public_names(pattern: str) -> dict[str, Path]:
    """The items of the public modules whose keyword matches, each with its file."""
    files = sorted(path for folder in (ABI, CAPI) for path in folder.rglob("*.rs"))
    item = re.compile(rf"^pub (?:{pattern}) (\w+)", re.MULTILINE)
    return {
        name: path.relative_to(ROOT) for path in files for name in item.findall(path.read_text())
    }


def run_cbindgen(cbindgen: str) -> str:
    """Runs cbindgen on the two public modules alone, so that no private name can leak."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ABI, folder, dirs_exist_ok=True)
        shutil.copytree(CAPI, Path(folder, "capi"))
        Path(folder, "capi/arg.rs").write_text("")
        for path in Path(folder, "capi").rglob("*.rs"):
            path.write_text(sys_crate.with_plain_pointers(path.read_text()))
        crate = Path(folder, "lib.rs")
        crate.write_text(crate.read_text() + "mod capi;")
        # Otherwise cbindgen writes only the types that some function mentions.
        types = json.dumps(list(public_names("struct|enum|union|type")))
        config = Path(folder, "cbindgen.toml")
        config.write_text((ROOT / "cbindgen.toml").read_text() + f"include = {types}\n")
        command = [cbindgen, "--config", str(config), str(crate)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"error: cbindgen failed\n{done.stderr}")
    return done.stdout


def split(output: str) -> dict[str, str]:
    """Each declaration with its comment, by name. Forward declarations are dropped."""
    declarations = {}
    for text in output.split("\n\n"):
        found = NAME.search(re.sub(r"//.*", "", text))
        if found:
            declarations[next(name for name in found.groups() if name)] = text.strip("\n")
    return declarations


def replace_once(pattern: str, replacement: str, text: str) -> str:
    changed, count = re.subn(pattern, replacement, text, flags=re.MULTILINE)
    if count != 1:
        sys.exit(f"error: expected one match of {pattern!r} in:\n{text}")
    return changed


def add_what_rust_cannot_say(declarations: dict[str, str]) -> None:
    """Anonymous unions and a repeated enumerator."""
    for union in ("TVMFFIAnyLength", "TVMFFIAnyPayload"):
        members = declarations.pop(union).split("{\n")[1].split("}")[0]
        anonymous = "  __extension__ union {\n" + textwrap.indent(members, "  ") + "  };"
        declarations["TVMFFIAny"] = replace_once(
            rf"^  union {union} \w+;", anonymous, declarations["TVMFFIAny"]
        )
    # Upstream's C++ headers clear the deleter through this second name.
    declarations["TVMFFIObject"] = replace_once(
        r"^(  void \(\*deleter\).*)",
        r"  __extension__ union {\n  \1\n    int64_t __ensure_align;\n  };",
        declarations["TVMFFIObject"],
    )
    first_object = declarations.pop("kTVMFFIStaticObjectBegin").split()[-1]
    declarations["TVMFFITypeIndex"] = replace_once(
        r"^  kTVMFFIObject =",
        rf"  kTVMFFIStaticObjectBegin = {first_object},\n\g<0>",
        declarations["TVMFFITypeIndex"],
    )


def tidy(text: str) -> str:
    """Gives a declaration the same types that it has in upstream's header."""
    text = re.sub(r"(#define DLPACK_FLAG_\w+ \d+)", r"\1UL", text)
    # A C enum is as wide as an int32_t already; C++ is told, so that it may hold any number.
    text = re.sub(
        r"enum (\w+)\n#if.*\n  : int32_t\n#endif.*\n (\{\n(?:  .*\n)+\});\n(?s:.*)",
        r"typedef enum \1\n#ifdef __cplusplus\n    : int32_t\n#endif\n\2 \1;",
        text,
    )
    # Another header may have declared these types with no tag. A struct names itself by its own.
    own = re.search(r"typedef \w+ (\w+)\s", text)
    tag = r"(?<!typedef )\b(?:struct|enum) ((?:DL|TVMFFI|Tenon)\w+)(?=[ ,)])"
    return re.sub(tag, lambda use: use[0] if own and own[1] == use[1] else use[1], text)


def generate(cbindgen: str) -> dict[Path, str]:
    declarations = split(run_cbindgen(cbindgen))
    add_what_rust_cannot_say(declarations)
    sources = public_names(r'struct|enum|union|type|const|(?:unsafe )?extern "C(?:-unwind)?" fn')
    slots = defaultdict(list)
    for name, text in declarations.items():
        slot = next((slot for pattern, slot in SLOTS if re.fullmatch(pattern, name)), None)
        if slot is None or name not in sources:
            continue
        if slot == "api" and "device" in str(sources[name]):
            slot = "device"
        slots[slot].append(tidy(text))
    headers = {}
    for template in sorted(TEMPLATES.glob("*.h.in")):
        text = re.sub(r"@(\w+)@", lambda slot: "\n\n".join(slots[slot[1]]), template.read_text())
        headers[ROOT / "include/tenon" / template.stem] = NOTICE + text
    return headers


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/headers", description=__doc__)
    parser.add_argument("cbindgen", help=argparse.SUPPRESS)
    parser.add_argument("--check", action="store_true", help="fail if a header is stale")
    options = parser.parse_args()
    files = generate(options.cbindgen)
    files[ROOT / "crates/sys/src/functions.rs"] = NOTICE + sys_crate.functions(CAPI)
    stale = {
        path: text for path, text in files.items() if not path.exists() or path.read_text() != text
    }
    if options.check and stale:
        names = ", ".join(str(path.relative_to(ROOT)) for path in stale)
        sys.exit(f"error: run scripts/headers, since these are stale: {names}")
    for path, text in stale.items():
        path.write_text(text)


if __name__ == "__main__":
    main()
