"""Functions and modules as Python objects."""

import copy
import inspect
import pickle
import weakref

import pytest
import tenon
import tvm_ffi
from test_calls import floats


class Counted(tenon.Function):
    """Counts its calls."""

    def __init__(self, label, function):
        self.label, self.calls = label, []
        super().__init__(function=function)

    def __call__(self, *args, note=None):
        self.calls.append(note)
        return super().__call__(*args)


def test_a_kernel_has_a_name_a_signature_and_a_doc(kernels):
    assert kernels.add.__name__ == "add"
    assert kernels.add.__doc__ == "Adds x to y.\n\nBoth hold floats."
    assert repr(kernels.add) == "<tenon.Function add(arg0: Tensor, arg1: Tensor, /) -> None>"
    assert str(inspect.signature(kernels.stream)) == "(arg0: Tensor, /) -> int"
    assert (repr(kernels.echo), kernels.echo.__doc__) == ("<tenon.Function echo>", None)
    assert str(inspect.signature(kernels.echo)) == "(*args)"
    assert "A kernel" in tenon.Function.__doc__ and tenon.Function.__name__ == "Function"


def test_other_functions_are_named_too(kernels):
    def halve(number):
        """Its doc."""

    function = tenon.Function(halve)
    assert (function.__name__, function.__doc__) == ("halve", "Its doc.")
    assert str(inspect.signature(function)) == "(number)"
    assert tenon.Function(tvm_ffi.get_global_func("ffi.Array")).__name__ == "ffi.Array"
    assert kernels.echo(kernels.add).__name__ == "add"


def test_a_module_lists_its_kernels(kernels, whole_library):
    assert {"add", "echo", "spin"} <= set(dir(kernels)) and whole_library.name in repr(kernels)
    assert "spin" in dir(tenon.Module(module=tvm_ffi.load_module(whole_library)))


@pytest.mark.parametrize(
    "twin_of", [copy.copy, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))]
)
def test_functions_and_modules_are_copied_and_pickled(kernels, twin_of):
    assert twin_of(kernels.echo)(3) == twin_of(kernels).echo(3) == 3
    assert twin_of(kernels.add).__doc__ == kernels.add.__doc__
    assert twin_of(tenon.Function(abs))(-2) == 2
    counted = Counted("mine", kernels.echo)
    twin = twin_of(counted)
    assert twin(4, note="twin") == 4 and (twin.label, twin.calls) == ("mine", ["twin"])
    assert (twin.calls is counted.calls) == (twin_of is copy.copy)


def test_a_pickle_opens_in_another_process_and_folder(run, whole_library, monkeypatch):
    monkeypatch.chdir(whole_library.parent)
    data = pickle.dumps(tenon.load_module(f"./{whole_library.name}").echo)
    assert run("python", "-c", f"import pickle; print(pickle.loads({data!r})(5))") == "5\n"


def test_what_has_no_path_is_copied_but_says_why_it_is_not_pickled(kernels, whole_library):
    for thing in (kernels.echo(kernels.add), tenon.Module(tvm_ffi.load_module(whole_library)).echo):
        assert copy.deepcopy(thing).__name__ == thing.__name__
        with pytest.raises(TypeError, match="cannot be pickled"):
            pickle.dumps(thing)


def test_the_classes_can_be_subclassed(kernels, whole_library):
    class Plain(tenon.Function):
        pass

    class Named(tenon.Stream):
        def __init__(self, name):
            super().__init__(device="cpu")
            self.name = name

    class Library(tenon.Module):
        def __init__(self, path):
            super().__init__(tvm_ffi.load_module(path))

    counted = Counted("mine", kernels.echo)
    assert counted(1, note="n") == Plain(counted)(1) == kernels.apply(counted, 1) == 1
    assert counted.calls == ["n"] and Library(whole_library).echo(2) == 2
    assert Named("mine").call(counted, 3) == 3 and type(Named.wrap(0, "cpu")) is Named


def test_a_function_takes_attributes_and_weak_references_but_no_keywords(kernels, no_collector):
    function = kernels["echo"]
    function.note, alive = "mine", weakref.ref(function)
    with pytest.raises(TypeError, match="keyword"):
        function(value=1)
    assert function(*[1], **{}) == 1
    del function
    assert alive() is None
    with pytest.raises(TypeError, match="__init__ has not run"):
        tenon.Function.__new__(tenon.Function)()


def test_the_binding_takes_the_packages_objects(kernels, whole_library):
    stream, x = tenon.Stream("cpu"), floats(1)
    tvm_ffi.get_global_func("tenon.StreamCall")(stream, kernels.add, x, tenon.from_dlpack(x))
    assert x[0] == 2 and isinstance(kernels.add.__tvm_ffi_object__(), tvm_ffi.Function)
    assert isinstance(kernels.__tvm_ffi_object__(), tvm_ffi.Module)
    assert isinstance(kernels.echo(x), tvm_ffi.Tensor)
    assert isinstance(tvm_ffi.from_dlpack(x), tenon.Tensor)


def test_tensors_have_the_class_that_another_package_gives_the_binding(kernels):
    class Theirs(tvm_ffi.Tensor):
        def numpy(self):
            return self.__array__()

    tvm_ffi.core._set_class_tensor(Theirs)
    try:
        tensor = kernels.echo(floats(3))
    finally:
        tvm_ffi.core._set_class_tensor(tvm_ffi.Tensor)
    assert isinstance(tensor, Theirs) and tensor.numpy().tolist() == [3]
    assert not isinstance(kernels.echo(floats(3)), Theirs)


def test_a_callable_without_a_signature_takes_any_arguments():
    assert str(tenon.Function(max).__signature__) == "(*args)"
