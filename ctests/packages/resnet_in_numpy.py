"""Compares a program's logits with NumPy's: `resnet_in_numpy.py WEIGHTS COMMAND...`."""

import subprocess
import sys

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file, save_file

weights = load_file(sys.argv[1])


def windows(x, width, stride):
    padded = np.pad(x, [(0, 0)] + [(width // 2, width // 2)] * 2)
    return sliding_window_view(padded, (width, width), axis=(1, 2))[:, ::stride, ::stride]


def convolve(x, conv, norm, stride=1):
    kernel = weights[f"{conv}.weight"]
    x = np.tensordot(kernel, windows(x, kernel.shape[-1], stride), ([1, 2, 3], [0, 3, 4]))
    scale, bias, mean, variance = (
        weights[f"{norm}.{part}"][:, None, None]
        for part in ("weight", "bias", "running_mean", "running_var")
    )
    return (x - mean) / np.sqrt(variance + 1e-5) * scale + bias


def classify(x):
    # After a ReLU, padding with zeros does not change a maximum.
    x = windows(convolve(x, "conv1", "bn1", 2).clip(0), 3, 2).max(axis=(3, 4))
    for name in (f"layer{layer}.{block}" for layer in "1234" for block in "01"):
        stride = 2 if f"{name}.downsample.0.weight" in weights else 1
        y = convolve(x, f"{name}.conv1", f"{name}.bn1", stride).clip(0)
        y = convolve(y, f"{name}.conv2", f"{name}.bn2")
        if stride == 2:
            x = convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        x = (x + y).clip(0)
    return weights["fc.weight"] @ x.mean(axis=(1, 2)) + weights["fc.bias"]


squares = np.indices((224, 224)) // 28
image = np.stack([squares.sum(axis=0) % 2 * 4 - 2] * 3).astype("float32")
image += np.random.default_rng(0).normal(0, 0.1, image.shape)
save_file({"image": image[None]}, "image.safetensors")
printed = subprocess.check_output([*sys.argv[2:], "image.safetensors", "logits.safetensors"])
wanted, found = classify(image), load_file("logits.safetensors")["logits"][0]
print("largest difference:", np.abs(found - wanted).max())
np.testing.assert_allclose(found, wanted, atol=1e-3)
assert printed.decode() == f"class {wanted.argmax()}\n"
