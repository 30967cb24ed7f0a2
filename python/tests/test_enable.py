"""`tenon enable` puts a whole environment on Tenon, and `tenon disable` undoes it."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from test_installation import PACKAGE, PRINT_LIBRARIES


class Environment:
    """A new one with its own copy of the package, which borrows this one's other packages."""

    def __init__(self, folder):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        self.program = folder / "bin/python"
        self.site = Path(self.python("-c", "import site; print(site.getsitepackages()[0])").strip())
        shutil.copytree(PACKAGE, self.site / "tenon")
        (self.site / "others.pth").write_text(sysconfig.get_path("purelib"))
        self.ours = f"{self.site.resolve()}/tenon/lib/libtvm_ffi.so\n"

    def python(self, *args):
        done = subprocess.run([self.program, *args], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def library(self, *options, code="import tvm_ffi"):
        return self.python(*options, "-c", code + PRINT_LIBRARIES)


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path / "an 'environment' é")


def test_enabling_writes_one_file_and_disabling_removes_it(environment):
    before = set(environment.site.iterdir())
    assert "/tvm_ffi/lib/" in environment.library()
    for _ in range(2):
        said = environment.python("-m", "tenon", "enable")
    (file,) = set(environment.site.iterdir()) - before
    assert str(file) in said

    assert environment.library(code="import tvm_ffi, tenon") == environment.ours
    assert environment.library("-I") == environment.ours
    loaded = "import sys; print({'numpy', 'tenon', 'tvm_ffi'} & set(sys.modules))"
    assert environment.python("-c", loaded) == "set()\n"

    assert str(file) in environment.python("-m", "tenon", "disable")
    assert "not enabled" in environment.python("-m", "tenon", "disable")
    assert set(environment.site.iterdir()) == before
    assert "/tvm_ffi/lib/" in environment.library()


def test_uninstalling_without_disabling_leaves_a_working_environment(environment):
    environment.python("-m", "tenon", "enable")
    shutil.rmtree(environment.site / "tenon")
    assert "/tvm_ffi/lib/" in environment.library()


def test_a_file_that_cannot_be_written_is_named(environment):
    (environment.site / "00-tenon-enable.pth").mkdir()
    before = set(environment.site.iterdir())
    command = [environment.program, "-m", "tenon", "enable"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.startswith("tenon: error:")
    assert "00-tenon-enable.pth" in done.stderr and set(environment.site.iterdir()) == before


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_an_environment_stays_enabled_wherever_it_goes(environment, tmp_path, relocate):
    environment.python("-m", "tenon", "enable")
    old, new = environment.program.parents[1], tmp_path / "环境"
    relocate(old, new)
    environment.program = new / "bin/python"
    assert environment.library() == environment.ours.replace(str(old), str(new))
