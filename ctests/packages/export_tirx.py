"""Exports a kernel from apache-tvm-tirx that takes a bool. Usage: LIBRARY"""

import sys

import tvm_tirx
from tvm_tirx.script import tirx as T


@T.function
def set_if(x: T.Tensor((64,), "float32"), wanted: T.bool):
    with T.device_entry():  # noqa: SIM117
        with T.launch_thread("threadIdx.x", 64) as i:
            if wanted:
                x[i] = T.float32(7)


tvm_tirx.tirx.compile(set_if, {"kind": "cuda", "arch": "sm_90a"}).export_library(sys.argv[1])
