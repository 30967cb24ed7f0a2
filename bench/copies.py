"""Times strided copies on the CPU, which every staged call makes, beside NumPy and PyTorch.

One thread each, turn about, the best of 9, in the thread's CPU time. The target is the faster
peer's time on every row, with a tenth for noise, and 0.55 of it overall. Exits 1 if that is missed.
Run it with `scripts/bench copies`.
"""

import sys
import time
from collections.abc import Callable
from statistics import geometric_mean
from typing import Any

import numpy as np
import tenon
import torch
from numpy.typing import NDArray

ROUNDS = 9
OVERALL_TARGET = 0.55
ROW_TARGET = 1.1


def sources() -> dict[str, NDArray[Any]]:
    rng = np.random.default_rng(0)

    def array(dtype: str, *shape: int) -> NDArray[Any]:
        return rng.integers(0, 100, shape).astype(dtype)

    return {
        "float32 transpose, 256": array("float32", 256, 256).T,
        "float32 transpose, 2,048": array("float32", 2048, 2048).T,
        "float16 transpose, 2,000": array("float16", 2000, 2000).T,
        "uint8 image, HWC to CHW": array("uint8", 1080, 1920, 3).transpose(2, 0, 1),
        "float32 NCHW to NHWC": array("float32", 8, 64, 56, 56).transpose(0, 2, 3, 1),
        "float16 heads, BSHD to BHSD": array("float16", 4, 512, 16, 64).transpose(0, 2, 1, 3),
        "float32 every other": array("float32", 1024, 2048)[:, ::2],
    }


def microseconds(copy: Callable[[], object]) -> float:
    before = time.thread_time()
    copy()
    return (time.thread_time() - before) * 1e6


def best_times(stream: tenon.Stream, source: NDArray[Any]) -> list[float]:
    """Tenon's, NumPy's and PyTorch's, then that of a contiguous copy of the same size."""
    target, compact = np.zeros(source.shape, source.dtype), source.copy()
    our_source, our_target = tenon.from_dlpack(source), tenon.from_dlpack(target)
    their_source, their_target = torch.from_numpy(source), torch.from_numpy(target)
    copies: list[Callable[[], object]] = [
        lambda: stream.copy(our_source, our_target),
        lambda: np.copyto(target, source),
        lambda: their_target.copy_(their_source),
        lambda: np.copyto(target, compact),
    ]
    copies[0]()
    np.testing.assert_array_equal(target, source)
    rounds = [[microseconds(copy) for copy in copies] for _ in range(ROUNDS)]
    return [min(side) for side in zip(*rounds, strict=True)]


def main() -> int:
    torch.set_num_threads(1)
    stream = tenon.Stream("cpu")
    ratios = []
    print("| µs a copy | Tenon | NumPy | PyTorch | Contiguous | Ratio |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for row, source in sources().items():
        times = best_times(stream, source)
        ratios.append(times[0] / min(times[1:3]))
        print(f"| {row} | {' | '.join(f'{value:,.0f}' for value in times)} | {ratios[-1]:.2f} |")
    overall, worst = geometric_mean(ratios), max(ratios)
    print(f"\nCopies take {overall:.2f} of the faster peer's time; the worst row, {worst:.2f}.")
    return int(overall > OVERALL_TARGET or worst > ROW_TARGET)


if __name__ == "__main__":
    sys.exit(main())
