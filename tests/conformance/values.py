"""Seeded generators of values and of text, which give the same output in every process."""

import random
import struct
from typing import Any

import numpy as np
import tvm_ffi
from tvm_ffi import testing
from tvm_ffi.dataclasses import Enum, IntEnum, auto, field, py_class


@py_class("differential.Var", structural_eq="var")
class Var(tvm_ffi.Object):
    name: str = field(structural_eq="ignore")


@py_class("differential.Let", structural_eq="tree")
class Let(tvm_ffi.Object):
    var: Var = field(structural_eq="def")
    body: Any


@py_class("differential.Shared", structural_eq="dag")
class Shared(tvm_ffi.Object):
    payload: Any


@py_class("differential.Record", structural_eq="tree")
class Record(tvm_ffi.Object):
    count: int
    scale: float
    flag: bool
    dtype: tvm_ffi.dtype
    label: str | None
    note: Any = field(default=None, structural_eq="ignore", compare=False, repr=False)


@py_class("differential.Derived", structural_eq="tree")
class Derived(Record):
    extra: Any = None


class Colour(Enum, type_key="differential.Colour"):
    RED = auto()
    GREEN = auto()


class Level(IntEnum, type_key="differential.Level"):
    LOW = -9
    HIGH = 40


INTEGERS = [0, 1, -1, 255, 2**31, 2**53, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 1.0, 0.1, 2.0**53, 2.0**53 - 1, 1e16, 1e17, 1e-4, 1e-5, 1e300, 123456.5]
FLOATS += [float("inf"), float("-inf"), float("nan")]
LETTERS = 'abcxyz019 _"\\/\n\t\r\b\f\x00\x1f\x7f\u00e9\u4e2d\U0001f604'
DTYPES = ["int8", "uint64", "float32", "float16x4", "bfloat16", "bool", "float8_e4m3fn", "handle"]


class Generator:
    """Makes one value from a seed. A `flaw` of n changes the nth leaf and nothing else."""

    def __init__(self, seed, *, flaw=None, json_only=False):
        self.random = random.Random(seed)
        self.flaw = flaw
        self.json_only = json_only
        self.leaves = 0
        self.made = []

    def integer(self):
        if self.random.random() < 0.3:
            return self.random.choice(INTEGERS)
        return self.random.randrange(-(10 ** self.random.randrange(19)), 10**6)

    def real(self):
        pick = self.random.randrange(4)
        if pick == 0:
            return self.random.choice(FLOATS)
        if pick == 1:
            return self.random.randrange(-(10**9), 10**9) / 2 ** self.random.randrange(40)
        if pick == 2:
            return round(self.random.uniform(-1000, 1000), self.random.randrange(8))
        # Any normal number: the stock library cannot read a subnormal one back.
        exponent = self.random.randrange(1, 2047)
        return struct.unpack("d", struct.pack("Q", exponent << 52 | self.random.getrandbits(52)))[0]

    def text(self):
        length = self.random.choice([0, 1, 3, 7, 8, 9, 17, 40])
        alphabet = self.random.choice([LETTERS[:6], LETTERS])
        return "".join(self.random.choices(alphabet, k=length))

    def dtype(self):
        return tvm_ffi.dtype(self.random.choice(DTYPES))

    def leaf(self):
        pick = self.random
        kinds = [lambda: None, lambda: pick.random() < 0.5, self.integer, self.real, self.text]
        if not self.json_only:
            kinds += [
                self.dtype,
                lambda: self.text().encode(),
                lambda: pick.choice([1, -1]) * pick.getrandbits(pick.choice([64, 65, 128, 300])),
                lambda: tvm_ffi.device(pick.choice(["cpu", "cuda", "rocm"]), pick.randrange(3)),
                lambda: tvm_ffi.Shape(tuple(pick.randrange(9) for _ in range(pick.randrange(4)))),
            ]
        value = pick.choice(kinds)()
        is_flawed = self.leaves == self.flaw
        self.leaves += 1
        if not is_flawed:
            return value
        return value + value if type(value) in (int, float, str, bytes) else 7

    def tensor(self):
        shape = [self.random.randrange(1, 4) for _ in range(self.random.randrange(3))]
        dtype = self.random.choice([np.float32, np.int8, np.int64])
        return tvm_ffi.from_dlpack(np.full(shape, self.random.randrange(3), dtype))

    def pairs(self, depth):
        def key():
            return self.text() if self.json_only or self.random.random() < 0.7 else self.integer()

        return {key(): self.value(depth) for _ in range(self.random.choice([0, 1, 2, 3, 4, 5, 20]))}

    def items(self, depth):
        return [self.value(depth) for _ in range(self.random.randrange(6))]

    def let(self, depth):
        var = Var(self.text())
        return Let(var, [var, self.value(depth), var])

    def record(self, depth):
        fields = (self.integer(), self.real(), self.random.random() < 0.5, self.dtype())
        label = self.random.choice([None, self.text()])
        if self.random.random() < 0.5:
            return Record(*fields, label, self.value(depth))
        return Derived(*fields, label, None, self.value(depth))

    def value(self, depth=3):
        if depth == 0 or self.random.random() < 0.3:
            return self.leaf()
        if self.made and self.random.random() < 0.1:
            return self.random.choice(self.made)
        depth -= 1
        kinds = [
            lambda: tvm_ffi.Array(self.items(depth)),
            lambda: tvm_ffi.List(self.items(depth)),
            lambda: tvm_ffi.Map(self.pairs(depth)),
        ]
        if not self.json_only:
            kinds += [
                lambda: tvm_ffi.Dict(self.pairs(depth)),
                lambda: self.let(depth),
                lambda: self.record(depth),
                lambda: Shared(self.value(depth)),
            ]
        self.made.append(self.random.choice(kinds)())
        return self.made[-1]

    def rare(self):
        """A value that some operations refuse, or treat by its address."""
        kinds = [
            self.tensor,
            lambda: Var(self.text()),
            lambda: self.random.choice([Colour.RED, Colour.GREEN, Level.LOW, Level.HIGH]),
            lambda: testing.TestIntPair(self.integer(), self.integer()),
            lambda: testing.TestCompare(self.integer(), self.text(), self.integer()),
        ]
        return tvm_ffi.Array([self.random.choice(kinds)(), self.value(1)])


def dtype_text(pick):
    bases = "int uint float bfloat bool handle void i u f bf fp custom[x] float8_ fp8_ "
    bases += "float8_e4m3 float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz float8_e3m4 float8_e5m2 "
    bases += "float8_e5m2fnuz float8_e8m0fnu float6_e2m3fn float6_e3m2fn float4_e2m1fn fp8_e4m3 "
    bits = ["", "", "1", "4", "8", "16", "32", "64", "128"]
    lanes = ["", "", "", "x1", "x2", "x16", "x", "xvscalex4", "_", " "]
    base = pick.choice(bases.split(" "))
    if "_e" in base:  # only Tenon reads these with scalable lanes
        return base + pick.choice([each for each in lanes if "vscale" not in each])
    return base + pick.choice(bits) + pick.choice(lanes)


def damaged(text, pick):
    """The text with one character dropped, added or replaced, or with its end cut off."""
    at = pick.randrange(len(text) + 1)
    new = pick.choice(["", *'[]{}:,"\\ \n-+.0uxt'])
    return text[:at] + new + pick.choice([text[at:], text[at + 1 :], text[at + 1 :], ""])
