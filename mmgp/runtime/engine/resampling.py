"""Kernels that change a map's size, and the row operations that pooling and gating share."""

from mmgp.runtime.engine.abi import Call, Pointer, inlined, kernel
from mmgp.runtime.simd import LANES, doubled, evens, load, maximum, odds, pointer, splat, store


@inlined
def vectors(size: int) -> int:
    return (size + LANES - 1) // LANES


@inlined
def narrow(line: Pointer, size: int, factor: int, target: Pointer, largest: bool) -> None:
    """Into `target`, the sum or the maximum of each `factor` neighbours, a power of two. Spoils `line`."""
    while factor > 1:
        size, factor = size // 2, factor // 2
        into = line if factor > 1 else target
        for i in range(vectors(size)):
            a, b = load(line, 2 * i * LANES), load(line, (2 * i + 1) * LANES)
            store(into, i * LANES, maximum(evens(a, b), odds(a, b)) if largest else evens(a, b) + odds(a, b))


@inlined
def widen(line: Pointer, size: int, factor: int, spare: Pointer) -> Pointer:
    """Each value `factor` times, a power of two: in `spare`, which needs room for twice the result."""
    while factor > 1:
        for i in range(vectors(2 * size)):
            store(spare, i * LANES, doubled(load(line, i * (LANES // 2))))
        size, factor = 2 * size, factor // 2
        line, spare = spare, pointer(spare, vectors(size) * LANES)
    return line


@kernel
def add_upsampled(call: Call) -> None:
    """`source_weight` times the source, plus the map of half its size in `extra`."""
    width, weight = call.width, splat(float(call.settings.source_weight))
    for c in range(call.channels):
        x, out = pointer(call.memory, call.source[c]), pointer(call.memory, call.target[c])
        small = pointer(call.memory, call.extra[c])
        for y in range(call.height):
            below = pointer(small, (y >> 1) * (width >> 1))
            for strip in range(vectors(width)):
                at = y * width + strip * LANES
                store(out, at, load(x, at) * weight + doubled(load(below, strip * (LANES // 2))))


@kernel
def add_bilinear(call: Call) -> None:
    """The same with corner-aligned interpolation. `weights` is the (width / 2, width) matrix that widens a row."""
    height, width, wide = call.height, call.width, call.memory
    rows, columns = height // 2, width // 2
    for c in range(call.channels):
        x, out = pointer(call.memory, call.source[c]), pointer(call.memory, call.target[c])
        small = pointer(call.memory, call.extra[c])
        for back in range(vectors(width)):
            left = (vectors(width) - 1 - back) * LANES
            for y in range(rows):
                total = splat(0.0)
                for z in range(max(0, left // 2 - 1), min(columns, (left + LANES) // 2 + 1)):
                    total += load(call.weights, z * width + left) * small[y * columns + z]
                store(wide, y * LANES, total)
            store(wide, rows * LANES, splat(0.0))
            step = (rows - 1) / (height - 1)
            for y in range(height):
                upper = int(y * step)
                above, below = load(wide, upper * LANES), load(wide, (upper + 1) * LANES)
                at = y * width + left
                store(out, at, load(x, at) + above + (below - above) * (y * step - upper))
