"""`tenon.op` in PyTorch, beside the same arithmetic in PyTorch's own operators."""

import copy
import gc
import io
import weakref

import numpy as np
import pytest
import tenon

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
assert_close = torch.testing.assert_close


def reference(x, w, b=None, gain=1):
    return gain * x * w + (0 if b is None else b)


def inputs(rows=3, **options):
    torch.manual_seed(rows)
    return [torch.randn(shape, requires_grad=True, **options) for shape in ((rows, 4), 4, 4)]


def assert_same_gradients(ours, theirs, args):
    results = [f(*args) for f in (ours, theirs)]
    assert_close(*results)
    assert_close(*(torch.autograd.grad(y.square().sum(), args) for y in results))


def test_a_declared_write_is_seen_by_autograd(declared):
    stream = tenon.Stream("cpu")
    for call in (lambda f, *args: f(*args), stream.call, stream.call_staged):
        x, y = torch.ones(2), torch.ones(2)
        call(declared.root, x, y)
        assert (x._version, y._version) == (0, 1)
    saved = torch.zeros(2, requires_grad=True).exp()
    with torch.no_grad():
        declared.scale(saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        saved.sum().backward()


def test_a_direct_call_does_not_write_what_needs_a_gradient(declared):
    stream = tenon.Stream("cpu")
    leaf = torch.ones(2, requires_grad=True)
    for call in (lambda f, *args: f(*args), stream.call, stream.call_staged):
        for target in (leaf, leaf * 1):
            with pytest.raises(RuntimeError, match="argument #1 is written in place"):
                call(declared.root, torch.zeros(2), target)
            stream.synchronize()
            assert target.tolist() == [1, 1]


def test_a_direct_call_writes_where_autograd_does_not_record(declared):
    class Triple(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            declared.scale(x, 3)
            context.mark_dirty(x)
            return x

        @staticmethod
        def backward(context, dy):
            return 3 * dy

    weight = torch.ones(2, requires_grad=True)
    Triple.apply(weight * 1).sum().backward()
    with torch.no_grad():
        declared.scale(weight, 2)
    assert weight.grad.tolist() == [3, 3]
    assert weight.tolist() == [2, 2]


def test_eager_calls_have_gradients(affine, root):
    assert_same_gradients(affine, reference, inputs())
    assert_same_gradients(
        lambda x, w: affine(x.T, w[:3], gain=2), lambda x, w: 2 * x.T * w[:3], inputs()[:2]
    )
    assert_same_gradients(root, torch.sqrt, [torch.tensor([4.0, 9.0], requires_grad=True)])
    assert torch.autograd.gradgradcheck(affine, inputs(dtype=torch.float64))


def test_any_tensor_gives_its_value(declared, affine):
    negated = torch._neg_view(torch.ones(2))
    assert affine(negated, np.full(2, 3, "float32")).tolist() == [-3, -3]
    assert affine(torch.ones(2), np.arange(2, dtype="float32")[::-1]).tolist() == [1, 0]
    with pytest.raises(TypeError, match="total is written, so must be PyTorch's too"):
        tenon.op(declared.accumulate)(np.frombuffer(bytes(8), "float32"), torch.ones(2))
    assert [affine(x, x.abs()).tolist() for x in (-negated, -negated, negated)][2] == [-1, -1]
    assert affine(torch.ones(5, 2, device="meta"), torch.ones(2, device="meta")).shape == (5, 2)
    assert tenon.op(declared.pair_sums)(torch.arange(5.0)[1:]).tolist() == [3, 7]
    with torch.inference_mode():
        tenon.op(declared.scale)((x := torch.ones(4))[::2], 2)
    assert x.tolist() == [2, 1, 2, 1]


def test_a_graph_repeats_the_copies_too(root):
    stream, x = tenon.Stream("cpu"), torch.ones(2, 2)
    with stream.capture() as graph:
        y = root(root(x.T).T)
    x.copy_(torch.tensor([[1, 16], [81, 256]]))
    graph.launch()
    assert y.tolist() == [[1, 2], [3, 4]]


def test_only_a_plain_call_skips_the_dispatcher(root):
    class Record(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **kwargs)

    class Subclass(torch.Tensor):
        pass

    seen, x = [], torch.ones(2)
    root(x), root(x)
    with Record():
        root(x)
    assert seen == [root.torch_op]
    assert type(root(x.as_subclass(Subclass))) is Subclass
    with torch.profiler.profile() as profile:
        root(x)
    assert not any("tenon" in event.name for event in profile.events())


def test_a_gradient_is_never_silently_missing(declared, root):
    x = torch.ones(2, requires_grad=True)
    with pytest.raises(RuntimeError, match="shares has no gradient"):
        (x + tenon.op(declared.shares)(x)).sum().backward()
    (first,) = torch.autograd.grad(root(x).sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="root_backward has no gradient"):
        first.sum().backward()
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError, match="jvp"):
        root(torch.autograd.forward_ad.make_dual(torch.ones(2), torch.ones(2)))
    accumulate = tenon.op(declared.accumulate, lambda dy, total, x: dy)
    for args in [(x * 1, torch.ones(2)), (torch.ones(2), x)]:
        with pytest.raises(RuntimeError, match="total is written in place"):
            accumulate(*args)
    with pytest.raises(TypeError, match=r"must give 1 gradients \(x\), not 2"):
        tenon.op(declared.root, lambda dy, x: (dy, dy))(x).sum().backward()


def top_backward(gradient, x, k, end, values, indices):
    return torch.zeros_like(x).scatter(0, indices.long(), gradient)


def test_integer_outputs_have_no_gradient(declared):
    top = tenon.op(declared.top, top_backward, save_outputs=True)
    assert_same_gradients(lambda x: top(x, 2)[0], lambda x: x.topk(2)[0], inputs()[1:2])
    assert not top(inputs()[1], 2)[1].requires_grad


def test_it_passes_opcheck(declared, affine):
    top = tenon.op(declared.top, top_backward, save_outputs=True)
    torch.library.opcheck(affine.torch_op, inputs()[:2])
    torch.library.opcheck(top.torch_op, (inputs()[1], 2, "smallest"))
    torch.library.opcheck(tenon.op(declared.accumulate).torch_op, (torch.ones(2), torch.ones(2)))
    torch.library.opcheck(tenon.op(declared.scale).torch_op, (torch.ones(2),))


def test_autocast_casts_only_to_a_declared_dtype(affine, root):
    x, w, _ = inputs()
    with torch.autocast("cpu", torch.bfloat16):
        y = affine(x, w)
        assert (y.dtype, root(y.abs()).dtype) == (torch.bfloat16, torch.float32)
        assert affine(x.double(), w.double()).dtype == torch.float64
    with torch.autocast("cpu", torch.float16):
        assert affine(x.half(), w).dtype == torch.float32
    assert torch.autograd.grad(y.sum(), w)[0].dtype == torch.float32


def test_vmap_keeps_the_items_apart(declared, affine):
    x, w, _ = inputs()
    shares = torch.vmap(tenon.op(declared.shares), in_dims=1)
    assert_close(shares(x.detach()), (x / x.sum(0)).T)
    assert shares(torch.ones(3, 0)).shape == (0, 3)
    assert_same_gradients(*(torch.vmap(f, (None, 0)) for f in (affine, reference)), [w, x])

    def per_sample(f):
        return torch.vmap(torch.func.grad(lambda w, x: f(x, w).square().sum()), (None, 0))(w, x)

    assert_close(per_sample(affine), per_sample(reference))
    torch.vmap(tenon.op(declared.scale), out_dims=None)(ones := torch.ones(2, 2))
    assert ones.tolist() == [[3, 3], [3, 3]]


def test_it_compiles_whole_with_dynamic_shapes_from_its_first_call(declared, affine):
    fresh, scale = tenon.op(declared.affine, affine._definition.backward), tenon.op(declared.scale)

    @torch.compile(fullgraph=True, dynamic=True, backend="aot_eager")
    def model(x, w, b):
        scale(three := torch.ones(1))
        return fresh(x * three, w, b=b, gain=2)

    assert_same_gradients(model, lambda x, w, b: reference(x, w, b, 6), inputs(3))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_same_gradients(model, lambda x, w, b: reference(x, w, b, 6), inputs(7))


def test_a_compiled_function_may_pass_other_arrays(affine):
    def model(x, w):
        return affine(x + 1, w) * 2

    def reset_and_compile(**options):
        torch.compiler.reset()
        return torch.compile(model, backend="aot_eager", **options)

    x = inputs()[0]
    compiled = reset_and_compile()
    for value in (2, 3):
        w = np.full(4, value, "float32")
        assert_same_gradients(
            lambda x, w=w: compiled(x, tenon.from_dlpack(w)),
            lambda x, value=value: 2 * (x + 1) * value,
            [x],
        )
    assert_close(reset_and_compile(fullgraph=True)(x, w), 6 * (x + 1))
    with pytest.raises(Exception, match="convert it with torch.from_dlpack"):
        reset_and_compile(fullgraph=True)(x, tenon.from_dlpack(w))


def test_a_compiled_function_may_pass_numpys_numbers(affine):
    @torch.compile(backend="aot_eager")
    def model(x, gain):
        return affine(x, x, gain=gain) + affine(x, x, gain=1 / np.sqrt(len(x)))

    assert model(torch.ones(4), np.float64(2)).tolist() == [2.5] * 4
    assert model(torch.ones(4), np.float64(3)).tolist() == [3.5] * 4


@pytest.mark.parametrize("strict", [False, True])
def test_it_is_exported_under_its_name(declared, strict):
    top = tenon.op(declared.top, name=f"exported::top_{strict}")

    class Model(torch.nn.Module):
        def forward(self, x):
            return top(x, x.shape[0] - 2)[0]

    shapes = [{0: torch.export.Dim("n", min=4)}]
    program = torch.export.export(Model(), (torch.ones(6),), dynamic_shapes=shapes, strict=strict)
    assert f"torch.ops.exported.top_{strict}" in program.graph_module.code
    torch.export.save(program, saved := io.BytesIO())
    saved.seek(0)
    assert torch.export.load(saved).module()(torch.arange(5.0)).tolist() == [4, 3, 2]


class Layer(torch.nn.Module):
    """Its gradient is `slope`, so that a test can tell whose `backward` ran."""

    def __init__(self, function, name=None):
        super().__init__()
        self.slope = 1
        self.operator = tenon.op(function, self.gradient, name=name)

    def gradient(self, dy, x):
        return self.slope * dy

    def forward(self, x):
        return self.operator(x)


def slope_of(layer):
    x = torch.ones(1, requires_grad=True)
    layer(x).backward()
    return x.grad.item()


@pytest.mark.parametrize("name", [None, "copied"])
def test_a_modules_copy_has_its_own_backward(declared, root, name):
    original = Layer(declared.root, name)
    duplicate = copy.deepcopy(original)
    duplicate.slope = 5
    assert slope_of(duplicate) == 5
    assert slope_of(original) == 1
    operator, layer = copy.deepcopy([original.operator, original])
    assert layer.operator is operator
    assert copy.deepcopy(root) is root


def test_a_module_is_freed_with_its_operator(declared):
    for _ in range(2):
        layer = Layer(declared.root)
        layer(np.ones((2, 2), "float32").T)
        with torch.autocast("cpu", torch.bfloat16):
            assert slope_of(layer) == 1
        assert slope_of(layer) == 1
        watched = weakref.ref(layer)
        del layer
        gc.collect()
        assert watched() is None


@pytest.mark.parametrize("tracer", ["export", "make_fx", "dynamo"])
def test_a_graph_outlives_the_operator_that_it_names(declared, tracer):
    from torch.fx.experimental.proxy_tensor import make_fx

    record = {
        "export": lambda layer, x: torch.export.export(layer, (x,), strict=False).module(),
        "make_fx": lambda layer, x: make_fx(layer)(x),
        "dynamo": lambda layer, x: torch.export.export(layer, (x,), strict=True).module(),
    }[tracer]
    graph = record(Layer(declared.root), torch.ones(1))
    gc.collect()
    assert graph(torch.tensor([9.0])).item() == 3


def test_the_compilers_disk_cache_keeps_no_old_definition(script, tmp_path):
    code = """
    import os, torch
    from torch.utils.checkpoint import checkpoint
    n = int(os.environ["N"])
    named = tenon.op(tenon.declare(k.last, "x: T[m], out y: T[m]"), lambda dy, x: n * dy, name="f")
    for f in (lambda x: named(x), lambda x: checkpoint(named, x, use_reentrant=False)):
        x = torch.ones(1, requires_grad=True)
        torch.compile(f, fullgraph=True)(x).backward(torch.ones(1))
        print(x.grad.item())
    longer = tenon.declare(k.last, f"x: T[m], out y: T[{n}*m]")
    for g in (tenon.op(longer), tenon.op(longer, name="g"), tenon.op(longer, name="h").torch_op):
        with torch.no_grad():
            print(len(torch.compile(lambda x: g(x))(x)))
    """
    for n in ("2", "3"):
        output = script(code, N=n, TORCHINDUCTOR_CACHE_DIR=str(tmp_path))
        assert output.split() == [f"{n}.0", f"{n}.0", n, n, n]
