"""The operations of `mmgp.deploy.pose_network`, as ONNX nodes.

Runtimes are fast at matrix products and at long contiguous runs, and slow at transposing, at
reducing a middle axis and at upsampling. So sums, pooling and upsampling along a row are products
with small constant matrices, and along a column they are broadcasts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from mmgp.core.cards import PoseCard
from mmgp.deploy.onnx.graph import Graph, described
from mmgp.deploy.pose_network import Activation, PoseNetwork
from mmgp.deploy.weights import Conv, Floats, Weights

_ACTIVATIONS = {"relu": "Relu", "hardswish": "HardSwish", "sigmoid": "Sigmoid"}


@dataclass(frozen=True)
class Map:
    name: str
    channels: int
    height: int
    width: int

    def __len__(self) -> int:
        return self.channels


def _repeater(size: int, factor: int) -> Floats:
    """(size, size * factor): a row times it has each value `factor` times."""
    return np.eye(size, dtype=np.float32).repeat(factor, axis=1)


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
        wide = self._shaped(self.node("MatMul", small.name, _repeater(small.width, factor)), -1, 1, x.width)
        return self._map(self.node(kind, self._shaped(x.name, -1, factor, x.width), wide), len(x), x.height, x.width)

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
        x = self._apply("Add", self._convolve(x, conv), plus.name) if plus else self._convolve(x, conv)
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

    def _line_means(self, x: Map) -> tuple[str, str]:
        """(B, C, H, 1) and (B, C, 1, W)."""
        return self.node("MatMul", x.name, np.full((x.width, 1), 1 / x.width)), self.node(
            "ReduceMean", x.name, axes=[2]
        )

    def _plane_gate(self, x: Map, axis: int, mean: str, conv: Conv, plane: tuple[int, int]) -> str:
        planes = [self._shaped(y, 1, *plane) for y in (self.node("ReduceMax", x.name, axes=[axis]), mean)]
        return self.node("Mul", self.node("Sigmoid", self.conv(self.node("Concat", *planes, axis=1), conv)), 1 / 3)

    def cross_gate(self, x: Map, pixels: Conv, columns: Conv, rows: Conv, spare: Map) -> Map:
        # PyTorch's planes have the channel as their second axis; these have it first.
        rows, columns = (Conv(conv.weight.swapaxes(2, 3), conv.bias) for conv in (rows, columns))
        row_means, column_means = self._line_means(x)
        pixel_means = self.node("MatMul", np.full((1, len(x)), 1 / len(x)), self._shaped(x.name, len(x), -1))
        by_row = self._shaped(self._plane_gate(x, 3, row_means, rows, (len(x), x.height)), len(x), x.height, 1)
        by_column = self._shaped(self._plane_gate(x, 2, column_means, columns, (len(x), x.width)), len(x), 1, x.width)
        by_pixel = self._plane_gate(x, 1, pixel_means, pixels, (x.height, x.width))
        return self._apply("Mul", x, self.node("Add", self._outer("Add", by_row, by_column, x), by_pixel))

    def _outer(self, kind: str, by_row: str, by_column: str, x: Map) -> str:
        return self.node(kind, by_row, by_column)

    def scale(self, x: Map, gate: Map, spare: Map) -> Map:
        return self._apply("Mul", x, gate.name)

    def add_upsampled(self, x: Map, small: Map, weight: int = 1) -> Map:
        return self._with_upsampled("Add", x if weight == 1 else self._apply("Mul", x, float(weight)), small)

    def add_bilinear(self, x: Map, small: Map) -> Map:
        def interpolation(short: int, long: int) -> Floats:
            return (1 - np.abs(np.linspace(0, short - 1, long) - np.arange(short)[:, None])).clip(0)

        wide = self.node("MatMul", small.name, interpolation(small.width, x.width))
        return self._apply("Add", x, self.node("MatMul", interpolation(small.height, x.height).T, wide))

    def attend(self, x: Map, squeeze: Conv, rows: Conv, columns: Conv) -> Map:
        x, gates = self.relu(x), []
        for means, conv, shape in zip(self._line_means(x), (rows, columns), ((x.height, 1), (1, x.width)), strict=True):
            hidden = self.node(
                "HardSwish", self.conv(self._shaped(means, len(x), -1), Conv(squeeze.weight[..., 0], squeeze.bias))
            )
            gates.append(
                self._shaped(
                    self.node("Sigmoid", self.conv(hidden, Conv(conv.weight[..., 0], conv.bias))), len(x), *shape
                )
            )
        return self._apply("Mul", x, self._outer("Mul", gates[0], gates[1], x))


def pose_graph(card: PoseCard, weights: Weights) -> onnx.ModelProto:
    assert card.architecture is not None
    backend, (width, height) = OnnxBackend(), card.input_size
    result = PoseNetwork(backend, card.architecture, weights).heatmaps(
        Map("crops", 3, height, width), len(card.keypoints)
    )
    shapes = {"crops": card.input_shape, "heatmaps": (len(result), result.height, result.width)}
    return described(backend.model(shapes, result.name), card)
