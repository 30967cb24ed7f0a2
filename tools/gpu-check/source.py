"""Builds CUDA source with this machine's nvcc and NVRTC, and runs it. Usage: [NVCC-OPTION...]"""

import os
import sys
import tempfile

import tenon
from steps import VALUES, Skipped, plus, read, run, tests_in, upload

KERNEL = """
extern "C" __global__ void add(float *x, int count, float value) {
  int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at < count) x[at] += value;
}
"""
LAUNCHER = """
#include <tenon/kernel.h>
TENON_KERNEL(add_to) {
  DLTensor *x = TenonAnyGetTensor(&args[0]);
  auto stream = (cudaStream_t)TVMFFIEnvGetStream(kDLCUDA, x->device.device_id);
  add<<<1, args[1].v_int64, 0, stream>>>((float *)x->data, args[1].v_int64, args[2].v_float64);
  cudaError_t status = cudaGetLastError();
  return status ? TenonErrorRaise("RuntimeError", "%s", cudaGetErrorString(status)) : 0;
}
"""


def check_calls_and_a_graph(add):
    stream = tenon.Stream()
    x = upload(stream)
    stream.call(add, x, len(VALUES), 1.0)
    with stream.capture() as graph:
        add(x, len(VALUES), 10.0)
    graph.launch()
    assert read(stream, x) == plus(11)


def test_load_source():
    module = tenon.load_source(KERNEL + LAUNCHER, "cuda", options=sys.argv[1:])
    check_calls_and_a_graph(module.add_to)


def test_a_compiled_and_bound_kernel():
    try:
        code = tenon.compile_source(KERNEL, tenon.device_properties()["architecture"])
    except RuntimeError as error:
        if "cannot open NVRTC" in str(error):
            raise Skipped(error) from None
        raise
    kernel = tenon.Image(code).kernel("add", "pointer, int32, float32")
    check_calls_and_a_graph(kernel.bind(lambda x, count, value: (count + 31) // 32, 32))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        run(tests_in(globals()))
