"""Prints the most FLOP/s that any of several products and convolutions reaches in each precision.

No one of them will do: on AMD, MKL's float32 product is far slower than oneDNN's convolution.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from functools import partial

import torch

Operation = tuple[str, int, Callable[[], object]]  # its name, its FLOPs and a call


def product(side: int, dtype: torch.dtype, device: str) -> Operation:
    left, right, out = torch.randn(3, side, side, device=device, dtype=dtype)
    return f"a product of side {side}", 2 * side**3, partial(torch.mm, left, right, out=out)


def convolution(kernel: int, channels: int, side: int, dtype: torch.dtype) -> Operation:
    """Without padding, whose taps a library may skip."""
    batch = 8 * torch.get_num_threads()
    shapes = (batch, channels, *[side + kernel - 1] * 2), (channels, channels, kernel, kernel)
    images, weight = (
        torch.randn(shape).to(dtype, memory_format=torch.channels_last) for shape in shapes
    )
    name = f"a {kernel}x{kernel} convolution of {channels} channels"
    return name, 2 * batch * side**2 * weight.numel(), partial(torch.conv2d, images, weight)


def operations(dtype: torch.dtype, device: str) -> Iterator[Operation]:
    if device == "cuda":
        yield product(8192, dtype, device)
        return
    for side in (1024, 2048):
        yield product(side, dtype, device)
    for kernel, channels, side in ((3, 64, 56), (3, 128, 28), (3, 256, 28), (1, 512, 28)):
        yield convolution(kernel, channels, side, dtype)


def best_seconds(call: Callable[[], object], device: str) -> float:
    synchronize = torch.cuda.synchronize if device == "cuda" else lambda: None
    times: list[float] = []
    while len(times) < (10 if device == "cuda" else 3) or sum(times) < 0.3:
        synchronize()
        start = time.perf_counter()
        call()
        synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device")
    parser.add_argument("precisions", nargs="+")
    arguments = parser.parse_args()
    peaks = {
        precision: max(
            (flops / best_seconds(call, arguments.device), name)
            for name, flops, call in operations(getattr(torch, precision), arguments.device)
        )
        for precision in arguments.precisions
    }
    print(json.dumps(peaks))


if __name__ == "__main__":
    main()
