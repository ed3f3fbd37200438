"""Convolutions for which PyTorch's CPU backward pass is several times too slow."""

import numpy as np
from numba import prange

from mmgp.arrays import Floats
from mmgp.pose.cpu.jit import kernel
from mmgp.runtime.simd import LANES, accumulate, lane_sum, load, splat, store


@kernel
def depthwise(x: Floats, weight: Floats, out: Floats) -> None:
    """`weight` is (k, k, C); the padding is k // 2."""
    batch, height, width, channels = x.shape
    size, pad = len(weight), len(weight) // 2
    rows, columns = out.shape[1:3]
    for index in prange(batch):
        b = np.int64(index)
        for row in range(rows):
            top = row - pad
            for column in range(columns):
                left = column - pad
                for c in range(0, channels, LANES):
                    n = channels - c
                    total = splat(0.0)
                    for i in range(max(0, -top), min(size, height - top)):
                        at = ((b * height + top + i) * width + left) * channels + c
                        for j in range(max(0, -left), min(size, width - left)):
                            total += load(x, at + j * channels, n) * load(weight, (i * size + j) * channels + c, n)
                    store(out, ((b * rows + row) * columns + column) * channels + c, total, n)


@kernel
def depthwise_backward(x: Floats, weight: Floats, grad: Floats, grad_x: Floats, grad_weight: Floats) -> None:
    """Adds to `grad_x`, and to `grad_weight`, which has one (k, k, C) entry a sample."""
    batch, height, width, channels = x.shape
    size, pad = len(weight), len(weight) // 2
    rows, columns = grad.shape[1:3]
    for index in prange(batch):
        b = np.int64(index)
        for row in range(rows):
            top = row - pad
            for i in range(max(0, -top), min(size, height - top)):
                for j in range(size):
                    first = max(0, pad - j)
                    last = min(columns, width + pad - j)
                    for c in range(0, channels, LANES):
                        n = channels - c
                        tap_at = (i * size + j) * channels + c
                        tap, total = load(weight, tap_at, n), splat(0.0)
                        x_at = ((b * height + top + i) * width + j - pad) * channels + c
                        grad_at = (b * rows + row) * columns * channels + c
                        for column in range(first, last):
                            g = load(grad, grad_at + column * channels, n)
                            total += g * load(x, x_at + column * channels, n)
                            accumulate(grad_x, x_at + column * channels, g * tap, n)
                        accumulate(grad_weight, b * weight.size + tap_at, total, n)


@kernel
def planes_to_one(padded: Floats, weight: Floats, out: Floats) -> None:
    """A 3x3 convolution from (B, 2, P + 2, Q + 2) to (B, P, Q), with a (2, 3, 3) weight."""
    batch, rows, columns = out.shape
    for index in prange(batch):
        b = np.int64(index)
        for row in range(rows):
            for q in range(0, columns, LANES):
                total = splat(0.0)
                for plane in range(2):
                    for i in range(3):
                        at = ((b * 2 + plane) * (rows + 2) + row + i) * (columns + 2) + q
                        for j in range(3):
                            total += load(padded, at + j, columns - q) * weight[plane, i, j]
                store(out, (b * rows + row) * columns + q, total, columns - q)


@kernel
def planes_to_one_backward(
    padded: Floats, weight: Floats, grad: Floats, grad_padded: Floats, grad_weight: Floats
) -> None:
    batch, rows, columns = grad.shape
    for index in prange(batch):
        b = np.int64(index)
        for plane in range(2):
            for i in range(3):
                for j in range(3):
                    total = splat(0.0)
                    for q in range(0, columns, LANES):
                        for row in range(rows):
                            at = ((b * 2 + plane) * (rows + 2) + row + i) * (columns + 2) + q + j
                            g = load(grad, (b * rows + row) * columns + q, columns - q)
                            total += g * load(padded, at, columns - q)
                            accumulate(grad_padded, at, g * weight[plane, i, j], columns - q)
                    grad_weight[b, plane, i, j] = lane_sum(total)
