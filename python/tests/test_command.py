import ast
import os
import subprocess
import sys

import pytest
from test_installation import OURS, PACKAGE, PRINT_LIBRARIES


def test_devices(run):
    assert run("tenon", "devices").count("Simulated GPU") == 4
    report = run("tenon", "devices", TENON_CUDA_LIBRARY="/no/such/driver.so")
    assert "/no/such/driver.so" in report


def test_inspect_gives_signatures_and_docs(run, library):
    assert run("tenon", "inspect", library.name, cwd=library.parent).splitlines() == [
        "add(Tensor, Tensor) -> None",
        "    Adds x to y.",
        "",
        "    Both hold floats.",
        "echo(...)",
        "stream(Tensor) -> int",
    ]


def test_inspect_reads_a_library_whose_imports_are_missing(run, compile_c, tmp_path):
    source = tmp_path / "needy.c"
    source.write_text("int absent(void); int __tvm_ffi_needy(void) { return absent(); }")
    library = compile_c(source, tmp_path / "needy.so.1", "-shared", "-fPIC", "-Wl,-z,lazy")
    assert run("tenon", "inspect", library) == "needy(...)\n"
    code = "import sys, tenon; tenon.load_module(sys.argv[1])"
    assert "undefined symbol: absent" in run("python", "-c", code, library, status=1)


@pytest.mark.parametrize("name", ["missing.so", "text.so", "half.so", "pipe.so", "."])
def test_inspect_names_a_bad_file(run, library, tmp_path, name):
    (tmp_path / "text.so").write_text("not a library")
    (tmp_path / "half.so").write_bytes(library.read_bytes()[:5000])
    os.mkfifo(tmp_path / "pipe.so")
    error = run("tenon", "inspect", tmp_path / name, status=1)
    assert error.startswith("tenon: error:") and str(tmp_path / name) in error
    assert len(error.splitlines()) == 1


def test_config_builds_a_host(run, compile_c, tmp_path):
    source = tmp_path / "host.c"
    source.write_text(
        "#include <tenon/tenon.h>\n"
        "int main(void) { int32_t n; return TenonDeviceCount(kDLCPU, &n) || n != 1; }"
    )
    subprocess.run([compile_c(source, tmp_path / "host")], check=True, env={})
    assert "-ltvm_ffi" not in run("tenon", "config", "--cflags")
    assert "-I" not in run("tenon", "config", "--libs").split("/")[0]
    assert "--cflags, --libs or both" in run("tenon", "config", status=2)


def test_run_leaves_the_program_unchanged(run, tmp_path):
    (tmp_path / "neighbour.py").write_text("")
    (tmp_path / "sitecustomize.py").write_text("mine = True")
    (tmp_path / "program.py").write_text(
        "import sys, neighbour, sitecustomize\n"
        "assert __name__ == '__main__' and sitecustomize.mine and 'numpy' not in sys.modules\n"
        "assert sys.argv[1:] == ['--help', 'a b']\n"
        "import tvm_ffi" + PRINT_LIBRARIES
    )
    for program in [[tmp_path / "program.py"], ["-m", "program"]]:
        assert run("tenon", "run", *program, "--help", "a b", PYTHONPATH=tmp_path) == OURS


def test_run_covers_child_processes_and_keeps_the_status(run, tmp_path):
    child = "import tvm_ffi, tenon" + PRINT_LIBRARIES
    (tmp_path / "parent.py").write_text(
        "import subprocess, sys\n"
        f"subprocess.run([sys.executable, '-c', {child!r}], stdout=sys.stderr)\n"
        "sys.exit(7)"
    )
    assert run("tenon", "run", tmp_path / "parent.py", status=7) == OURS
    assert "missing.py" in run("tenon", "run", "missing.py", status=2)
    assert "-I" in run("tenon", "run", "-I", tmp_path / "parent.py", status=2)


def test_run_can_start_an_older_python():
    """Such a child reads these two files, and evaluates annotations unless it is told not to."""
    ast.parse((PACKAGE / "_startup/sitecustomize.py").read_text(), feature_version=(3, 6))
    library = ast.parse((PACKAGE / "_library.py").read_text(), feature_version=(3, 8))
    assert ast.unparse(library.body[1]) == "from __future__ import annotations"


def test_run_names_a_binding_that_it_cannot_redirect(run, tmp_path):
    (tmp_path / "tvm_ffi").mkdir()
    (tmp_path / "tvm_ffi/__init__.py").write_text("from . import libinfo")
    (tmp_path / "tvm_ffi/libinfo.py").write_text("")
    error = run("tenon", "run", "-m", "tvm_ffi", status=1, PYTHONPATH=tmp_path)
    assert f"cannot redirect the tvm_ffi in {tmp_path}" in error


def test_run_stops_if_the_stock_library_is_preloaded(run, tmp_path):
    stock = run("python", "-c", "import tvm_ffi" + PRINT_LIBRARIES).strip()
    (tmp_path / "libtvm_ffi.so").symlink_to(stock)
    child = "import os, sys; os.execve(sys.executable, [sys.executable, '-c', ''], {})"
    environment = f"{{**os.environ, 'LD_PRELOAD': '{tmp_path}/libtvm_ffi.so'}}"
    (tmp_path / "parent.py").write_text(child.format(environment))
    assert "already loaded" in run("tenon", "run", tmp_path / "parent.py", status=1)


def test_run_puts_apache_tvm_on_tenon(run, tmp_path):
    (tmp_path / "compiler.py").write_text(
        "import tvm\nassert str(tvm.tirx.Var('x', 'int32') + 1) == 'x + 1'" + PRINT_LIBRARIES
    )
    tvm = os.environ["TEST_APACHE_TVM"]
    assert run("tenon", "run", tmp_path / "compiler.py", PYTHONPATH=tvm) == OURS


def test_a_closed_pipe_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "tenon", "config", "--libs"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.stderr == b""
