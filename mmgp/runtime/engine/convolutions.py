"""Depthwise convolutions. A channel's `weights` are its taps, row by row, and then its bias.

Those of stride 1 may first multiply by a gate. They then read from the scratch space, and can write over the source.
"""

from mmgp.runtime.engine.abi import Call, Pointer, called, for_common_widths, inlined, kernel, template, vectors
from mmgp.runtime.engine.resampling import widened
from mmgp.runtime.simd import (
    LANES,
    Vector,
    alternating,
    between,
    evens,
    first,
    load,
    odds,
    pointer,
    registers,
    shifted_in,
    shifted_out,
    splat,
    store,
)


@inlined
def _column_of_taps(taps: Pointer, column: int) -> tuple[Vector, Vector, Vector]:
    return splat(taps[column]), splat(taps[3 + column]), splat(taps[6 + column])


@inlined
def _plus_products(total: Vector, values: tuple, taps: tuple) -> Vector:
    return total + values[0] * taps[0] + values[1] * taps[1] + values[2] * taps[2]


@inlined
def _products(values: tuple, taps: tuple) -> Vector:
    return values[0] * taps[0] + values[1] * taps[1] + values[2] * taps[2]


@inlined
def _loaded(rows: tuple, at: int) -> tuple[Vector, Vector, Vector]:
    return load(rows[0], at), load(rows[1], at), load(rows[2], at)


@inlined
def _zero_row(call: Call, width: int) -> Pointer:
    for strip in range(vectors(width) + 1):
        store(call.scratch, strip * LANES, splat(0.0))
    return call.scratch


@inlined
def _gated(call: Call, channel: int, width: int) -> Pointer:
    """Returns a plane of the source.

    If `extra` has a gate, it returns the plane times the upsampled gate, in the scratch space.
    """
    x, factor = pointer(call.memory, call.source[channel]), call.settings.gate_shrink
    if factor:
        gate, size = pointer(call.memory, call.extra[channel]), call.height * width
        product = pointer(call.scratch, (vectors(width) + call.settings.kernel_size) * LANES)
        if factor == 1:
            for i in range(vectors(size)):
                store(product, i * LANES, load(x, i * LANES) * load(gate, i * LANES))
        else:
            shift = 1 + (factor > 2) + (factor > 4)  # the logarithm of the factor
            wide = pointer(product, (vectors(size) + 1) * LANES)
            for i in range(vectors(size >> shift)):
                store(wide, i * LANES, widened(gate, i * LANES, factor))
            for y in range(call.height):
                for strip in range(vectors(width)):
                    at = strip * LANES
                    store(product, y * width + at, load(x, y * width + at) * load(wide, (y >> shift) * width + at))
        x = product
    return x


@called
def _gated_at_any_width(call: Call, channel: int) -> Pointer:
    return _gated(call, channel, call.width)


@for_common_widths
def depthwise_3x3(call: Call) -> None:
    """Stride 1. Each column of taps is summed where its pixels lie, and then the sums move sideways by a lane."""
    width = call.width
    zeros, zero = _zero_row(call, width), splat(0.0)
    for c in range(call.channels):
        x, out = _gated(call, c, width), pointer(call.memory, call.target[c])
        taps = pointer(call.weights, 10 * c)
        left, middle, right = _column_of_taps(taps, 0), _column_of_taps(taps, 1), _column_of_taps(taps, 2)
        bias = splat(taps[9])
        for y in range(call.height):
            above = pointer(x, (y - 1) * width) if y else zeros
            below = pointer(x, (y + 1) * width) if y + 1 < call.height else zeros
            rows = above, pointer(x, y * width), below
            values = _loaded(rows, 0)
            earlier_left, this_right = zero, first(_products(values, right), width, 0.0)
            for strip in range(vectors(width)):
                this_left, total = _products(values, left), _plus_products(bias, values, middle)
                following = (strip + 1) * LANES
                values = _loaded(rows, following)
                next_right = first(_products(values, right), width - following, 0.0)
                total += shifted_in(earlier_left, this_left) + shifted_out(this_right, next_right)
                store(out, y * width + strip * LANES, total)
                earlier_left, this_right = this_left, next_right


