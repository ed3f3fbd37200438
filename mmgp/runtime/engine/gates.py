"""Kernels that act on each value alone."""

from mmgp.runtime.engine.abi import Call, for_common_widths, inlined, kernel, vectors
from mmgp.runtime.simd import LANES, Vector, load, maximum, minimum, pointer, splat, store

ACTIVATIONS = ("relu", "hardswish", "sigmoid", "silu", "hardsigmoid", None)
_SIGMOID_LIMIT = 16.0  # it is flat to 1e-7 from there


@inlined
def _sigmoid(value: Vector) -> Vector:
    """A quotient of polynomials, which takes half the time of `exp`. It is a minimax fit, with errors below 4e-7."""
    x = minimum(maximum(value, -_SIGMOID_LIMIT), _SIGMOID_LIMIT)
    square = x * x
    numerator = ((square * 4.41804842e-08 + 4.59191508e-05) * square + 0.00807102453) * square + 0.249999841
    denominator = (
        ((square * 9.46810707e-10 + 3.70356554e-06) * square + 0.00148523865) * square + 0.115616845
    ) * square + 1.0
    return x * numerator / denominator + 0.5


@inlined
def _hard_sigmoid(value: Vector) -> Vector:
    return minimum(maximum(value * (1 / 6) + 0.5, 0.0), 1.0)


@kernel
def activate(call: Call) -> None:
    """Applies one of ACTIVATIONS. With None, it only copies."""
    for c in range(call.channels):
        x, out = pointer(call.memory, call.source[c]), pointer(call.memory, call.target[c])
        for i in range(vectors(call.height * call.width)):
            value = load(x, i * LANES)
            if call.settings.activation == 0:
                value = maximum(value, 0.0)
            elif call.settings.activation == 1:
                value *= _hard_sigmoid(value)
            elif call.settings.activation == 2:
                value = _sigmoid(value)
            elif call.settings.activation == 3:
                value *= _sigmoid(value)
            elif call.settings.activation == 4:
                value = _hard_sigmoid(value)
            store(out, i * LANES, value)


@kernel
def sigmoid_of_sum(call: Call) -> None:
    """Writes the sigmoid of the sum of the source's two channels."""
    for i in range(vectors(call.height * call.width)):
        total = load(call.memory, call.source[0] + i * LANES) + load(call.memory, call.source[1] + i * LANES)
        store(call.memory, call.target[0] + i * LANES, _sigmoid(total))


@kernel
def scale(call: Call) -> None:
    """Multiplies each channel by one value from `extra`."""
    for c in range(call.channels):
        x, out = pointer(call.memory, call.source[c]), pointer(call.memory, call.target[c])
        gate = splat(call.memory[call.extra[c]])
        for i in range(vectors(call.height * call.width)):
            store(out, i * LANES, load(x, i * LANES) * gate)


@for_common_widths
def gate_three_ways(call: Call) -> None:
    """Multiplies by the sum of three gates.

    `extra` has each channel's row gates, then each channel's column gates, and then one plane of pixel gates.
    """
    width = call.width
    count, memory = call.channels, call.memory
    pixels = pointer(memory, call.extra[2 * count])
    for c in range(count):
        x, out, rows = pointer(memory, call.source[c]), pointer(memory, call.target[c]), pointer(memory, call.extra[c])
        columns = pointer(memory, call.extra[count + c])
        for y in range(call.height):
            row = splat(rows[y])
            for strip in range(vectors(width)):
                at = y * width + strip * LANES
                store(out, at, load(x, at) * (load(columns, strip * LANES) + row + load(pixels, at)))


@for_common_widths
def gate_rectified_lines(call: Call) -> None:
    """The source's ReLU, times two gates. `extra` has each channel's rows, then each one's columns."""
    width = call.width
    count, memory = call.channels, call.memory
    for c in range(count):
        x, out, rows = pointer(memory, call.source[c]), pointer(memory, call.target[c]), pointer(memory, call.extra[c])
        columns = pointer(memory, call.extra[count + c])
        for y in range(call.height):
            row = splat(rows[y])
            for strip in range(vectors(width)):
                at = y * width + strip * LANES
                store(out, at, maximum(load(x, at), 0.0) * (load(columns, strip * LANES) * row))


@kernel
def add(call: Call) -> None:
    """Adds the map in `extra`."""
    for c in range(call.channels):
        x, y = pointer(call.memory, call.source[c]), pointer(call.memory, call.extra[c])
        out = pointer(call.memory, call.target[c])
        for i in range(vectors(call.height * call.width)):
            store(out, i * LANES, load(x, i * LANES) + load(y, i * LANES))
