"""What test_stock_library.py runs. Usage: PORTABLE_LIBRARY LIBRARY_THAT_NEEDS_TENON"""

import pickle
import sys

import tvm_ffi  # isort: skip

import numpy as np
import pytest
import tenon

assert tvm_ffi.get_global_func("tenon.DeviceReport", allow_missing=True) is None
module = tenon.load_module(sys.argv[1])

# Arrays, plain values and containers.
x = np.ones(2, "float32")
for array in (x, memoryview(x), tenon.from_dlpack(x), tvm_ffi.from_dlpack(x)):
    module.increment(array)
assert x.tolist() == [5, 1]
for array in (x, np.broadcast_to(x, (3, 2)), x.reshape((1,) * 9 + (2,))):
    tensor = module.last(array)
    assert np.array_equal(np.asarray(tensor), array) and np.shares_memory(np.asarray(tensor), x)
    assert (len(tensor), tensor.nbytes) == (len(array), array.nbytes)
assert np.from_dlpack(module.last(x)).tolist() == [5, 1]
for value in (None, 3, 0.5, "text" * 9, b"raw", np.dtype("float32").name):
    assert module.last(value) == value
assert module.last({"key": [1, (2, x)]})["key"][1][1].shape == (2,)
assert type(module.last([x])[0]) is tvm_ffi.Tensor, "the host's own tensors were changed"
if torch := sys.modules.get("torch"):
    y = torch.zeros(2)
    module.increment(y)
    assert module.last(y).tolist() == torch.from_dlpack(tenon.from_dlpack(y)).tolist() == [1, 0]

# Functions, callbacks and errors.
assert module.apply(lambda a, b: a + b, 1, 2) == 3 and module.last(abs)(-1) == 1
assert pickle.loads(pickle.dumps(module.last))(4) == 4
assert repr(module.last) == "<tenon.Function last>" and repr(module.last(abs)) and dir(module)
with pytest.raises(ValueError, match="the kernel failed"):
    module.fail()
with pytest.raises(ZeroDivisionError):
    module.apply(lambda: 1 / 0)
with pytest.raises(TypeError, match="argument #0"):
    module.last(object())
with pytest.raises(FileNotFoundError, match="missing.so"):
    tenon.load_module("./missing.so")

declared = module.declared
for needs_tenon in (
    lambda: declared(x),
    lambda: tenon.load_module(sys.argv[2]),
    lambda: tenon.Stream("cpu"),
    lambda: tenon.Stream.wrap(0, "cuda"),
    lambda: tenon.empty(1),
    lambda: tenon.save_weights("unwritten.safetensors", {"x": x}),
    lambda: tenon.observe(check="nan").__enter__(),
    lambda: pickle.dumps(module.last(x)),
    tenon.devices,
):
    with pytest.raises(RuntimeError, match="`tenon enable`"):
        needs_tenon()
print("done")
