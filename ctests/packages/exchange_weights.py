"""Passes the safetensors package's files through a program that saves them again."""

import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import safetensors
from safetensors.numpy import save_file

PLAIN = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64"
NARROW = "bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu"
dtypes = [np.dtype(name) for name in PLAIN.split()]
dtypes += [np.dtype(getattr(ml_dtypes, name)) for name in NARROW.split()]

tensors = {dtype.name: np.arange(1, 16).reshape(3, 5).astype(dtype) for dtype in dtypes}
save_file(tensors, "theirs.safetensors", metadata={"format": "np", "by": "Zoë"})
listed = subprocess.check_output([sys.argv[1], "theirs.safetensors", "ours.safetensors"], text=True)
# Each tensor is named for its dtype, which TVM FFI spells as NumPy does, but for complex numbers.
names = dict(line.split() for line in listed.splitlines())
assert names.keys() == tensors.keys()
assert all(name == dtype for name, dtype in names.items() if name != "complex64"), names


def contents(path):
    return dict(safetensors.deserialize(Path(path).read_bytes()))


assert contents("ours.safetensors") == contents("theirs.safetensors")
with safetensors.safe_open("ours.safetensors", "np") as ours:
    assert ours.metadata() == {"format": "np", "by": "Zoë"}
    np.testing.assert_array_equal(ours.get_tensor("float64"), tensors["float64"])
