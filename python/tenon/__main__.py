"""The `tenon` command."""

import argparse
import os
import shlex
import signal
import sys
import textwrap
from collections.abc import Iterator
from typing import Any, NoReturn

import tenon

from . import _enable
from ._library import LIBRARY, PACKAGE


def _signature(name: str, metadata: dict[str, Any] | None) -> str:
    from tvm_ffi.core import TypeSchema

    schema = (metadata or {}).get("type_schema")
    parts = (TypeSchema.from_json_str(schema).named_args if schema else None) or {}
    parameters = ", ".join(map(str, parts.get("params", ["..."])))
    return f"{name}({parameters})" + "".join(f" -> {result}" for result in parts.get("return", []))


def _describe(path: str) -> Iterator[str]:
    import tvm_ffi

    from . import _globals

    path = os.path.abspath(path)
    names = _globals.LibraryFunctions(path)
    # Lazily, so that a library can be read on a machine that lacks what its kernels call.
    module = tvm_ffi.get_global_func("ffi.Module.load_from_file.so")(path, "so")
    for name in names:
        yield _signature(name, module.get_function_metadata(name, query_imports=True))
        if doc := module.get_function_doc(name, query_imports=True):
            yield textwrap.indent(textwrap.dedent(doc).strip(), "    ")


def _flags(cflags: bool, libs: bool) -> str:
    compiling = [f"-I{PACKAGE / 'include'}"]
    linking = [f"-L{LIBRARY.parent}", f"-Wl,-rpath,{LIBRARY.parent}", "-ltvm_ffi"]
    return shlex.join((compiling if cflags else []) + (linking if libs else []))


def _run(arguments: list[str]) -> NoReturn:
    folders = [str(PACKAGE / "_startup"), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    os.execv(sys.executable, [sys.executable, *arguments])


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Ends quietly before `| head`.
    # What follows the script is its own. Python's other options are refused: some would ignore
    # PYTHONPATH, and run the program on the stock library.
    match sys.argv[1:]:
        case ["run", script, *rest] if script == "-m" or not script.startswith("-"):
            _run([script, *rest])

    parser = argparse.ArgumentParser(prog="tenon")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("devices", help="list each back end's devices, or why it has none")
    inspect = commands.add_parser("inspect", help="list a library's functions, signatures and docs")
    inspect.add_argument("library", help="a kernel library, which is loaded")
    config = commands.add_parser("config", help="print the flags for building against Tenon")
    config.add_argument("--cflags", action="store_true", help="for compiling")
    config.add_argument("--libs", action="store_true", help="for linking")
    run = commands.add_parser("run", help="run an unchanged Python program on Tenon")
    run.add_argument("script", help="a file, or -m MODULE")
    run.add_argument("args", nargs="*", default=[], help="the program's own arguments")
    commands.add_parser("enable", help="make every Python of this environment use Tenon")
    commands.add_parser("disable", help="undo `tenon enable`")
    options = parser.parse_args()

    if options.command == "run":
        _run(["--", options.script, *options.args])
    if options.command == "config" and not (options.cflags or options.libs):
        config.error("give --cflags, --libs or both")
    try:
        if options.command == "devices":
            print(tenon.device_report().rstrip())
        elif options.command == "inspect":
            print("\n".join(_describe(options.library)) or "it exports no functions")
        elif options.command == "enable":
            print(_enable.enable())
        elif options.command == "disable":
            print(_enable.disable())
        else:
            print(_flags(options.cflags, options.libs))
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        print(f"tenon: error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
