"""Kernels that join a map with a smaller one, and the row operations that change a size."""

from mmgp.runtime.engine.abi import Call, Pointer, for_common_widths, inlined, kernel, vectors
from mmgp.runtime.simd import LANES, Vector, doubled, evens, load, maximum, odds, pointer, splat, store


@inlined
def _halved(a: Vector, b: Vector, largest: bool) -> Vector:
    return maximum(evens(a, b), odds(a, b)) if largest else evens(a, b) + odds(a, b)


@inlined
def _of_2(line: Pointer, at: int, largest: bool) -> Vector:
    return _halved(load(line, at), load(line, at + LANES), largest)


@inlined
def _of_4(line: Pointer, at: int, largest: bool) -> Vector:
    return _halved(_of_2(line, at, largest), _of_2(line, at + 2 * LANES, largest), largest)


@inlined
def _of_8(line: Pointer, at: int, largest: bool) -> Vector:
    return _halved(_of_4(line, at, largest), _of_4(line, at + 4 * LANES, largest), largest)


@inlined
def narrowed(line: Pointer, at: int, factor: int, largest: bool) -> Vector:
    """The sums, or the maxima, of each 2, 4, 8 or 16 neighbours in as many vectors from `at`."""
    if factor == 2:
        return _of_2(line, at, largest)
    if factor == 4:
        return _of_4(line, at, largest)
    if factor == 8:
        return _of_8(line, at, largest)
    return _halved(_of_8(line, at, largest), _of_8(line, at + 8 * LANES, largest), largest)


@inlined
def widened(line: Pointer, at: int, factor: int) -> Vector:
    """The vector at `at` of a line in which each value stands 2, 4 or 8 times."""
    if factor == 2:
        return doubled(load(line, at >> 1))
    if factor == 4:
        return doubled(doubled(load(line, at >> 2)))
    return doubled(doubled(doubled(load(line, at >> 3))))


@for_common_widths
def add_upsampled(call: Call) -> None:
    """`source_weight` times the source, plus the map of half its size in `extra`."""
    width, weight = call.width, splat(float(call.settings.source_weight))
    for c in range(call.channels):
        x, out = pointer(call.memory, call.source[c]), pointer(call.memory, call.target[c])
        small = pointer(call.memory, call.extra[c])
        for y in range(call.height):
            for strip in range(vectors(width)):
                at, value = y * width + strip * LANES, widened(small, (y >> 1) * width + strip * LANES, 2)
                store(out, at, load(x, at) * weight + value if call.settings.source_weight else value)


@kernel
def add_bilinear(call: Call) -> None:
    """The same with corner-aligned interpolation. `weights` is the (width / 2, width) matrix that widens a row."""
    height, width, wide = call.height, call.width, call.scratch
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
