"""Builds libtvm_ffi.so with cargo, and puts it in the wheel."""

import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def build_library(root: str) -> Path:
    if shutil.which("cargo") is None:
        raise RuntimeError("building tenon-ffi needs Rust, but cargo is not on PATH")
    command = ["cargo", "build", "--release", "--locked"]
    report = subprocess.check_output(
        [*command, "--message-format=json-render-diagnostics"], cwd=root, text=True
    )
    files = (file for line in report.splitlines() for file in json.loads(line).get("filenames", []))
    return next(Path(file) for file in files if file.endswith("/libtvm_ffi.so"))


class CargoHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("tenon-ffi has no editable install: leave out -e")
        prebuilt = os.environ.get("TENON_LIBRARY")
        library = Path(prebuilt) if prebuilt else build_library(self.root)
        if not library.is_file():
            raise RuntimeError(f"TENON_LIBRARY names no file: {library}")
        build_data["force_include"][str(library)] = "tenon/lib/libtvm_ffi.so"
        # The library uses nothing of Python's, so one wheel serves every version.
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(tag=f"py3-none-{platform}", pure_python=False)
