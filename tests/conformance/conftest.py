"""Runs a script in a fresh process on either library."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


def runner(package):
    def run(script, *args, stdin=None):
        result = subprocess.run(
            [sys.executable, str(Path(__file__).with_name(script)), *map(str, args)],
            env={**os.environ, "PYTHONPATH": str(package.parent), "PYTHONHASHSEED": "0"},
            input=json.dumps(stdin),
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == 0, f"{script} failed on {package}:\n{result.stderr}"
        return json.loads(result.stdout)

    run.library = package / "lib" / "libtvm_ffi.so"
    return run


@pytest.fixture(scope="session")
def on_stock():
    return runner(Path(os.environ["STOCK_PACKAGE"]))


@pytest.fixture(scope="session")
def on_tenon():
    return runner(Path(os.environ["TENON_LIBRARY"]).parents[1])
