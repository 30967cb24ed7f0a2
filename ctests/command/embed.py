"""Prints the C source of a library that embeds modules: embed.py KIND=FORMAT=CODE..."""

import struct
import sys


def counted(data):
    return struct.pack("<Q", len(data)) + data


def numbers(*values):
    return struct.pack(f"<{len(values) + 1}Q", len(values), *values)


def payload(form, code):
    """As TVM writes a GPU module, here with one kernel that takes no arguments."""
    kernel = counted(b"step") * 2 + numbers() * 3
    return counted(form) + struct.pack("<Q", 1) + kernel + counted(code)


modules = [word.encode().split(b"=", 2) for word in sys.argv[1:]]
count = len(modules)
tree = numbers(0, *[count] * (count + 1)) + numbers(*range(1, count + 1))
entries = b"".join(counted(kind) + counted(payload(*rest)) for kind, *rest in modules)
blob = counted(tree + counted(b"_lib") + entries)
print(f"const unsigned char __tvm_ffi__library_bin[] = {{{','.join(map(str, blob))}}};")
