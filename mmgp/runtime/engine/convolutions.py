"""Depthwise convolutions. A channel's `weights` are its taps, row by row, and then its bias."""

from mmgp.runtime.engine.abi import Call, Pointer, inlined, kernel
from mmgp.runtime.engine.resampling import vectors, widen
from mmgp.runtime.simd import LANES, Vector, evens, first, load, odds, pointer, shifted_in, splat, store


@inlined
def _three_taps(taps: Pointer, at: int) -> tuple[Vector, Vector, Vector]:
    return splat(taps[at]), splat(taps[at + 1]), splat(taps[at + 2])


@inlined
def _plus_products(total: Vector, values: tuple, taps: tuple) -> Vector:
    return total + values[0] * taps[0] + values[1] * taps[1] + values[2] * taps[2]


@inlined
def _convolve_3x3(padded: Pointer, pitch: int, taps: Pointer, out: Pointer, height: int, width: int) -> None:
    """Down each strip of columns, so that a row is loaded once for the three outputs that it feeds."""
    top, middle, bottom, bias = _three_taps(taps, 0), _three_taps(taps, 3), _three_taps(taps, 6), splat(taps[9])
    for back in range(vectors(width)):
        left = (vectors(width) - 1 - back) * LANES
        row = load(padded, left - 1), load(padded, left), load(padded, left + 1)
        this, following = _plus_products(bias, row, middle), _plus_products(bias, row, top)
        for y in range(height):
            at = (y + 1) * pitch + left
            row = load(padded, at - 1), load(padded, at), load(padded, at + 1)
            store(out, y * width + left, _plus_products(this, row, bottom))
            this, following = _plus_products(following, row, middle), _plus_products(bias, row, top)


@inlined
def _convolve(padded: Pointer, pitch: int, taps: Pointer, size: int, out: Pointer, height: int, width: int) -> None:
    for back in range(vectors(width)):
        left = (vectors(width) - 1 - back) * LANES
        for block in range((height + 3) // 4):
            y = 4 * block
            a = b = c = d = splat(taps[size * size])
            for j in range(size):
                at = (y - size // 2) * pitch + left + j - size // 2
                p, q, r = load(padded, at), load(padded, at + pitch), load(padded, at + 2 * pitch)
                for i in range(size):
                    tap, s = splat(taps[i * size + j]), load(padded, at + (i + 3) * pitch)
                    a, b, c, d = a + p * tap, b + q * tap, c + r * tap, d + s * tap
                    p, q, r = q, r, s
            for row in range(y, min(y + 4, height)):
                store(out, row * width + left, a)
                a, b, c = b, c, d


@kernel
def depthwise(call: Call) -> None:
    """Stride 1. With a gate in `extra`, the source is first multiplied by its upsampling."""
    height, width = call.height, call.width
    size, factor = call.settings.kernel_size, call.settings.gate_shrink
    pitch = vectors(width + size // 2) * LANES  # one row's right margin is the next one's left
    padded_size = (height + size + 4) * pitch
    for i in range(padded_size // LANES):
        store(call.memory, i * LANES, splat(0.0))
    # The scratch space holds one plane within a border of zeros, and then the gate's widened rows.
    padded = pointer(call.memory, (size // 2 + 1) * pitch)
    spare = pointer(call.memory, padded_size)
    rows = height // max(1, factor)  # of the gate
    shift = (factor > 1) + (factor > 2) + (factor > 4)  # the logarithm of the factor
    for c in range(call.channels):
        x = gate = pointer(call.memory, call.source[c])
        if factor:
            gate = widen(pointer(call.memory, call.extra[c]), rows * (width >> shift), factor, spare)
        for y in range(height):
            for strip in range(vectors(width)):
                left = strip * LANES
                value = load(x, y * width + left)
                if factor:
                    value *= load(gate, (y >> shift) * width + left)
                store(padded, y * pitch + left, first(value, width - left, 0.0))
        taps, out = pointer(call.weights, c * (size * size + 1)), pointer(call.memory, call.target[c])
        if size == 3:
            _convolve_3x3(padded, pitch, taps, out, height, width)
        else:
            _convolve(padded, pitch, taps, size, out, height, width)


@inlined
def _strided_row(x: Pointer, at: int, at_edge: bool) -> tuple[Vector, Vector, Vector]:
    """The left, middle and right neighbours of every second pixel."""
    a, b = load(x, at), load(x, at + LANES)
    return shifted_in(splat(0.0 if at_edge else x[at - 1]), odds(a, b)), evens(a, b), odds(a, b)


@kernel
def halving_depthwise(call: Call) -> None:
    """3x3, stride 2, to `height` and `width`."""
    width = call.width
    for c in range(call.channels):
        x, out = pointer(call.memory, call.source[c]), pointer(call.memory, call.target[c])
        taps = pointer(call.weights, 10 * c)
        top, middle, bottom, bias = _three_taps(taps, 0), _three_taps(taps, 3), _three_taps(taps, 6), splat(taps[9])
        for y in range(call.height):
            for strip in range(vectors(width)):
                at, edge = 4 * y * width + 2 * strip * LANES, strip == 0
                total = _plus_products(bias, _strided_row(x, at, edge), middle)
                total = _plus_products(total, _strided_row(x, at + 2 * width, edge), bottom)
                if y or call.settings.has_row_above:
                    total = _plus_products(total, _strided_row(x, at - 2 * width, edge), top)
                store(out, y * width + strip * LANES, total)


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
