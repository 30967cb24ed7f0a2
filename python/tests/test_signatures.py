"""Declared functions, and operators on NumPy's arrays and Tenon's tensors."""

import copy
import inspect
import itertools
import pickle
import pydoc

import numpy as np
import pytest
import tenon


def floats(*values):
    return np.array(values, "float32")


def test_a_declared_function_takes_keywords_and_defaults(declared):
    x = floats(1, 2)
    declared.scale(x)
    declared.scale(factor=2, x=x)
    declared.scale.__call__(x, factor=2)
    tenon.Stream("cpu").call(declared.scale, x, factor=2)
    tenon.Stream("cpu").call_staged(declared.scale, x=x, factor=2)
    assert x.tolist() == [48, 96]
    for keywords, why in [({"x": x}, "x is given twice"), ({"by": 2}, "no parameter by")]:
        with pytest.raises(TypeError, match=f"scale: .*{why}"):
            declared.scale(x, **keywords)
    with pytest.raises(TypeError, match="scale: x is missing"):
        declared.scale(factor=2)


def test_read_only_memory_is_never_written(declared, tmp_path):
    np.save(tmp_path / "x.npy", floats(4, 9))
    mapped, y = np.load(tmp_path / "x.npy", mmap_mode="r"), floats(0, 0)
    for x in (mapped, np.frombuffer(bytes(8), "float32")):
        with pytest.raises(ValueError, match="scale: x is written, but is read-only"):
            declared.scale(x)
    declared.root(mapped, y)
    assert y.tolist() == [2, 3]


def test_a_user_declares_any_function(kernels):
    def halve(n, rounding):
        """Its doc."""
        return n / 2 + rounding

    halve = tenon.declare(halve, "n: int, lambda: float = 0.25")
    assert (halve(3), halve(3, lambda_=0)) == (1.75, 1.5)
    with pytest.raises(TypeError, match="halve: n must be int, not float"):
        halve(1.5)
    assert tenon.declare(kernels.last, "x: float")(1 << 80) == 2.0**80
    with pytest.raises(ValueError, match=r"last: bad signature: .* not `flaot32`"):
        tenon.declare(kernels.last, "x: flaot32[n]")
    assert str(inspect.signature(halve)) == "(n: int, lambda_: float = 0.25)"
    assert "halve(n: int, lambda: float = 0.25)" in pydoc.render_doc(halve)
    assert halve.__doc__.endswith("\n\nIts doc.")


def test_a_declaration_survives_copying_and_pickling(kernels):
    last = tenon.declare(kernels.last, "n: int = 7")
    for twin in (copy.deepcopy(last), pickle.loads(pickle.dumps(tenon.Function(last)))):
        assert (twin(), repr(twin)) == (7, "<tenon.Function last(n: int = 7)>")


def test_an_operator_allocates_and_returns_its_outputs(declared, affine):
    x, w = floats([1, 2], [3, 4]), floats(10, 100)
    assert affine(x, w).tolist() == [[10, 200], [30, 400]]
    assert affine(x.astype("float64"), w.astype("float64"), gain=2).dtype == "float64"
    assert affine(x[:0], w).shape == (0, 2)
    top = tenon.op(declared.top)
    for k, end, wanted in [(2, "largest", [1, 2]), (1, "largest", [1]), (1, "smallest", [0])]:
        values, indices = top(floats(1, 9, 5), k, end)
        assert (indices.tolist(), len(values), indices.dtype) == (wanted, k, "int32")
    assert str(inspect.signature(top)).endswith("end: str = 'largest') -> float32[k], int32[k]")
    assert pickle.loads(pickle.dumps(top))(floats(1, 2), 1)[0].tolist() == [2]


def test_a_numpy_scalar_is_a_tensor_that_can_only_be_read(declared, root):
    y = root(floats(4, 5).sum())
    assert isinstance(y, np.ndarray)
    assert y.tolist() == 3
    with pytest.raises(TypeError, match="scale: x must be .* not a NumPy scalar, which cannot be"):
        tenon.op(declared.scale)(np.float32(1))


def test_an_input_is_given_the_layout_that_the_kernel_needs(declared, affine):
    assert affine(floats([1, 2], [3, 4]).T, floats(1, 0, 2)[::2]).tolist() == [[1, 6], [2, 8]]
    pair_sums, row = tenon.op(declared.pair_sums), np.arange(8, dtype="float32")
    for start in range(4):
        assert pair_sums(row[start : start + 4]).tolist() == [2 * start + 1, 2 * start + 5]
    assert tenon.op(declared.scale)(row[::4]) is None
    assert row.tolist() == [0, 1, 2, 3, 12, 5, 6, 7]


def test_overlap_that_a_copy_would_undo_is_refused(declared):
    accumulate = tenon.op(declared.accumulate)
    row = np.ones(8, "float32")
    accumulate(row[::2], np.zeros(8, "float32")[::2])
    for total, x in [(row[2::2], row[:6:2]), (row[:4], row[::2]), (row[4::-2], row[:3])]:
        with pytest.raises(ValueError, match="accumulate: total is written and may overlap x"):
            accumulate(total, x)
    repeated = np.lib.stride_tricks.as_strided(row, (2,), (0,))
    with pytest.raises(ValueError, match="several of its elements share one address"):
        accumulate(repeated, floats(1, 2))
    assert row.tolist() == [1] * 8
    accumulate(row, row)
    accumulate(row[::2], row[::2])
    assert row.tolist() == [4, 2] * 4


