import json
import sys
from pathlib import Path

import numpy as np
import pytest
import tenon
from test_calls import floats


def test_a_region_logs_and_traces_the_calls_that_it_chooses(kernels, tmp_path):
    log, trace, x = tmp_path / "cälls.log", tmp_path / "trace.json", floats(1)
    with tenon.observe(log=log, trace=trace, filter=["add", "as_*"]):
        kernels.add(x, x), kernels.as_int(7), kernels.nap()
    kernels.as_float(1)
    names = ["add", "as_int", "nap", "as_float"]
    assert [name for name in names if name in log.read_text()] == names[:2]
    assert [
        name for name in names if f'"{name}"' in json.dumps(json.loads(trace.read_text()))
    ] == names[:2]


def test_a_check_fails_a_call_only_inside_its_region(kernels):
    def make_nan():
        kernels.add(floats(np.inf), floats(-np.inf))

    with pytest.raises(FloatingPointError, match="add"), tenon.observe(check="nan"):
        make_nan()
    make_nan()
    with pytest.raises(ValueError, match="nonsense"), tenon.observe(check=["nan", "nonsense"]):
        pass


def test_a_region_yields_the_table_that_the_command_prints(kernels, run, tmp_path):
    trace = tmp_path / "trace.json"
    with tenon.observe(trace=trace) as seen:
        kernels.apply(lambda: kernels.as_int(1))
        kernels.as_int(2)
    kernels.as_int(3)
    for rows in seen.rows, json.loads(run("tenon", "summary", "--json", trace)):
        by_name = {row["function"]: row for row in rows}
        assert by_name["as_int"]["host"]["calls"] == 2 and by_name["as_int"]["device"] is None
        totals = [row["host"]["total_us"] for row in rows]
        assert totals == sorted(totals, reverse=True)
    assert str(seen).splitlines()[0] == run("tenon", "summary", trace).splitlines()[0]


def test_the_table_needs_no_trace_and_counts_inner_regions(kernels):
    with tenon.observe() as outer:
        assert outer.rows == []
        kernels.as_int(1)
        with tenon.observe(check="bounds") as inner:
            kernels.as_int(2)
    assert [seen.rows[0]["host"]["calls"] for seen in (outer, inner)] == [2, 1]


def test_a_failed_call_loads_as_its_arguments(kernels, tmp_path):
    x = np.array([1, np.inf, 3, -np.inf], "float32")
    with tenon.observe(check="nan", dump=tmp_path / "dump", dump_keep="failed"):
        kernels.add(floats(1), floats(2))
        with pytest.raises(FloatingPointError):
            kernels.add(x[:2], x[2:])
        kernels.as_int(1)
    (call,) = (tmp_path / "dump").iterdir()
    for path in call, call.parent:
        args = tenon.load_call(path, "cpu")
        assert [np.asarray(arg).tolist() for arg in args] == [[1, np.inf], [3, -np.inf]]
    with pytest.raises(FloatingPointError), tenon.observe(check="nan"):
        kernels.add(*args)
    with pytest.raises(ValueError, match="holds no saved call"):
        tenon.load_call(tmp_path)


def test_loaded_arguments_keep_their_aliasing_and_their_types(kernels, tmp_path, capfd):
    x = np.arange(4, dtype="float32")
    with tenon.observe(dump=tmp_path / "dump"):
        kernels.last(x, x[::-2], "text", [1, 2.5], print, None)
    whole, view, text, items, function, none = tenon.load_call(tmp_path / "dump")
    np.asarray(whole)[3] = 9
    assert np.asarray(view).tolist() == [9, 1]
    assert (text, list(items), function, none) == ("text", [1, 2.5], None, None)
    assert "argument #4 was not saved" in capfd.readouterr().err


def test_a_path_object_is_always_a_path(kernels, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tenon.observe(dump=Path("0"), trace="0", log=False, dump_limit=1e6):
        kernels.as_int(1)
    assert [str(path) for path in Path().glob("*/*")] == ["0/00000001"]
    with pytest.raises(TypeError, match="`log` cannot be"), tenon.observe(log=sys.stderr):
        pass
