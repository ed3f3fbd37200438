"""The further operations that ONNX graphs need, as calls of the engine's kernels."""

from typing import Any

import numpy as np

from mmgp.models.weights import Conv
from mmgp.runtime.engine import dense, gates, pointwise, reductions, resampling
from mmgp.runtime.engine.backend import EngineBackend, transposed
from mmgp.runtime.engine.program import Planes
from mmgp.runtime.pose_network import Activation
from mmgp.runtime.simd import LANES


class GraphBackend(EngineBackend):
    """None of the methods that are added here overwrites its input, since a graph may use that again."""

    def convolved(self, x: Planes, conv: Conv, stride: int, activation: Activation) -> Planes:
        """Applies a dense convolution, padded so that a stride of 1 keeps the size."""
        outputs, inputs, size, _ = conv.weight.shape
        out = self.allocate(outputs, -(-x.height // stride), -(-x.width // stride))
        in_integers = inputs % 2 == 0 and self.gains_from_integers(inputs * size**2, outputs, out.height * out.width)
        weights = transposed(conv).weight
        if size == stride == 1:
            kernel, rows = self.pointwise_kernel(inputs, in_integers), x
        elif in_integers:
            pairs = self._pairs(x, size)
            kernel, rows = (
                pointwise.paired_pointwise,
                self.concat([self._windows(pairs[:-1], size, stride), pairs[-1:]]),
            )
            weights = weights.reshape(outputs, -1, 2, size * size).swapaxes(2, 3)
        else:
            kernel, rows = pointwise.pointwise, self._windows(x, size, stride)
        return self.product(kernel, rows, Conv(weights.reshape(outputs, -1), conv.bias), out, activation)

    def _pairs(self, x: Planes, window: int) -> Planes:
        self.need_scratch(x.pitch)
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
        out = self.like(x)
        self.call(kernel, x, [out], [extra] if extra else (), **settings)
        return out

    def depthwise_convolved(self, x: Planes, conv: Conv, stride: int, activation: Activation) -> Planes:
        out = self.depthwise(x, conv, stride)
        return self.activate(out, activation) if activation else out

    def activated(self, x: Planes, activation: Activation) -> Planes:
        return self._mapped(gates.activate, x, activation=gates.ACTIVATIONS.index(activation))

    def added(self, x: Planes, y: Planes) -> Planes:
        return self._mapped(gates.add, x, y)

    def scaled(self, x: Planes, gate: Planes) -> Planes:
        return self._mapped(gates.scale, x, gate)

    def max_pooled(self, x: Planes, window: int) -> Planes:
        self.need_scratch(x.pitch + 2 * window + LANES)
        return self._mapped(reductions.max_pool, x, window=window)

    def with_upsampled(self, x: Planes, small: Planes) -> Planes:
        return self._mapped(resampling.add_upsampled, x, small, source_weight=1)

    def upsampled(self, small: Planes) -> Planes:
        return self._mapped(resampling.add_upsampled, Planes(small.addresses, 2 * small.height, 2 * small.width), small)

    def gathered(self, x: Planes) -> Planes:
        """Returns the map with its planes one after the other, as the caller reads them."""
        if (np.diff(x.addresses) == x.pitch).all():
            return x
        return self.activated(x, None)
