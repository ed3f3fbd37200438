"""Reductions over windows and axes, and their gradients."""

import numpy as np
from numba import prange

from mmgp.arrays import Floats
from mmgp.pose.cpu.jit import kernel
from mmgp.runtime.simd import LANES, accumulate, lane_max, lane_sum, load, maximum, splat, store, where_equal


@kernel
def softmax_pool(x: Floats, weight: Floats, shares: Floats, out: Floats) -> None:
    """Fills `out`, and `shares` (B, H, W) with each pixel's softmax weight."""
    batch, height, width, channels = x.shape
    rows, columns = out.shape[1:3]
    tall, wide = height // rows, width // columns
    for index in prange(batch):
        b = np.int64(index)
        for window in range(rows * columns):
            top, left = window // columns * tall, window % columns * wide
            largest = np.float32(-np.inf)
            for y in range(top, top + tall):
                for z in range(left, left + wide):
                    at, dot = ((b * height + y) * width + z) * channels, splat(0.0)
                    for c in range(0, channels, LANES):
                        dot += load(x, at + c, channels - c) * load(weight, c, channels - c)
                    shares[b, y, z] = lane_sum(dot)
                    largest = max(largest, shares[b, y, z])
            total = 0.0
            for y in range(top, top + tall):
                for z in range(left, left + wide):
                    # The floor keeps denormal numbers, which are slow, out of the gradients.
                    shares[b, y, z] = np.exp(max(shares[b, y, z] - largest, np.float32(-40)))
                    total += shares[b, y, z]
            for y in range(top, top + tall):
                for z in range(left, left + wide):
                    shares[b, y, z] *= np.float32(1 / total)
            for c in range(0, channels, LANES):
                pooled = splat(0.0)
                for y in range(top, top + tall):
                    for z in range(left, left + wide):
                        pooled += load(x, ((b * height + y) * width + z) * channels + c, channels - c) * shares[b, y, z]
                store(out, (b * rows * columns + window) * channels + c, pooled, channels - c)


