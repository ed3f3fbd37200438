"""Describes ACW-HRNet and its heatmap head once, for both backends that build it for inference: the engine and ONNX."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

import numpy as np

from mmgp.arrays import Floats
from mmgp.models.architecture import (
    BLOCKS_PER_MODULE,
    BRANCH_CHANNELS,
    MODULES_PER_STAGE,
    STEM_CHANNELS,
    asw_ratios,
    attention_width,
)
from mmgp.models.cards import PoseArchitecture
from mmgp.models.weights import Conv, Weights

Map = Any  # a backend's feature map, whose len() is its channels
Activation = Literal["relu", "hardswish", "sigmoid", "silu", "hardsigmoid"] | None


class Backend(Protocol):
    """The operations that the network is made of. A backend records them, and computes nothing yet."""

    def stem(self, image: Map, first: Conv, left: Conv, expand: Conv, right: Conv) -> tuple[Map, Map]:
        """Applies `first` (stride 2, ReLU), and splits the result in two.

        One half goes through the depthwise `left`. The other goes through `expand` (ReLU) and the depthwise `right`.
        """

    def pointwise(self, x: Map, conv: Conv, activation: Activation = None, plus: Map = None) -> Map:
        """Applies a 1x1 convolution, and adds `plus`. It may overwrite `plus`."""

    def depthwise(self, x: Map, conv: Conv, stride: int = 1) -> Map: ...

    def gated_depthwise(self, x: Map, gate: Map, convs: Sequence[Conv]) -> Map:
        """SCS of `x` times the upsampled `gate`. It may overwrite `x`."""

    def split(self, x: Map, sizes: Sequence[int]) -> Sequence[Map]: ...

    def concat(self, parts: Sequence[Map]) -> Map: ...

    def interleave(self, parts: Sequence[Map]) -> Map: ...

    def softmax_pool(self, x: Map, logits: Floats | None, like: Map = None) -> Map:
        """Pools to the size of `like`, or to one pixel, weighted by a softmax. Without `logits` it averages."""

    def cross_gate(self, x: Map, pixels: Conv, columns: Conv, rows: Conv) -> Map:
        """`x` times the sum of CWC's three gates. It may overwrite `x`."""

    def scale(self, x: Map, gate: Map) -> Map: ...

    def add_upsampled(self, x: Map, small: Map, weight: int = 1, keep: bool = False) -> Map:
        """`weight * x` plus `small`, which has half its size. Without `keep`, it may overwrite `x`."""

    def add_bilinear(self, x: Map, small: Map) -> Map: ...

    def relu(self, x: Map) -> Map: ...

    def coordinate_attention(self, x: Map, squeeze: Conv, rows: Conv, columns: Conv) -> Map:
        """Coordinate attention on the ReLU of `x`."""


