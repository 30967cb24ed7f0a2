"""The kernel library OLD_KERNEL, built with one upstream release's headers, runs on Tenon."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
import tvm_ffi
from tvm_ffi.serialization import from_json_graph_str, to_json_graph_str

LIBRARY = Path(os.environ["OLD_KERNEL"])
RELEASE = int(LIBRARY.name.split(".")[2])
INT_INDEX, STRING_INDEX = 1, 65
kernels = tvm_ffi.load_module(LIBRARY)


@tvm_ffi.register_object("old.Point")
class Point(tvm_ffi.Object):
    pass


def ffi(name):
    return tvm_ffi.get_global_func("ffi." + name)


def test_reads_a_tensor_and_allocates_its_result():
    x = np.arange(6, dtype="float32").reshape(2, 3)
    np.testing.assert_array_equal(np.from_dlpack(kernels.add_one(x)), x + 1)


def test_sees_the_stream():
    with tvm_ffi.use_raw_stream(tvm_ffi.device("cpu", 0), 0x1234):
        assert kernels.current_stream() == 0x1234
    assert kernels.current_stream() == 0


def test_bool_is_the_eight_bit_type():
    assert list(kernels.parse_dtype("bool")) == [6, 8, "bool"]
    assert list(kernels.parse_dtype("uint1")) == [1, 1, "uint1"]


def test_appends_to_an_array_shared_or_its_own():
    shared = tvm_ffi.Array([1, 2, 3])
    assert list(kernels.append_sum(shared)) == [1, 2, 3, 6]
    assert list(shared) == [1, 2, 3]
    assert list(kernels.append_sum(shared._move())) == [1, 2, 3, 6]


@pytest.mark.parametrize("size", [0, 1, 3, 4, 5, 16, 300])
def test_both_sides_find_each_others_keys(size):
    start = {f"key number {i}" if i % 2 else i: i for i in range(size)}
    expected = {**start, **{f"k{i}": i for i in range(size + 1)}}
    grown = kernels.grow_map(tvm_ffi.Map(start)._move(), size + 1)
    assert dict(grown.items()) == expected
    for table in (grown, tvm_ffi.Map(expected)):
        for key, value in expected.items():
            assert table[key] == kernels.lookup(table, key) == value
    assert tvm_ffi.structural_equal(grown, expected)
    assert tvm_ffi.structural_hash(grown) == tvm_ffi.structural_hash(expected)


def test_the_missing_key_marker_has_its_old_name_too():
    assert ffi("MapGetItemOrMissing")({}, "absent").same_as(ffi("MapGetMissingObject")())


def test_a_short_string_on_the_heap_is_merged_with_a_small_one():
    nodes = json.loads(to_json_graph_str([kernels.grow_map({}, 1), "k0"]))["nodes"]
    assert nodes.count({"type": "ffi.String", "data": "k0"}) == 1


def test_its_error_arrives_with_no_context_read_from_past_a_short_cell():
    with pytest.raises(ValueError, match="out of range") as raised:
        kernels.fail("out of range")
    assert raised.value.__tvm_ffi_error__.extra_context is None


def test_its_error_passes_through_a_walk_that_adds_context():
    with pytest.raises(ValueError, match="deep inside"):
        ffi("StructuralWalk")([["deep inside"]], [[STRING_INDEX, kernels.fail]], [], 0)


def test_catches_errors_from_python_the_library_and_itself():
    assert kernels.catch_error(lambda key: {}[key], 7) == "KeyError: 7"
    assert kernels.catch_error(ffi("json.Parse"), "[").startswith("ValueError: Expecting value")
    assert kernels.catch_error(kernels.fail, "mine") == "ValueError: mine"


def test_a_wrong_argument_is_a_type_error():
    with pytest.raises(TypeError, match="argument #0"):
        kernels.add_one("no tensor")


def test_a_pending_signal_reaches_python_directly_and_through_the_library():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    with pytest.raises(KeyboardInterrupt):
        kernels.interrupt(None)
    with pytest.raises(KeyboardInterrupt):
        ffi("StructuralWalk")([1], [[INT_INDEX, kernels.interrupt]], [], 0)


def test_json_through_the_cxx_exports():
    assert kernels.reformat('{"a": [1, 2.5]}', 0) == '{"a":[1,2.5]}'
    assert kernels.reformat("[1]", 3) == "[\n   1\n]"
    with pytest.raises(ValueError, match="Expecting value: line 1 column 2"):
        kernels.reformat("[", 0)
    assert kernels.survives_graph([kernels.make_point(1, "a"), {"b": 2.5}])


@pytest.mark.skipif(
    LIBRARY.stem == "0.1.13", reason="this withdrawn release gave Optional<Function> 16 bytes"
)
def test_its_module_subclass_is_a_module():
    greeter = kernels.make_greeter()
    assert greeter.kind == "greeter"
    assert greeter.greet("you") == "hello you"
    assert not greeter.implements_function("missing")
    with pytest.raises(IndexError, match="thrown by a virtual method"):
        greeter.get_function("broken")
    host = kernels.make_greeter()
    host.import_module(kernels)
    assert host.get_function("current_stream", query_imports=True)() == 0


def test_its_class_is_reflected():
    point = kernels.make_point(3, "a label on the heap")
    point.x += 1
    assert (point.x, point.label, point.shifted(10)) == (4, "a label on the heap", 14)
    assert repr(point) == 'old.Point(x=4, label="a label on the heap")'
    assert kernels.read_attribute(point) == 42
    assert kernels.read_attribute(tvm_ffi.Array([])) is None
    made = ffi("MakeObjectFromPackedArgs")("old.Point", "x", 4)
    assert made.label == "origin"
    assert not tvm_ffi.structural_equal(made, point)
    assert tvm_ffi.structural_equal(from_json_graph_str(to_json_graph_str(point)), point)


def test_its_global_keeps_its_schema():
    assert tvm_ffi.get_global_func("old.twice")(21) == 42
    schema = json.loads(tvm_ffi.get_global_func_metadata("old.twice")["type_schema"])
    if RELEASE <= 13:
        assert schema["args"] == [{"type": "int"}, {"type": "int"}]
    else:
        assert schema["named_args"]["params"] == [{"type": "int"}]


# Lists, dicts and key hooks came with 0.1.9.
if RELEASE >= 9:

    def test_grows_a_list_and_a_dict_in_place():
        items, table = tvm_ffi.List([-1]), tvm_ffi.Dict({"first": -1})
        kernels.extend(items, 100)
        kernels.grow_dict(table, 100)
        items.append(100)
        table["last"] = 100
        assert list(items) == list(table.values()) == list(range(-1, 101))

    @pytest.mark.parametrize("size", [3, 70])
    def test_its_raw_key_hooks_serve_both_sides(size):
        table = tvm_ffi.Map({kernels.make_point(x, "stored"): x for x in range(size)})
        for x in range(size):
            probe = kernels.make_point(x, "probe")
            assert table[probe] == kernels.lookup(table, probe) == x
        assert kernels.make_point(size, "stored") not in table

    def test_an_error_in_a_raw_key_hook_is_reported():
        table = tvm_ffi.Dict({i: i for i in range(20)})
        with pytest.raises(ValueError, match="a negative point is no key"):
            table[kernels.make_point(-1, "")] = 1
        assert len(table) == 20

    def test_its_inlined_map_calls_the_librarys_key_hooks():
        table = tvm_ffi.Map({tvm_ffi.StructuralKey([i]): i for i in range(20)})
        assert kernels.lookup(table, tvm_ffi.StructuralKey([17])) == 17
