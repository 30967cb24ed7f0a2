"""Ascend on the simulator, alone and beside a stand-in for torch_npu."""

import os
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

SIMULATOR = Path(os.environ["TEST_SIMULATORS"]) / "libsim_ascend.so"


@pytest.fixture
def run_scenario(run, library):
    """Each has a process of its own, since neither a driver nor torch_npu can be unloaded."""

    def run_scenario(name, *args):
        script = Path(__file__).with_name("ascend_scenarios.py")
        variables = {"TENON_ASCEND_LIBRARY": str(SIMULATOR), "TENON_DEVICE": "npu:1"}
        assert run("python", script, name, library, *args, **variables) == "done\n"

    return run_scenario


def test_an_npu_serves_as_any_device(run_scenario):
    run_scenario("alone")


@pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is not installed")
@pytest.mark.parametrize("scenario", ["beside_torch_npu", "torch_npu_exits_first"])
def test_beside_torch_npu(run_scenario, tmp_path, scenario):
    marker = tmp_path / "libtorch_npu.so"
    subprocess.run(["cc", "-shared", "-xc", os.devnull, "-o", marker], check=True)
    run_scenario(scenario, marker)