class PoseNetwork:
    """Goes through the network once, and hands each operation with its folded weights to the backend."""

    def __init__(self, backend: Backend, architecture: PoseArchitecture, weights: Weights) -> None:
        self.ops, self.architecture, self.weights = backend, architecture, weights

    def heatmaps(self, image: Map, keypoints: int) -> Map:
        branches = [self._stem(image)]
        for stage, modules in enumerate(MODULES_PER_STAGE[self.architecture.depth]):
            branches = self._transition(f"backbone.transition{stage}", branches)
            for module in range(modules):
                name = f"backbone.stage{stage}.{module}"
                for block in range(BLOCKS_PER_MODULE):
                    branches = self._block(f"{name}.layers.{block}", branches)
                fused = self._fusion(f"{name}.fuse_layers", branches)
                branches = [self._attention(f"{name}.attention.{index}", x) for index, x in enumerate(fused)]
        features = self._head(branches)
        result = self.ops.pointwise(features, self.weights.conv("head.final_layer", (keypoints, len(features), 1, 1)))
        self.weights.require_all_used()
        return result

    def _stem(self, image: Map) -> Map:
        def conv(name: str, *shape: int) -> Conv:
            return self.weights.module(f"backbone.stem.{name}", *shape)

        full, half = STEM_CHANNELS, STEM_CHANNELS // 2
        left, right = self.ops.stem(
            image,
            conv("conv1", full, 3, 3, 3),
            conv("branch1.0", half, 1, 3, 3),
            conv("expand_conv", full, half, 1, 1),
            conv("depthwise_conv", full, 1, 3, 3),
        )
        left = self.ops.pointwise(left, conv("branch1.1", half, half, 1, 1), "relu")
        return self.ops.interleave([left, self.ops.pointwise(right, conv("linear_conv", half, full, 1, 1), "relu")])

    def _separable(self, name: str, x: Map, outputs: int, stride: int) -> tuple[Map, Conv]:
        """Applies the depthwise half of a separable convolution. Returns the result and the pointwise half."""
        x = self.ops.depthwise(x, self.weights.conv(f"{name}.0", (len(x), 1, 3, 3), f"{name}.1"), stride)
        return x, self.weights.conv(f"{name}.2", (outputs, len(x), 1, 1), f"{name}.3")

    def _transition(self, name: str, branches: list[Map]) -> list[Map]:
        count = len(branches)
        new = self.ops.pointwise(*self._separable(f"{name}.{count}.0", branches[-1], BRANCH_CHANNELS[count], 2), "relu")
        if count == 1:
            branches = [self.ops.pointwise(*self._separable(f"{name}.0", branches[0], BRANCH_CHANNELS[0], 1), "relu")]
        return [*branches, new]

    def _pool(self, name: str, x: Map, like: Map = None) -> Map:
        logits = self.weights.take(f"{name}.logits.weight", 1, len(x), 1, 1).ravel() if self.architecture.acm else None
        return self.ops.softmax_pool(x, logits, like)

    def _block(self, name: str, branches: list[Map]) -> list[Map]:
        ops, arw = self.ops, f"{name}.cross_resolution_weighting"
        kept, active = zip(*(ops.split(x, [len(x) // 2] * 2) for x in branches), strict=True)
        x = ops.concat(
            [*(self._pool(f"{arw}.pools.{i}", x, active[-1]) for i, x in enumerate(active[:-1])), active[-1]]
        )
        total, activation = len(x), "hardswish" if self.architecture.acm else "relu"
        x = ops.pointwise(x, self.weights.module(f"{arw}.conv1", total // 8, total, 1, 1), activation)  # type: ignore[arg-type]
        x = ops.pointwise(x, self.weights.module(f"{arw}.conv2", total, len(x), 1, 1), "sigmoid")
        gates = ops.split(x, [len(half) for half in active])
        return [ops.interleave([kept[i], self._branch(name, i, active[i], gates[i])]) for i in range(len(branches))]

    def _branch(self, block: str, index: int, half: Map, gate: Map) -> Map:
        ops, weights, width = self.ops, self.weights, len(half)
        name = f"{block}.depthwise_convs.{index}"
        if self.architecture.csc:
            groups = self.architecture.groups[index]
            convs = [
                weights.module(f"{name}.scs.convs.{i}", width // groups, 1, 2 * i + 3, 2 * i + 3) for i in range(groups)
            ]
            cwc = [weights.module(f"{name}.cwc.gates.{i}", 1, 2, 3, 3) for i in range(3)]
            # CWC takes the mean of its gates. The third goes into the convolutions before it, and the gates,
            # whose maxima and means are then a third as large, make up for it in their weights.
            x = ops.gated_depthwise(half, gate, [conv.scaled(1 / 3) for conv in convs])
            pixels, columns, rows = (Conv(conv.weight * 3, conv.bias) for conv in cwc)
            x = ops.cross_gate(x, pixels, columns, rows)
        else:
            x = ops.gated_depthwise(half, gate, [weights.module(name, width, 1, 3, 3)])
        name, hidden = f"{block}.spatial_weighting.{index}", width // asw_ratios(self.architecture.acm)[index]
        gate = ops.pointwise(
            self._pool(f"{name}.pool", x), weights.conv(f"{name}.conv1.conv", (hidden, width, 1, 1)), "relu"
        )
        gate = ops.pointwise(gate, weights.conv(f"{name}.conv2.conv", (width, hidden, 1, 1)), "sigmoid")
        return ops.scale(x, gate)

    def _fusion(self, name: str, branches: list[Map]) -> list[Map]:
        """Returns the fused branches before their ReLU. See `mmgp.pose.fusion` for why branch 0 counts twice."""
        top = self._with_lower(f"{name}.0", branches, 0)
        fused = [top]
        for target in range(1, len(branches)):
            # All the paths from above end in a 1x1 convolution at this size, so they are one product.
            inputs, convs = [], []
            for source, x in enumerate([top, *branches[1:target]]):
                path = f"{name}.{target}.{source}"
                for step in range(target - source - 1):
                    x = self.ops.pointwise(*self._separable(f"{path}.{step}", x, len(x), 2), "relu")
                x, conv = self._separable(f"{path}.{target - source - 1}", x, len(branches[target]), 2)
                inputs.append(x)
                convs.append(conv.scaled(1 if source else 2))
            joined = Conv(
                np.concatenate([conv.weight for conv in convs], axis=1), np.sum([conv.bias for conv in convs], axis=0)
            )
            rest = self._with_lower(f"{name}.{target}", branches, target)
            fused.append(self.ops.pointwise(self.ops.concat(inputs), joined, plus=rest))
        return fused

    def _with_lower(self, name: str, branches: list[Map], target: int) -> Map:
        """Adds the lower branches, starting with the smallest, so that each size is upsampled only once."""
        total = None
        for source in reversed(range(target + 1, len(branches))):
            shape = len(branches[target]), len(branches[source]), 1, 1
            term = self.ops.pointwise(
                branches[source], self.weights.conv(f"{name}.{source}.0", shape, f"{name}.{source}.1")
            )
            total = term if total is None else self.ops.add_upsampled(term, total)
        if total is None:
            return branches[target]
        # The lower branches read branch 0 already fused, but the others as they were.
        return self.ops.add_upsampled(branches[target], total, weight=1 if target else 2, keep=target > 0)

    def _attention(self, name: str, x: Map) -> Map:
        if not self.architecture.ca:
            return self.ops.relu(x)
        hidden = attention_width(len(x))
        rows, columns = (self.weights.conv(f"{name}.{line}_gate", (len(x), hidden, 3, 1)) for line in ("row", "column"))
        return self.ops.coordinate_attention(
            x, self.weights.module(f"{name}.squeeze", hidden, len(x), 1, 1), rows, columns
        )

    def _head(self, branches: list[Map]) -> Map:
        x = None
        for step, branch in enumerate(reversed(branches)):
            name, outputs = f"backbone.head_layer.projects.{step}", max(len(branch) // 2, BRANCH_CHANNELS[0])
            x = branch if x is None else self.ops.add_bilinear(branch, x)
            x = self.ops.depthwise(x, self.weights.module(f"{name}.depthwise_conv", len(x), 1, 3, 3))
            x = self.ops.pointwise(x, self.weights.module(f"{name}.pointwise_conv", outputs, len(x), 1, 1), "relu")
        return x
