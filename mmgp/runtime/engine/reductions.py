"""Kernels that sum or take maxima: over channels, over lines, and over windows."""

import numpy as np

from mmgp.runtime.engine.abi import Call, Pointer, inlined, kernel
from mmgp.runtime.engine.resampling import narrow, vectors, widen
from mmgp.runtime.simd import LANES, Vector, exp, first, lane_max, lane_sum, load, maximum, pointer, splat, store

_LOWEST_EXPONENT = -40.0  # keeps denormal numbers, which are slow, out of the products


@inlined
def _logits(call: Call, out: Pointer) -> None:
    """The sum of the first `logit_channels` channels, by `weights`; so zero without any."""
    for block in range((vectors(call.height * call.width) + 3) // 4):
        at = 4 * block * LANES
        a = b = c = d = splat(0.0)
        for channel in range(call.settings.logit_channels):
            x, weight = pointer(call.memory, call.source[channel] + at), splat(call.weights[channel])
            a, b = a + load(x, 0) * weight, b + load(x, LANES) * weight
            c, d = c + load(x, 2 * LANES) * weight, d + load(x, 3 * LANES) * weight
        for i, total in enumerate((a, b, c, d)):
            store(out, at + i * LANES, total)


@inlined
def _exp_below(value: Vector, largest: Vector) -> Vector:
    return exp(maximum(value - largest, _LOWEST_EXPONENT))


@kernel
def pool_all(call: Call) -> None:
    """ASPool to one pixel."""
    size, shares = call.height * call.width, call.memory
    _logits(call, shares)
    largest, total = splat(-np.inf), splat(0.0)
    for i in range(vectors(size)):
        largest = maximum(largest, first(load(shares, i * LANES), size - i * LANES, -np.inf))
    largest = splat(lane_max(largest))
    for i in range(vectors(size)):
        share = first(_exp_below(load(shares, i * LANES), largest), size - i * LANES, 0.0)
        store(shares, i * LANES, share)
        total += share
    scale, blocks = 1 / lane_sum(total), size // (4 * LANES)
    for channel in range(call.channels):
        x = pointer(call.memory, call.source[channel])
        a = b = c = d = splat(0.0)
        for block in range(blocks):
            at = 4 * block * LANES
            a, b = a + load(x, at) * load(shares, at), b + load(x, at + LANES) * load(shares, at + LANES)
            at += 2 * LANES
            c, d = c + load(x, at) * load(shares, at), d + load(x, at + LANES) * load(shares, at + LANES)
        for i in range(4 * blocks, vectors(size)):
            a += first(load(x, i * LANES), size - i * LANES, 0.0) * load(shares, i * LANES)
        store(call.memory, call.target[channel], splat(lane_sum(a + b + c + d) * scale))


@kernel
def pool_windows(call: Call) -> None:
    """ASPool of square windows."""
    width, factor = call.width, call.settings.window
    rows = call.height // factor
    pooled = rows * width // factor
    # The scratch space, in parts that each have room for one plane.
    plane = (vectors(call.height * width) + 4) * LANES
    shares = call.memory  # each pixel's weight, before it is divided by its window's sum
    line = pointer(shares, plane)  # one row for each row of windows
    small = pointer(line, plane)  # one value for each window
    spare = pointer(small, plane)  # two planes, for `widen`
    logits = pointer(spare, 2 * plane)
    _logits(call, logits)
    for row in range(rows):
        for strip in range(vectors(width)):
            largest = splat(-np.inf)
            for y in range(row * factor, (row + 1) * factor):
                largest = maximum(largest, load(logits, y * width + strip * LANES))
            store(line, row * width + strip * LANES, largest)
    narrow(line, rows * width, factor, small, True)
    peaks = widen(small, pooled, factor, spare)
    for row in range(rows):
        for back in range(vectors(width)):
            left = (vectors(width) - 1 - back) * LANES
            peak, total = load(peaks, row * width + left), splat(0.0)
            for y in range(row * factor, (row + 1) * factor):
                share = _exp_below(load(logits, y * width + left), peak)
                store(shares, y * width + left, share)
                total += share
            store(line, row * width + left, total)
    narrow(line, rows * width, factor, small, False)
    for i in range(vectors(pooled)):
        store(small, i * LANES, 1.0 / load(small, i * LANES))
    for channel in range(call.channels):
        x, out = pointer(call.memory, call.source[channel]), pointer(call.memory, call.target[channel])
        for back in range(vectors(width)):
            left = (vectors(width) - 1 - back) * LANES
            for row in range(rows):
                at = row * factor * width + left
                total = load(x, at) * load(shares, at) + load(x, at + width) * load(shares, at + width)
                for y in range(2, factor):
                    total += load(x, at + y * width) * load(shares, at + y * width)
                store(line, row * width + left, total)
        narrow(line, rows * width, factor, out, False)
        for i in range(vectors(pooled)):
            store(out, i * LANES, load(out, i * LANES) * load(small, i * LANES))


@kernel
def over_channels(call: Call) -> None:
    """Two planes: the maximum and the sum."""
    size, lowest, zero = call.height * call.width, splat(-np.inf), splat(0.0)
    for block in range((vectors(size) + 3) // 4):
        at = 4 * block * LANES
        peaks, totals = (lowest, lowest, lowest, lowest), (zero, zero, zero, zero)
        for channel in range(call.channels):
            x = pointer(call.memory, call.source[channel] + at)
            a, b, c, d = load(x, 0), load(x, LANES), load(x, 2 * LANES), load(x, 3 * LANES)
            peaks = maximum(peaks[0], a), maximum(peaks[1], b), maximum(peaks[2], c), maximum(peaks[3], d)
            totals = totals[0] + a, totals[1] + b, totals[2] + c, totals[3] + d
        for i in range(4):
            if at + i * LANES < size:
                store(call.memory, call.target[0] + at + i * LANES, peaks[i])
                store(call.memory, call.target[1] + at + i * LANES, totals[i])


@inlined
def _over_lines(call: Call, with_maxima: bool) -> None:
    height, width, count, memory = call.height, call.width, call.channels, call.memory
    strips, row_peaks, row_totals = vectors(width), memory, pointer(memory, height * LANES)
    for c in range(count):
        x = pointer(memory, call.source[c])
        for strip in range(strips):
            left = strip * LANES
            column_peak, column_total = splat(-np.inf), splat(0.0)
            for y in range(height):
                value = load(x, y * width + left) if with_maxima else maximum(load(x, y * width + left), 0.0)
                peak, total = first(value, width - left, -np.inf), first(value, width - left, 0.0)
                column_peak, column_total = maximum(column_peak, value), column_total + value
                if strip:
                    peak, total = maximum(peak, load(row_peaks, y * LANES)), total + load(row_totals, y * LANES)
                store(row_totals, y * LANES, total)
                if with_maxima:
                    store(row_peaks, y * LANES, peak)
            store(memory, call.target[count + c] + left, column_total)
            if with_maxima:
                store(memory, call.extra[count + c] + left, column_peak)
        narrow(row_totals, height * LANES, LANES, pointer(memory, call.target[c]), False)
        if with_maxima:
            narrow(row_peaks, height * LANES, LANES, pointer(memory, call.extra[c]), True)


@kernel
def over_lines(call: Call) -> None:
    """Into `target`, each channel's row sums, then each one's column sums. Into `extra`, the maxima."""
    _over_lines(call, True)


@kernel
def over_rectified_lines(call: Call) -> None:
    """Only the sums, of the source's ReLU."""
    _over_lines(call, False)
