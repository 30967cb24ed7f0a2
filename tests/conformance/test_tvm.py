"""Apache TVM, a large program built on upstream's C++ headers, runs on Tenon."""

import copy
import pickle

import numpy as np
import pytest
import tvm
import tvm_ffi
from tvm import relax, te
from tvm.relax.frontend import nn


def random(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype("float32")


def scheduled_product():
    a, b = te.placeholder((64, 48), name="a"), te.placeholder((48, 32), name="b")
    k = te.reduce_axis((0, 48), name="k")
    c = te.compute((64, 32), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="c")
    function = te.create_prim_func([a, b, c]).with_attr("global_symbol", "product")
    schedule = tvm.s_tir.Schedule(tvm.IRModule({"product": function}))
    schedule.work_on("product")
    block = schedule.get_sblock("c")
    rows, columns, inner = schedule.get_loops(block)
    outer, lanes = schedule.split(columns, [None, 8])
    schedule.reorder(rows, outer, inner, lanes)
    schedule.parallel(rows)
    schedule.vectorize(lanes)
    schedule.decompose_reduction(block, inner)
    return schedule.mod


class Perceptron(nn.Module):
    def __init__(self):
        self.hidden = nn.Linear(16, 32)
        self.output = nn.Linear(32, 4)

    def forward(self, x):
        return nn.op.softmax(self.output(nn.op.relu(self.hidden(x))), axis=-1)


def perceptron():
    return Perceptron().export_tvm({"forward": {"x": nn.spec.Tensor((3, 16), "float32")}})[0]


def exported_and_loaded(module, folder):
    path = str(folder / "compiled.so")
    tvm.compile(module, target="llvm").export_library(path)
    return tvm.runtime.load_module(path)


def check_product(module, folder):
    a, b, c = random(64, 48), random(48, 32), tvm.runtime.empty((64, 32), "float32")
    exported_and_loaded(module, folder)["product"](tvm.runtime.tensor(a), tvm.runtime.tensor(b), c)
    np.testing.assert_allclose(c.numpy(), a @ b, rtol=1e-4, atol=1e-4)


def check_perceptron(module, folder):
    arrays = [random(*shape) for shape in [(3, 16), (32, 16), (32,), (4, 32), (4,)]]
    x, w1, b1, w2, b2 = arrays
    machine = relax.VirtualMachine(exported_and_loaded(module, folder), tvm.cpu())
    result = machine["forward"](*map(tvm.runtime.tensor, arrays))
    powers = np.exp(np.maximum(x @ w1.T + b1, 0) @ w2.T + b2)
    expected = powers / powers.sum(-1, keepdims=True)
    np.testing.assert_allclose(result.numpy(), expected, rtol=1e-3, atol=1e-5)


def test_a_scheduled_matrix_product_gives_numpys_numbers(tmp_path):
    module = scheduled_product()
    assert "parallel" in module.script() and "vectorized" in module.script()
    check_product(module, tmp_path)


def test_a_relax_model_gives_numpys_numbers(tmp_path):
    check_perceptron(perceptron(), tmp_path)


def test_a_compiled_kernel_reports_a_wrong_shape(tmp_path):
    product = exported_and_loaded(scheduled_product(), tmp_path)["product"]
    with pytest.raises((ValueError, RuntimeError), match="on argument #0"):
        product(*(tvm.runtime.tensor(random(2, 2)) for _ in range(3)))


def test_printed_script_parses_to_an_equal_module():
    module = scheduled_product()
    parsed = tvm.script.from_source(module.script())
    tvm.ir.assert_structural_equal(parsed, module)
    assert tvm_ffi.structural_hash(parsed) == tvm_ffi.structural_hash(module)


def test_a_structural_mismatch_is_located():
    x = tvm.tirx.Var("x", "int32")
    with pytest.raises(ValueError, match=r"<root>\.b\.value"):
        tvm.ir.assert_structural_equal(x + 1, x + 2)


# This release's raw key hooks return bare values, which crashes the stock 0.1.16 in these tests.


@pytest.mark.parametrize(
    ("make", "check"), [(scheduled_product, check_product), (perceptron, check_perceptron)]
)
def test_saved_json_loads_as_an_equal_module_that_runs(make, check, tmp_path):
    module = make()
    loaded = tvm.ir.load_json(tvm.ir.save_json(module))
    tvm.ir.assert_structural_equal(loaded, module)
    check(loaded, tmp_path)


def test_saved_by_pickle_and_copied():
    module = scheduled_product()
    tvm.ir.assert_structural_equal(pickle.loads(pickle.dumps(module)), module)
    tvm.ir.assert_structural_equal(copy.deepcopy(module), module)
