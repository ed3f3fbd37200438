"""The further operations that ONNX graphs need, as calls of the engine's kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mmgp.models.weights import Conv
from mmgp.runtime.engine import dense, gates, pointwise, reductions, resampling
from mmgp.runtime.engine.backend import EngineBackend, transposed
from mmgp.runtime.engine.program import Planes, plane_pitch
from mmgp.runtime.engine.tiles import TILE_OUTPUTS
from mmgp.runtime.pose_network import Activation
from mmgp.runtime.simd import LANES


class GraphBackend(EngineBackend):
    """None of the methods that are added here overwrites its input, since a graph may use that again."""

    def __init__(self, integers: bool, for_two: bool) -> None:
        super().__init__(integers)
        self._for_two = for_two

    def by_halves(self, channels: int, part_of_result: Callable[[slice], Planes]) -> Planes:
        """Most graphs are one long chain. So for two threads, each half of a layer's channels gets steps of its own."""
        middle = channels // 2 // TILE_OUTPUTS * TILE_OUTPUTS
        parts = [slice(middle), slice(middle, None)] if self._for_two and middle else [slice(None)]
        return self.concat([part_of_result(part) for part in parts])

    def convolved(self, x: Planes, conv: Conv, stride: int, activation: Activation) -> Planes:
        """Applies a dense convolution, padded so that a stride of 1 keeps the size."""
        outputs, inputs, size, _ = conv.weight.shape
        height, width = -(-x.height // stride), -(-x.width // stride)
        is_pointwise = size == stride == 1
        # It must not depend on the halves, or two threads would round in another way than one.
        in_integers = inputs % 2 == 0 and self.gains_from_integers(inputs * size**2, outputs, height * width)
        weights = transposed(conv).weight

        def part_of_result(part: slice) -> Planes:
            out = self.allocate(len(conv.bias[part]), height, width)
            if is_pointwise:
                kernel, rows, own = self.pointwise_kernel(inputs, in_integers), x, weights[part]
            elif in_integers:
                pairs = self._pairs(x, size)
                kernel, rows = (
                    pointwise.paired_pointwise,
                    self.concat([self._windows(pairs[:-1], size, stride), pairs[-1:]]),
                )
                own = weights[part].reshape(len(out), -1, 2, size * size).swapaxes(2, 3)
            else:
                kernel, rows, own = pointwise.pointwise, self._windows(x, size, stride), weights[part]
            return self.product(kernel, rows, Conv(own.reshape(len(out), -1), conv.bias[part]), out, activation)

        return self.by_halves(outputs, part_of_result)

    def _pairs(self, x: Planes, window: int) -> Planes:
        self.need_scratch(plane_pitch(x.height * x.width))
        out = self.like(x, len(x) // 2 + 1)
        self.call(dense.to_pairs, x, [out], window=window)
        return out

    def _windows(self, x: Planes, size: int, stride: int) -> Planes:
        """Returns one plane for each channel and each place in the window, as the kernel `spread` describes."""
        height, width = -(-x.height // stride), -(-x.width // stride)
        copies = self.allocate(len(x) * stride * size, (x.height + size + stride - 2) // stride, width)
        self.call(dense.spread, x, [copies], window=size, stride=stride)
        rows_down, phases = np.divmod(np.arange(size), stride)
        addresses = copies.addresses.reshape(len(x), stride, size)[:, phases] + rows_down[:, None] * width
        return Planes(addresses.ravel(), height, width)

    def _mapped(self, kernel: Any, x: Planes, extra: Planes | None = None, **settings: Any) -> Planes:
        """Calls a kernel that works on each channel by itself."""

        def part_of_result(part: slice) -> Planes:
            out = self.like(x[part])
            self.call(kernel, x[part], [out], [extra[part]] if extra else (), **settings)
            return out

        return self.by_halves(len(x), part_of_result)

    def depthwise_convolved(self, x: Planes, conv: Conv, stride: int, activation: Activation) -> Planes:
        def part_of_result(part: slice) -> Planes:
            out = self.depthwise(x[part], Conv(conv.weight[part], conv.bias[part]), stride)
            return self.activate(out, activation) if activation else out

        return self.by_halves(len(x), part_of_result)

    def activated(self, x: Planes, activation: Activation) -> Planes:
        return self._mapped(gates.activate, x, activation=gates.ACTIVATIONS.index(activation))

    def added(self, x: Planes, y: Planes) -> Planes:
        return self._mapped(gates.add, x, y)

    def scaled(self, x: Planes, gate: Planes) -> Planes:
        return self._mapped(gates.scale, x, gate)

    def max_pooled(self, x: Planes, window: int) -> Planes:
        self.need_scratch(plane_pitch(x.height * x.width) + 2 * window + LANES)
        return self._mapped(reductions.max_pool, x, window=window)

    def with_upsampled(self, x: Planes, small: Planes) -> Planes:
        return self._mapped(resampling.add_upsampled, x, small, source_weight=1)

    def with_bilinear(self, x: Planes, small: Planes) -> Planes:
        return self.by_halves(len(x), lambda part: self.add_bilinear(x[part], small[part]))

    def upsampled(self, small: Planes) -> Planes:
        return self._mapped(resampling.add_upsampled, Planes(small.addresses, 2 * small.height, 2 * small.width), small)

    def gathered(self, x: Planes) -> Planes:
        """Returns the map with its planes one after the other, as the caller reads them."""
        if (np.diff(x.addresses) == plane_pitch(x.height * x.width)).all():
            return x
        out = self.like(x)
        self.call(gates.activate, x, [out], activation=gates.ACTIVATIONS.index(None))
        return out
