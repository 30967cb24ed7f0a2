"""What a page may take for granted, as fixtures that prepare its reader."""

import os
import shlex
import shutil
import sysconfig
from pathlib import Path

import pytest
from reader import ROOT, Reader
from steps import File, steps_of


def prepend(reader, variable, folder):
    folders = [str(folder), *filter(None, [reader.environment.get(variable)])]
    reader.environment[variable] = os.pathsep.join(folders)


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """Compilers that refuse any warning, and simulated drivers in place of any real ones."""
    compilers = tmp_path_factory.mktemp("compilers")
    for name in ("cc", "c++"):
        real = shlex.quote(shutil.which(name))
        # A wrapper such as ccache would find this script again if it stayed on PATH.
        path = shlex.quote(os.environ["PATH"])
        (compilers / name).write_text(
            f'#!/bin/sh\nPATH={path} exec {real} -Wall -Wextra -Werror "$@"\n'
        )
        (compilers / name).chmod(0o755)
    simulators = os.environ["TEST_SIMULATORS"]
    return os.environ | {
        "PATH": f"{compilers}{os.pathsep}{os.environ['PATH']}",
        "NVCC_APPEND_FLAGS": "-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror",
        "RUSTFLAGS": "-D warnings",
        "LC_ALL": "C.UTF-8",
        "TENON_DEVICE": "cpu",
        "TENON_CUDA_LIBRARY": f"{simulators}/libsim_cuda13.so",
        "TENON_HIP_LIBRARY": f"{simulators}/libsim_hip7.so",
        "TENON_ASCEND_LIBRARY": f"{simulators}/libsim_ascend.so",
    }


@pytest.fixture
def reader(environment, tmp_path):
    (tmp_path / "page").mkdir()
    return Reader(tmp_path / "page", dict(environment))


@pytest.fixture(scope="session")
def scale_libraries(environment, tmp_path_factory):
    """scale.so as Writing kernels builds it, by the name of its source."""
    steps = steps_of((ROOT / "docs/guides/writing-kernels.md").read_text())
    libraries = {}
    for source, build in zip(steps, steps[1:], strict=False):
        if isinstance(source, File) and source.name in ("scale.c", "scale.cc"):
            builder = Reader(tmp_path_factory.mktemp("scale"), environment)
            builder.take(source)
            builder.take(build)
            libraries[source.name] = builder.folder / "scale.so"
    return libraries


@pytest.fixture
def scale(reader, scale_libraries):
    shutil.copy(scale_libraries["scale.c"], reader.folder)


@pytest.fixture
def scale_in_cpp(reader, scale_libraries):
    shutil.copy(scale_libraries["scale.cc"], reader.folder)


@pytest.fixture(scope="session")
def repository():
    return Path(os.environ["TEST_REPOSITORY"])


@pytest.fixture
def checkout(reader, repository):
    """A checkout after `cargo build --release`."""
    shutil.copytree(
        repository, reader.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git")
    )
    built = reader.folder / "target/release"
    built.mkdir(parents=True)
    (built / "libtvm_ffi.so").symlink_to(os.environ["TENON_LIBRARY"])


@pytest.fixture
def own_packages(reader, tmp_path):
    """An empty place for pip to install into."""
    prefix = str(tmp_path / "packages")
    # Unless it ignores it, pip removes the copy that other pages are using.
    reader.environment |= {"PIP_PREFIX": prefix, "PIP_IGNORE_INSTALLED": "1"}
    prepend(reader, "PYTHONPATH", sysconfig.get_path("platlib", vars={"platbase": prefix}))


@pytest.fixture
def cargo(reader, repository, tmp_path):
    """The repository's URL, and a folder for cargo's clone of it that goes away."""
    real = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    (tmp_path / "cargo").mkdir()
    for shared in ("registry", "config.toml", "config", ".package-cache", ".package-cache-mutate"):
        if (real / shared).exists():
            (tmp_path / "cargo" / shared).symlink_to(real / shared)
    reader.environment.pop("CARGO_TARGET_DIR", None)
    reader.environment |= {
        "TENON_URL": repository.as_uri(),
        "CARGO_HOME": str(tmp_path / "cargo"),
        # The page's projects compile their dependencies once, and as quickly as can be.
        "CARGO_BUILD_BUILD_DIR": str(tmp_path / "cargo/build"),
        "CARGO_PROFILE_DEV_DEBUG": "false",
        "CARGO_TERM_QUIET": "true",
    }


@pytest.fixture
def axpy(reader, tmp_path):
    """examples/devices/axpy.ptx, and a body for its kernel on the simulated CUDA."""
    shutil.copy(ROOT / "examples/devices/axpy.ptx", reader.folder)
    reader.environment["LD_PRELOAD"] = shutil.copy(os.environ["TEST_AXPY_BODY"], tmp_path)


@pytest.fixture
def stock_binding(reader, tmp_path):
    """A copy of apache-tvm-ffi that the page may change."""
    shutil.copytree(Path(os.environ["TENON_TOOLS"], "upstream-wheel"), tmp_path / "stock")
    prepend(reader, "PYTHONPATH", tmp_path / "stock")


@pytest.fixture
def tvm(reader):
    """Apache TVM, where the page's `pip install` finds it installed."""
    prepend(reader, "PYTHONPATH", Path(os.environ["TENON_TOOLS"], "apache-tvm"))


@pytest.fixture
def frameworks(reader):
    if "TEST_FRAMEWORKS" not in os.environ:
        pytest.skip("the page on PyTorch and JAX, which TENON_TEST_VENDORS=1 installs")
    prepend(reader, "PATH", Path(os.environ["TEST_FRAMEWORKS"], "bin"))
