"""Kernels that sum or take maxima: over channels, over lines, and over windows."""

import numpy as np

from mmgp.runtime.engine.abi import Call, Pointer, called, for_common_widths, inlined, kernel, vectors
from mmgp.runtime.engine.resampling import narrowed, widened
from mmgp.runtime.simd import (
    LANES,
    Vector,
    between,
    exp,
    first,
    lane_max,
    lane_sum,
    load,
    maximum,
    pointer,
    registers,
    splat,
    store,
)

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
    size, shares = call.height * call.width, call.scratch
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


@inlined
def _of_windows(call: Call, values: Pointer, line: Pointer, results: Pointer, largest: bool) -> None:
    """Each window's maximum or sum. `line` needs room for a plane."""
    width, factor = call.width, call.settings.window
    rows = call.height // factor
    for row in range(rows):
        for strip in range(vectors(width)):
            at = row * factor * width + strip * LANES
            joined = load(values, at)
            for y in range(1, factor):
                value = load(values, at + y * width)
                joined = maximum(joined, value) if largest else joined + value
            store(line, row * width + strip * LANES, joined)
    for i in range(vectors(rows * width // factor)):
        store(results, i * LANES, narrowed(line, i * factor * LANES, factor, largest))


@called
def _window_shares(call: Call, shares: Pointer, spare: Pointer, plane: int) -> None:
    """Each pixel's weight: the softmax of the logits in its window. `spare` has room for three planes of `plane`."""
    width, factor = call.width, call.settings.window
    powers, line, by_window = spare, pointer(spare, plane), pointer(spare, 2 * plane)
    _logits(call, shares)
    _of_windows(call, shares, line, by_window, True)
    for y in range(call.height):
        for left in range(0, width, LANES):
            peak = widened(by_window, y // factor * width + left, factor)
            store(powers, y * width + left, _exp_below(load(shares, y * width + left), peak))
    _of_windows(call, powers, line, by_window, False)
    for y in range(call.height):
        for left in range(0, width, LANES):
            total = widened(by_window, y // factor * width + left, factor)
            store(shares, y * width + left, load(powers, y * width + left) / total)


@inlined
def _weighted_pair(x: Pointer, shares: Pointer, at: int, width: int) -> Vector:
    """A vector and the one below it."""
    return load(x, at) * load(shares, at) + load(x, at + width) * load(shares, at + width)


@for_common_widths
def pool_windows(call: Call) -> None:
    """ASPool of square windows."""
    width = call.width
    factor, plane = call.settings.window, (vectors(call.height * width) + 4) * LANES
    rows, shares, line = call.height // factor, call.scratch, pointer(call.scratch, plane)
    _window_shares(call, shares, line, plane)
    for channel in range(call.channels):
        x, out = pointer(call.memory, call.source[channel]), pointer(call.memory, call.target[channel])
        for row in range(rows):
            for strip in range(vectors(width)):
                at = row * factor * width + strip * LANES
                total = _weighted_pair(x, shares, at, width)
                if factor > 2:
                    total += _weighted_pair(x, shares, at + 2 * width, width)
                if factor > 4:
                    total += _weighted_pair(x, shares, at + 4 * width, width) + _weighted_pair(
                        x, shares, at + 6 * width, width
                    )
                store(line, row * width + strip * LANES, total)
        for i in range(vectors(rows * width // factor)):
            store(out, i * LANES, narrowed(line, i * factor * LANES, factor, False))


@kernel
def over_channels(call: Call) -> None:
    """Writes two planes: the maximum and the sum over the channels."""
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
    row_peaks, row_totals = call.scratch, pointer(call.scratch, (height + LANES) * LANES)
    for c in range(count):
        x = pointer(memory, call.source[c])
        column_totals, column_peaks = (
            pointer(memory, call.target[count + c]),
            pointer(memory, call.target[3 * count + c] if with_maxima else 0),
        )
        # Four strips at a time, whose columns stay in registers.
        for group in range((vectors(width) + 3) // 4):
            totals, peaks, start = registers(), registers(), 4 * group * LANES
            for at in range(0, 4 * LANES, LANES):
                store(totals, at, splat(0.0))
                store(peaks, at, splat(-np.inf))
            for y in range(height):
                total = load(row_totals, y * LANES) if group else splat(0.0)
                peak = load(row_peaks, y * LANES) if group else splat(-np.inf)
                for at in range(0, 4 * LANES, LANES):
                    left = start + at
                    if left < width:
                        value = load(x, y * width + left) if with_maxima else maximum(load(x, y * width + left), 0.0)
                        total += first(value, width - left, 0.0)
                        peak = maximum(first(value, width - left, -np.inf), peak)
                        store(totals, at, load(totals, at) + value)
                        store(peaks, at, maximum(load(peaks, at), value))
                store(row_totals, y * LANES, total)
                if with_maxima:
                    store(row_peaks, y * LANES, peak)
            for at in range(0, 4 * LANES, LANES):
                if start + at < width:
                    store(column_totals, start + at, load(totals, at))
                    if with_maxima:
                        store(column_peaks, start + at, load(peaks, at))
        for i in range(vectors(height)):
            store(memory, call.target[c] + i * LANES, narrowed(row_totals, i * LANES * LANES, LANES, False))
            if with_maxima:
                store(
                    memory, call.target[2 * count + c] + i * LANES, narrowed(row_peaks, i * LANES * LANES, LANES, True)
                )


@for_common_widths
def over_lines(call: Call) -> None:
    """The target has each channel's row sums, then each one's column sums, and then the maxima likewise."""
    _over_lines(call, True)


@for_common_widths
def over_rectified_lines(call: Call) -> None:
    """Writes the row sums and the column sums of the source's ReLU."""
    _over_lines(call, False)


@kernel
def max_pool(call: Call) -> None:
    """The maximum of the `window` around each pixel: first down the columns, and then along the row."""
    height, width, reach = call.height, call.width, call.settings.window // 2
    line = pointer(call.scratch, reach)
    for c in range(call.channels):
        x, out = pointer(call.memory, call.source[c]), pointer(call.memory, call.target[c])
        for y in range(height):
            for left in range(0, width, LANES):
                peak = splat(-np.inf)
                for row in range(max(0, y - reach), min(height, y + reach + 1)):
                    peak = maximum(load(x, row * width + left), peak)
                store(line, y * width + left, peak)
        for left in range((vectors(width) - 1) * LANES, -1, -LANES):
            for y in range(height):
                peak = splat(-np.inf)
                for column in range(max(left - reach, 1 - LANES), min(left + reach + 1, width)):
                    peak = maximum(between(load(line, y * width + column), -column, width - column, -np.inf), peak)
                store(out, y * width + left, peak)
