"""Prints, as JSON, what the loaded library answers for seeded inputs, topic by topic.

usage: observe.py answers SEED COUNT
       observe.py load < a JSON list of graph texts
"""

import json
import random
import re
import sys
from collections import defaultdict

import tvm_ffi
from values import Generator, damaged, dtype_text

# Tenon names a comment or an overflow in its error, and reads numbers that underflow.
READ_DIFFERENTLY = re.compile(r"//|e[-+]?0*(30[89]|3[1-9]\d|[4-9]\d\d|\d{4})|\d{20}e")


def call(name, *args):
    return tvm_ffi.get_global_func("ffi." + name)(*args)


def outcome(work, *args, message=False):
    try:
        return work(*args)
    except Exception as error:  # noqa: BLE001 - the kind of error is the answer
        return f"{type(error).__name__}: {error}" if message else type(error).__name__


def show(value):
    return str(call("ReprPrint", value))


def mismatch(left, right, map_free_vars):
    return show(call("GetFirstStructuralMismatch", left, right, map_free_vars, False))


def graph(value):
    return call("ToJSONGraphString", value, None)


def observe_value(note, value, twin, flawed):
    note("repr", outcome(show, value))
    note("graph", outcome(graph, value))
    note("graph tree", outcome(lambda: show(call("ToJSONGraph", value, {"k": [1]}))))
    note("deep copy", outcome(lambda: graph(call("DeepCopy", value))))
    for other in (twin, flawed):
        for free in (False, True):
            note("structural equal", outcome(call, "StructuralEqual", value, other, free, False))
            note("mismatch path", outcome(mismatch, value, other, free))
        for order in ("Eq", "Lt", "Le", "Gt", "Ge"):
            note("compare", outcome(call, "Recursive" + order, value, other))


def observe_json(note, value, pick):
    for indent in (None, 0, 2):
        note("json text", outcome(call, "json.Stringify", value, indent))
    # Python's own writer supplies the escapes and spacing that the library's never produces.
    text = json.dumps(
        json.loads(call("json.Stringify", value, None)), indent=pick.choice([None, 1])
    )
    for each in (text, damaged(text, pick), damaged(text, pick)):
        if READ_DIFFERENTLY.search(each):
            continue
        answer = outcome(lambda text=each: graph(call("json.Parse", text)), message=True)
        note("json parse", answer, each)


def observe_dtype(note, pick):
    def parse(text):
        dtype = tvm_ffi.dtype(text)
        return [dtype.type_code, dtype.bits, dtype.lanes, show(dtype)]

    text = dtype_text(pick)
    note("dtype parse", outcome(parse, text), text)
    code = pick.choice([code for code in range(18) if code != 5])  # only Tenon names complex
    parts = (code, pick.choice([0, 1, 4, 6, 8, 16, 32, 64]), pick.choice([0, 1, 4]))
    note("dtype text", outcome(lambda: show(tvm_ffi.dtype.from_dlpack_data_type(parts))), parts)


def answers(first_seed, count):
    topics = defaultdict(list)
    for seed in range(first_seed, first_seed + count):
        pick = random.Random(seed)

        def note(topic, answer, given="", seed=seed):
            topics[topic].append({"seed": seed, "input": given, "answer": answer})

        flaw = pick.randrange(4)
        value, twin, flawed = (Generator(seed, flaw=each).value() for each in (None, None, flaw))
        observe_value(note, value, twin, flawed)
        note("structural hash", outcome(call, "StructuralHash", value, True, False), show(value))
        note("recursive hash", outcome(call, "RecursiveHash", value), show(value))
        rare = [Generator(seed, flaw=each).rare() for each in (None, None, flaw)]
        observe_value(note, *rare)
        if not isinstance(rare[0][0], tvm_ffi.dataclasses.Enum):  # these hash by address
            for skip in (False, True):
                note("structural hash", outcome(call, "StructuralHash", rare[0], True, skip))
        observe_json(note, Generator(seed, json_only=True).value(), pick)
        observe_dtype(note, pick)
    return topics


def load(texts):
    """Each graph, read from text and from a parsed tree, and then written again."""
    return [
        [
            graph(call("FromJSONGraphString", text)),
            graph(call("FromJSONGraph", call("json.Parse", text))),
        ]
        for text in texts
    ]


if __name__ == "__main__":
    if sys.argv[1] == "answers":
        json.dump(answers(int(sys.argv[2]), int(sys.argv[3])), sys.stdout)
    else:
        json.dump(load(json.load(sys.stdin)), sys.stdout)
