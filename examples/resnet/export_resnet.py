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


def convolve(
    x: relax.Expr, name: str, inputs: int, outputs: int, *, size: int, stride: int
) -> relax.Expr:
    kernel = weight(f"{name}.weight", outputs, inputs, size, size)
    return op.nn.conv2d(x, kernel, strides=stride, padding=size // 2)


def batch_norm(x: relax.Expr, name: str, channels: int) -> relax.Expr:
    scale, bias, mean, variance = (
        op.reshape(weight(f"{name}.{part}", channels), (channels, 1, 1))
        for part in ("weight", "bias", "running_mean", "running_var")
    )
    return (x - mean) * (scale * op.rsqrt(variance + relax.const(1e-5, "float32"))) + bias


def block(x: relax.Expr, name: str, inputs: int, outputs: int) -> relax.Expr:
    stride = outputs // inputs
    y = convolve(x, f"{name}.conv1", inputs, outputs, size=3, stride=stride)
    y = op.nn.relu(batch_norm(y, f"{name}.bn1", outputs))
    y = convolve(y, f"{name}.conv2", outputs, outputs, size=3, stride=1)
    y = batch_norm(y, f"{name}.bn2", outputs)
    if stride > 1:
        x = convolve(x, f"{name}.downsample.0", inputs, outputs, size=1, stride=stride)
        x = batch_norm(x, f"{name}.downsample.1", outputs)
    return op.nn.relu(x + y)


image = relax.Var("image", relax.TensorType((1, 3, 224, 224), "float32"))
channels = 64
x = convolve(image, "conv1", 3, channels, size=7, stride=2)
x = op.nn.relu(batch_norm(x, "bn1", channels))
x = op.nn.max_pool2d(x, pool_size=3, strides=2, padding=1)
for layer, width in enumerate([64, 128, 256, 512], start=1):
    x = block(x, f"layer{layer}.0", channels, width)
    x = block(x, f"layer{layer}.1", width, width)
    channels = width
logits = op.linear(op.mean(x, axis=[2, 3]), weight("fc.weight", 1000, 512), weight("fc.bias", 1000))

builder = relax.BlockBuilder()
with builder.function("classify", [image, *weights]):
    builder.emit_func_output(logits)
with builder.function("weight_names", []):
    builder.emit_func_output(relax.Tuple([tvm.ir.StringImm(var.name) for var in weights]))
tvm.compile(builder.get(), target="llvm").export_library(sys.argv[1])
