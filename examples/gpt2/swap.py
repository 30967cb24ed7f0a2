"""Swaps this folder's layer norm and GELU into distilgpt2, and compares it with the original.

Usage: swap.py [MODEL [BACKEND]]    It needs PyTorch, transformers and a C++ compiler.
"""

import copy
import sys
import types
from pathlib import Path
from typing import Any

import tenon
import torch
import transformers

kernels = tenon.load_source(Path(__file__).with_name("kernels.cc").read_text())
layer_norm = tenon.op(kernels.layer_norm, backward=tenon.op(kernels.layer_norm_backward))
gelu = tenon.op(kernels.gelu, backward=tenon.op(kernels.gelu_backward))

FORWARDS = {
    "LayerNorm": lambda self, x: layer_norm(x, self.weight, self.bias, self.eps),
    "NewGELUActivation": lambda self, x: gelu(x),
}

name = sys.argv[1] if len(sys.argv) > 1 else "distilbert/distilgpt2"
backend = sys.argv[2] if len(sys.argv) > 2 else "inductor"
tokenizer = transformers.AutoTokenizer.from_pretrained(name)
original = transformers.GPT2LMHeadModel.from_pretrained(name, use_kernels=False)
swapped = copy.deepcopy(original)
layers = [layer for layer in swapped.modules() if type(layer).__name__ in FORWARDS]
for layer in layers:
    layer.forward = types.MethodType(FORWARDS[type(layer).__name__], layer)
print(f"{len(layers)} layers are swapped")

ids = torch.tensor([tokenizer.encode("The old lighthouse keeper opened the door and")])


def generate(model: Any) -> str:
    return str(tokenizer.decode(model.generate(ids, max_new_tokens=16, do_sample=False)[0]))


def gradients(model: Any) -> Any:
    logits = model(ids, use_cache=False).logits
    loss = torch.nn.functional.cross_entropy(logits[0, :-1], ids[0, 1:])
    return torch.autograd.grad(loss, list(model.parameters()))


text = generate(swapped)
assert text == generate(original)
print(f"the same text: {text!r}")

wanted = gradients(original)
compiled = torch.compile(swapped, fullgraph=True, backend=backend)
for mode, model in [("eager", swapped), (backend, compiled)]:
    pairs = zip(gradients(model), wanted, strict=True)
    errors = [float((ours - theirs).norm() / theirs.norm()) for ours, theirs in pairs]
    assert all(error < 1e-3 for error in errors), errors
    print(f"the same {len(errors)} gradients, {mode}: they differ by at most {max(errors):.0e}")
