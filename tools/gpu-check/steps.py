"""What the check's Python programs share: a slow kernel, and a way to run tests by name."""

import array
import functools
import os
import sys
import traceback
from pathlib import Path

import tenon

HERE = Path(__file__).parent
VALUES = [float(i) for i in range(64)]
DELAY_SECONDS = 0.3
IS_SIMULATED = "TENON_CUDA_LIBRARY" in os.environ


class Skipped(Exception):
    pass


def plus(value):
    return [x + value for x in VALUES]


def upload(stream, values=VALUES):
    tensor = stream.upload(array.array("f", values))
    stream.synchronize()
    return tensor


def read(stream, tensor):
    host = array.array("f", VALUES)
    stream.copy(tensor, host)
    stream.synchronize()
    return list(host)


@functools.cache
def slow_kernel():
    image = tenon.Image((HERE / "kernels.ptx").read_bytes())
    return image.kernel("add_slowly", "pointer, int32, float32, int64")


def add(stream, tensor, value, seconds=0.0):
    """Adds to each element after a delay, so a reader that does not wait gets the old numbers."""
    count = len(VALUES)
    slow_kernel().launch(1, count, tensor, count, float(value), int(seconds * 1e9), stream=stream)


def run(tests, *args):
    """Prints a verdict for each test, and exits with 1 if any failed."""
    assert Path(tenon.__file__).is_relative_to(HERE), f"this is not the shipped {tenon.__file__}"
    failed = False
    for test in tests:
        verdict = "pass"
        try:
            test(*args)
        except Skipped as reason:
            verdict = f"skip ({reason})"
        except Exception:
            traceback.print_exc()
            verdict = "FAIL"
            failed = True
        print(f"{verdict}: {test.__name__}", flush=True)
    sys.exit(failed)


def tests_in(namespace):
    return [test for name, test in namespace.items() if name.startswith("test_")]