@for_common_widths
def halving_depthwise(call: Call) -> None:
    """Applies a 3x3 depthwise convolution of stride 2. `height` and `width` are those of the result."""
    width = call.width
    zeros = _zero_row(call, 2 * width)
    for c in range(call.channels):
        x, out = pointer(call.memory, call.source[c]), pointer(call.memory, call.target[c])
        taps = pointer(call.weights, 10 * c)
        left, middle, right = _column_of_taps(taps, 0), _column_of_taps(taps, 1), _column_of_taps(taps, 2)
        # The rows are summed before the even and odd pixels are parted, since parting them is slow.
        both = alternating(middle[0], right[0]), alternating(middle[1], right[1]), alternating(middle[2], right[2])
        bias = splat(taps[9])
        for y in range(call.height):
            above = pointer(x, (4 * y - 2) * width) if y or call.settings.has_row_above else zeros
            rows = above, pointer(x, 4 * y * width), pointer(x, (4 * y + 2) * width)
            earlier_left = splat(0.0)
            for strip in range(vectors(width)):
                a, b = _loaded(rows, 2 * strip * LANES), _loaded(rows, (2 * strip + 1) * LANES)
                this_left = odds(_products(a, left), _products(b, left))
                of_a, of_b = _products(a, both), _products(b, both)
                total = evens(of_a, of_b) + odds(of_a, of_b)
                store(out, y * width + strip * LANES, total + (bias + shifted_in(earlier_left, this_left)))
                earlier_left = this_left


@template
def large_depthwise(call: Call) -> None:
    """Applies a depthwise convolution of stride 1, whose `kernel_size` is 5 or more.

    It goes down each strip of columns. A row is loaded once, and added to the rows of output that are `pending`.
    """
    size = call.settings.kernel_size
    pending = registers() if size <= 9 else call.scratch
    height, width, reach, own_taps = call.height, call.width, size // 2, registers()
    for c in range(call.channels):
        x, out = _gated_at_any_width(call, c), pointer(call.memory, call.target[c])
        taps = pointer(call.weights, c * (size * size + 1))
        bias = splat(taps[size * size])
        if size <= 5:  # few enough for the registers
            for i in range(size * size):
                own_taps[i] = taps[i]
            taps = own_taps
        for back in range(vectors(width)):
            left = (vectors(width) - 1 - back) * LANES
            for i in range(size):
                store(pending, i * LANES, bias)
            for y in range(height):
                for j in range(size):
                    column = left + j - reach
                    value = between(load(x, y * width + column), -column, width - column, 0.0)
                    for i in range(size):
                        store(pending, i * LANES, load(pending, i * LANES) + value * taps[(size - 1 - i) * size + j])
                if y >= reach:
                    store(out, (y - reach) * width + left, load(pending, 0))
                for i in range(size - 1):
                    store(pending, i * LANES, load(pending, (i + 1) * LANES))
                store(pending, (size - 1) * LANES, bias)
            for i in range(reach):
                if height - reach + i >= 0:
                    store(out, (height - reach + i) * width + left, load(pending, i * LANES))


@inlined
def _strided_row(x: Pointer, at: int, at_edge: bool) -> tuple[Vector, Vector, Vector]:
    """The left, middle and right neighbours of every second pixel."""
    a, b = load(x, at), load(x, at + LANES)
    return shifted_in(splat(0.0 if at_edge else x[at - 1]), odds(a, b)), evens(a, b), odds(a, b)


@kernel
def patches(call: Call) -> None:
    """Each channel becomes the nine that a 3x3 convolution of stride 2 sees. The sizes are the result's."""
    width, zero = call.width, splat(0.0)
    for plane in range(3 * call.channels):
        x, i = pointer(call.memory, call.source[plane // 3]), plane % 3
        for y in range(call.height):
            for strip in range(vectors(width)):
                row = zero, zero, zero
                if y or i or call.settings.has_row_above:
                    row = _strided_row(x, 2 * ((2 * y + i - 1) * width + strip * LANES), strip == 0)
                for j in range(3):
                    store(call.memory, call.target[3 * plane + j] + y * width + strip * LANES, row[j])
