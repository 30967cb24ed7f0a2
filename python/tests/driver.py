"""Work on the simulated CUDA that goes round Tenon, as a framework's does."""

import contextlib
import ctypes
import os
import struct
from ctypes import c_size_t, c_void_p

import tenon


@contextlib.contextmanager
def cuda(device="cuda:0"):
    before = tenon.current_device("cuda")
    tenon.set_current_device(device)
    try:
        yield ctypes.CDLL(os.environ["TENON_CUDA_LIBRARY"])
    finally:
        tenon.set_current_device(before)


def queue_fill(stream, address, value, device="cuda:0"):
    """Of one float."""
    (bits,) = struct.unpack("i", struct.pack("f", value))
    with cuda(device) as driver:
        assert not driver.cuMemsetD32Async(c_void_p(address), bits, c_size_t(1), c_void_p(stream))


def read_floats(stream, address, count, device="cuda:0"):
    floats, stream = (ctypes.c_float * count)(), c_void_p(stream)
    with cuda(device) as driver:
        copy = driver.cuMemcpyDtoHAsync_v2
        assert not copy(floats, c_void_p(address), c_size_t(4 * count), stream)
        assert not driver.cuStreamSynchronize(stream)
    return list(floats)