def test_written_blocks_of_a_matrix_are_refused_only_if_they_overlap(kernels):
    write_both = tenon.op(tenon.declare(kernels.last, "inout a: T[_, _], inout b: T[_, _]"))
    matrix = np.zeros((3, 4), "float32")
    columns = [np.s_[:2], np.s_[2:], np.s_[1:3], np.s_[::2], np.s_[1::2], np.s_[:1], np.s_[:1:-1]]
    for first, second in itertools.product(columns, repeat=2):
        a = matrix[:, first]
        b = matrix[::-1, second]
        if np.shares_memory(a, b):
            with pytest.raises(ValueError, match="may overlap"):
                write_both(a, b)
        else:
            assert write_both(a, b) is None


def test_a_graph_repeats_an_operators_copies(declared):
    stream, x = tenon.Stream("cpu"), floats(1, 1, 1)
    with stream.capture() as graph:
        tenon.op(declared.scale)(x[::2], 5)
    for wanted in (5, 25):
        graph.launch()
        assert x.tolist() == [wanted, 1, wanted]


def test_tenons_tensors_are_aligned_as_declared(declared):
    pair_sums = tenon.op(declared.pair_sums)
    sums = [pair_sums(tenon.from_dlpack(floats(n, 1))) for n in range(8)]
    assert [np.asarray(y).item() for y in sums] == list(range(1, 9))


def test_tenons_tensors_give_tenons_on_their_device(kernels, affine, stream):
    y = affine(tenon.from_dlpack(floats([1, 2], [3, 4]).T), floats(1, 2))
    assert isinstance(y, tenon.Tensor) and np.asarray(y).tolist() == [[1, 6], [2, 8]]
    copied = tenon.op(tenon.declare(stream.copy, "x: T[n], out y: T[n]"))
    with stream:
        y = copied(stream.upload(floats(1, 2)))
    assert y.device == stream.device and np.asarray(stream.download(y)).tolist() == [1, 2]


def test_the_first_function_that_fits_runs(kernels, declared):
    ran = []

    def variant(signature):
        return tenon.declare(lambda x, y: ran.append(signature), f"{signature}[n], out y: int8[n]")

    signatures = ["cuda: x: float32", "cpu: x: int8", "x: float32|int8"]
    choose = tenon.op(list(map(variant, signatures)))
    choose(floats(1)), choose(np.ones(1, "int8"))
    assert ran == [signatures[2], signatures[1]]
    with pytest.raises(TypeError, match="no kernel takes x: float64 on cpu"):
        choose(np.ones(1))
    with pytest.raises(ValueError, match="must have the same inputs and outputs"):
        tenon.op([declared.root, declared.top])


@pytest.mark.parametrize(
    ("args", "error", "why"),
    [
        ((floats(1, 2), floats(1)), ValueError, r"w must have shape \[n\] with n = 2"),
        ((floats(1), floats([1])), ValueError, r"w must be a tensor, T\[n\], not one of shape"),
        ((floats(1), 2), TypeError, "w must be a tensor"),
        ((floats(1), np.ones(1)), TypeError, "w must have dtype float32"),
        ((np.ones(1, "int8"),) * 2, TypeError, "must have dtype float32 or float64"),
        ((floats(1),), TypeError, "w is missing"),
    ],
)
def test_an_operator_names_a_wrong_argument(affine, args, error, why):
    with pytest.raises(error, match=f"affine: .*{why}"):
        affine(*args)


@pytest.mark.parametrize(
    "signature",
    [
        "x: T[n], out y: T[m]",
        "x: T[n], out y: U[n]",
        "x: T[n], out y: T[...]",
        "x: T[n], scratch y: T[_]",
        "x: T[n], out y: int8|int16[n]",
        "x: float32[n] = None, out y: float32[n]",
    ],
)
def test_an_output_that_nothing_determines_is_refused(kernels, signature):
    with pytest.raises(ValueError, match=r"last: no input determines `.*` of y"):
        tenon.op(tenon.declare(kernels.last, signature))


def test_an_operator_needs_a_signature(kernels):
    with pytest.raises(TypeError, match="last has no signature"):
        tenon.op(kernels.last)


def test_an_equal_definition_gives_the_operator_of_that_name(declared_library):
    def define(gain=1, function="root", **options):
        module = tenon.load_module(declared_library)
        inner = tenon.op(module.shares)
        return tenon.op(module[function], lambda dy, x: gain * inner(dy), name="again", **options)

    first = define()
    assert define() is first
    for change in ({"gain": 2}, {"function": "shares"}, {"save_outputs": True}):
        with pytest.raises(ValueError, match="named tenon::again, .* another `name`"):
            define(**change)


def test_an_unnamed_operator_takes_no_name_that_is_in_use(script):
    code = """
    last = tenon.declare(k.last, "x: T[m], out y: T[m]")
    names = [f"last_{number}" for number in (1, 2)]
    named = [tenon.op(last, name=name) for name in names]
    unnamed = tenon.op(last, lambda dy, x: dy)
    print([tenon.op(last, name=name) for name in names] == named)
    """
    assert script(code) == "True\n"


def test_unpickling_never_gives_another_operator_of_that_name(declared, declared_library, run):
    named = tenon.op(declared.root, tenon.op(declared.root_backward), name="taken")
    saved = pickle.dumps(named)
    assert pickle.loads(saved) is named
    code = (
        "import pickle, sys, tenon\n"
        "other = tenon.op(tenon.load_module(sys.argv[1]).shares, name='taken')\n"
        f"pickle.loads({saved!r})"
    )
    error = run("python", "-c", code, declared_library, status=1)
    assert "already an operator named tenon::taken" in error


def test_an_operator_imports_no_framework(script):
    code = """
    import numpy
    tenon.op(tenon.declare(k.add, "x: T[n], out y: T[n]"), name="add")(numpy.ones(1, "float32"))
    print({"torch", "jax", "tvm_ffi"} & set(sys.modules))
    """
    assert script(code) == "set()\n"
