"""Tenon exports and registers all that the stock library does, and adds only its own names."""

import re
import subprocess

import pytest

# What upstream's headers declare. Its other symbols are templates that leaked from its build.
CONTRACT = re.compile(r"TVMFFI\w+|_ZN3tvm3ffi\w+|_ZT[VIS]N3tvm3ffi(9ModuleObj|5Error)E")
OLD_STRINGIFY = "_ZN3tvm3ffi4json9StringifyERKNS0_3AnyENS0_8OptionalIivEE"


def exports(library):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return {name: kind for _, kind, name in map(str.split, listing.splitlines())}


def contract(library):
    return {
        name
        for name, kind in exports(library).items()
        if CONTRACT.fullmatch(name) and (kind == "T" or name.startswith("_ZT"))
    }


def test_every_stock_export_is_there(on_stock, on_tenon):
    expected = contract(on_stock.library)
    assert len(expected) == 50 + 24 + 6
    assert expected - set(exports(on_tenon.library)) == set()


def test_other_exported_functions_are_tenons_own(on_stock, on_tenon):
    functions = {name for name, kind in exports(on_tenon.library).items() if kind == "T"}
    added = functions - contract(on_stock.library)
    assert {name for name in added if not name.startswith("Tenon")} == {OLD_STRINGIFY}


@pytest.fixture(scope="module")
def stock(on_stock):
    return on_stock("dump_registry.py", on_stock.library)


@pytest.fixture(scope="module")
def tenon(on_tenon):
    return on_tenon("dump_registry.py", on_tenon.library)


def test_the_stock_registry_is_read_whole(stock):
    assert len(stock["globals"]) == 100
    assert sum(value == "exists" for value in stock["columns"].values()) == 21
    assert stock["fields"]["ffi.StructuralKey field 1"]["offset"] == 40


def is_tenons_own(name):
    # Releases up to 0.1.7 ask for MapGetMissingObject, which upstream has since dropped.
    return "tenon." in name or name == "ffi.MapGetMissingObject"


@pytest.mark.parametrize("table", ["globals", "types", "fields", "methods", "columns"])
def test_same_registry(stock, tenon, table):
    ours, theirs = tenon[table], stock[table]
    # Key hooks are Functions, not raw pointers, so that code of every release can call them.
    key_hooks = [name for name in theirs if name.startswith(("any_hash of", "any_equal of"))]
    theirs = {**theirs, **dict.fromkeys(key_hooks, "ffi.Function")}
    different = [
        f"{name}\n  tenon: {ours.get(name)}\n  stock: {theirs.get(name)}"
        for name in sorted({*ours, *theirs})
        if ours.get(name) != theirs.get(name) and not is_tenons_own(name)
    ]
    if different:
        pytest.fail("\n".join(different), pytrace=False)
