"""The operations of `mmgp.runtime.pose_network`, as calls of the engine's kernels.

The kernels see every map transposed. People are taller than wide, and at the usual sizes the heights
(64, 32, 16, 8) fill vectors, where the widths (48, 24, 12, 6) would leave lanes empty.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mmgp.arrays import Floats
from mmgp.models.weights import Conv
from mmgp.runtime.engine import convolutions, gates, pointwise, reductions, resampling
from mmgp.runtime.engine.integers import WEIGHT_LENGTH, WINDOW_WEIGHT_LENGTH
from mmgp.runtime.engine.program import Planes, Program
from mmgp.runtime.engine.tiles import INTEGER_VECTORS, TILE_OUTPUTS
from mmgp.runtime.pose_network import Activation
from mmgp.runtime.simd import LANES

_FEWEST_FOR_INTEGERS = 16  # inputs and outputs: with fewer, converting costs what the products save
_STEM_BAND = 4  # output rows at a time: the stem's whole maps would not fit in the L2 cache


def transposed(conv: Conv) -> Conv:
    return Conv(conv.weight.swapaxes(-2, -1), conv.bias)


def _taps(conv: Conv) -> Floats:
    """Returns one row for each output, with its weights and then its bias."""
    return np.column_stack([conv.weight.reshape(len(conv.bias), -1), conv.bias])


class EngineBackend(Program):
    """Records the network as calls of kernels. With `integers`, the large 1x1 convolutions use 16-bit products."""

    def __init__(self, integers: bool) -> None:
        super().__init__()
        self.integers = integers

    def like(self, x: Planes, channels: int | None = None) -> Planes:
        return self.allocate(channels or len(x), x.height, x.width)

    def _in_place_if_possible(self, x: Planes) -> Planes:
        return self.like(x) if x.width % LANES else x

    def split(self, x: Planes, sizes: Sequence[int]) -> list[Planes]:
        return [x[end - size : end] for size, end in zip(sizes, np.cumsum(sizes), strict=True)]

    def concat(self, parts: Sequence[Planes]) -> Planes:
        return replace(parts[0], addresses=np.concatenate([part.addresses for part in parts]))

    def interleave(self, parts: Sequence[Planes]) -> Planes:
        return replace(parts[0], addresses=np.column_stack([part.addresses for part in parts]).ravel())

    def activate(self, x: Planes, activation: Activation) -> Planes:
        self.call(gates.activate, x, [x], activation=gates.ACTIVATIONS.index(activation))
        return x

    def relu(self, x: Planes) -> Planes:
        return self.activate(x, "relu")

    def pointwise(self, x: Planes, conv: Conv, activation: Activation = None, plus: Planes | None = None) -> Planes:
        out = plus or self.like(x, len(conv.bias))
        weights = conv.weight.reshape(len(out), len(x))
        in_integers = self.gains_from_integers(len(x), len(out), x.height * x.width)
        if in_integers and len(x) % 2:
            x, weights = self.concat([x, x[:1]]), np.pad(weights, ((0, 0), (0, 1)))
        kernel = self.pointwise_kernel(len(x), in_integers)
        return self.product(kernel, x, Conv(weights, conv.bias), out, activation, adds=plus is not None)

    def gains_from_integers(self, inputs: int, outputs: int, pixels: int) -> bool:
        return self.integers and min(inputs, outputs) >= _FEWEST_FOR_INTEGERS and pixels > 1

    def pointwise_kernel(self, inputs: int, in_integers: bool) -> Any:
        self.need_scratch((inputs // 2 + 1) * INTEGER_VECTORS * LANES)
        return pointwise.integer_pointwise if in_integers else pointwise.pointwise

    def product(
        self, kernel: Any, x: Planes, conv: Conv, out: Planes, activation: Activation, adds: bool = False
    ) -> Planes:
        """Calls one of the kernels of `pointwise`. The weights have one row for each output."""
        # The last tile is filled up by computing the last output several times.
        outputs = np.arange(-(-len(out) // TILE_OUTPUTS) * TILE_OUTPUTS).clip(max=len(out) - 1)
        weights, biases = conv.weight[outputs], conv.bias[outputs]
        if kernel is pointwise.pointwise:
            tiles = pointwise.float_weights(weights, biases)
        else:
            length = WINDOW_WEIGHT_LENGTH if kernel is pointwise.paired_pointwise else WEIGHT_LENGTH
            tiles = pointwise.integer_weights(weights, biases, length)
        self.call(
            kernel,
            x,
            [out[outputs]],
            weights=tiles,
            like=out,
            outputs=len(outputs),
            relu=activation == "relu",
            adds=adds,
        )
        return out if activation in (None, "relu") else self.activate(out, activation)

    def _convolved(self, x: Planes, conv: Conv, gate: Planes | None = None) -> Planes:
        """`conv` is as the kernel sees the map. With a `gate`, the result takes the memory of `x`."""
        out, size = x if gate else self.like(x), conv.weight.shape[-1]
        self.need_scratch(2 * x.height * x.width + x.width + (size + 6) * LANES)
        kernel = convolutions.depthwise_3x3 if size == 3 else convolutions.large_depthwise
        extra, shrink = ([gate], x.height // gate.height) if gate else ([], 0)
        self.call(kernel, x, [out], extra, weights=_taps(conv), kernel_size=size, gate_shrink=shrink)
        return out

    def depthwise(self, x: Planes, conv: Conv, stride: int = 1) -> Planes:
        if stride == 1:
            return self._convolved(x, transposed(conv))
        self.need_scratch(x.width + 2 * LANES)
        out = self.allocate(len(x), x.height // 2, x.width // 2)
        self.call(convolutions.halving_depthwise, x, [out], weights=_taps(transposed(conv)), like=out)
        return out

    def gated_depthwise(self, x: Planes, gate: Planes, convs: Sequence[Conv]) -> Planes:
        sizes = [len(conv.bias) for conv in convs]
        groups = zip(self.split(x, sizes), convs, self.split(gate, sizes), strict=True)
        return self.interleave([self._convolved(part, transposed(conv), own) for part, conv, own in groups])

    def stem(self, image: Planes, first: Conv, left: Conv, expand: Conv, right: Conv) -> tuple[Planes, Planes]:
        height, width = image.height // 4, image.width // 4
        outs = self.allocate(len(left.bias), height, width), self.allocate(len(right.bias), height, width)
        self.need_scratch(image.width + 2 * LANES)
        for top in range(0, height, _STEM_BAND):
            above = int(top > 0)  # a band needs one row of the band above
            columns = self.allocate(9 * len(image), 2 * _STEM_BAND + above, 2 * width)
            self.call(
                convolutions.patches, image.band(4 * top - 2 * above, 0), [columns], like=columns, has_row_above=above
            )
            halves = self.split(self.pointwise(columns, transposed(first), "relu"), [len(left.bias)] * 2)
            for x, conv, out in zip(
                (halves[0], self.pointwise(halves[1], expand, "relu")), (left, right), outs, strict=True
            ):
                band = out.band(top, _STEM_BAND)
                self.call(
                    convolutions.halving_depthwise,
                    x.band(above, 0),
                    [band],
                    weights=_taps(transposed(conv)),
                    like=band,
                    has_row_above=above,
                )
        return outs

    def softmax_pool(self, x: Planes, logits: Floats | None, like: Planes | None = None) -> Planes:
        self.need_scratch(4 * (x.height * x.width + 8 * LANES))
        out = self.like(like, len(x)) if like else self.allocate(len(x), 1, 1)
        kernel = reductions.pool_windows if like else reductions.pool_all
        self.call(
            kernel,
            x,
            [out],
            weights=logits,
            window=x.height // out.height,
            logit_channels=0 if logits is None else len(x),
        )
        return out

    def _plane_gate(self, peaks_and_sums: Planes, taps: Floats, bias: Floats, summed: int) -> Planes:
        taps = taps * np.array([1, 1 / summed], np.float32)[:, None, None]
        out = self.like(peaks_and_sums, 1)
        self.call(
            gates.sigmoid_of_sum, self._convolved(peaks_and_sums, Conv(taps, np.append(bias, np.float32(0)))), [out]
        )
        return out

    def cross_gate(self, x: Planes, pixels: Conv, columns: Conv, rows: Conv) -> Planes:
        pixels, columns, rows = transposed(pixels), rows, columns
        self.need_scratch(2 * (x.height + LANES) * LANES)
        by_pixel, by_row, by_column = (
            self.like(x, 2),
            self.allocate(2, len(x), x.height),
            self.allocate(2, len(x), x.width),
        )
        self.call(reductions.over_channels, x, [by_pixel])
        sums, peaks = ([by_row.rows_of(kind), by_column.rows_of(kind)] for kind in (1, 0))
        self.call(reductions.over_lines, x, [*sums, *peaks])
        # PyTorch's planes have the channel as their second axis; ours have it first.
        row_gate = self._plane_gate(by_row, rows.weight[0].swapaxes(1, 2), rows.bias, x.width)
        column_gate = self._plane_gate(by_column, columns.weight[0].swapaxes(1, 2), columns.bias, x.height)
        pixel_gate = self._plane_gate(by_pixel, pixels.weight[0], pixels.bias, len(x))
        out = self._in_place_if_possible(x)
        self.call(gates.gate_three_ways, x, [out], [row_gate.rows_of(0), column_gate.rows_of(0), pixel_gate])
        return out

    def scale(self, x: Planes, gate: Planes) -> Planes:
        self.call(gates.scale, x, [x], [gate])
        return x

    def add_upsampled(self, x: Planes, small: Planes, weight: int = 1, keep: bool = False) -> Planes:
        out = self.like(x) if keep else self._in_place_if_possible(x)
        self.call(resampling.add_upsampled, x, [out], [small], source_weight=weight)
        return out

    def add_bilinear(self, x: Planes, small: Planes) -> Planes:
        places = np.linspace(0, small.width - 1, x.width)
        widening = (1 - np.abs(places - np.arange(small.width)[:, None])).clip(0).astype(np.float32)
        out = self.like(x)
        self.need_scratch((small.height + 1) * LANES)
        self.call(resampling.add_bilinear, x, [out], [small], weights=widening)
        return out

    def _line_gate(self, sums: Planes, summed: int, squeeze: Conv, conv: Conv) -> Planes:
        hidden = self.pointwise(sums, Conv(squeeze.weight / np.float32(summed), squeeze.bias), "hardswish")
        # Three shifted copies of each channel turn the 3-tap convolution into a product.
        shifts = np.zeros((len(hidden), 3, 3, 3), np.float32)
        shifts[:, :, 1] = np.eye(3)
        copies = hidden[np.arange(len(hidden)).repeat(3)]
        shifted = self._convolved(copies, Conv(shifts.reshape(-1, 3, 3), np.zeros(len(copies), np.float32)))
        return self.pointwise(shifted, conv, "sigmoid")

    def coordinate_attention(self, x: Planes, squeeze: Conv, rows: Conv, columns: Conv) -> Planes:
        rows, columns = columns, rows  # transposed
        self.need_scratch(2 * (x.height + LANES) * LANES)
        sums = self.allocate(len(x), 1, x.height), self.allocate(len(x), 1, x.width)
        self.call(reductions.over_rectified_lines, x, sums)
        line_gates = (
            self._line_gate(sums[0], x.width, squeeze, rows),
            self._line_gate(sums[1], x.height, squeeze, columns),
        )
        out = self._in_place_if_possible(x)
        self.call(gates.gate_rectified_lines, x, [out], line_gates)
        return out
