"""Every block of the README and the manual runs, and prints what its page shows."""

import shutil
import subprocess
from pathlib import Path

import pytest
from reader import PAGES, ROOT
from steps import Command, steps_of

# What each page tells its reader to have: fixtures of conftest.py. All have the Python package.
NEEDS = {
    "README.md": ["checkout"],
    "docs/calling-kernels.md": ["scale"],
    "docs/command.md": ["scale_in_cpp"],
    "docs/compiled-models.md": ["checkout", "tvm"],
    "docs/debugging.md": ["scale"],
    "docs/devices.md": ["axpy"],
    "docs/dump-format.md": ["scale"],
    "docs/installing.md": ["checkout", "home"],
    "docs/kernel-packages.md": ["nvrtc"],
    "docs/languages.md": ["checkout"],
    "docs/python-frameworks.md": ["frameworks", "scale"],
    "docs/python.md": ["scale", "axpy"],
    "docs/replacing-tvm-ffi.md": ["checkout", "stock_binding"],
    "docs/rust.md": ["cargo", "scale"],
    "python/README.md": ["scale"],
}

# Pages whose programs use the default device run on the CPU, and then on these simulated ones.
DEVICES = dict.fromkeys(["docs/devices.md", "docs/weights.md"], ["cuda", "rocm", "ascend"])

NOT_RUN = {
    "scripts/test": "it is CI itself",
    "TENON_PROFILE=dev scripts/test ctest tensor": "it is CI itself",
    "scripts/lint": "it is CI itself",
    ".ci/run": "it is CI itself",
    "scripts/gpu-check": "the suite gpu-check builds and rehearses that folder",
    "scp -r dist/gpu-check gpu-machine:": "it needs a machine with a GPU",
    "ssh gpu-machine gpu-check/run.sh --half 1 --log first.log": "it needs a machine with a GPU",
    "ssh gpu-machine gpu-check/run.sh --half 2 --log second.log": "it needs a machine with a GPU",
}

# Toolchains that .ci/run installs, and that another machine may lack: a command's word for each.
INSTALLED = {
    "luajit": shutil.which("luajit"),
    "go": shutil.which("go"),
    "java": shutil.which("javac") and Path("/usr/share/java/jna.jar").exists(),
}


def reason_to_skip(step):
    if not isinstance(step, Command):
        return None
    words = step.text.split()
    missing = (f"{word} is not installed" for word in words if not INSTALLED.get(word, True))
    return NOT_RUN.get(step.text) or next(missing, None)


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


def test_the_kernels_need_nothing_that_tvm_ffi_lacks(scale_libraries):
    for library in scale_libraries.values():
        imports = subprocess.check_output(["nm", "-D", "--undefined-only", library], text=True)
        assert "TVMFFI" in imports and "Tenon" not in imports


def test_the_lists_above_name_only_what_the_manual_has():
    assert {*NEEDS, *DEVICES} <= set(PAGES)
    assert set(NOT_RUN) <= {step.text for page in PAGES for step in steps(page)}
