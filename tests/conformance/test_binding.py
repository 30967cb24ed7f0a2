"""What must work under every supported release of the Python binding."""

import subprocess
import sys

import numpy as np
import pytest
import tvm_ffi
import tvm_ffi.dataclasses
import tvm_ffi.serialization


def test_the_import_warns_of_nothing():
    code = "import tvm_ffi, tvm_ffi.dataclasses, tvm_ffi.testing"
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)


def test_values_and_errors_cross_a_callback():
    echo = tvm_ffi.convert(lambda value: value)
    array = np.arange(3.0)
    assert np.shares_memory(np.from_dlpack(echo(array)), array)
    assert list(echo({"key": [1, "two"]})["key"]) == [1, "two"]
    with pytest.raises(TypeError, match="positional argument"):
        echo()


if hasattr(tvm_ffi.dataclasses, "Enum"):

    def test_an_enum_is_defined_printed_and_saved():
        class Colour(tvm_ffi.dataclasses.Enum, type_key="testing.Colour"):
            red = tvm_ffi.dataclasses.auto()
            green = tvm_ffi.dataclasses.auto()

        assert repr(Colour.green) == "testing.Colour.green"
        text = tvm_ffi.serialization.to_json_graph_str(Colour.green)
        assert tvm_ffi.serialization.from_json_graph_str(text).same_as(Colour.green)
