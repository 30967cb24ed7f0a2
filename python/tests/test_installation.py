"""The package makes the stock binding run on its library, and touches nothing else."""

import ast
import base64
import graphlib
import hashlib
import inspect
import os
import re
import sys
from importlib import metadata
from pathlib import Path

import tenon

PACKAGE = Path(tenon.__file__).parent
PRINT_LIBRARIES = """
print(*{line.split(None, 5)[5].strip() for line in open("/proc/self/maps")
        if line.endswith("/libtvm_ffi.so\\n")})
"""
OURS = f"{PACKAGE.resolve() / 'lib' / 'libtvm_ffi.so'}\n"


def test_the_binding_runs_on_our_library_alone(run):
    code = "import tenon, tvm_ffi; assert tvm_ffi.get_global_func('tenon.DeviceReport')"
    assert run("python", "-c", code + PRINT_LIBRARIES) == OURS
    code = "import tenon, tvm_ffi; print(tvm_ffi.libinfo.find_libtvm_ffi())"
    assert run("python", "-c", code) == OURS


def test_without_the_import_the_binding_is_stock(run):
    assert "/tvm_ffi/lib/" in run("python", "-c", "import tvm_ffi" + PRINT_LIBRARIES)


def test_the_packages_modules_import_each_other_in_no_cycle():
    def name_of(file):
        return ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)

    def imports(file):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = name_of(file).rsplit(".", node.level)[0]
                names = [node.module] if node.module else [it.name for it in node.names]
                yield from (f"{base}.{name}" for name in names)
            elif isinstance(node, ast.Import):
                yield from (it.name for it in node.names)

    files = PACKAGE.rglob("*.py")
    graph = {name_of(file).removesuffix(".__init__"): set(imports(file)) for file in files}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("tenon._op.pytorch") < order.index("tenon._stream") < order.index("tenon")


def test_every_public_member_has_a_docstring():
    items = [getattr(tenon, name) for name in tenon.__all__]
    classes = [it for it in items if isinstance(it, type)] + list(type(tenon.empty(1)).__bases__)
    for cls in classes:
        if cls.__module__.startswith("tenon."):
            items += [getattr(cls, name) for name in vars(cls) if not name.startswith("_")]
    assert [it for it in items if not it.__doc__] == []


def test_the_import_is_light(run):
    code = "import sys, tenon; print({'numpy', 'torch', 'tvm_ffi'} & set(sys.modules))"
    assert run("python", "-c", code) == "set()\n"


def test_the_binding_is_imported_only_for_its_own_values(script):
    code = """
    import contextlib, numpy
    x, stream = numpy.ones(2, "float32"), tenon.Stream("cuda")
    k.add(x, x), k.last([x, {"a": bytearray(2)}], numpy.float32, 1 << 80, "text" * 9)
    stream.call_staged(k.add, x, x), stream.fill(x, 1), stream.time(k.nap), dir(k), repr(k.add)
    assert k.apply(lambda n: n + 1, 1) == 2 and tenon.device_properties()
    with contextlib.suppress(ValueError, TypeError):
        k.fail("ValueError")
    with contextlib.suppress(TypeError):
        k.echo(object())
    print({"torch", "tvm_ffi"} & set(sys.modules), getattr(sys, "_is_gil_enabled", bool)())
    assert isinstance(k.echo([1]), sys.modules["tvm_ffi"].Array)
    """
    has_lock = hasattr(sys, "_is_gil_enabled") and "t" not in sys.abiflags
    assert script(code) == f"set() {has_lock}\n"


def test_every_public_name_exists():
    assert all(getattr(tenon, name) for name in tenon.__all__)
    assert set(tenon.__all__) <= set(dir(tenon)) and not hasattr(tenon, "missing")


