"""Imported after `tvm_ffi`, the package runs on the library that is there."""

import subprocess
from pathlib import Path

import tenon

HERE = Path(__file__).parent


def test_calls_work_and_the_rest_names_the_way_out(run, whole_library, tmp_path):
    # It links to nothing, as a kernel for any host does.
    portable, headers = tmp_path / "portable.so", Path(tenon.__file__).with_name("include")
    flags = ["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", f"-I{headers}"]
    subprocess.run(["cc", *flags, HERE / "portable.c", "-o", portable], check=True)
    assert run("python", HERE / "stock_scenario.py", portable, whole_library) == "done\n"
