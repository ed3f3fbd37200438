"""The operations of `mmgp.runtime.pose_network`, as ONNX nodes.

Runtimes are fast at matrix products and at long contiguous runs. They are slow at transposing, at
adaptive pooling, and at having many nodes, so these forms have none of the first two and few nodes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from mmgp.arrays import Floats
from mmgp.models.cards import PoseCard
from mmgp.models.onnx_file import described
from mmgp.models.weights import Conv, Weights
from mmgp.runtime.graphs.graph import Graph
from mmgp.runtime.pose_network import Activation, PoseNetwork

_ACTIVATIONS = {"relu": "Relu", "hardswish": "HardSwish", "sigmoid": "Sigmoid"}


@dataclass(frozen=True)
class Map:
    name: str
    channels: int
    height: int
    width: int

    def __len__(self) -> int:
        return self.channels


class OnnxBackend(Graph):
    def _shaped(self, x: str, *shape: int) -> str:
        return self.node("Reshape", x, [0, *shape])

    def _map(self, x: str, channels: int, height: int, width: int) -> Map:
        return Map(self._shaped(x, channels, height, width), channels, height, width)

    def _apply(self, kind: str, x: Map, *others: Any) -> Map:
        return replace(x, name=self.node(kind, x.name, *others))

    def _with_upsampled(self, kind: str, x: Map, small: Map) -> Map:
        if (factor := x.height // small.height) == 1:
            return self._apply(kind, x, small.name)
        nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self._apply(kind, x, self.node("Resize", small.name, "", np.array([1, 1, factor, factor]), **nearest))

    def split(self, x: Map, sizes: Sequence[int]) -> list[Map]:
        if len(sizes) == 1:
            return [x]
        names = self.several("Split", len(sizes), x.name, list(sizes), axis=1)
        return [replace(x, name=name, channels=size) for name, size in zip(names, sizes, strict=True)]

    def concat(self, parts: Sequence[Map]) -> Map:
        if len(parts) == 1:
            return parts[0]
        return replace(
            parts[0], name=self.node("Concat", *(x.name for x in parts), axis=1), channels=sum(map(len, parts))
        )

    def interleave(self, parts: Sequence[Map]) -> Map:
        """Stacking the parts' planes on top of each other is a shuffle."""
        if len(parts) == 1:
            return parts[0]
        return self._map(
            self.node("Concat", *(x.name for x in parts), axis=2), sum(map(len, parts)), parts[0].height, parts[0].width
        )

    def relu(self, x: Map) -> Map:
        return self._apply("Relu", x)

    def _convolve(self, x: Map, conv: Conv, stride: int = 1, groups: int = 1) -> Map:
        return Map(self.conv(x.name, conv, [stride] * 2, groups), len(conv.bias), x.height // stride, x.width // stride)

    def pointwise(self, x: Map, conv: Conv, activation: Activation = None, plus: Map | None = None) -> Map:
        x = self._convolve(x, conv)
        x = self._apply("Add", x, plus.name) if plus else x
        return self._apply(_ACTIVATIONS[activation], x) if activation else x

    def depthwise(self, x: Map, conv: Conv, stride: int = 1) -> Map:
        return self._convolve(x, conv, stride, len(x))

    def stem(self, image: Map, first: Conv, left: Conv, expand: Conv, right: Conv) -> tuple[Map, Map]:
        halves = [
            self.relu(self._convolve(image, Conv(*half), 2))
            for half in zip(*(np.split(part, 2) for part in first), strict=True)
        ]
        return self.depthwise(halves[0], left, 2), self.depthwise(self.pointwise(halves[1], expand, "relu"), right, 2)

    def gated_depthwise(self, x: Map, gate: Map, convs: Sequence[Conv]) -> Map:
        parts = self.split(self._with_upsampled("Mul", x, gate), [len(conv.bias) for conv in convs])
        return self.interleave([self.depthwise(part, conv) for part, conv in zip(parts, convs, strict=True)])

    def softmax_pool(self, x: Map, logits: Floats | None, like: Map | None = None) -> Map:
        flat, size = self._shaped(x.name, len(x), -1), x.height * x.width
        if like is None:
            if logits is None:
                return Map(self.node("GlobalAveragePool", x.name), len(x), 1, 1)
            shares = self.node("Softmax", self.node("MatMul", logits[None], flat), axis=-1)
            return self._map(self.node("MatMul", flat, self._shaped(shares, size, 1)), len(x), 1, 1)
        factor = x.height // like.height
        window = {"kernel_shape": [factor] * 2, "strides": [factor] * 2}
        if logits is None:
            return replace(like, name=self.node("AveragePool", x.name, **window), channels=len(x))
        scores = self._map(self.node("MatMul", logits[None], flat), 1, x.height, x.width)
        peaks = replace(like, name=self.node("MaxPool", scores.name, **window), channels=1)
        powers = self._apply("Exp", self._with_upsampled("Sub", scores, peaks))
        weighted, total = (
            self.node("AveragePool", y.name, **window) for y in (self._apply("Mul", x, powers.name), powers)
        )
        return replace(like, name=self.node("Div", weighted, total), channels=len(x))

    def _channel_maximum(self, x: Map) -> str:
        """As two halves: ONNX Runtime has no fast code for one reduction over the first axis that is not 1."""
        halves = self.node("ReduceMax", self._shaped(x.name, 2, len(x) // 2, x.height, x.width), axes=[2], keepdims=0)
        return self.node("Max", *self.several("Split", 2, halves, axis=1))

    def _line_gate(self, x: Map, axis: int, conv: Conv) -> str:
        planes = self.node(
            "Concat", *(self.node(kind, x.name, axes=[axis]) for kind in ("ReduceMax", "ReduceMean")), axis=1
        )
        # PyTorch's planes have the channel as their second axis; these have it first.
        gate = self.conv(self._shaped(planes, 2, len(x), -1), Conv(conv.weight.swapaxes(2, 3), conv.bias))
        return self._shaped(self.node("Sigmoid", gate), len(x), *((1, -1) if axis == 2 else (-1, 1)))

    def cross_gate(self, x: Map, pixels: Conv, columns: Conv, rows: Conv) -> Map:
        means = self.node("MatMul", np.full((1, len(x)), 1 / len(x)), self._shaped(x.name, len(x), -1))
        planes = self.node("Concat", self._channel_maximum(x), self._shaped(means, 1, x.height, x.width), axis=1)
        lines = self.node("Add", self._line_gate(x, 3, rows), self._line_gate(x, 2, columns))
        return self._apply("Mul", x, self.node("Add", lines, self.node("Sigmoid", self.conv(planes, pixels))))

    def scale(self, x: Map, gate: Map) -> Map:
        return self._apply("Mul", x, gate.name)

    def add_upsampled(self, x: Map, small: Map, weight: int = 1, keep: bool = False) -> Map:
        return self._with_upsampled("Add", x if weight == 1 else self._apply("Mul", x, float(weight)), small)

    def add_bilinear(self, x: Map, small: Map) -> Map:
        def interpolation(short: int, long: int) -> Floats:
            return (1 - np.abs(np.linspace(0, short - 1, long) - np.arange(short)[:, None])).clip(0)

        wide = self.node("MatMul", small.name, interpolation(small.width, x.width))
        return self._apply("Add", x, self.node("MatMul", interpolation(small.height, x.height).T, wide))

    def coordinate_attention(self, x: Map, squeeze: Conv, rows: Conv, columns: Conv) -> Map:
        x, gates = self.relu(x), []
        for axis, conv in (3, rows), (2, columns):
            means = self.node("ReduceMean", x.name, axes=[axis], keepdims=0)
            hidden = self.node("HardSwish", self.conv(means, Conv(squeeze.weight[..., 0], squeeze.bias)))
            gate = self.node("Sigmoid", self.conv(hidden, Conv(conv.weight[..., 0], conv.bias)))
            gates.append(self.node("Unsqueeze", gate, [axis]))
        return self._apply("Mul", x, self.node("Mul", *gates))


def pose_graph(card: PoseCard, weights: Weights) -> onnx.ModelProto:
    assert card.architecture is not None
    backend, (width, height) = OnnxBackend(), card.input_size
    result = PoseNetwork(backend, card.architecture, weights).heatmaps(
        Map("crops", 3, height, width), len(card.keypoints)
    )
    shapes = {"crops": card.input_shape, "heatmaps": (len(result), result.height, result.width)}
    return described(backend.model(shapes, result.name), card)
