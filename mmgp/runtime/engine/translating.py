"""Records the nodes of an ONNX graph that the engine knows.

The kernels check no bounds. So a node is taken only if its attributes and the shapes of its inputs positively are
those of a known case. Any other node, and all that depends on it, is left to ONNX Runtime.
"""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from mmgp.models.onnx_file import constants_of
from mmgp.models.weights import Conv
from mmgp.runtime.engine.graph_backend import GraphBackend
from mmgp.runtime.engine.program import Planes
from mmgp.runtime.pose_network import Activation

_LARGEST_WINDOW = 13


class _Enlarged(NamedTuple):
    """A map at twice its size. It is not computed until it is needed, because an `Add` can do both at once."""

    small: Planes
    is_bilinear: bool


class _Grouped(NamedTuple):
    """A map in the middle of a channel shuffle, whose channels have several axes."""

    addresses: np.ndarray
    like: Planes


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _window(node: onnx.NodeProto, size: int) -> int | None:
    """Returns the stride of a square window that is centred on its pixel, and None for any other window."""
    given = _attributes(node)
    is_plain = given.get("dilations", [1, 1]) == [1, 1] and given.get("auto_pad", b"NOTSET") == b"NOTSET"
    is_centred = size % 2 and size <= _LARGEST_WINDOW and given.get("pads", [0] * 4) == [size // 2] * 4
    strides = given.get("strides", [1, 1])
    return strides[0] if is_plain and is_centred and strides in ([1, 1], [2, 2]) else None


class Translation:
    """Goes through a graph's nodes in order. Afterwards, `maps` has each tensor that the engine computes."""

    def __init__(self, graph: onnx.GraphProto, ops: GraphBackend, input_name: str, source: Planes) -> None:
        self.maps = {input_name: source}
        self._ops = ops
        self._unfinished: dict[str, _Enlarged | _Grouped] = {}
        self._constants = constants_of(graph)
        self._users: dict[str, list[onnx.NodeProto]] = defaultdict(list)
        for node in graph.node:
            for name in node.input:
                self._users[name].append(node)
        self._outputs = {end.name for end in graph.output}
        for node in graph.node:
            self._take(node)

    def _take(self, node: onnx.NodeProto) -> None:
        methods = {
            "Add": self._add,
            "Concat": self._concat,
            "Conv": self._conv,
            "GlobalAveragePool": self._average,
            "MaxPool": self._max_pool,
            "Mul": self._multiply,
            "Reshape": self._reshape,
            "Resize": self._resize,
            "Split": self._split,
            "Transpose": self._transpose,
        }
        if node.domain not in ("", "ai.onnx") or not node.input or node.output[0] in self.maps:
            return
        if node.op_type == "Identity" and node.input[0] in self._constants:
            self._constants[node.output[0]] = self._constants[node.input[0]]
        elif node.input[0] in self.maps or node.input[0] in self._unfinished:
            result = methods.get(node.op_type, self._activation)(node)
            if isinstance(result, Planes):
                self.maps[node.output[0]] = result
            elif result is not None:
                self._unfinished[node.output[0]] = result

    def _map(self, name: str) -> Planes | None:
        if isinstance(value := self._unfinished.get(name), _Enlarged) and not value.is_bilinear:
            self.maps[name] = self._ops.upsampled(value.small)
            del self._unfinished[name]
        return self.maps.get(name)

    def _constant(self, node: onnx.NodeProto, place: int) -> np.ndarray | None:
        tensor = self._constants.get(node.input[place]) if place < len(node.input) else None
        return None if tensor is None else numpy_helper.to_array(tensor)

    @staticmethod
    def _activation_of(node: onnx.NodeProto) -> Activation:
        given = _attributes(node)
        is_pytorchs = math.isclose(given.get("alpha", 0.2), 1 / 6, rel_tol=1e-6) and given.get("beta", 0.5) == 0.5
        names: dict[str, Activation] = {"Relu": "relu", "Sigmoid": "sigmoid", "HardSwish": "hardswish"}
        return "hardsigmoid" if node.op_type == "HardSigmoid" and is_pytorchs else names.get(node.op_type)

    def _activation_after(self, name: str) -> tuple[Activation, str]:
        """Returns the activation that alone uses a tensor, with its output. Without one, it returns the tensor."""
        users = [] if name in self._outputs else self._users[name]
        if len(users) == 1 and (activation := self._activation_of(users[0])):
            return activation, users[0].output[0]
        if [user.op_type for user in users] == ["Sigmoid", "Mul"] and {*users[1].input} == {name, users[0].output[0]}:
            return "silu", users[1].output[0]
        return None, name

    def _activation(self, node: onnx.NodeProto) -> Planes | None:
        activation = self._activation_of(node)
        x = self._map(node.input[0]) if activation or node.op_type == "Identity" else None
        return self._ops.activated(x, activation) if x and activation else x

    def _conv(self, node: onnx.NodeProto) -> None:
        x, weight, bias = self._map(node.input[0]), self._constant(node, 1), self._constant(node, 2)
        if not x or weight is None or weight.ndim != 4 or not weight.size or weight.dtype != np.float32:
            return
        outputs, size, groups = len(weight), weight.shape[-1], _attributes(node).get("group", 1)
        bias = bias if any(node.input[2:]) else np.zeros(outputs, np.float32)
        if bias is None or bias.shape != (outputs,) or not (stride := _window(node, size)):
            return
        activation, name = self._activation_after(node.output[0])
        has_depthwise_kernel = size > 1 if stride == 1 else size == 3 and x.height % 2 == x.width % 2 == 0
        if groups == 1 and weight.shape[1:] == (len(x), size, size):
            self.maps[name] = self._ops.convolved(x, Conv(weight, bias), stride, activation)
        elif groups == len(x) and weight.shape == (len(x), 1, size, size) and has_depthwise_kernel:
            self.maps[name] = self._ops.depthwise_convolved(x, Conv(weight, bias), stride, activation)

    def _add(self, node: onnx.NodeProto) -> Planes | None:
        for name, other in node.input, node.input[::-1]:
            if isinstance(enlarged := self._unfinished.get(name), _Enlarged) and (large := self._map(other)):
                small = enlarged.small
                if large.tensor_shape == (1, len(small), 2 * small.width, 2 * small.height):
                    return (self._ops.add_bilinear if enlarged.is_bilinear else self._ops.with_upsampled)(large, small)
        x, y = map(self._map, node.input)
        return self._ops.added(x, y) if x and y and x.tensor_shape == y.tensor_shape else None

    def _multiply(self, node: onnx.NodeProto) -> Planes | None:
        for x, gate in (map(self._map, names) for names in (node.input, node.input[::-1])):
            if x and gate and gate.tensor_shape == (1, len(x), 1, 1):
                return self._ops.scaled(x, gate)
        return None

    def _average(self, node: onnx.NodeProto) -> Planes | None:
        x = self._map(node.input[0])
        return x and self._ops.softmax_pool(x, None)

    def _max_pool(self, node: onnx.NodeProto) -> Planes | None:
        x, sides = self._map(node.input[0]), _attributes(node).get("kernel_shape", [0])
        is_known = sides == [sides[0]] * 2 and _window(node, sides[0]) == 1 and len(node.output) == 1
        return self._ops.max_pooled(x, sides[0]) if x and is_known else None

    def _resize(self, node: onnx.NodeProto) -> _Enlarged | None:
        x, scales, given = self._map(node.input[0]), self._constant(node, 2), _attributes(node)
        if not x or scales is None or "axes" in given:
            return None
        mode, places = given.get("mode", b"nearest"), given.get("coordinate_transformation_mode")
        if (mode, places, scales.tolist()) == (b"linear", b"align_corners", [1, 1, 2, 2]):
            return _Enlarged(x, is_bilinear=True)
        is_nearest = (mode, places, given.get("nearest_mode")) == (b"nearest", b"asymmetric", b"floor")
        for doublings in 1, 2, 3:
            if is_nearest and scales.tolist() == [1, 1, 2**doublings, 2**doublings]:
                for _ in range(doublings - 1):
                    x = self._ops.upsampled(x)
                return _Enlarged(x, is_bilinear=False)
        return None

    def _concat(self, node: onnx.NodeProto) -> Planes | None:
        parts = [part for name in node.input if (part := self._map(name))]
        is_known = len(parts) == len(node.input) and len({part.tensor_shape[2:] for part in parts}) == 1
        return self._ops.concat(parts) if is_known and _attributes(node).get("axis") == 1 else None

    def _split(self, node: onnx.NodeProto) -> None:
        x, given, count = self._map(node.input[0]), _attributes(node), len(node.output)
        if not x or given.get("axis") != 1:
            return
        sizes = (
            self._constant(node, 1) if any(node.input[1:]) else np.array(given.get("split", [len(x) // count] * count))
        )
        if sizes is not None and sizes.shape == (count,) and sizes.min() > 0 and sizes.sum() == len(x):
            self.maps.update(zip(node.output, self._ops.split(x, sizes.tolist()), strict=True))

    def _reshape(self, node: onnx.NodeProto) -> Planes | _Grouped | None:
        """Knows the two ends of a channel shuffle: channels into groups, and groups back into channels."""
        name, wanted = node.input[0], self._constant(node, 1)
        if wanted is None or wanted.ndim != 1 or len(wanted) < 4 or wanted[0] not in (-1, 0, 1):
            return None
        sides = wanted[1:].tolist()
        if isinstance(grouped := self._unfinished.get(name), _Grouped):
            joined = Planes(grouped.addresses.ravel(), grouped.like.height, grouped.like.width)
            return joined if sides[0] in (-1, len(joined)) and sides[1:] == [joined.width, joined.height] else None
        x = self.maps.get(name)
        if not x or min(sides) <= 0 or sides[0] * sides[1] != len(x):
            return None
        keeps_pixels = sides[2:] in ([x.width * x.height], [x.width, x.height])
        return _Grouped(x.addresses.reshape(sides[:2]), x) if keeps_pixels else None

    def _transpose(self, node: onnx.NodeProto) -> _Grouped | None:
        grouped = self._unfinished.get(node.input[0])
        if isinstance(grouped, _Grouped) and _attributes(node).get("perm") in ([0, 2, 1, 3], [0, 2, 1, 3, 4]):
            return _Grouped(grouped.addresses.T, grouped.like)
        return None
