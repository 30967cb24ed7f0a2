"""Prints, as JSON, all that one library has registered once it is loaded, read through ctypes.

usage: dump_registry.py LIBRARY
"""

import ctypes as c
import json
import sys

COLUMNS = [
    "any_hash",
    "any_equal",
    "s_equal",
    "s_hash",
    "s_visit",
    "s_mutate",
    "s_maybe_inplace_mutate",
    "data_to_json",
    "data_from_json",
    "ffi_new",
    "ffi_init",
    "ffi_shallow_copy",
    "ffi_repr",
    "ffi_hash",
    "ffi_eq",
    "ffi_compare",
    "ffi_convert",
    "ffi_enum",
    "ffi_enrich_visit_error",
    "ffi_type_final",
    "ffi_type_mutable",
]
INT, BOOL, RAW_STR, SMALL_STR, STRING = 1, 2, 8, 11, 65
OBJECT_HEADER_BYTES = 24
STATIC_INDICES = [*range(14), *range(64, 79)]


def structure(**fields):
    return type("Structure", (c.Structure,), {"_fields_": list(fields.items())})


Bytes = structure(data=c.c_void_p, size=c.c_size_t)
Any = structure(index=c.c_int32, length=c.c_uint32, payload=c.c_int64)
Field = structure(
    name=Bytes,
    doc=Bytes,
    metadata=Bytes,
    flags=c.c_int64,
    size=c.c_int64,
    alignment=c.c_int64,
    offset=c.c_int64,
    getter=c.c_void_p,
    setter=c.c_void_p,
    default=Any,
    static_type=c.c_int32,
)
Method = structure(name=Bytes, doc=Bytes, metadata=Bytes, flags=c.c_int64, method=Any)
Metadata = structure(doc=Bytes, creator=c.c_void_p, size=c.c_int32, kind=c.c_int32)
Column = structure(data=c.POINTER(Any), size=c.c_int32, begin=c.c_int32)
TypeInfo = structure(
    index=c.c_int32,
    depth=c.c_int32,
    key=Bytes,
    ancestors=c.POINTER(c.c_void_p),
    key_hash=c.c_uint64,
    field_count=c.c_int32,
    method_count=c.c_int32,
    fields=c.POINTER(Field),
    methods=c.POINTER(Method),
    metadata=c.POINTER(Metadata),
)

library = c.CDLL(sys.argv[1])
library.TVMFFIGetTypeInfo.restype = c.POINTER(TypeInfo)
library.TVMFFIGetTypeAttrColumn.restype = c.POINTER(Column)


def text(array):
    return c.string_at(array.data, array.size).decode() if array.size else ""


def byte_array(name):
    buffer = c.create_string_buffer(name.encode())
    array = Bytes(c.addressof(buffer), len(name))
    array.keep = buffer
    return c.byref(array)


def string(value):
    if value.index == SMALL_STR:
        return bytes(value)[8 : 8 + value.length].decode()
    assert value.index == STRING
    return text(Bytes.from_address(value.payload + OBJECT_HEADER_BYTES))


def global_function(name):
    function = c.c_void_p()
    assert library.TVMFFIFunctionGetGlobal(byte_array(name), c.byref(function)) == 0
    return function


def call(function, *args):
    if isinstance(function, str):
        function = global_function(function)
    result = Any()
    packed = (Any * len(args))(*args)
    assert library.TVMFFIFunctionCall(function, packed, len(args), c.byref(result)) == 0
    return result


def type_info(index):
    return library.TVMFFIGetTypeInfo(index).contents


def describe(value):
    return value.payload if value.index in (INT, BOOL) else text(type_info(value.index).key)


def global_functions():
    lister = c.c_void_p(call("ffi.FunctionListGlobalNamesFunctor").payload)
    count = call(lister, Any(INT, 0, -1)).payload
    names = [call(lister, Any(INT, 0, i)) for i in range(count)]
    return {string(name): string(call("ffi.GetGlobalFuncMetadata", name)) for name in names}


def type_indices():
    keys = call("ffi.GetRegisteredTypeKeys")
    indices = []
    for i in range(call("ffi.ArraySize", keys).payload):
        key = string(call("ffi.ArrayGetItem", keys, Any(INT, 0, i)))
        index = c.c_int32()
        assert library.TVMFFITypeKeyToIndex(byte_array(key), c.byref(index)) == 0
        indices.append(index.value)
    return indices


def field_record(field):
    plain = ("flags", "size", "alignment", "offset")
    static_type = field.static_type
    return {
        "name": text(field.name),
        "metadata": text(field.metadata),
        **{name: getattr(field, name) for name in plain},
        "getter": bool(field.getter),
        "setter": bool(field.setter),
        "default": describe(field.default),
        "static type": text(type_info(static_type).key) if static_type >= 0 else static_type,
    }


def type_record(info):
    ancestors = [TypeInfo.from_address(info.ancestors[depth]) for depth in range(info.depth)]
    metadata = info.metadata.contents if info.metadata else None
    return {
        "index": info.index if info.index in STATIC_INDICES else "dynamic",
        "ancestors": [text(ancestor.key) for ancestor in ancestors],
        "key hash": info.key_hash,
        "metadata": metadata and [metadata.size, metadata.kind, bool(metadata.creator)],
    }


def columns(indices):
    found = {}
    for name in COLUMNS:
        column = library.TVMFFIGetTypeAttrColumn(byte_array(f"__{name}__"))
        if not column:
            continue
        found[name] = "exists"
        begin, size = column.contents.begin, column.contents.size
        for index in indices:
            if begin <= index < begin + size and column.contents.data[index - begin].index:
                value = column.contents.data[index - begin]
                found[f"{name} of {text(type_info(index).key)}"] = describe(value)
    return found


def registry():
    indices = type_indices()
    types = {text(type_info(index).key): type_info(index) for index in indices}
    fields, methods = {}, {}
    for key, info in types.items():
        for position, field in enumerate(info.fields[: info.field_count]):
            fields[f"{key} field {position}"] = field_record(field)
        for method in info.methods[: info.method_count]:
            record = [text(method.metadata), method.flags, describe(method.method)]
            methods[f"{key}.{text(method.name)}"] = record
    return {
        "globals": global_functions(),
        "types": {key: type_record(info) for key, info in types.items()},
        "fields": fields,
        "methods": methods,
        "columns": columns(indices),
    }


if __name__ == "__main__":
    json.dump(registry(), sys.stdout)