@kernel
def softmax_pool_backward(
    x: Floats, weight: Floats, shares: Floats, out: Floats, grad: Floats, grad_x: Floats, grad_weight: Floats
) -> None:
    batch, height, width, channels = x.shape
    rows, columns = out.shape[1:3]
    tall, wide = height // rows, width // columns
    for index in prange(batch):
        b = np.int64(index)
        grad_logits = np.empty((tall, wide), np.float32)
        for window in range(rows * columns):
            corner = (b * height + window // columns * tall) * width + window % columns * wide
            window_at = (b * rows * columns + window) * channels
            for y in range(tall):
                for z in range(wide):
                    pixel, dot = corner + y * width + z, splat(0.0)
                    for c in range(0, channels, LANES):
                        n = channels - c
                        dot += (load(x, pixel * channels + c, n) - load(out, window_at + c, n)) * load(
                            grad, window_at + c, n
                        )
                    grad_logits[y, z] = lane_sum(dot) * shares[pixel]
            for c in range(0, channels, LANES):
                n = channels - c
                g, w, total = load(grad, window_at + c, n), load(weight, c, n), splat(0.0)
                for y in range(tall):
                    for z in range(wide):
                        pixel = corner + y * width + z
                        total += load(x, pixel * channels + c, n) * grad_logits[y, z]
                        store(grad_x, pixel * channels + c, g * shares[pixel] + w * grad_logits[y, z], n)
                accumulate(grad_weight, b * channels + c, total, n)


@kernel
def window_sums(x: Floats, out: Floats) -> None:
    batch, height, width, channels = x.shape
    rows, columns = out.shape[1:3]
    tall, wide = height // rows, width // columns
    for index in prange(batch):
        b = np.int64(index)
        for row in range(rows):
            for column in range(columns):
                for c in range(0, channels, LANES):
                    total = splat(0.0)
                    for y in range(row * tall, (row + 1) * tall):
                        for z in range(column * wide, (column + 1) * wide):
                            total += load(x, ((b * height + y) * width + z) * channels + c, channels - c)
                    store(out, ((b * rows + row) * columns + column) * channels + c, total, channels - c)


@kernel
def max_and_mean(x: Floats, over_c: Floats, over_h: Floats, over_w: Floats) -> None:
    """The results are (B, 2, H, W), (B, 2, W, C) and (B, 2, H, C)."""
    batch, height, width, channels = x.shape
    for index in prange(batch):
        b = np.int64(index)
        origin = b * height * width * channels
        for y in range(height):
            for z in range(width):
                at, largest, total = origin + (y * width + z) * channels, splat(-np.inf), splat(0.0)
                for c in range(0, channels, LANES):
                    largest = maximum(largest, load(x, at + c, channels - c, -np.inf))
                    total += load(x, at + c, channels - c)
                over_c[b, 0, y, z], over_c[b, 1, y, z] = lane_max(largest), lane_sum(total) / np.float32(channels)
            for c in range(0, channels, LANES):
                largest, total = splat(-np.inf), splat(0.0)
                for z in range(width):
                    value = load(x, origin + (y * width + z) * channels + c, channels - c)
                    largest, total = maximum(largest, value), total + value
                store(over_w, (2 * b * height + y) * channels + c, largest, channels - c)
                store(over_w, ((2 * b + 1) * height + y) * channels + c, total * (1 / width), channels - c)
        line = width * channels
        for i in range(0, line, LANES):
            largest, total = splat(-np.inf), splat(0.0)
            for y in range(height):
                value = load(x, origin + y * line + i, line - i)
                largest, total = maximum(largest, value), total + value
            store(over_h, 2 * b * line + i, largest, line - i)
            store(over_h, (2 * b + 1) * line + i, total * (1 / height), line - i)


@kernel
def max_and_mean_backward(
    x: Floats,
    over_c: Floats,
    over_h: Floats,
    over_w: Floats,
    grad_c: Floats,
    grad_h: Floats,
    grad_w: Floats,
    grad_x: Floats,
) -> None:
    """Tied maxima share their gradient, as in `torch.amax`. Flat image borders make ties common."""
    batch, height, width, channels = x.shape
    line = width * channels
    for index in prange(batch):
        b = np.int64(index)
        origin = b * height * line
        for i in range(0, line, LANES):
            n, at = line - i, 2 * b * line + i
            largest, ties = load(over_h, at, n), splat(0.0)
            for y in range(height):
                ties += where_equal(load(x, origin + y * line + i, n), largest, 1.0)
            peak, even = load(grad_h, at, n) / ties, load(grad_h, at + line, n) * (1 / height)
            for y in range(height):
                store(
                    grad_x,
                    origin + y * line + i,
                    where_equal(load(x, origin + y * line + i, n), largest, peak) + even,
                    n,
                )
        for y in range(height):
            start = origin + y * line
            for c in range(0, channels, LANES):
                n, at = channels - c, (2 * b * height + y) * channels + c
                largest, ties = load(over_w, at, n), splat(0.0)
                for z in range(width):
                    ties += where_equal(load(x, start + z * channels + c, n), largest, 1.0)
                peak, even = load(grad_w, at, n) / ties, load(grad_w, at + height * channels, n) * (1 / width)
                for z in range(width):
                    at = start + z * channels + c
                    accumulate(grad_x, at, where_equal(load(x, at, n), largest, peak) + even, n)
            for z in range(width):
                at, top, ties = start + z * channels, over_c[b, 0, y, z], splat(0.0)
                for c in range(0, channels, LANES):
                    ties += where_equal(load(x, at + c, channels - c, -np.inf), top, 1.0)
                share, rest = grad_c[b, 0, y, z] / lane_sum(ties), grad_c[b, 1, y, z] / np.float32(channels)
                for c in range(0, channels, LANES):
                    accumulate(
                        grad_x, at + c, where_equal(load(x, at + c, channels - c), top, share) + rest, channels - c
                    )
