"""Compiles ResNet-18 for Relax, with its weights as arguments: `export_resnet.py resnet.so`."""

import sys

import tvm
from tvm import relax
from tvm.relax import op

weights: list[relax.Var] = []


def weight(name: str, *shape: int) -> relax.Var:
    """A parameter, named as in timm's checkpoint."""
    weights.append(relax.Var(name, relax.TensorType(shape, "float32")))
    return weights[-1]


def convolve(x: relax.Expr, names: list[str], shape: list[int], stride: int) -> relax.Expr:
    """A convolution and its batch norm. `shape` is the outputs, the inputs and the width."""
    (conv, norm), (outputs, inputs, width) = names, shape
    kernel = weight(f"{conv}.weight", outputs, inputs, width, width)
    x = op.nn.conv2d(x, kernel, strides=stride, padding=width // 2)
    scale, bias, mean, variance = (
        op.reshape(weight(f"{norm}.{part}", outputs), (outputs, 1, 1))
        for part in ("weight", "bias", "running_mean", "running_var")
    )
    return (x - mean) * (scale * op.rsqrt(variance + relax.const(1e-5, "float32"))) + bias


def block(x: relax.Expr, name: str, inputs: int, outputs: int) -> relax.Expr:
    stride = outputs // inputs
    y = op.nn.relu(convolve(x, [f"{name}.conv1", f"{name}.bn1"], [outputs, inputs, 3], stride))
    y = convolve(y, [f"{name}.conv2", f"{name}.bn2"], [outputs, outputs, 3], 1)
    if stride > 1:
        x = convolve(x, [f"{name}.downsample.{at}" for at in "01"], [outputs, inputs, 1], stride)
    return op.nn.relu(x + y)


image = relax.Var("image", relax.TensorType((1, 3, 224, 224), "float32"))
x = op.nn.relu(convolve(image, ["conv1", "bn1"], [64, 3, 7], 2))
x, channels = op.nn.max_pool2d(x, pool_size=3, strides=2, padding=1), 64
for layer, width in enumerate([64, 128, 256, 512], start=1):
    x = block(block(x, f"layer{layer}.0", channels, width), f"layer{layer}.1", width, width)
    channels = width
logits = op.linear(op.mean(x, axis=[2, 3]), weight("fc.weight", 1000, 512), weight("fc.bias", 1000))

builder = relax.BlockBuilder()
with builder.function("classify", [image, *weights]):
    builder.emit_func_output(logits)
with builder.function("weight_names", []):
    builder.emit_func_output(relax.Tuple([tvm.ir.StringImm(var.name) for var in weights]))
tvm.compile(builder.get(), target="llvm").export_library(sys.argv[1])
