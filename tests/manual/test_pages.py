"""Every block of the README and the manual runs, and prints what its page shows."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from reader import PAGES, ROOT
from steps import Command, steps_of

# What each page tells its reader to have: fixtures of conftest.py. All have the Python package.
NEEDS = {
    "README.md": ["checkout", "own_packages"],
    "docs/guides/calling-kernels.md": ["scale"],
    "docs/reference/command.md": ["scale_in_cpp"],
    "docs/guides/compiled-models.md": ["checkout", "tvm"],
    "docs/guides/debugging.md": ["scale"],
    "docs/reference/dump-format.md": ["scale"],
    "docs/start/installing.md": ["checkout", "own_packages"],
    "docs/guides/languages.md": ["checkout"],
    "docs/guides/launching.md": ["axpy"],
    "docs/guides/operators.md": ["frameworks"],
    "docs/guides/python-frameworks.md": ["frameworks", "scale"],
    "docs/guides/python.md": ["scale", "axpy"],
    "docs/guides/replacing-tvm-ffi.md": ["checkout", "stock_binding"],
    "docs/guides/rust.md": ["cargo", "scale"],
    "docs/reference/signatures.md": ["scale"],
    "docs/start/rust.md": ["cargo"],
    "python/README.md": ["scale"],
}

# Pages whose programs use the default device run on the CPU, and then on these simulated ones.
SIMULATED = ["cuda", "rocm", "ascend"]
DEVICES = {
    "docs/guides/devices.md": SIMULATED,
    "docs/guides/graphs.md": SIMULATED,
    "docs/guides/weights.md": SIMULATED,
}

NOT_RUN = {
    "scripts/test": "it is CI itself",
    "TENON_PROFILE=dev scripts/test ctest tensor": "it is CI itself",
    "scripts/lint": "it is CI itself",
    "scripts/docs": "it is CI itself",
    ".ci/run": "it is CI itself",
    "scripts/gpu-check": "the suite gpu-check builds and rehearses that folder",
    "scp -r dist/gpu-check gpu-machine:": "it needs a machine with a GPU",
    "ssh gpu-machine gpu-check/run.sh --half 1 --log first.log": "it needs a machine with a GPU",
    "ssh gpu-machine gpu-check/run.sh --half 2 --log second.log": "it needs a machine with a GPU",
}

# What CI installs and another machine may lack, by a word of the commands that need it.
CUDA_TOOLKIT = "TEST_CUDA_TOOLKIT" in os.environ
TOOLS = {
    "luajit": ("LuaJIT", shutil.which("luajit")),
    "go": ("Go", shutil.which("go")),
    "java": ("Java with JNA", shutil.which("javac") and Path("/usr/share/java/jna.jar").exists()),
    "nvcc": ("nvcc, which TENON_TEST_VENDORS=1 installs", CUDA_TOOLKIT),
    "./compile": ("NVRTC, which TENON_TEST_VENDORS=1 installs", CUDA_TOOLKIT),
}


def reason_to_skip(step):
    if not isinstance(step, Command):
        return None
    for word, (tool, installed) in TOOLS.items():
        if word in step.text.split() and not installed:
            return f"it needs {tool}"
    return NOT_RUN.get(step.text)


def steps(page):
    return steps_of((ROOT / page).read_text())


@pytest.mark.parametrize(
    ("page", "device"),
    [(page, device) for page in PAGES for device in ["cpu", *DEVICES.get(page, [])]],
)
def test_page(page, device, reader, request, subtests):
    to_take = steps(page)
    for need in NEEDS.get(page, []):
        request.getfixturevalue(need)
    reader.environment["TENON_DEVICE"] = device
    for step in to_take:
        if reason := reason_to_skip(step):
            with subtests.test():
                pytest.skip(f"{page}, `{step.text}`, since {reason}")
        else:
            reader.take(step)


def test_the_hosts_call_the_cpp_kernel_too(reader, scale_in_cpp):
    for step in steps("docs/guides/calling-kernels.md"):
        reader.take(step)


def test_the_kernels_need_nothing_that_tvm_ffi_lacks(scale_libraries):
    for library in scale_libraries.values():
        imports = subprocess.check_output(["nm", "-D", "--undefined-only", library], text=True)
        assert "TVMFFI" in imports and "Tenon" not in imports


def test_the_lists_above_name_only_what_the_manual_has():
    assert {*NEEDS, *DEVICES} <= set(PAGES)
    assert set(NOT_RUN) <= {step.text for page in PAGES for step in steps(page)}
