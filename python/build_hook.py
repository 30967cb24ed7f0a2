"""Builds the library, the extension and the command with cargo, and puts them in the wheel."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Each part: the variable that names a file built already, its cargo package, and its file there.
PARTS = {
    "tenon/lib/libtvm_ffi.so": ("TENON_LIBRARY", "tenon", "libtvm_ffi.so"),
    "tenon/bin/tenon": ("TENON_COMMAND", "tenon-cli", "tenon"),
    f"tenon/_native{sysconfig.get_config_var('EXT_SUFFIX')}": (
        "TENON_EXTENSION",
        "tenon-python",
        "libtenon_python.so",
    ),
}


def build(root: str, package: str, name: str) -> Path:
    if shutil.which("cargo") is None:
        raise RuntimeError("building tenon-ffi needs Rust, but cargo is not on PATH")
    command = ["cargo", "build", "--release", "--locked", "--package", package]
    report = subprocess.check_output(
        [*command, "--message-format=json-render-diagnostics"],
        cwd=root,
        env={**os.environ, "PYO3_PYTHON": sys.executable},
        text=True,
    )
    files = (file for line in report.splitlines() for file in json.loads(line).get("filenames", []))
    return next(Path(file) for file in files if Path(file).name == name)


class CargoHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("tenon-ffi has no editable install: leave out -e")
        for target, (variable, package, name) in PARTS.items():
            prebuilt = os.environ.get(variable)
            file = Path(prebuilt) if prebuilt else build(self.root, package, name)
            if not file.is_file():
                raise RuntimeError(f"{variable} names no file: {file}")
            build_data["force_include"][str(file)] = target
        # The stable ABI has no vectorcall before 3.12, so a wheel serves one version of Python.
        python = f"cp{sys.version_info.major}{sys.version_info.minor}"
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(tag=f"{python}-{python}{sys.abiflags}-{platform}", pure_python=False)