# Programs rely on these for ever: lines, and optional parameters, are only added.
PUBLIC = """
Event(device=None)
Event.device
Event.elapsed(end)
Event.handle
Event.is_done()
Event.record(stream=None)
Event.synchronize()
Function(function)
Graph.close()
Graph.handle
Graph.launch(stream=None)
Image(data, device=None)
Image.handle
Image.kernel(name, parameters)
Kernel.bind(grid, block, *, shared_bytes=0, cluster=None, cooperative=False, programmatic_serialization=False)
Kernel.handle
Kernel.launch(grid, block, *args, stream=None, shared_bytes=0, cluster=None, cooperative=False, programmatic_serialization=False)
Module(module)
Observation.rows
Operator.torch_op
Stream(device=None, *, priority=0)
Stream.call(function, *args, **keywords)
Stream.call_staged(function, *args, access=None, **keywords)
Stream.capture(*, share=None)
Stream.copy(source, target)
Stream.device
Stream.download(array)
Stream.empty(shape, dtype='uint8')
Stream.fill(target, value)
Stream.handle
Stream.is_idle()
Stream.record()
Stream.synchronize()
Stream.time(function, *args, repeat=1)
Stream.upload(array)
Stream.wait(other)
Stream.wrap(stream, device=None)
TritonKernel.bind(grid)
Weights(path)
Weights.dtype(name)
Weights.keys()
Weights.read(name, index=Ellipsis, device=None, out=None, *, progress=True)
Weights.read_all(device=None, *, progress=True)
Weights.shape(name)
compile_source(source, architecture, options=())
current_device(kind=None)
declare(function, signature)
default_device()
device_properties(device=None)
device_report()
devices()
empty(shape, dtype='uint8', device=None, *, pinned=False)
enable_peer_access(device, peer)
from_dlpack(array)
from_pointer(address, shape, device, *, dtype='uint8', strides=None, read_only=False, owner=None)
load_call(path, device=None)
load_module(path)
load_source(text, language='c++', *, options=(), architecture=None)
load_triton(kernel, device=None)
load_weights(path, device=None, *, progress=True)
memory_info(device=None)
observe(*, log=None, trace=None, check=None, dump=None, dump_limit=None, dump_keep=None, filter=None)
op(function, backward=None, *, save_outputs=False, name=None)
open_weights(path)
release_cache(device=None)
save_weights(path, tensors, metadata=None)
set_cache_limit(size, device=None)
set_current_device(device)
tensor_map(tensor, options)
weights_metadata(path)
"""  # noqa: E501


def test_the_public_signatures_are_on_record():
    def describe(name, thing):
        if not callable(thing):
            return name
        parameters = inspect.signature(thing).parameters.values()
        bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
        return f"{name}{inspect.Signature(bare)}"

    ours = {name: getattr(tenon, name) for name in set(tenon.__all__) - {"Device", "Tensor"}}
    for name, thing in list(ours.items()):
        ours |= {f"{name}.{key}": getattr(thing, key) for key in dir(thing) if key[0] != "_"}
    # Only Tenon makes these.
    for name in ("Graph", "Kernel", "Observation", "Operator", "TritonKernel"):
        del ours[name]
    assert [describe(name, ours[name]) for name in sorted(ours)] == PUBLIC.strip().splitlines()


def test_no_other_packages_files_are_changed():
    for file in metadata.files("apache-tvm-ffi"):
        if file.hash:
            digest = base64.urlsafe_b64encode(hashlib.sha256(file.read_binary()).digest())
            assert digest.decode().rstrip("=") == file.hash.value, file
    ours = [str(file) for file in metadata.files("tenon-ffi")]
    assert all(re.match(r"tenon/|tenon_ffi-.*\.dist-info/|.*/bin/tenon$", file) for file in ours)
    assert {"tenon/py.typed", "tenon/include/tenon/tenon.h"} <= set(ours)
    assert os.access(PACKAGE / "bin" / "tenon", os.X_OK)
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    tag = f"Tag: {python}-{python}{sys.abiflags}-linux_"
    assert tag in metadata.distribution("tenon-ffi").read_text("WHEEL")


def test_the_version_is_the_distributions():
    assert tenon.__version__ == metadata.version("tenon-ffi")


def test_annotations_can_be_evaluated():
    import typing

    for owner in (tenon, tenon.Stream, tenon.Graph, tenon.Event, tenon.Image, tenon.Kernel):
        for name, member in inspect.getmembers(owner, inspect.isroutine):
            if name[0] != "_":
                assert "return" in typing.get_type_hints(member), name
    assert typing.get_type_hints(tenon.empty)["return"] is tenon.Tensor
