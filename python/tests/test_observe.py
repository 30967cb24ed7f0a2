import json

import numpy as np
import pytest
import tenon
from test_calls import floats


def test_a_region_logs_and_traces_the_calls_that_it_chooses(kernels, tmp_path):
    log, trace, x = tmp_path / "cälls.log", tmp_path / "trace.json", floats(1)
    with tenon.observe(log=log, trace=trace, filter=["add", "as_*"]):
        kernels.add(x, x), kernels.as_int(7), kernels.nap()
    kernels.as_float(1)
    names = ["add", "as_int", "nap", "as_float"]
    assert [name for name in names if name in log.read_text()] == names[:2]
    assert [
        name for name in names if f'"{name}"' in json.dumps(json.loads(trace.read_text()))
    ] == names[:2]


def test_a_check_fails_a_call_only_inside_its_region(kernels):
    def make_nan():
        kernels.add(floats(np.inf), floats(-np.inf))

    with pytest.raises(FloatingPointError, match="add"), tenon.observe(check="nan"):
        make_nan()
    make_nan()
    with pytest.raises(ValueError, match="nonsense"), tenon.observe(check=["nan", "nonsense"]):
        pass
