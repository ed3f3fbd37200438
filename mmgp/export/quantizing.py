"""Makes the dense convolutions of an ONNX graph multiply 8-bit numbers.

Only their inputs and weights are rounded. ONNX Runtime's quantizer also rounds outputs and depthwise convolutions,
with one scale for all channels, which ruins light networks.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper, version_converter

from mmgp.arrays import Floats
from mmgp.models.onnx_file import constants_of
from mmgp.runtime.sessions import onnxruntime_session
from mmgp.threads import usable_cores

_FIRST_OPSET = 13  # that has a scale for each channel
_FEWEST_CHANNELS = 8  # a layer with fewer inputs, such as the first, gains nothing
_WEIGHT_LEVELS = 63  # 7 bits, because the sums of two 8-bit products overflow on CPUs without VNNI
_SMALLEST_RANGE = 0.01  # of the largest channel's


class _Values(NamedTuple):
    """What was seen of one tensor, for each of its channels."""

    lowest: Floats
    highest: Floats
    mean: Floats


def _is_dense(node: onnx.NodeProto, constants: dict[str, onnx.TensorProto]) -> bool:
    if node.op_type != "Conv" or not constants.keys() >= {*node.input[1:]}:
        return False
    shape, has_groups = constants[node.input[1]].dims, any(one.name == "group" and one.i > 1 for one in node.attribute)
    return len(shape) == 4 and shape[1] >= _FEWEST_CHANNELS and not has_groups


def _observed(model: onnx.ModelProto, names: list[str], batches: Sequence[Floats]) -> dict[str, _Values]:
    """Runs the graph, and returns the values of those tensors that are maps. A gate's single pixel is left out."""
    watched = onnx.ModelProto.FromString(model.SerializeToString())
    watched.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session, seen = onnxruntime_session(watched.SerializeToString(), usable_cores()), dict[str, list]()
    for batch in batches:
        for name, maps in zip(names, session.run(names, {session.get_inputs()[0].name: batch}), strict=True):
            if maps[0, 0].size > 1:
                seen.setdefault(name, []).append([how(maps, (0, 2, 3)) for how in (np.min, np.max, np.mean)])
    by_kind = {name: np.swapaxes(own, 0, 1) for name, own in seen.items()}
    return {
        name: _Values(low.min(0).clip(max=0), high.max(0).clip(0), mean.mean(0))
        for name, (low, high, mean) in by_kind.items()
    }


def _balance(values: _Values, weights: Floats) -> Floats:
    """A factor for each input channel, which is moved from the input to the weights (SmoothQuant; Xiao et al., 2023).

    The channels then have more alike ranges, so one scale suits them all.
    """
    ranges, sizes = values.highest - values.lowest, np.abs(weights).max((2, 3))
    relative_sizes = (sizes / sizes.max(1, keepdims=True).clip(1e-12)).max(0)
    return np.sqrt((ranges / (ranges.max() + 1e-12)).clip(_SMALLEST_RANGE) / relative_sizes.clip(_SMALLEST_RANGE))


def _rounding_nodes(
    conv: onnx.NodeProto, values: _Values, graph: onnx.GraphProto, constants: dict[str, onnx.TensorProto]
) -> list[onnx.NodeProto]:
    """Returns the nodes that go before the convolution, and points it at their outputs."""
    prefix = f"{conv.output[0]}/int8/"

    def constant(name: str, array: np.ndarray | np.generic) -> str:
        graph.initializer.append(numpy_helper.from_array(np.asarray(array), prefix + name))
        return prefix + name

    weights, *biases = (numpy_helper.to_array(constants[name]) for name in conv.input[1:])
    balance = _balance(values, weights)
    lowest, highest = (values.lowest / balance).min(), (values.highest / balance).max()
    step = np.float32((highest - lowest + 1e-12) / 255)
    levels = [constant("step", step), constant("zero", np.uint8(round(-lowest / step)))]
    weights = weights * balance[:, None, None]
    weight_steps = (np.abs(weights).max((1, 2, 3), keepdims=True) / _WEIGHT_LEVELS).clip(1e-12)
    rounded = np.rint(weights / weight_steps)
    # The rounding errors of the weights shift each output's mean, which the bias undoes.
    bias = sum(biases) + (weights - rounded * weight_steps).sum((2, 3)) @ (values.mean / balance)
    stored = [
        constant("weights", rounded.astype(np.int8)),
        constant("weight_steps", weight_steps.ravel()),
        constant("weight_zeros", np.zeros(len(weights), np.int8)),
    ]
    nodes = [
        helper.make_node("Mul", [conv.input[0], constant("balance", 1 / balance[None, :, None, None])], [prefix + "x"]),
        helper.make_node("QuantizeLinear", [prefix + "x", *levels], [prefix + "bytes"]),
        helper.make_node("DequantizeLinear", [prefix + "bytes", *levels], [prefix + "rounded_x"]),
        helper.make_node("DequantizeLinear", stored, [prefix + "rounded_weights"], axis=0),
    ]
    conv.input[:] = [prefix + "rounded_x", prefix + "rounded_weights", constant("bias", bias.astype(np.float32))]
    return nodes


def quantized(model: onnx.ModelProto, batches: Sequence[Floats]) -> onnx.ModelProto | None:
    """Returns None if the graph has no layer to quantize. The range of each tensor is taken from these inputs."""
    opset = next(one.version for one in model.opset_import if one.domain in ("", "ai.onnx"))
    model = version_converter.convert_version(model, _FIRST_OPSET) if opset < _FIRST_OPSET else model
    graph, nodes = model.graph, list[onnx.NodeProto]()
    constants = constants_of(graph)
    names = sorted({node.input[0] for node in graph.node if _is_dense(node, constants)})
    if not (seen := names and _observed(model, names, batches)):
        return None
    for node in graph.node:
        if _is_dense(node, constants) and node.input[0] in seen:
            nodes += _rounding_nodes(node, seen[node.input[0]], graph, constants)
        nodes.append(node)
    used = {name for node in nodes for name in node.input}
    unused = {name for name in constants if name not in used and constants[name].dims[3:]}  # the float32 weights
    kept = helper.make_graph(
        [node for node in nodes if node.output[0] not in unused],
        graph.name,
        [end for end in graph.input if end.name not in unused],
        graph.output,
        [tensor for tensor in graph.initializer if tensor.name not in unused],
    )
    return helper.make_model(kept, opset_imports=model.opset_import, ir_version=max(model.ir_version, 7))
