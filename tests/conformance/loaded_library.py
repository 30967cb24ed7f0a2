"""A pytest plugin: each test process must have mapped TENON_LIBRARY and no other libtvm_ffi."""

import importlib
import os
from pathlib import Path

import pytest


def mapped_libraries() -> set[Path]:
    lines = Path("/proc/self/maps").read_text().splitlines()
    return {Path(line.split(None, 5)[5]) for line in lines if line.endswith("/libtvm_ffi.so")}


def require_the_library_under_test() -> None:
    importlib.import_module("tvm_ffi")
    expected = Path(os.environ["TENON_LIBRARY"]).resolve()
    if mapped_libraries() != {expected}:
        raise pytest.UsageError(f"expected only {expected}, but found {mapped_libraries()}")


def pytest_collection_finish() -> None:
    require_the_library_under_test()


def pytest_sessionfinish() -> None:
    require_the_library_under_test()
